package resil

import (
	"context"
	"io"
	"reflect"
	"strings"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// streamInUse keeps a stream's method from being repeated after an attempt on another goroutine,
// which may move bytes that nobody counts.
var streamInUse = CallOption(callopt.For(callopt.NewReason("an earlier attempt may still read or write the stream")))

// methodName returns the last part of the name of a wrapper's pipeline, such as "pkg.Type.Read".
func methodName(pipeline string) string { return pipeline[strings.LastIndexByte(pipeline, '.')+1:] }

// isStreamMethod reports whether the pipeline's method reads or writes a stream. Where only its name
// says so its result must be an int, which no pipeline knows before a call.
func (p *Pipeline) isStreamMethod(intResult bool) bool {
	return p.streamMethod || p.namedAsStream && intResult
}

// noteFailure keeps the answer of isStreamMethod for the code that reads errors, which does not see
// the result. From a Write that may be no stream's, io.EOF stays a dropped connection.
func (p *Pipeline) noteFailure(intResult bool) {
	if p.namedAsStream && intResult && strings.HasPrefix(methodName(p.name), "Read") {
		p.endsAtEOF.Store(true)
	}
}

// holdsStream reports whether an attempt on another goroutine must be the only one. A name alone is
// too little to turn off a retry, a hedge and a fallback: the methods of package io also take no
// context, for which a wrapper passes the background.
func (p *Pipeline) holdsStream(ctx context.Context, intResult bool) bool {
	return p.streamMethod || p.isStreamMethod(intResult) && ctx == context.Background()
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
