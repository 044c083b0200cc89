package live

import (
	"io"
	"reflect"
	"unicode"
	"unicode/utf8"
)

// OnClose arranges for release to be called when the value that ptr points to is closed, if its
// type leaves room for that: it is an io.ReadCloser, or holds one and nothing else that is live.
func (s *Shape) OnClose(ptr any, release func()) {
	v := reflect.ValueOf(ptr).Elem()
	if search(v, maxParts) != Live {
		return
	}
	for depth := 0; v.Type() != reflect.TypeFor[io.ReadCloser](); depth++ {
		shape := Of(v.Type())
		if depth == maxDepth || !v.CanInterface() || shape.shared || shape.stream && v.Kind() != reflect.Interface {
			return
		}
		if v = solePart(v); !v.IsValid() {
			return
		}
	}
	if v.CanSet() && !isZero(v) && isOnlyABody(v.Elem().Type()) {
		v.Set(reflect.ValueOf(&releasingBody{v.Interface().(io.ReadCloser), release}))
	}
}

// solePart returns the one part of v that is in use, or the zero Value.
func solePart(v reflect.Value) (sole reflect.Value) {
	if numParts(v) > maxParts {
		return sole
	}
	for _, part := range appendParts(make([]reflect.Value, 0, 8), v) {
		if inUse(part) {
			if sole.IsValid() {
				return reflect.Value{}
			}
			sole = part
		}
	}
	return sole
}

// isOnlyABody reports whether a wrapper would hide nothing that a caller could look for in a t: no
// exported name, no further method, and no identity such as that of http.NoBody.
func isOnlyABody(t reflect.Type) bool {
	methods := t.NumMethod()
	if t.Implements(reflect.TypeFor[io.WriterTo]()) {
		methods-- // It only makes copying faster.
	}
	initial, _ := utf8.DecodeRuneInString(pointee(t).Name())
	return methods == 2 && t.Size() > 0 && !unicode.IsUpper(initial)
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
