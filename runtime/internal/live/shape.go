// Package live tells, from a result's type, whether it goes on using the context of the call
// that returned it, and closes such results when nobody will receive them.
//
// It looks at each type once. Calls with plain results never reach reflection.
package live

import (
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Results is embedded first in a struct whose other fields are a method's results.
type Results struct{}

// Liveness is how sure it is that a result uses its call's context.
type Liveness uint8

// The degrees of liveness.
const (
	Plain Liveness = iota
	Maybe          // an interface: the value's own type decides
	Live
)

// Shape is what is known of a result type.
type Shape struct {
	Type     reflect.Type
	Liveness Liveness
	tuple    bool
}

var shapes sync.Map // reflect.Type to *Shape

// Of returns the shape of t.
func Of(t reflect.Type) *Shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*Shape)
	}
	s := &Shape{Type: t}
	s.tuple = t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type == reflect.TypeFor[Results]()
	if s.tuple {
		for field := range t.Fields() {
			s.Liveness = max(s.Liveness, ofResult(field.Type))
		}
	} else {
		s.Liveness = ofResult(t)
	}
	shapes.Store(t, s)
	return s
}

func ofResult(t reflect.Type) Liveness {
	switch {
	case t.Kind() == reflect.Func, holdsStream(t, map[reflect.Type]bool{}):
		return Live
	case t.Kind() == reflect.Interface:
		return Maybe
	}
	return Plain
}

// holdsStream errs towards true, which costs a result only the sight of its deadline.
func holdsStream(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || isData(t) {
		return false
	}
	seen[t] = true
	if hasStreamMethod(t) {
		return true
	}
	switch t.Kind() {
	case reflect.Chan:
		return true
	case reflect.Func: // an iterator
		return t.NumIn() == 1 && t.NumOut() == 0 && t.In(0).Kind() == reflect.Func
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsStream(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsStream(field.Type, seen) {
				return true
			}
		}
	default:
	}
	return false
}

// hasStreamMethod knows a stream by its methods. An interface is judged by their names alone.
// The names are constants because a variable would make the linker keep every exported method.
func hasStreamMethod(t reflect.Type) bool {
	has := func(_ reflect.Method, found bool) bool { return found }
	if has(t.MethodByName("Recv")) || slices.ContainsFunc(streamInterfaces, t.Implements) {
		return true
	}
	return t.Kind() == reflect.Interface &&
		(has(t.MethodByName("Next")) || has(t.MethodByName("Send")) || has(t.MethodByName("Receive")) || has(t.MethodByName("Close")))
}

var streamInterfaces = []reflect.Type{
	reflect.TypeFor[io.Reader](),
	reflect.TypeFor[io.Writer](),
	reflect.TypeFor[io.Closer](),
	reflect.TypeFor[quietCloser](),
	reflect.TypeFor[transaction](),
	reflect.TypeFor[interface{ Next() bool }](),
	reflect.TypeFor[interface{ CloseSend() error }](),
	reflect.TypeFor[interface{ RecvMsg(any) error }](),
	reflect.TypeFor[interface{ Done() <-chan struct{} }](),
}

// isData picks out types that look like streams, inside or out, and are not.
func isData(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	path := t.PkgPath()
	return path == "bytes" || path == "strings" || path == "time" || strings.HasPrefix(path, "google.golang.org/protobuf/")
}
