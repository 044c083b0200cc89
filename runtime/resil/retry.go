package resil

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/backoff"
	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/fault"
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
	loop := retryLoop{retrier: r, repeater: repeater{p, &r.identity}, spec: r.spec.Load(), attempt: 1}
	unwanted := loop.spec.result.or(&p.members[KindRetry])
	onlyNeverSent := p.members[KindRetry].onlyIf != ""
	if onlyNeverSent {
		unwanted = nil // A result shows that the attempt was sent.
	}
	for ; ; loop.attempt++ {
		var reading fault.Reading
		if err == nil && (unwanted == nil || !matchResult(p, unwanted, v) || movedData(p, v)) {
			loop.succeed(ctx, p)
			return v, nil
		}
		if err != nil {
			reading = f.readAttempt(p, err)
			if reading.Aborted && loop.lastReal != nil {
				// The earlier error ended the transaction, and is the one that its owner can act on.
				return v, loop.giveUp(ctx, f, loop.lastReal)
			}
			if loop.sent && reading.Unsent {
				err = afterSending(err)
			}
			loop.remember(ctx, f, err)
			if !loop.retries(ctx, f, p, err, reading.Class) || movedData(p, v) || onlyNeverSent && !reading.Unsent {
				r.totals.failed.Count()
				return v, loop.end(ctx, f, EventIgnoredError, err)
			}
		}
		loop.sent = loop.sent || !reading.Unsent
		wait, ok := loop.nextWait(ctx, f, err, reading.Wait)
		if !ok {
			if err == nil && loop.spec.failAfterAllMade {
				v, err = discard(f, p, v, nil), r.group.refusal
			}
			return v, loop.giveUp(ctx, f, err)
		}
		v = discard(f, p, v, nil)
		r.emit(ctx, Event{Type: EventRetry, Attempt: loop.attempt, Duration: wait, Err: err})
		p.report(ctx, Trouble{Type: TroubleAttempt, Err: err})
		f.time.passed()
		if !p.core.pause(ctx, wait) {
			return v, loop.giveUp(ctx, f, cmp.Or(because(ctx.Err(), err), r.group.refusal))
		}
		if !loop.rewind(ctx, f, kindOf[T](p)) {
			return v, loop.giveUp(ctx, f, cmp.Or(err, r.group.refusal))
		}
		r.totals.more.Add(1)
		v, err = runAgain(ctx, f, l, call)
	}
}

func runAgain[T any](ctx context.Context, f *frame, l *layer, call func(context.Context) (T, error)) (T, error) {
	if f.calls > 0 {
		ctx = beginAttempt(ctx, f)
		defer endAttempt()
	}
	return run(ctx, f, l, laterAttempt, call)
}

// retryLoop is the state of one call's attempts.
type retryLoop struct {
	*retrier
	repeater
	spec    *retrySpec
	attempt int
	waits   backoff.Series
	// lastReal is the last error that came from the callee rather than from a policy's refusal.
	lastReal error
	// sent says that an earlier attempt may have reached the backend.
	sent bool
}

// remember keeps err if it says something of the backend, for when a later error does not.
func (lp *retryLoop) remember(ctx context.Context, f *frame, err error) {
	if f.origin == fromCallee && !isOnlyEnd(ctx, err) {
		lp.lastReal = err
		if f.relay != nil {
			f.relay(err)
		}
	}
}

// retries reports whether err is of a kind that is worth another attempt.
func (lp *retryLoop) retries(ctx context.Context, f *frame, p *Pipeline, err error, class fault.Class) bool {
	switch {
	case f.origin == fromBarrier, cancelled(ctx), lp.spec.ignore.has(err):
		return false
	case f.origin == fromBreaker:
		// A wide predicate is not enough: it would turn every quick refusal into a long wait.
		return slices.ContainsFunc(lp.spec.retryOn, func(n Named) bool { return n.circuitOpen })
	case len(lp.spec.retryOn) > 0:
		return p.claims(lp.spec.retryOn, err)
	}
	return f.origin == fromCallee && (class == fault.Failure || class == fault.Contention)
}

// isOnlyEnd reports whether err says no more than that ctx has ended.
func isOnlyEnd(ctx context.Context, err error) bool {
	end := ctx.Err()
	return end != nil && fault.Is(err, end)
}

// nextWait returns the wait before another attempt, which the budget has paid for, or false if there is
// to be none. asked is the wait that the backend asked for.
func (lp *retryLoop) nextWait(ctx context.Context, f *frame, err error, asked time.Duration) (time.Duration, bool) {
	if lp.attempt >= lp.spec.attempts || ctx.Err() != nil {
		return 0, false
	}
	wait := lp.waits.Next(lp.spec.waits, lp.clock.Random())
	if lp.spec.interval != nil {
		if wait = lp.spec.interval(lp.attempt, err); wait < 0 {
			return 0, false
		}
	}
	if asked > wait {
		if asked > lp.spec.maxRetryAfter {
			return 0, false
		}
		wait = asked
	}
	if f.origin == fromBreaker {
		untilProbe, _ := RetryAfter(err)
		wait = max(wait, untilProbe)
	}
	return wait, wait < deadline.Remaining(ctx) && lp.mayPassAgain(ctx, f) && lp.spend(ctx, f)
}

func (lp *retryLoop) succeed(ctx context.Context, p *Pipeline) {
	if lp.attempt == 1 {
		lp.totals.successful.Count()
		return
	}
	lp.totals.recovered.Add(1)
	lp.emit(ctx, Event{Type: EventSuccess, Attempt: lp.attempt, Err: lp.lastReal})
	p.report(ctx, Trouble{Type: TroubleRecovered, Attempt: lp.attempt, Err: lp.lastReal})
}

// giveUp ends a call that would have been retried. err is nil if its last result is returned.
func (lp *retryLoop) giveUp(ctx context.Context, f *frame, err error) error {
	lp.totals.exhausted.Add(1)
	return lp.end(ctx, f, EventError, err)
}

// end keeps the last real error, and the end of the context, reachable from the loop's error.
func (lp *retryLoop) end(ctx context.Context, f *frame, t EventType, err error) error {
	if err != nil {
		if lp.lastReal != nil && (f.origin != fromCallee || isOnlyEnd(ctx, err)) {
			f.origin, err = fromCallee, because(err, lp.lastReal)
		}
		if t == EventError && lp.attempt < lp.spec.attempts {
			err = because(ctx.Err(), err)
		}
	}
	lp.emit(ctx, Event{Type: t, Attempt: lp.attempt, Err: err})
	return err
}
