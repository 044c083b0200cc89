package live

import (
	"context"
	"io"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/resilgen/resilgen/internal/streams"
)

// Owned is the things in a call's results that its caller would have had to close.
type Owned []any

// Owned returns the streams and the connections in the results. With closers it adds each result
// that has a Close method.
func (s *Shape) Owned(ptr any, closers bool) (owned Owned) {
	all := reflect.ValueOf(ptr).Elem()
	for _, r := range s.results {
		if v := r.at.in(all); r.kind != streams.Data && !isNil(v) {
			if isAny(v.Type()) {
				v = v.Elem()
			}
			if own := Of(v.Type()).own; own == streams.Conn || closers && own == streams.Closer {
				owned = owned.with(v)
			}
		}
	}
	owned = s.appendStreams(owned, all)
	for _, at := range s.untyped {
		if v := at.in(all); !isNil(v) {
			owned = Of(v.Elem().Type()).appendStreams(owned, v.Elem())
		}
	}
	return owned
}

// Handles returns the streams in the results, and each result that is more than data.
func (s *Shape) Handles(ptr any) []any {
	handles, all := s.Owned(ptr, false), reflect.ValueOf(ptr).Elem()
	for _, r := range s.results {
		if r.kind != streams.Data {
			handles = handles.with(r.at.in(all))
		}
	}
	return handles
}

func (s *Shape) appendStreams(owned Owned, v reflect.Value) Owned {
	for _, at := range s.streams {
		owned = owned.with(at.in(v))
	}
	return owned
}

func (o Owned) with(v reflect.Value) Owned {
	if isNil(v) || !v.CanInterface() || o.has(v.Interface()) {
		return o
	}
	return append(o, v.Interface())
}

func (o Owned) has(x any) bool {
	x = unwrap(x)
	return reflect.ValueOf(x).Comparable() && slices.ContainsFunc(o, func(other any) bool { return unwrap(other) == x })
}

// Close closes all but those that are also among the spared, and the process's standard files.
func (o Owned) Close(spared Owned) {
	for _, x := range o {
		if !spared.has(x) && !(Owned{os.Stdin, os.Stdout, os.Stderr}).has(x) {
			release(x)
		}
	}
}

// releaseTime bounds a Rollback or a Close that takes a context, since it may wait for a backend
// that has just failed.
const releaseTime = 5 * time.Second

// release survives a half-built result, such as a struct that embeds a nil io.Closer, which a callee
// may return beside an error in the belief that nobody will touch it.
func release(x any) {
	defer func() { _ = recover() }()
	switch x := x.(type) {
	case interface {
		Commit() error
		Rollback() error
	}:
		_ = x.Rollback()
	case interface {
		Commit(context.Context) error
		Rollback(context.Context) error
	}:
		releaseWithin(x.Rollback)
	case io.Closer:
		_ = x.Close()
	case interface{ Close() }:
		x.Close()
	case interface{ Close(context.Context) error }:
		releaseWithin(x.Close)
	case interface{ Scan(...any) error }:
		_ = x.Scan() // A *sql.Row holds its connection until it is scanned.
	}
}

func releaseWithin(end func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTime)
	defer cancel()
	_ = end(ctx)
}
