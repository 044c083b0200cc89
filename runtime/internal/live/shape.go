// Package live tells whether a result goes on using the context of the call that returned it, and
// closes such results when nobody will receive them.
//
// It looks at each type once. Calls with plain results never reach reflection.
package live

import (
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/resilgen/resilgen/internal/datatypes"
)

// Results is embedded first in a struct whose other fields are a method's results.
type Results struct{}

// Liveness is how sure it is that a result uses its call's context.
type Liveness uint8

// The degrees of liveness.
const (
	Plain Liveness = iota
	Maybe          // there is an interface or a function in it, so the value decides
	Live
)

// Shape is what is known of a type.
type Shape struct {
	Type     reflect.Type
	Liveness Liveness // as a result
	part     Liveness // as a part of one
	tuple    bool
	stream   bool // it has the methods of one
	shared   bool // see isShared
}

var shapes sync.Map // reflect.Type to *Shape

// Of returns the shape of t.
func Of(t reflect.Type) *Shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*Shape)
	}
	s := &Shape{Type: t, part: infer(t, map[reflect.Type]bool{}), stream: hasStreamMethod(t), shared: isShared(t)}
	s.Liveness = s.part
	s.tuple = t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type == reflect.TypeFor[Results]()
	switch {
	case t.Kind() == reflect.Func:
		s.Liveness = Live
	case s.tuple:
		for field := range t.Fields() {
			s.Liveness = max(s.Liveness, Of(field.Type).Liveness)
		}
	}
	shapes.Store(t, s)
	return s
}

// infer errs towards Live, which costs a result only the sight of its deadline.
func infer(t reflect.Type, seen map[reflect.Type]bool) Liveness {
	if seen[t] || isData(t) {
		return Plain
	}
	seen[t] = true
	if hasStreamMethod(t) {
		return Live
	}
	switch t.Kind() {
	case reflect.Chan:
		return Live
	case reflect.Func:
		if isIterator(t) {
			return Live
		}
		return Maybe
	case reflect.Interface:
		return Maybe
	case reflect.Slice, reflect.Array, reflect.Map:
		if t.Elem() == reflect.TypeFor[any]() { // decoded JSON and the like
			return Plain
		}
		return infer(t.Elem(), seen)
	case reflect.Pointer:
		return infer(t.Elem(), seen)
	case reflect.Struct:
		found := Plain
		for field := range t.Fields() {
			if field.Tag.Get("protobuf_oneof") == "" { // That interface holds only data.
				found = max(found, infer(field.Type, seen))
			}
		}
		return found
	default:
		return Plain
	}
}

// isShared reports whether t is a struct that other goroutines may be changing: it has a lock, or
// is atomic. Its fields are never read, since reading a map during a write ends the process.
func isShared(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		if is(field.Type, "sync", "Mutex") || is(field.Type, "sync", "RWMutex") || is(field.Type, "sync", "Once") {
			return true
		}
	}
	return t.PkgPath() == "sync/atomic"
}

func isIterator(t reflect.Type) bool {
	if t.NumIn() != 1 || t.NumOut() != 0 {
		return false
	}
	yield := t.In(0)
	return yield.Kind() == reflect.Func && yield.NumOut() == 1 && yield.Out(0) == reflect.TypeFor[bool]()
}

// hasStreamMethod knows a stream by its methods. An interface is judged by their names alone.
// The names are constants because a variable would make the linker keep every exported method.
func hasStreamMethod(t reflect.Type) bool {
	has := func(_ reflect.Method, found bool) bool { return found }
	if has(t.MethodByName("Recv")) || slices.ContainsFunc(streamInterfaces, t.Implements) {
		return true
	}
	return t.Kind() == reflect.Interface && (has(t.MethodByName("Next")) || has(t.MethodByName("Send")) ||
		has(t.MethodByName("Receive")) || has(t.MethodByName("Close")) || has(t.MethodByName("Rollback")) ||
		has(t.MethodByName("Stop")) || has(t.MethodByName("Cancel")) || has(t.MethodByName("Unsubscribe")))
}

var streamInterfaces = []reflect.Type{
	reflect.TypeFor[io.Reader](),
	reflect.TypeFor[io.Writer](),
	reflect.TypeFor[io.Closer](),
	reflect.TypeFor[quietCloser](),
	reflect.TypeFor[transaction](),
	reflect.TypeFor[contextTransaction](),
	reflect.TypeFor[row](),
	reflect.TypeFor[iterator](),
	reflect.TypeFor[interface{ CloseSend() error }](),
	reflect.TypeFor[interface{ RecvMsg(any) error }](),
	reflect.TypeFor[interface{ Done() <-chan struct{} }](),
}

func isData(t reflect.Type) bool {
	t = pointee(t)
	return t == reflect.TypeFor[error]() || datatypes.Has(t.PkgPath(), t.Name())
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return t.Elem()
	}
	return t
}

// is knows a type by name, so that this package need not import the one that has it.
func is(t reflect.Type, pkgPath, name string) bool {
	t = pointee(t)
	return t.Name() == name && t.PkgPath() == pkgPath
}
