package live

import (
	"iter"
	"reflect"
)

// results returns the method's results within the value of the shape's type that ptr points to.
func (s *Shape) results(ptr any) []reflect.Value {
	v := reflect.ValueOf(ptr).Elem()
	if !s.tuple {
		return []reflect.Value{v}
	}
	results := make([]reflect.Value, 0, v.NumField()-1)
	for i := 1; i < v.NumField(); i++ {
		if field := v.Field(i); field.CanInterface() {
			results = append(results, field)
		}
	}
	return results
}

// First returns the first of the method's results within the value that ptr points to.
func (s *Shape) First(ptr any) any {
	if results := s.results(ptr); len(results) > 0 {
		return results[0].Interface()
	}
	return nil
}

// InUse reports whether the value that ptr points to holds a stream, or a function, which might
// lead to one.
func (s *Shape) InUse(ptr any) bool { return inUse(reflect.ValueOf(ptr).Elem()) }

func inUse(v reflect.Value) bool { return new(search).find(v) != Plain }

// HoldsStream is InUse without the functions.
func (s *Shape) HoldsStream(ptr any) bool {
	return new(search).find(reflect.ValueOf(ptr).Elem()) == Live
}

// A search looks into a value whose type does not settle its liveness. It counts the parts it has
// seen, and takes the first of a large or cyclic value for the rest.
type search int

func (s *search) find(v reflect.Value) Liveness {
	const enough = 256
	part := Of(v.Type()).part
	if *s++; part == Plain || isZero(v) {
		return Plain
	}
	if part == Live || v.Kind() == reflect.Func {
		return part
	}
	found := Plain
	for inner := range parts(v) {
		if found == Live || *s > enough {
			break
		}
		found = max(found, s.find(inner))
	}
	return found
}

// parts yields what v holds or points to.
func parts(v reflect.Value) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		switch v.Kind() {
		case reflect.Interface, reflect.Pointer:
			_ = v.IsNil() || yield(v.Elem())
		case reflect.Struct:
			if is(v.Type(), "net/http", "Response") {
				yield(v.FieldByName("Body")) // Its Request is finished with.
				return
			}
			for i := 0; i < v.NumField() && yield(v.Field(i)); {
				i++
			}
		case reflect.Slice, reflect.Array, reflect.Map:
			for _, element := range v.Seq2() {
				if !yield(element) {
					return
				}
			}
		default:
		}
	}
}

// isZero also sees through an interface that holds a nil pointer.
func isZero(v reflect.Value) bool {
	if v.Kind() == reflect.Interface && !v.IsNil() {
		return v.Elem().Kind() == reflect.Pointer && v.Elem().IsNil()
	}
	return v.IsZero()
}
