package resil

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/clients"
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
// A failure to connect speaks only for that connection, so the callee is taken to make one request.
// Under a retry with onlyIf=neverSent, and where retryErrors or a fallback's list has NeverSent, it is
// false once the attempt's context has served to write an HTTP request, as before a redirect, or for a
// dial that succeeded. Under onlyIf=refused it is false once the callee has been called. Elsewhere it has
// only the error to go by, so a callee that has had an effect must not return a later failure to connect with %w.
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
	var trace *sending.Trace
	if p.members[KindRetry].onlyIf != settings.Refused {
		trace = &sending.Trace{Context: ctx}
		ctx = trace
	}
	// A balancer may dial an unknown callee during the call, so that is asked afterwards.
	if v, err = call(ctx); err == nil || trace != nil && !trace.MaybeSent() && !p.unknownCallee.Load() || p.unsent(err) {
		return v, err
	}
	if waived, ok := err.(*waivedWait); ok { //nolint:errorlint // Only this call's own.
		return v, &waivedWait{afterSending(waived.error)}
	}
	return v, afterSending(err)
}

// knownTypes names the implementations of a method that make at most one request.
type knownTypes struct {
	packages []string // those that the generator read
	clients  bool     // whether the known clients are among them
}

func (k knownTypes) has(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if name := strings.ToLower(t.Name()); strings.HasPrefix(name, "resilient") || strings.HasPrefix(name, "balanced") {
		return false // The generator does not read its own wrappers, which may wrap anything.
	}
	path := t.PkgPath()
	if slices.Contains(k.packages, path) || slices.Contains(k.packages, strings.TrimSuffix(path, "_test")) {
		return true
	}
	// A client's function type, such as http.HandlerFunc, holds the user's code.
	return k.clients && clients.Known(path) && t.Kind() != reflect.Func
}
