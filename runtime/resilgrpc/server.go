package resilgrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/resilgen/resilgen/runtime/resil"
)

// UnaryServerInterceptor runs a server's unary handlers through p. A handler runs at most once,
// whatever p retries or hedges, and gets p's timeout on its context. Its statuses are judged by
// [IsBusiness] and sent as they are.
//
// A policy's error, from p or from a protected call that the handler made, is sent with the code
// that [Classify] gives it and a message that names no instance.
func UnaryServerInterceptor(p *resil.Pipeline, options ...Option) grpc.UnaryServerInterceptor {
	g := newGuard(p, options)
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if !g.covers(info.FullMethod) {
			return handler(ctx, req)
		}
		reply, err := run(ctx, g, info.FullMethod, once, func(ctx context.Context) (any, error) {
			reply, err := handler(ctx, req)
			return reply, markBusiness(err)
		})
		return reply, answer(err)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. The whole stream is one call: it
// holds a bulkhead's slot until its handler returns, and a breaker sees its whole length. A timeout
// bounds only the wait for a slot, and never ends a stream that has begun.
func StreamServerInterceptor(p *resil.Pipeline, options ...Option) grpc.StreamServerInterceptor {
	g := newGuard(p, options)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		if !g.covers(info.FullMethod) {
			return handler(server, stream)
		}
		var (
			lent       loan
			ran        bool
			handlerErr error
		)
		_, err := run(stream.Context(), g, info.FullMethod, once, func(ctx context.Context) (none struct{}, _ error) {
			if !lent.borrow() {
				return none, ctx.Err()
			}
			defer lent.giveBack()
			ran, handlerErr = true, errHandlerPanicked
			handlerErr = handler(server, stream)
			return none, markBusiness(handlerErr)
		})
		// The pipeline leaves a handler on another goroutine behind, but the stream would end with us.
		if lent.end(); ran {
			err = handlerErr
		}
		return answer(err)
	}
}

// errHandlerPanicked is sent when the pipeline has logged a panic that came too late to be raised.
var errHandlerPanicked = status.Error(codes.Internal, "the handler panicked")

func once() bool { return false }

// businessError is a handler's error on its way through the pipeline.
type businessError struct{ error }

func (e businessError) Unwrap() error { return e.error }
func (businessError) Business() bool  { return true }

func markBusiness(err error) error {
	if err != nil && IsBusiness(err) {
		return businessError{err}
	}
	return err
}

// answer returns the error for a server to send. Interceptors further out still see all of it.
//
//nolint:errorlint // It looks at exactly what markBusiness and decide return.
func answer(err error) error {
	if marked, ok := err.(businessError); ok {
		return marked.error
	}
	code, decider := decide(err)
	if _, isStatus := decider.(hasStatus); isStatus || decider == nil || decider == context.Canceled || decider == context.DeadlineExceeded {
		return err // gRPC knows what to do with these.
	}
	return &statusError{err: err, status: status.New(code, decider.Error())}
}
