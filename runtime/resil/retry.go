package resil

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/backoff"
	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
)

type retrySpec struct {
	attempts         int
	waits            backoff.Backoff
	interval         func(int, error) time.Duration
	maxRetryAfter    time.Duration
	retryOn, ignore  errorList
	result           configuredResult
	failAfterAllMade bool
	allowance        allowance
}

func newRetrySpec(v settings.Values, code code) *retrySpec {
	return &retrySpec{
		attempts:         int(v.Int("maxAttempts")),
		waits:            backoff.From(v, "waitDuration", "exponentialMaxWaitDuration"),
		interval:         code.one("intervalBiFunction").interval,
		maxRetryAfter:    v.Duration("maxRetryAfter"),
		retryOn:          code.errors("retryErrors", "retryExceptionPredicate"),
		ignore:           code.errors("ignoreErrors"),
		result:           newConfiguredResult(v, code, "resultPredicate"),
		failAfterAllMade: v.Bool("failAfterMaxAttempts"),
		allowance:        newAllowance(v),
	}
}

func (s *retrySpec) create(id identity) instance {
	r := &retrier{budgeted: budgeted{identity: id}}
	s.update(r)
	return r
}

func (s *retrySpec) update(in instance) {
	r := in.(*retrier)
	r.spec.Store(s)
	r.allow(&s.allowance)
}

type retrier struct {
	spec atomic.Pointer[retrySpec]
	budgeted
}

// repeat goes on from a first attempt that returned v and err.
func repeat[T any](ctx context.Context, f *frame, l *layer, call func(context.Context) (T, error), v T, err error) (T, error) {
	r, p := l.retry, l.pipe
	loop := retryLoop{retrier: r, spec: r.spec.Load(), attempt: 1}
	unwanted := loop.spec.result.or(&p.members[KindRetry])
	for ; ; loop.attempt++ {
		if err == nil && (unwanted == nil || !matchResult(p, unwanted, v)) {
			loop.succeed(ctx)
			return v, nil
		}
		if err != nil && !loop.retries(ctx, f, p, err) {
			r.totals.failed.Add(0)
			return v, loop.end(ctx, f, EventIgnoredError, err)
		}
		wait, ok := loop.nextWait(ctx, f, err)
		if !ok {
			if err == nil && loop.spec.failAfterAllMade {
				v, err = discard(f, p, v, nil), r.group.refusal
			}
			return v, loop.giveUp(ctx, f, err)
		}
		v = discard(f, p, v, nil)
		r.emit(ctx, Event{Type: EventRetry, Attempt: loop.attempt, Duration: wait, Err: err})
		f.fresh = false
		if clock.Sleep(ctx, wait) != nil {
			return v, loop.giveUp(ctx, f, because(ctx.Err(), err))
		}
		if !f.rewind() {
			return v, loop.giveUp(ctx, f, cmp.Or(err, r.group.refusal))
		}
		r.totals.more.Add(1)
		v, err = run(ctx, f, l, true, call)
	}
}

// retryLoop is the state of one call's attempts.
type retryLoop struct {
	*retrier
	spec    *retrySpec
	attempt int
	waits   backoff.Series
	// lastReal is the last error that came from the callee rather than from a policy's refusal.
	lastReal error
}

// retries reports whether err is of a kind that is worth another attempt.
func (lp *retryLoop) retries(ctx context.Context, f *frame, p *Pipeline, err error) bool {
	if f.outcome == fromCallee && !isOnlyEnd(ctx, err) {
		lp.lastReal = err
		if f.relay != nil {
			f.relay(err)
		}
	}
	switch {
	case f.outcome == fromBarrier, cancelled(ctx), p.ignored.has(err), lp.spec.ignore.has(err):
		return false
	case len(lp.spec.retryOn) > 0:
		return lp.spec.retryOn.has(err)
	}
	return f.outcome == fromCallee && !declaresBusiness(err)
}

// isOnlyEnd reports whether err says no more than that ctx has ended.
func isOnlyEnd(ctx context.Context, err error) bool {
	end := ctx.Err()
	return end != nil && errors.Is(err, end)
}

// nextWait returns the wait before another attempt, which the budget has paid for, or false if there is
// to be none.
func (lp *retryLoop) nextWait(ctx context.Context, f *frame, err error) (time.Duration, bool) {
	if lp.attempt >= lp.spec.attempts || ctx.Err() != nil {
		return 0, false
	}
	wait := lp.waits.Next(lp.spec.waits)
	if lp.spec.interval != nil {
		if wait = lp.spec.interval(lp.attempt, err); wait < 0 {
			return 0, false
		}
	}
	if hint := retryAfter(err); hint > wait {
		if hint > lp.spec.maxRetryAfter {
			return 0, false
		}
		wait = hint
	}
	return wait, wait < deadline.Remaining(ctx) && !f.spent() && lp.spend(ctx, f)
}

func retryAfter(err error) time.Duration {
	hinted, ok := errors.AsType[interface {
		error
		RetryAfter() time.Duration
	}](err)
	if !ok {
		return 0
	}
	return hinted.RetryAfter()
}

func (lp *retryLoop) succeed(ctx context.Context) {
	if lp.attempt == 1 {
		lp.totals.successful.Count()
		return
	}
	lp.totals.recovered.Add(1)
	lp.emit(ctx, Event{Type: EventSuccess, Attempt: lp.attempt, Err: lp.lastReal})
}

// giveUp ends a call that would have been retried. err is nil if its last result is returned.
func (lp *retryLoop) giveUp(ctx context.Context, f *frame, err error) error {
	lp.totals.exhausted.Add(1)
	return lp.end(ctx, f, EventError, err)
}

// end keeps the last real error, and the end of the context, reachable from the loop's error.
func (lp *retryLoop) end(ctx context.Context, f *frame, t EventType, err error) error {
	if err != nil {
		if lp.lastReal != nil && (f.outcome != fromCallee || isOnlyEnd(ctx, err)) {
			f.outcome, err = fromCallee, because(err, lp.lastReal)
		}
		if t == EventError && lp.attempt < lp.spec.attempts {
			err = because(ctx.Err(), err)
		}
	}
	lp.emit(ctx, Event{Type: t, Attempt: lp.attempt, Err: err})
	return err
}
