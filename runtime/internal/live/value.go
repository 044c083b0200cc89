package live

import (
	"io"
	"reflect"
)

type (
	quietCloser interface{ Close() }
	transaction interface{ Rollback() error }
	// row is *sql.Row, which holds a connection until it is scanned.
	row interface {
		Scan(...any) error
		Err() error
	}
)

// maxDepth is how many levels of exported fields and elements are searched for streams to close.
const maxDepth = 4

// results returns the method's results within v, which is addressable and of the shape's type.
func (s *Shape) results(v reflect.Value) []reflect.Value {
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
	if results := s.results(reflect.ValueOf(ptr).Elem()); len(results) > 0 {
		return results[0].Interface()
	}
	return nil
}

// InUse reports whether the value that ptr points to holds something live.
func (s *Shape) InUse(ptr any) bool {
	for _, v := range s.results(reflect.ValueOf(ptr).Elem()) {
		if inUse(v) {
			return true
		}
	}
	return false
}

func inUse(v reflect.Value) bool {
	if isZero(v) {
		return false
	}
	return Of(v.Type()).Liveness == Live || v.Kind() == reflect.Interface && Of(v.Elem().Type()).Liveness == Live
}

// Close closes what the value that ptr points to holds open.
func (s *Shape) Close(ptr any) {
	for _, v := range s.results(reflect.ValueOf(ptr).Elem()) {
		for _, stream := range streams(v) {
			closeQuietly(stream)
		}
	}
}

// closeQuietly survives a half-built result, such as a struct that embeds a nil io.Closer, which
// a callee may return beside an error in the belief that nobody will touch it.
func closeQuietly(stream reflect.Value) {
	defer func() { _ = recover() }()
	closer(stream, true)()
}

// OnClose arranges for release to be called when the value that ptr points to is closed, if its
// type leaves room for that: it is an io.ReadCloser, or holds one and nothing else that is live.
func (s *Shape) OnClose(ptr any, release func()) {
	field, ok := soleBody(reflect.ValueOf(ptr).Elem(), maxDepth)
	if !ok {
		return
	}
	switch body := field.Interface().(type) {
	case io.Seeker, io.ReaderAt, io.Writer:
		// A wrapper would hide methods that the caller may look for.
	case io.ReadCloser:
		if reflect.TypeOf(body).Size() > 0 { // not a marker such as http.NoBody
			field.Set(reflect.ValueOf(&releasingBody{body, release}))
		}
	}
}

// soleBody finds the variable that holds the one live thing in v, if that is an io.ReadCloser.
func soleBody(v reflect.Value, depth int) (reflect.Value, bool) {
	if v.Type() == reflect.TypeFor[io.ReadCloser]() {
		return v, v.CanSet()
	}
	if depth == 0 || !v.CanInterface() || hasStreamMethod(v.Type()) && v.Kind() != reflect.Interface {
		return v, false
	}
	if v = inside(v); v.Kind() != reflect.Struct {
		return v, false
	}
	t := v.Type()
	if t.PkgPath() == "net/http" && t.Name() == "Response" {
		return soleBody(v.FieldByName("Body"), depth-1) // Its Request is finished with.
	}
	var sole reflect.Value
	for _, field := range v.Fields() {
		if inUse(field) {
			if sole.IsValid() {
				return v, false
			}
			sole = field
		}
	}
	if !sole.IsValid() {
		return v, false
	}
	return soleBody(sole, depth-1)
}

// inside looks through an interface and a pointer. The value is not valid if either is nil.
func inside(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return reflect.Indirect(v)
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// streams returns a result if it can be closed, and otherwise the shallowest streams in its
// exported fields and elements: the Body of a response, and not that of the response's Request.
func streams(result reflect.Value) []reflect.Value {
	level := []reflect.Value{result}
	for depth := range maxDepth {
		var found, deeper []reflect.Value
		for _, v := range level {
			if closer(v, depth == 0) != nil {
				found = append(found, v)
			} else {
				deeper = appendParts(deeper, v)
			}
		}
		if len(found) > 0 {
			return found
		}
		level = deeper
	}
	return nil
}

func appendParts(parts []reflect.Value, v reflect.Value) []reflect.Value {
	if v = inside(v); !v.IsValid() || Of(v.Type()).Liveness == Plain {
		return parts
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() && Of(field.Type()).Liveness == Live {
				parts = append(parts, field)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			parts = append(parts, v.Index(i))
		}
	case reflect.Map:
		for _, element := range v.Seq2() {
			parts = append(parts, element)
		}
	default:
	}
	return parts
}

// closer returns the function that closes v, or nil. A result belongs to the caller whatever it
// is; one of its fields only if it is a stream, for a client or a pool may be shared.
func closer(v reflect.Value, isResult bool) func() {
	if isZero(v) {
		return nil
	}
	x := v.Interface()
	_, reads := x.(io.Reader)
	_, iterates := x.(interface{ Next() bool })
	owned := isResult || reads || iterates
	switch x := x.(type) {
	case transaction:
		return func() { _ = x.Rollback() }
	case io.Closer:
		if owned {
			return func() { _ = x.Close() }
		}
	case quietCloser:
		if owned {
			return x.Close
		}
	case row:
		return func() { _ = x.Scan() }
	}
	return nil
}

// isZero also sees through an interface that holds a nil pointer.
func isZero(v reflect.Value) bool {
	if v.Kind() == reflect.Interface && !v.IsNil() {
		return v.Elem().Kind() == reflect.Pointer && v.Elem().IsNil()
	}
	return v.IsZero()
}
