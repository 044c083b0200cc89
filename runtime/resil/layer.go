package resil

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

// holdings is what one attempt has taken from a layer's policies and not yet given back.
type holdings struct {
	permit    breaker.Permit
	start     time.Duration // when the breaker admitted the attempt
	slotStart time.Duration // when an adaptive bulkhead did
	limit     timeLimit
	inBreaker bool
	inSlot    bool
	settled   bool
}

// run takes a call through l and the layers inside it. again is set by the retry loop, which asks
// for one attempt at a time.
//
// Nothing that it reaches may start a goroutine or pass call to an interface method: call would then
// escape, and be allocated.
func run[T any](ctx context.Context, f *frame, l *layer, again bool, call func(context.Context) (T, error)) (v T, err error) {
	if l.keyed != nil {
		return runKeyed(ctx, f, l, call)
	}
	var h holdings
	defer func() {
		if !h.settled {
			l.abort(ctx, f, &h)
		}
	}()
	if l.timeout != nil {
		h.limit.liveness = livenessOf[T](l.pipe)
	}
	inner, err := l.enter(ctx, f, &h, again)
	switch {
	case err != nil:
	case l.inner != nil:
		v, err = run(inner, f, l.inner, false, call)
	default:
		f.outcome, f.fresh = fromCallee, false
		f.calls++
		v, err = call(inner)
		f.returned(err)
	}
	return leave(ctx, inner, f, l, &h, again, call, v, err)
}

// enter passes the layer's policies from the outside in, until one refuses. It returns the context
// for the callee.
func (l *layer) enter(ctx context.Context, f *frame, h *holdings, again bool) (_ context.Context, err error) {
	p := l.pipe
	if l.retry != nil && !again && l.retry.earn(f) {
		f.budget = &l.retry.budgeted
	}
	if l.throttle != nil {
		if err = l.throttle.admit(ctx, f); err != nil {
			return ctx, err
		}
	}
	paid := f.paid
	f.paid = false
	if l.breaker != nil {
		if h.permit, err = l.breaker.admit(ctx, f); err != nil {
			return ctx, err
		}
		h.inBreaker, h.start = true, f.instant(p.clock)
	}
	if rl := l.limiter; rl != nil && !paid && (rl.events.wants(EventSuccessfulAcquire) || !rl.permits.Take(f.instant(p.clock), p.permits)) {
		if err = rl.acquire(ctx, f, p.permits); err != nil {
			return ctx, err
		}
	}
	if l.timeout != nil {
		ctx = l.timeout.begin(ctx, f.instant(p.clock), &h.limit)
	}
	if l.bulkhead != nil {
		h.slotStart, err = l.bulkhead.enter(ctx, f)
		h.inSlot = err == nil
	}
	return ctx, err
}

// leave tells each policy that let an attempt in how it ended, from the inside out, and goes on to
// further attempts if the retry wants them. inner is the context that the attempt had.
func leave[T any](
	ctx, inner context.Context, f *frame, l *layer, h *holdings, again bool, call func(context.Context) (T, error), v T, err error,
) (T, error) {
	p := l.pipe
	badResult := err == nil && failedResult(p, v)
	if h.inSlot {
		h.inSlot = false
		l.bulkhead.leave(inner, f, h.slotStart, p, err, badResult)
	}
	if h.limit.set() {
		v, err = endTimeLimit(ctx, f, l, &h.limit, v, err)
	}
	if cb := l.breaker; h.inBreaker {
		outcome := succeeded
		if spec := cb.spec.Load(); err != nil {
			outcome = p.judge(ctx, f, err, spec.record, spec.ignore)
		} else if badResult {
			outcome = failed
		}
		h.inBreaker = false
		cb.finish(ctx, h.permit, h.start, f.instant(p.clock), outcome, err)
	}
	if l.throttle != nil {
		l.throttle.finish(ctx, f, p, err, badResult)
	}
	h.settled = true
	if r := l.retry; r != nil && !again {
		if err != nil || p.retryPredicate() != nil {
			return repeat(ctx, f, l, call, v, err)
		}
		r.totals.successful.Count()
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
	in, held, err := l.keyed[0].pin(f)
	if err != nil {
		return v, err
	}
	defer held.release()
	own.set(in)
	return run(ctx, f, &own, false, call)
}

// abort gives everything back after a panic or runtime.Goexit, which is a failure.
func (l *layer) abort(ctx context.Context, f *frame, h *holdings) {
	f.outcome, f.fresh = fromCallee, false
	if h.inSlot {
		l.bulkhead.slots.Release()
		l.bulkhead.note(ctx, EventCallFinished)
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
	if l.retry != nil {
		l.retry.totals.failed.Add(0)
	}
}
