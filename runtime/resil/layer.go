package resil

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// run takes a call through l and the layers inside it. No function that it reaches may start a
// goroutine or pass call to an interface method: call would then escape, and be allocated.
func run[T any](ctx context.Context, f *frame, l *layer, call func(context.Context) (T, error)) (T, error) {
	switch {
	case l == nil:
		return invoke(ctx, f, call)
	case l.keyed != nil:
		return runKeyed(ctx, f, l, call)
	case l.retry != nil:
		return retry(ctx, f, l, call)
	}
	return attempt(ctx, f, l, call)
}

func invoke[T any](ctx context.Context, f *frame, call func(context.Context) (T, error)) (T, error) {
	f.outcome, f.fresh = fromCallee, false
	f.calls++
	v, err := call(ctx)
	if _, unsent := err.(*callopt.ReplayError); unsent { //nolint:errorlint // Only this call's own, not one that a callee wrapped.
		f.outcome = fromBarrier
	}
	return v, err
}

// runKeyed runs a copy of l that has the instances for the call's keys.
func runKeyed[T any](ctx context.Context, f *frame, l *layer, call func(context.Context) (T, error)) (v T, err error) {
	own := *l
	own.keyed = l.keyed[1:]
	if len(own.keyed) == 0 {
		own.keyed = nil
	}
	in, held, err := l.keyed[0].pin(f.options)
	if err != nil {
		f.outcome = fromBarrier
		return v, err
	}
	defer held.release()
	own.set(in)
	return run(ctx, f, &own, call)
}

// holdings is what one attempt has taken from a layer's policies and not yet given back.
type holdings struct {
	permit    breaker.Permit
	start     time.Duration // when the breaker admitted the attempt
	limit     timeLimit
	slot      bulkheadSlot
	inBreaker bool
	inSlot    bool
	settled   bool
}

// attempt takes a call once through the policies of l that come after the retry.
func attempt[T any](ctx context.Context, f *frame, l *layer, call func(context.Context) (T, error)) (v T, err error) {
	var h holdings
	defer func() {
		if !h.settled {
			l.abort(ctx, f, &h)
		}
	}()
	if l.timeout != nil {
		h.limit.liveness = livenessOf[T](l.pipe)
	}
	inner, err := l.enter(ctx, f, &h)
	if err == nil {
		if l.inner == nil {
			v, err = invoke(inner, f, call)
		} else {
			v, err = run(inner, f, l.inner, call)
		}
	}
	if h.inSlot {
		h.inSlot = false
		l.bulkhead.leave(inner, f, h.slot, l.pipe, err)
	}
	if h.limit.set() {
		v, err = endTimeLimit(ctx, f, l, &h.limit, v, err)
	}
	if h.inBreaker {
		outcome := succeeded
		if spec := l.breaker.spec.Load(); err != nil {
			outcome = l.pipe.judge(ctx, f, err, spec.record, spec.ignore)
		} else if m := spec.result.or(&l.pipe.members[KindCircuitBreaker]); m != nil && matchResult(l.pipe, m, v) {
			outcome = failed
		}
		h.inBreaker = false
		l.breaker.finish(ctx, h.permit, h.start, f.instant(l.pipe.clock), outcome, err)
	}
	if l.throttle != nil {
		l.throttle.finish(ctx, f, l.pipe, err)
	}
	h.settled = true
	return v, err
}

// enter passes the layer's policies from the outside in, until one refuses. It returns the context
// for the callee.
func (l *layer) enter(ctx context.Context, f *frame, h *holdings) (context.Context, error) {
	p := l.pipe
	if l.throttle != nil {
		if err := l.throttle.admit(ctx, f); err != nil {
			f.outcome = fromLimit
			return ctx, err
		}
	}
	if l.breaker != nil {
		if h.permit, h.inBreaker = l.breaker.machine.Admit(); !h.inBreaker {
			f.outcome = fromBarrier
			return ctx, l.breaker.refuse(ctx, h.permit)
		}
		h.start = f.instant(p.clock)
	}
	if l.limiter != nil {
		if err := l.limiter.acquire(ctx, f, p.permits); err != nil {
			f.outcome = fromLimit
			return ctx, err
		}
	}
	if l.timeout != nil {
		ctx = l.timeout.begin(ctx, f, &h.limit)
	}
	if l.bulkhead != nil {
		var err error
		if h.slot, err = l.bulkhead.enter(ctx, f); err != nil {
			f.outcome = fromLimit
			return ctx, err
		}
		h.inSlot = true
	}
	return ctx, nil
}

// abort gives everything back after a panic or runtime.Goexit, which is a failure.
func (l *layer) abort(ctx context.Context, f *frame, h *holdings) {
	f.outcome, f.fresh = fromCallee, false
	if h.inSlot {
		l.bulkhead.leave(ctx, f, h.slot, l.pipe, errPanicked)
	}
	if h.limit.set() {
		h.limit.cancel()
		l.timeout.fail(ctx, errPanicked)
	}
	if h.inBreaker {
		l.breaker.finish(ctx, h.permit, h.start, f.instant(l.pipe.clock), failed, errPanicked)
	}
	if l.throttle != nil {
		l.throttle.record(ctx, f, false)
	}
}
