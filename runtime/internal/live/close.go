package live

import (
	"context"
	"io"
	"reflect"
	"slices"
	"unicode"
	"unicode/utf8"
)

type (
	quietCloser interface{ Close() }
	iterator    interface{ Next() bool }
	transaction interface {
		Commit() error
		Rollback() error
	}
	contextTransaction interface {
		Commit(context.Context) error
		Rollback(context.Context) error
	}
	// row is *sql.Row, which holds a connection until it is scanned.
	row interface {
		Scan(...any) error
		Err() error
	}
)

// maxDepth is how many pointers, fields and elements are followed in search of streams to close.
const maxDepth = 8

// Close closes what the value that ptr points to holds open. It spares what the value that kept
// points to holds too, unless kept is nil.
func (s *Shape) Close(ptr, kept any) {
	var spared []reflect.Value
	if kept != nil {
		spared = s.streams(kept)
	}
	for _, stream := range s.streams(ptr) {
		if !slices.ContainsFunc(spared, func(v reflect.Value) bool { return v.Comparable() && v.Equal(stream) }) {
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

// streams returns the results that can be closed, and the streams that the others hold in exported
// fields and elements.
func (s *Shape) streams(ptr any) (found []reflect.Value) {
	type place struct {
		reflect.Type
		address uintptr
	}
	seen := map[place]bool{}
	var visit func(v reflect.Value, depth int)
	visit = func(v reflect.Value, depth int) {
		if depth == maxDepth || !v.CanInterface() || Of(v.Type()).part == Plain {
			return
		}
		if closer(v, depth == 0) != nil {
			found = append(found, v)
			return
		}
		if v.Kind() == reflect.Pointer {
			at := place{v.Type(), v.Pointer()}
			if seen[at] {
				return
			}
			seen[at] = true
		}
		for part := range parts(v) {
			visit(part, depth+1)
		}
	}
	for _, result := range s.results(ptr) {
		visit(result, 0)
	}
	return found
}

// closer returns the function that closes v, or nil. A result belongs to the caller, unless it is
// a database pool, which is made to be shared. A part of one does only if it is a stream.
func closer(v reflect.Value, isResult bool) func() {
	if isZero(v) {
		return nil
	}
	x := v.Interface()
	_, reads := x.(io.Reader)
	_, iterates := x.(iterator)
	owned := reads || iterates || isResult && !is(reflect.TypeOf(x), "database/sql", "DB")
	switch x := x.(type) {
	case transaction:
		return func() { _ = x.Rollback() }
	case contextTransaction:
		return func() { _ = x.Rollback(context.Background()) }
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

// OnClose arranges for release to be called when the value that ptr points to is closed, if its
// type leaves room for that: it is an io.ReadCloser, or holds one and nothing else that is live.
func (s *Shape) OnClose(ptr any, release func()) {
	v := reflect.ValueOf(ptr).Elem()
	for depth := 0; v.Type() != reflect.TypeFor[io.ReadCloser](); depth++ {
		if depth == maxDepth || !v.CanInterface() || v.Kind() != reflect.Interface && hasStreamMethod(v.Type()) {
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
	for part := range parts(v) {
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
