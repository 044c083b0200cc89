package resil

import (
	"github.com/resilgen/resilgen/runtime/internal/callopt"
	"github.com/resilgen/resilgen/runtime/internal/fault"
)

// Cause describes Err without any text that came from a caller or a backend, so it is safe to log
// or to serve: "circuit open", "status 503", "grpc Unavailable", "SQLSTATE 53300", "connection
// refused", or else the Go type of the innermost error. It is "" if Err is nil.
func (e Event) Cause() string {
	if reason, ok := fault.As[*callopt.Reason](e.Err); ok {
		return reason.Error()
	}
	for _, reason := range []error{ErrTooManyKeys, ErrPoolStalled} {
		if fault.Is(e.Err, reason) {
			return reason.Error()
		}
	}
	// A refusal comes first: when it ends a retry, it also holds the timeout of the attempt before.
	for _, refuses := range [...]bool{true, false} {
		for i := range kinds {
			if kind := &kinds[i]; kind.err != nil && kind.refuses == refuses && fault.Is(e.Err, kind.err) {
				return kind.err.Error()
			}
		}
	}
	for _, own := range []error{errPanicked, ErrInjected} {
		if fault.Is(e.Err, own) {
			return own.Error()
		}
	}
	return fault.Cause(e.Err)
}
