package resil

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/adaptive"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// heldPermits is what one attempt has taken from a layer's policies and not yet given back.
type heldPermits struct {
	permit    breaker.Permit
	start     time.Duration // when the breaker admitted the attempt
	slot      adaptive.Call // how things stood when an adaptive bulkhead did
	limit     timeLimit
	inBreaker bool
	inSlot    bool
	settled   bool
}

// entry says how an attempt comes to a layer.
type entry uint8

const (
	firstAttempt entry = iota
	// paidAttempt is a first attempt that has had its permits from the limiter, in the fast path.
	paidAttempt
	// laterAttempt comes from the retry loop, which asks for one attempt at a time.
	laterAttempt
)

// run takes a call through l and the layers inside it.
//
// Nothing that it reaches may start a goroutine or pass call to an interface method: call would then
// escape, and be allocated.
func run[T any](ctx context.Context, f *frame, l *layer, how entry, call func(context.Context) (T, error)) (v T, err error) {
	if l.keyed != nil {
		return runKeyed(ctx, f, l, call)
	}
	var h heldPermits
	defer func() {
		if !h.settled {
			l.abort(ctx, f, &h)
		}
	}()
	if l.timeout != nil {
		h.limit.result = kindOf[T](l.pipe)
	}
	inner, err := l.enter(ctx, f, &h, how)
	switch {
	case err != nil:
	case l.inner != nil:
		v, err = run(inner, f, l.inner, firstAttempt, call)
	case l.handsOver:
		f.origin = fromCallee
		v, err = call(inner)
		f.time.passed()
	case f.nextFault != nil:
		v, err = callWithFault(inner, f, l.pipe, call)
	default:
		v, err = callCallee(inner, f, l.pipe, call)
	}
	return leave(ctx, inner, f, l, &h, how, call, v, err)
}

// callCallee makes the attempt itself, once no policy is left.
func callCallee[T any](ctx context.Context, f *frame, p *Pipeline, call func(context.Context) (T, error)) (T, error) {
	f.calls++
	v, err := call(ctx)
	return v, f.returned(p, isInt[T](), err)
}

// returned follows a call to the callee, and returns its error as the pipeline's.
func (f *frame) returned(p *Pipeline, intResult bool, err error) error {
	f.origin = fromCallee
	f.time.passed()
	waived, isWaived := err.(*waivedWait) //nolint:errorlint // Only this call's own.
	switch f.waitWaived = isWaived; {
	case err == nil:
		return nil
	case isWaived:
		err = waived.error
	case p.unsent(err):
		f.origin = fromBarrier
		return err
	}
	p.noteFailure(intResult) // before any policy reads the error
	return fromInside(err)
}

// unsent reports whether err says that the attempt could not be made, and that no other could be.
func (p *Pipeline) unsent(err error) bool {
	switch err := err.(type) { //nolint:errorlint // Only this call's own, not one that a callee wrapped.
	case *callopt.ReplayError:
		return true
	case *closedRouteError:
		return err.pipe == p
	}
	return false
}

