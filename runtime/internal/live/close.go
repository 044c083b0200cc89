package live

import (
	"context"
	"io"
	"reflect"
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

// Holdings is the streams in a result, and the places on the way to them, at one instant.
type Holdings map[any]bool

// Holdings returns those of the value that ptr points to.
func (s *Shape) Holdings(ptr any) Holdings {
	held, _ := s.streams(ptr, nil)
	return held
}

// Close closes what the value that ptr points to holds open, each stream once. It does not so much
// as read what is spared, which another goroutine may be using.
func (s *Shape) Close(ptr any, spared Holdings) {
	_, found := s.streams(ptr, spared)
	for _, stream := range found {
		closeQuietly(stream)
	}
}

// closeQuietly survives a half-built result, such as a struct that embeds a nil io.Closer, which
// a callee may return beside an error in the belief that nobody will touch it.
func closeQuietly(stream reflect.Value) {
	defer func() { _ = recover() }()
	closer(stream, true)()
}

// streams finds the results that can be closed, and the streams that the others hold in exported
// fields and elements. It goes level by level, so as to meet each place where it is nearest.
func (s *Shape) streams(ptr any, spared Holdings) (held Holdings, found []reflect.Value) {
	held = Holdings{}
	level := s.results(ptr)
	for depth := 0; depth < maxDepth && len(level) > 0; depth++ {
		var next []reflect.Value
		for _, v := range level {
			if Of(v.Type()).part == Plain {
				continue
			}
			closes := closer(v, depth == 0) != nil
			if id := identity(v, closes); id != nil {
				if held[id] || spared[id] {
					continue
				}
				held[id] = true
			}
			if closes {
				found = append(found, v)
			} else {
				next = appendExported(next, v)
			}
		}
		level = next
	}
	return held, found
}

// identity returns what tells v from other places and streams. It is nil for anything else, and
// for a stream that cannot be compared.
func identity(v reflect.Value, isStream bool) any {
	if isStream && v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if at, ok := placeOf(v); ok {
		return at
	}
	if isStream && v.Comparable() {
		return v.Interface()
	}
	return nil
}

// appendExported appends the parts of v that its package lets a caller reach.
func appendExported(all []reflect.Value, v reflect.Value) []reflect.Value {
	if Of(v.Type()).shared {
		return all
	}
	if v.Kind() != reflect.Struct || isResponse(v) {
		return appendParts(all, v)
	}
	for field, part := range v.Fields() {
		if field.IsExported() || field.Anonymous && pointee(field.Type).Kind() == reflect.Struct {
			all = append(all, part)
		}
	}
	return all
}

// closer returns the function that closes v, or nil. A result belongs to the caller, unless it is
// a database pool, which is made to be shared. A part of one does only if it is a stream.
func closer(v reflect.Value, isResult bool) func() {
	t := v.Type()
	if v.Kind() == reflect.Interface && !v.IsNil() {
		t = v.Elem().Type()
	}
	if !Of(t).stream || !v.CanInterface() || isZero(v) {
		return nil
	}
	x := v.Interface()
	_, reads := x.(io.Reader)
	_, iterates := x.(iterator)
	owned := reads || iterates || isResult && !is(t, "database/sql", "DB")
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
