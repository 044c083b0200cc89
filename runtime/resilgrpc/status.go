package resilgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/resilgen/resilgen/runtime/resil"
)

// IsBusiness reports whether err is, or wraps, a status that blames the request and not the server:
// InvalidArgument, NotFound, AlreadyExists, PermissionDenied, FailedPrecondition, Aborted,
// OutOfRange or Unauthenticated. Write //resil:ignore=resilgrpc.IsBusiness to use it.
//
// Canceled is not among them. A caller's own cancellation is neutral anyway, and any other means
// that the call was dropped.
func IsBusiness(err error) bool {
	code, _ := decide(err)
	return isBusinessCode(code)
}

func isBusinessCode(code codes.Code) bool {
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.Aborted, codes.OutOfRange, codes.Unauthenticated:
		return true
	default:
		return false
	}
}

// Classify returns err in a form that both policies and package status understand.
//
// A status keeps its code, message and details, counts as a business error if [IsBusiness] says so,
// and makes a retry wait as long as its RetryInfo asks. A policy's error gains a status:
// ResourceExhausted from a rate limiter, DeadlineExceeded from a timeout, and Unavailable from a
// breaker, bulkhead or throttle. Either way errors.Is and errors.As still find err. Any other
// error, and nil, is returned as it is.
func Classify(err error) error { return classify(err, nil) }

// ClassifyUnary is a client interceptor that applies [Classify] to the error of each unary call, and
// heeds the grpc-retry-pushback-ms trailer too, which no error carries. It holds no policy: it is for
// the connection under a generated wrapper.
func ClassifyUnary(
	ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	var trailer metadata.MD
	err := invoker(ctx, method, req, reply, cc, append(options[:len(options):len(options)], grpc.Trailer(&trailer))...)
	return classify(err, trailer)
}

func classify(err error, trailer metadata.MD) error {
	if _, done := err.(*statusError); done || err == nil { //nolint:errorlint // Further in, its status may not be the one that decides.
		return err
	}
	code, decider := decide(err)
	if decider == nil {
		return err
	}
	e := &statusError{err: err}
	if _, isStatus := decider.(hasStatus); isStatus { //nolint:errorlint // decide has unwrapped it.
		e.status = status.Convert(err)
	} else {
		e.status = status.New(code, err.Error())
	}
	e.wait = max(pushback(trailer), retryInfo(e.status), askedWait(err))
	return e
}

type hasStatus interface {
	error
	GRPCStatus() *status.Status
}

// endings are the errors without a status that have a fitting code.
var endings = []struct {
	err  error
	code codes.Code
}{
	{resil.ErrRateLimited, codes.ResourceExhausted},
	{resil.ErrCircuitOpen, codes.Unavailable},
	{resil.ErrBulkheadFull, codes.Unavailable},
	{resil.ErrThrottled, codes.Unavailable},
	{resil.ErrTimeout, codes.DeadlineExceeded},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{context.Canceled, codes.Canceled},
}

// decide finds the outermost status or ending in err, or returns nil. A pipeline's error may hold
// both, such as an open breaker and the status that opened it; the first is what ended the call.
//
//nolint:errorlint // errors.Is and errors.As cannot say which of two matches comes first.
func decide(err error) (codes.Code, error) {
	for _, ending := range endings {
		if err == ending.err {
			return ending.code, err
		}
	}
	switch err := err.(type) {
	case *statusError:
		return decide(err.err)
	case hasStatus:
		return status.Code(err), err
	case interface{ Unwrap() error }:
		return decide(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			if code, decider := decide(inner); decider != nil {
				return code, decider
			}
		}
	}
	return codes.Unknown, nil
}

// statusError has the methods that policies and package status look for.
type statusError struct {
	err    error
	status *status.Status
	wait   time.Duration
}

func (e *statusError) Error() string              { return e.err.Error() }
func (e *statusError) Unwrap() error              { return e.err }
func (e *statusError) GRPCStatus() *status.Status { return e.status }
func (e *statusError) Business() bool             { return isBusinessCode(e.status.Code()) }
func (e *statusError) RetryAfter() time.Duration  { return e.wait }

// Is lets a retry see that an attempt says no more than that the deadline has passed, and so keep
// the error of the attempt before it.
func (e *statusError) Is(target error) bool {
	return target == context.DeadlineExceeded && e.status.Code() == codes.DeadlineExceeded
}