// enter passes the layer's policies from the outside in, until one refuses. It returns the context
// for the callee.
func (l *layer) enter(ctx context.Context, f *frame, h *heldPermits, how entry) (_ context.Context, err error) {
	p := l.pipe
	if l.retry != nil && how != laterAttempt && l.retry.earn(f) {
		f.budget = &l.retry.budgeted
	}
	if l.throttle != nil {
		if err = l.throttle.admit(ctx, f); err != nil {
			return ctx, err
		}
	}
	if l.breaker != nil && (l.breaker.machine.State() != breaker.HalfOpen || !l.breaker.isInsideProbe(ctx)) {
		if permit, _ := l.breaker.machine.AdmitClosed(); permit.InDoubt() {
			l.reconsider(ctx, f, permit)
		}
		if h.permit, err = l.breaker.admit(ctx, f); err != nil {
			p.noteRefusal(ctx, f, l.breaker)
			return ctx, err
		}
		h.inBreaker, h.start = true, f.time.now(p.clock)
		ctx = l.breaker.markProbe(ctx, h.permit)
	}
	if l.limiter != nil && how != paidAttempt {
		if err = l.limiter.admit(ctx, f, &p.members[KindRateLimiter], permitsIn(f.options, p.permits)); err != nil {
			return ctx, err
		}
	}
	if l.timeout != nil {
		ctx = l.timeout.begin(ctx, f.time.now(p.clock), &h.limit)
	}
	if l.bulkhead != nil {
		h.slot, err = l.bulkhead.enter(ctx, f, l)
		if h.inSlot = err == nil; !h.inSlot {
			if l.bulkhead.finder.Load() != nil {
				p.noteRefusal(ctx, f, l.breaker)
			}
			return ctx, err
		}
	}
	if l.watchesHealth() {
		p.noteBegin(ctx, f, l.breaker, f.time.now(p.clock))
	}
	return ctx, nil
}

// leave tells each policy that let an attempt in how it ended, from the inside out, and goes on to
// further attempts if the retry wants them. inner is the context that the attempt had.
func leave[T any](
	ctx, inner context.Context, f *frame, l *layer, h *heldPermits, how entry, call func(context.Context) (T, error), v T, err error,
) (T, error) {
	p := l.pipe
	badResult := err == nil && failedResult(p, v)
	if l.watchesHealth() && f.origin == fromCallee {
		// Reading the error is put off until a sample is wanted.
		if now := f.time.now(p.clock); (p.history.Due(now) || l.history().Due(now)) && (err == nil || p.isAnswer(err)) {
			p.noteAnswer(inner, l.breaker, now, now-f.start)
		}
	}
	if h.inSlot {
		h.inSlot = false
		l.bulkhead.leave(inner, f, h.slot, l, err, badResult)
	}
	if h.limit.set() {
		v, err = endTimeLimit(ctx, f, l, &h.limit, v, err)
	}
	if cb := l.breaker; h.inBreaker {
		outcome := succeeded
		if spec := cb.spec.Load(); err != nil {
			if outcome = p.judge(ctx, f, l.history(), err, spec.record, spec.ignore); outcome == failed {
				outcome = l.doubt(ctx, f)
			}
		} else if badResult {
			outcome = failed
		}
		h.inBreaker = false
		cb.finish(ctx, h.permit, h.start, f.time.now(p.clock), outcome, err)
	}
	if l.throttle != nil {
		l.throttle.finish(ctx, f, l, err, badResult)
	}
	h.settled = true
	if r := l.retry; r != nil && how != laterAttempt {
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
	in, held, err := l.keyed[0].pin(ctx, f)
	if err != nil {
		return v, err
	}
	defer held.release()
	own = kinds[l.keyed[0].group.def.id.policy].join(own, in)
	return run(ctx, f, &own, firstAttempt, call)
}

// abort gives everything back after a panic or runtime.Goexit, which is a failure.
func (l *layer) abort(ctx context.Context, f *frame, h *heldPermits) {
	f.origin = fromCallee
	f.time.passed()
	if l.inner == nil {
		l.pipe.report(ctx, Trouble{Type: TroubleAttempt, Err: errPanicked})
	}
	if h.inSlot {
		l.bulkhead.slots.Release()
		l.bulkhead.note(ctx, EventCallFinished)
	}
	if h.limit.set() {
		h.limit.cancel()
		l.timeout.fail(ctx, errPanicked)
	}
	if h.inBreaker {
		l.breaker.finish(ctx, h.permit, h.start, f.time.now(l.pipe.clock), failed, errPanicked)
	}
	if l.throttle != nil {
		l.throttle.record(ctx, f, false)
	}
	if l.retry != nil {
		l.retry.totals.failed.Count()
	}
}
