package resil

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/counter"
	"github.com/resilgen/resilgen/runtime/internal/rolling"
)

// A fastPath takes a call through a layer in which a success leaves nothing to decide, and only takes
// and returns permits. A plan has one if each of its policies has the right to it (see kindRow.fast),
// none but the limiter has a key, and nobody listens for the events of healthy calls. A call that cannot have a permit
// at once goes through run instead, and one that fails is handed to leave.
type fastPath struct {
	pipe     *Pipeline
	breaker  *CircuitBreaker
	limiter  *RateLimiter
	timeout  *timeLimiter
	bulkhead *Bulkhead
	clock    *clock.Clock
	permits  int64
	// limiterKey is the name of the limiter's key, if it has one.
	limiterKey string
	// successes counts for the breaker and the retry at once. It is nil if there is neither.
	successes *counter.Striped
	slowAfter time.Duration
	// budget is the retry's, if it has one, and allowance its settings.
	budget    *rolling.Budget
	allowance *allowance
	// timed says that some policy needs to know when the call starts.
	timed bool
	// onlySlot says that there is a bulkhead and nothing else, so that a failure concerns nobody.
	onlySlot bool
}

// healthyEvents are those that a call on the fast path would have to emit.
const healthyEvents = 1<<EventSuccess | 1<<EventSuccessfulAcquire | 1<<EventCallPermitted | 1<<EventCallFinished

func newFastPath(l *layer) *fastPath {
	p := l.pipe
	x := &fastPath{pipe: p, breaker: l.breaker, limiter: l.limiter, timeout: l.timeout, bulkhead: l.bulkhead, clock: p.clock, permits: p.permits}
	x.limiterKey = p.members[KindRateLimiter].key
	if l.retry != nil {
		x.successes = &l.retry.totals.successful
		x.budget, x.allowance = &l.retry.budget, l.retry.allowance.Load()
	}
	if cb := l.breaker; cb != nil {
		x.slowAfter, x.successes = cb.spec.Load().slowAfter, &cb.totals.successful
		if l.retry != nil {
			x.successes = cb.totals.jointly(l.retry.totals)
		}
	}
	x.timed = x.breaker != nil || x.limiter != nil || x.timeout != nil || x.allowance != nil
	x.onlySlot = x.bulkhead != nil && x.successes == nil && x.limiter == nil && x.timeout == nil
	return x
}

// enter reports whether the call has all its permits. If not, it holds none, except that it may
// have paid the limiter: a closed breaker's permit needs no returning.
func (x *fastPath) enter(h *heldPermits, options []CallOption) (in bool, how entry) {
	if cb := x.breaker; cb != nil {
		if h.permit, h.inBreaker = cb.machine.AdmitClosed(); !h.inBreaker || !x.pipe.history.Settled() {
			return false, firstAttempt
		}
	}
	if x.timed {
		h.start = x.clock.Now()
		if x.limiter != nil && !x.limiter.take(h.start, permitsIn(options, x.permits), x.limiterKey, options) {
			return false, firstAttempt
		}
	}
	if x.bulkhead != nil {
		if h.inSlot = x.bulkhead.slots.TryAcquire(); !h.inSlot {
			return false, paidAttempt
		}
	}
	if x.allowance != nil { // Last, since run counts a call that goes its way.
		x.budget.Earn(x.allowance, h.start)
	}
	return true, paidAttempt
}

// succeed ends a call that returned no error. ctx is the one that the callee had.
func (x *fastPath) succeed(ctx context.Context, h *heldPermits) {
	if x.bulkhead != nil {
		x.bulkhead.slots.Release()
	}
	if x.timeout != nil {
		h.limit.lazy.Cancel()
		x.timeout.totals.successful.Count()
	}
	if x.breaker != nil {
		end := x.clock.Now()
		x.successes.Add(end - h.start)
		x.breaker.machine.Succeed(h.permit, end, end-h.start > x.slowAfter)
		if x.pipe.history.Due(end) {
			x.pipe.noteAnswer(ctx, x.breaker, end, end-h.start)
		}
	} else if x.successes != nil {
		x.successes.Count()
	}
}
