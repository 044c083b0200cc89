package resil

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// holdings is what one attempt has taken from a layer's policies and not yet given back.
type holdings struct {
	permit    breaker.Permit
	start     time.Duration // when the breaker admitted the attempt
	slotStart time.Duration // when an adaptive bulkhead did
	limit     timeLimit
	inBreaker bool
	inSlot    bool
	watched   bool // the bulkhead wants to hear when the slot is returned
	settled   bool
}

// run takes a call through l and the layers inside it. again is set by the retry loop, which asks
// for one attempt at a time.
//
// It is one long function because it is the whole of a healthy call, and each further function
// would add a tenth to that. Nothing that it reaches may start a goroutine or pass call to an
// interface method: call would then escape, and be allocated.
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
	p, inner := l.pipe, ctx

	// On the way in, each policy runs unless one outside it has refused.
	if l.retry != nil && !again && l.retry.earn(f) {
		f.budget = &l.retry.budgeted
	}
	if l.throttle != nil {
		err = l.throttle.admit(ctx, f)
	}
	if cb := l.breaker; cb != nil && err == nil {
		if h.permit, h.inBreaker = cb.admitClosed(); !h.inBreaker {
			h.permit, err = cb.admit(ctx, f)
			h.inBreaker = err == nil
		}
		if h.inBreaker {
			h.start = f.instant(p.clock)
		}
	}
	if rl := l.limiter; rl != nil && err == nil {
		if rl.events.wants(EventSuccessfulAcquire) || !rl.permits.Take(f.instant(p.clock), p.permits) {
			err = rl.acquire(ctx, f, p.permits)
		}
	}
	if l.timeout != nil && err == nil {
		inner = l.timeout.begin(ctx, f, livenessOf[T](p), &h.limit)
	}
	if b := l.bulkhead; b != nil && err == nil {
		if h.inSlot = b.quiet() && b.slots.TryAcquire(); !h.inSlot {
			h.slotStart, err = b.enter(inner, f)
			h.inSlot, h.watched = err == nil, true
		}
	}

	switch {
	case err != nil:
	case l.inner != nil:
		v, err = run(inner, f, l.inner, false, call)
	default:
		f.outcome, f.fresh = fromCallee, false
		f.calls++
		if v, err = call(inner); err != nil && unsent(err) {
			f.outcome = fromBarrier
		}
	}

	// On the way out, each policy that let the call in learns how it ended.
	if b := l.bulkhead; h.inSlot {
		h.inSlot = false
		if b.slots.Release(); h.watched {
			b.left(inner, f, h.slotStart, p, err, err == nil && failedResult(p, v))
		}
	}
	if h.limit.set() {
		v, err = endTimeLimit(ctx, f, l, &h.limit, v, err)
	}
	repeats := l.retry != nil && !again && (err != nil || l.retry.spec.Load().result.or(&p.members[KindRetry]) != nil)
	uncounted := l.retry != nil && !again && !repeats
	if cb := l.breaker; h.inBreaker {
		spec := cb.spec.Load()
		m := spec.result.or(&p.members[KindCircuitBreaker])
		if err == nil && m == nil && h.permit.State() == breaker.Closed && !cb.events.wants(EventSuccess) {
			// What finish would do, and the retry's counting too in the same atomic addition.
			successes := &cb.totals.successful
			if uncounted {
				successes, uncounted = l.joint, false
			}
			h.inBreaker = false
			end := f.instant(p.clock)
			successes.Add(end - h.start)
			cb.machine.Succeed(h.permit, end, end-h.start > spec.slowAfter)
		} else {
			outcome := succeeded
			if err != nil {
				outcome = p.judge(ctx, f, err, spec.record, spec.ignore)
			} else if m != nil && matchResult(p, m, v) {
				outcome = failed
			}
			h.inBreaker = false
			cb.finish(ctx, h.permit, h.start, f.instant(p.clock), outcome, err)
		}
	}
	if l.throttle != nil {
		l.throttle.finish(ctx, f, p, err, err == nil && failedResult(p, v))
	}
	h.settled = true
	if repeats {
		return repeat(ctx, f, l, call, v, err)
	}
	if uncounted {
		l.retry.totals.successful.Count()
	}
	return v, err
}

// unsent reports whether err says that the attempt could not be made, and that no other could be.
func unsent(err error) bool {
	switch err := err.(type) { //nolint:errorlint // Only this call's own, not one that a callee wrapped.
	case *callopt.ReplayError:
		return true
	case *policyError:
		return err.policy == settings.Balancer
	}
	return false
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
