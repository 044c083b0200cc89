package live

import (
	"math"
	"reflect"
	"slices"
	"unsafe"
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

// InUse reports whether the value that ptr points to holds a stream, or may: behind a function,
// behind a lock, or past the parts that a call has time to look at.
func (s *Shape) InUse(ptr any) bool { return inUse(reflect.ValueOf(ptr).Elem()) }

// maxParts bounds what a healthy call spends on looking into its result.
const maxParts = 1024

func inUse(v reflect.Value) bool { return search(v, maxParts) != Plain }

// HoldsStream reports whether the value that ptr points to is seen to hold a stream. It looks at
// all of the value, however large.
func (s *Shape) HoldsStream(ptr any) bool {
	return search(reflect.ValueOf(ptr).Elem(), math.MaxInt) == Live
}

// search looks at up to limit parts of a value whose type does not settle its liveness.
func search(root reflect.Value, limit int) Liveness {
	const few = 32 // parts, of which it is not worth keeping track
	found, looked, seen := Plain, 0, map[place]bool{}
	for pending := append(make([]reflect.Value, 0, few), root); len(pending) > 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch shape := Of(v.Type()); {
		case shape.part == Plain:
			continue
		case shape.part == Live || v.Kind() == reflect.Func:
			if !isZero(v) {
				found = shape.part
			}
			if found == Live {
				return Live
			}
			continue
		case shape.shared:
			found = Maybe
			continue
		}
		if at, ok := placeOf(v); ok && looked > few {
			if seen[at] {
				continue
			}
			seen[at] = true
		}
		if looked += numParts(v); looked > limit {
			return Maybe
		}
		pending = appendParts(pending, v)
	}
	return found
}

// A place is what a pointer, a map or a slice leads to. Every cycle passes through one.
type place struct {
	reflect.Type
	address unsafe.Pointer
	length  int
}

func placeOf(v reflect.Value) (place, bool) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Map:
		return place{v.Type(), v.UnsafePointer(), 0}, true
	case reflect.Slice:
		return place{v.Type(), v.UnsafePointer(), v.Len()}, true
	default:
		return place{}, false
	}
}

// appendParts appends what v holds or points to.
func appendParts(all []reflect.Value, v reflect.Value) []reflect.Value {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if !v.IsNil() {
			all = append(all, v.Elem())
		}
	case reflect.Struct:
		if isResponse(v) {
			return append(all, v.FieldByName("Body")) // Its Request is finished with.
		}
		for i := range v.NumField() {
			all = append(all, v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		all = slices.Grow(all, v.Len())
		for i := range v.Len() {
			all = append(all, v.Index(i))
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			all = append(all, entries.Value())
		}
	default:
	}
	return all
}

// numParts is the size of a collection. Any other value counts as one, as its type bounds its parts.
func numParts(v reflect.Value) int {
	switch v.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		return v.Len()
	default:
		return 1
	}
}

func isResponse(v reflect.Value) bool { return is(v.Type(), "net/http", "Response") }

// isZero also sees through an interface that holds a nil pointer.
func isZero(v reflect.Value) bool {
	if v.Kind() == reflect.Interface && !v.IsNil() {
		return v.Elem().Kind() == reflect.Pointer && v.Elem().IsNil()
	}
	return v.IsZero()
}
