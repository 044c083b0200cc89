package resilgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/resilgen/resilgen/runtime/internal/adapter"
	"github.com/resilgen/resilgen/runtime/resil"
)

// IsBusiness reports whether err is, or wraps, a status that blames the request and not the server:
// InvalidArgument, NotFound, AlreadyExists, PermissionDenied, FailedPrecondition, Aborted,
// OutOfRange or Unauthenticated. Policies take these for answers without being told.
//
// Canceled is not among them. A caller's own cancellation is neutral anyway, and any other means
// that the call was dropped.
func IsBusiness(err error) bool {
	_, decider := decide(err)
	s, isStatus := decider.(hasStatus) //nolint:errorlint // decide has unwrapped it.
	return isStatus && adapter.Read(s.GRPCStatus().Err()).Class == adapter.Answer
}

// Classify returns err in a form that package status understands.
//
// A status keeps its code, message and details. A policy's error gains a status: ResourceExhausted
// from a rate limiter, DeadlineExceeded from a timeout, and Unavailable from any other. Either way
// errors.Is and errors.As still find err. Any other error, and nil, is returned as it is.
func Classify(err error) error { return classify(err, nil) }

// ClassifyUnary is a client interceptor that applies [Classify] to the error of each unary call. It
// adds two things that no status carries: the wait in the grpc-retry-pushback-ms trailer, and for
// [resil.NeverSent] whether the call found a connection. It holds no policy: it is for the
// connection under a generated wrapper.
func ClassifyUnary(
	ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	x := new(exchange)
	err := invoker(ctx, method, req, reply, cc, x.watch(append(x.room[:0], options...))...)
	return classify(err, x)
}

// classify adds what x has learnt about the attempt that returned err. x may be nil.
func classify(err error, x *exchange) error {
	if _, done := err.(*statusError); done || err == nil { //nolint:errorlint // Further in, its status may not be the one that decides.
		return err
	}
	code, decider := decide(err)
	if decider == nil {
		return err
	}
	e := &statusError{err: err, reading: adapter.Read(err)}
	switch s, isStatus := decider.(hasStatus); { //nolint:errorlint // decide has unwrapped it.
	case !isStatus:
		e.status = status.New(code, err.Error())
	case err.Error() == decider.Error(): // Convert would repeat the code in the message.
		e.status = s.GRPCStatus()
	default:
		e.status = status.Convert(err)
	}
	if x != nil {
		e.reading.Wait = max(e.reading.Wait, adapter.Pushback(x.trailer[pushbackTrailer]))
		e.reading.Unsent = x.neverSent()
	}
	return e
}

type hasStatus interface {
	error
	GRPCStatus() *status.Status
}

// An ending is an error without a status that has a fitting code.
type ending struct {
	err  error
	code codes.Code
}

var endings = func() []ending {
	all := []ending{
		{resil.ErrRateLimited, codes.ResourceExhausted},
		{resil.ErrTimeout, codes.DeadlineExceeded},
		{context.DeadlineExceeded, codes.DeadlineExceeded},
		{context.Canceled, codes.Canceled},
	}
	for _, refusal := range resil.Refusals() { // The first match counts, so a limiter keeps its own code.
		all = append(all, ending{refusal, codes.Unavailable})
	}
	return all
}()

// decide finds the outermost status or ending in err, or returns nil. A pipeline's error may hold
// both, such as an open breaker and the status that opened it; the first is what ended the call.
//
//nolint:errorlint // Find unwraps. errors.Is and errors.As cannot say which of two matches comes first.
func decide(err error) (code codes.Code, decider error) {
	code = codes.Unknown
	decider = adapter.Find(err, func(err error) bool {
		for _, ending := range endings {
			if err == ending.err {
				code = ending.code
				return true
			}
		}
		_, ours := err.(*statusError)
		_, isStatus := err.(hasStatus)
		return isStatus && !ours
	})
	if _, isStatus := decider.(hasStatus); isStatus {
		code = status.Code(decider)
	}
	return code, decider
}

// statusError has the methods that policies and package status look for.
type statusError struct {
	err     error
	status  *status.Status
	reading adapter.Reading
	// pushedBack says that a server has set the pushback trailer for this error.
	pushedBack bool
}

func (e *statusError) Error() string              { return e.err.Error() }
func (e *statusError) Unwrap() error              { return e.err }
func (e *statusError) GRPCStatus() *status.Status { return e.status }
func (e *statusError) Reading() adapter.Reading   { return e.reading }
func (e *statusError) Business() bool             { return e.reading.Class == adapter.Answer }
func (e *statusError) RetryAfter() time.Duration  { return e.reading.Wait }

// Is lets a retry see that an attempt says no more than that the deadline has passed, and so keep
// the error of the attempt before it.
func (e *statusError) Is(target error) bool {
	return target == context.DeadlineExceeded && e.status.Code() == codes.DeadlineExceeded
}
