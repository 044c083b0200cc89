package resil

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/runtime/internal/alarm"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/fault"
)

// hedgeRace is the attempts of one hedged call. But for Ring, only the caller's goroutine uses it.
type hedgeRace[T any] struct {
	attemptGroup[T]
	alarms *alarm.Queue
	alarm  alarm.Alarm

	last *attempt[T] // the latest to start
	best *attempt[T] // what the caller gets unless something better comes
	// notBefore is the instant until which the backend has asked to be left alone. It is noPushback
	// if it has not asked, and fault.Never if it wants no further attempt.
	notBefore time.Duration
	// sent says that some attempt that has ended may have reached the backend.
	sent bool
	// delivered says that the caller has had the result of an attempt.
	delivered bool

	// Most races have one attempt. Such a race can serve another call, and so allocates only its context.
	firstCtx  context.Context //nolint:containedctx // A go statement with arguments would allocate.
	firstBody func()          // of the first attempt's goroutine
	spares    *sync.Pool      // nil if the race must not be used again
}

// newHedgeRace returns a race for at most the given number of attempts. now is a recent reading of the clock.
func newHedgeRace[T any](alarms *alarm.Queue, rest *segment, call func(context.Context) (T, error), attempts int, now time.Duration) *hedgeRace[T] {
	var h *hedgeRace[T]
	var spares *sync.Pool
	// The goroutines of a handoff further in could refer to the race after the call, and a channel cannot
	// go into or out of a testing/synctest bubble.
	if rest.handoff == noHandoff && !alarms.Clock().IsFake(now) {
		spares = sparesOf[hedgeRace[T]]()
		h, _ = spares.Get().(*hedgeRace[T])
	}
	if h == nil {
		h = &hedgeRace[T]{spares: spares}
		h.firstBody = func() { h.work(h.firstCtx, &h.first, nil) }
	}
	if cap(h.ended) <= attempts {
		h.ended = make(chan *attempt[T], attempts+1) // The alarm needs a place too.
	}
	h.pipe, h.rest, h.call, h.alarms, h.notBefore = rest.first.pipe, rest, call, alarms, noPushback
	return h
}

const noPushback time.Duration = math.MinInt64

// hedgedAttempt is what a race adds to an attempt.
type hedgedAttempt[T any] struct {
	number      int // from 1
	previous    *attempt[T]
	callsBefore int                // the frame's count of calls when the attempt started
	cancel      context.CancelFunc // nil once the context belongs to the caller's result
	liftable    *deadline.Liftable // the attempt's context, unless the result is plain data
}

// wakeAt has a nil attempt arrive at the given instant. The one before it must have arrived.
func (h *hedgeRace[T]) wakeAt(at, now time.Duration) {
	h.alarms.Clear(&h.alarm)
	h.alarms.Set(&h.alarm, h, at, now)
}

// Ring implements alarm.Ringer.
func (h *hedgeRace[T]) Ring() { h.ended <- nil }

// add starts one more attempt.
func (h *hedgeRace[T]) add(ctx context.Context, f *frame) {
	a, own := &h.first, *f
	if h.last == nil {
		a.number = 1
	} else {
		a = &attempt[T]{hedgedAttempt: hedgedAttempt[T]{number: h.last.number + 1, previous: h.last}}
		own.role = extraAttempt
		ctx = beginAttempt(ctx, f)
	}
	if kindOf[T](h.pipe) == streams.Data {
		ctx, a.cancel = context.WithCancel(ctx)
	} else {
		a.liftable = deadline.NewLiftable(ctx, h.alarms, deadline.Never, false)
		ctx, a.cancel = a.liftable, a.liftable.CancelFunc()
	}
	h.last, a.callsBefore = a, f.calls
	f.calls++ // Until it ends, the attempt is taken to have reached the callee once.
	if h.prepare(&own, a); a.number > 1 {
		go h.work(ctx, a, endAttempt)
	} else {
		h.firstCtx = ctx
		go h.firstBody()
	}
}

// consider keeps the better of a and the best so far, and reports whether the race is decided.
func (h *hedgeRace[T]) consider(a *attempt[T], f *frame) (decided bool) {
	f.calls += a.frame.calls - a.callsBefore - 1
	better := true
	switch {
	case !a.returned:
		decided = true
	case a.err == nil:
		h.sent, decided = true, !unwantedResult(h.pipe, a.value)
	default:
		decided, better = h.weighError(a, f)
	}
	if better {
		h.best, a = a, h.best
	}
	if h.last.number > 1 {
		h.spared = ownedIn(h.pipe, h.best.value)
	}
	if a != nil {
		h.dispose(a)
	}
	return decided
}

// weighError reports whether the error of a is an answer, and whether it is better for the caller
// than the best so far. Short of an answer, the order is: a result that a predicate did not want,
// the error that asks for the longest wait, the callee's latest error, and a policy's refusal.
func (h *hedgeRace[T]) weighError(a *attempt[T], f *frame) (answer, better bool) {
	reading := a.frame.readAttempt(h.pipe, a.err)
	h.sent = h.sent || !reading.Unsent
	if reading.Class == fault.Answer {
		return true, true
	}
	if a.frame.origin != fromCallee {
		return false, h.best == nil
	}
	better = h.notBefore == noPushback
	if reading.Wait > 0 {
		now := f.time.now(h.pipe.clock)
		until := fault.Never
		if reading.Wait < fault.Never-max(now, 0) {
			until = now + reading.Wait
		}
		if better = until >= h.notBefore; better {
			h.notBefore = until
		}
	}
	return false, h.best == nil || better && h.best.err != nil
}

func (h *hedgeRace[T]) bestError() error {
	if h.best == nil {
		return nil
	}
	return h.best.err
}

// deliver gives the caller the best attempt, whose context lives on if its result needs it.
func (h *hedgeRace[T]) deliver(f *frame) (T, error) {
	winner := h.best
	v, err := winner.deliver(f)
	if h.best, h.delivered = nil, true; winner.liftable != nil {
		v, _ = keepAlive(f, h.pipe, winner.liftable, v, err)
		winner.cancel = nil
	}
	if h.sent {
		err = afterSending(err)
	}
	return v, err
}

// end cancels the attempts that lost, and closes their results. The race must not be used after it.
func (h *hedgeRace[T]) end(ctx context.Context) {
	silenced := h.alarms.Clear(&h.alarm)
	// Once the caller's context has ended, those of the attempts are about to. Cancelling one first
	// would turn a deadline that it missed into a loss of interest, which no breaker counts.
	for a := h.last; a != nil && ctx.Err() == nil; a = a.previous {
		if a.cancel != nil {
			a.cancel()
		}
	}
	if h.best != nil && h.best.returned {
		h.spared = nil
		h.dispose(h.best)
	}
	if h.spares == nil || !silenced || !h.delivered || h.last.number > 1 {
		h.dismiss()
		return
	}
	h.pipe, h.rest, h.call, h.alarms, h.firstCtx, h.last, h.first = nil, nil, nil, nil, nil, nil, attempt[T]{}
	h.sent, h.delivered = false, false
	h.lastRetried.Store(nil)
	h.spares.Put(h)
}
