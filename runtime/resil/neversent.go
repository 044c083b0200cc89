package resil

import (
	"context"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/fault"
	"github.com/resilgen/resilgen/runtime/internal/sending"
)

// NeverSent reports whether no attempt of the call that returned err can have reached the backend:
// each was refused by the call's own policies, was invalid, or could not connect. Such a call is
// safe to make again, or elsewhere, even if it writes. It can stand in any error list.
//
// errors.Is(err, ErrCircuitOpen) is no such proof, since the breaker may have refused only the last
// attempt.
//
// A failure to connect speaks only for that connection. Under a retry with onlyIf=neverSent, and where
// retryErrors or a fallback's list has NeverSent, the callee is taken to make one request: it is false
// only once an HTTP request has been written with the attempt's context, as before a redirect. Elsewhere
// it has only the error to go by. So a callee that has had an effect must not return a later failure
// to connect with %w.
//
// Under onlyIf=noOtherWork, which //resil:protect gives to a type's writes, it is false at any sign of other
// work in the attempt's context. With it, a connection succeeded, an HTTP request was written or a guarded
// call was made; something asked it for Done, or a library for Err, as every driver does; or a context
// with a timeout or a cancel function was derived from it, which hides what follows. A failure to connect
// is by itself no sign if it is that of net.Dialer, net/http, pgx, connect, gRPC with
// resilgrpc.ClassifyUnary, or the AWS, GitHub or OpenAI client.
func NeverSent(err error) bool { return err != nil && fault.Read(err).Unsent }

// afterSending returns err in a form for which NeverSent is false. It is for the error of an attempt
// when some other part of the call may have reached the backend.
func afterSending(err error) error {
	if NeverSent(err) {
		return &sentError{err}
	}
	return err
}

// sentError changes nothing about an error but what NeverSent says.
type sentError struct{ error }

func (e *sentError) Unwrap() error { return e.error }

func (e *sentError) Timeout() bool { return fault.Is(e.error, context.DeadlineExceeded) }

func (e *sentError) Reading() fault.Reading {
	r := fault.Read(e.error)
	r.Unsent = false
	return r
}

// fromInside returns the error of a callee as this pipeline's. A refusal in it came from a pipeline
// of the callee's own, before which the callee may have done anything.
func fromInside(err error) error {
	if _, refused := fault.As[*policyError](err); refused {
		return afterSending(err)
	}
	return err
}

// actsOnNeverSent reports whether the retry or the fallback goes by NeverSent.
func (p *Pipeline) actsOnNeverSent() bool {
	retry := &p.members[KindRetry]
	return retry.onlyIf != "" || p.fallbackOn.asksNeverSent() ||
		retry.group != nil && retry.group.base.(*retrier).spec.Load().retryOn.asksNeverSent()
}

// attemptWrite makes one attempt of a call that is made again, here or elsewhere, if it was never sent.
// NeverSent is true of its error only if nothing shows that the callee did more than fail to connect.
func attemptWrite[T any](ctx context.Context, p *Pipeline, call func(context.Context) (T, error)) (v T, err error) {
	sending.Note(ctx) // If this call is part of another write, that one has now acted.
	maybeSent := true
	switch p.members[KindRetry].onlyIf {
	case settings.Refused:
		v, err = call(ctx)
	case settings.NoOtherWork:
		watch := sending.NewWatch(ctx)
		v, err = call(watch)
		maybeSent = watch.End()
	default:
		trace := &sending.Trace{Context: ctx}
		v, err = call(trace)
		maybeSent = trace.MaybeSent()
	}
	if !maybeSent || err == nil || p.unsent(err) {
		return v, err
	}
	if waived, ok := err.(*waivedWait); ok { //nolint:errorlint // Only this call's own.
		return v, &waivedWait{afterSending(waived.error)}
	}
	return v, afterSending(err)
}
