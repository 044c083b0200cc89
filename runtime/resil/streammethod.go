package resil

import (
	"io"
	"reflect"
	"strings"

	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// streamInUse keeps a stream's method from being repeated after an attempt on another goroutine,
// which may move bytes that nobody counts.
var streamInUse = CallOption(callopt.For(callopt.NewReason("an earlier attempt may still read or write the stream")))

// isNamedAsStream reports whether a wrapper's pipeline, such as "pkg.Type.Read", has the name of a
// method that counts the bytes it moves.
func isNamedAsStream(name string) bool {
	return streams.IsCountingMethod(name[strings.LastIndexByte(name, '.')+1:])
}

// isStreamMethod reports whether the pipeline's method reads or writes a stream. Where only its name
// says so its result must be an int, which no pipeline knows before a call. The answer is kept for
// the code that reads errors, which does not see the result.
func (p *Pipeline) isStreamMethod(intResult bool) bool {
	if p.namedAsStream && intResult && !p.streamMethod.Load() {
		p.streamMethod.Store(true)
	}
	return p.streamMethod.Load()
}

func isInt[T any]() bool {
	_, is := any((*T)(nil)).(*int)
	return is
}

// endsStream reports whether err is the end of input. A reader returns that unwrapped.
func endsStream(err error) bool { return err == io.EOF } //nolint:errorlint // As package io asks.

// movedData reports whether v, from a method that reads or writes a stream, says that some bytes
// have gone. They cannot be read again and must not be written again.
func movedData[T any](p *Pipeline, v T) bool {
	if !p.isStreamMethod(isInt[T]()) {
		return false
	}
	first := reflect.ValueOf(v)
	if first.Kind() == reflect.Struct && first.NumField() > 1 && first.Type().Field(0).Type == reflect.TypeFor[Results]() {
		first = first.Field(1)
	}
	switch first.Kind() {
	case reflect.String, reflect.Slice:
		return first.Len() > 0
	default:
		return first.CanInt() && first.Int() > 0 || first.CanUint() && first.Uint() > 0
	}
}
