package resil

import (
	"context"
	"errors"
	"io"
	"reflect"
	"strconv"
	"syscall"
)

// plainCauses are errors whose text is fixed, the more telling ones first.
var plainCauses = []error{
	ErrCircuitOpen, ErrRateLimited, ErrBulkheadFull, ErrThrottled, ErrTimeout, ErrMaxRetriesExceeded, errPanicked,
	context.DeadlineExceeded, context.Canceled, io.ErrUnexpectedEOF, io.EOF,
}

// Cause describes Err without any text that came from a caller or a backend, so it is safe to log
// or to serve: "circuit open", "status 503" for an error with a method StatusCode() int,
// "connection refused", or else the Go type of the innermost error. It is "" if Err is nil.
func (e Event) Cause() string {
	if e.Err == nil {
		return ""
	}
	for _, plain := range plainCauses {
		if errors.Is(e.Err, plain) {
			return plain.Error()
		}
	}
	if status, ok := errors.AsType[interface {
		error
		StatusCode() int
	}](e.Err); ok {
		return "status " + strconv.Itoa(status.StatusCode())
	}
	if errno, ok := errors.AsType[syscall.Errno](e.Err); ok {
		return errno.Error()
	}
	return innermostType(e.Err).String()
}

// textError is the type of the errors that are nothing but text.
var textError = reflect.TypeOf(io.EOF)

// innermostType takes from joined errors the first whose type says something.
func innermostType(err error) reflect.Type {
	if inner := errors.Unwrap(err); inner != nil {
		return innermostType(inner)
	}
	found := reflect.TypeOf(err)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			if part == nil {
				continue
			}
			if found = innermostType(part); found != textError {
				break
			}
		}
	}
	return found
}
