package resil

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/counter"
)

// Totals counts what an instance has seen since it was created. All its keys count together.
type Totals struct {
	// Successful and Failed count the calls that a breaker, timeout, throttle, balancer or fallback
	// saw end so. For a retry or a hedge they count calls that ended at their first attempt, or with an
	// error that is not retried. For a cache they count hits and misses.
	Successful, Failed Calls
	// Ignored counts the calls that were neutral to a breaker.
	Ignored Calls
	// Refused counts the calls that a breaker, limiter, bulkhead or throttle turned away, and the
	// attempts that a retry or a hedge left out for lack of budget.
	Refused uint64
	// TimedOut counts the calls that a timeout ended.
	TimedOut uint64
	// Recovered counts the calls that succeeded at a later attempt of a retry or a hedge, or with
	// a cache's stale answer.
	Recovered uint64
	// Exhausted counts the calls that a retry gave up on.
	Exhausted uint64
	// ExtraAttempts counts the attempts after the first that a retry or a hedge made.
	ExtraAttempts uint64
}

// Calls is a number of calls and, for a breaker, how long they took.
type Calls struct {
	Count   uint64
	Seconds float64
	// Longest is the longest call of the last minute or two.
	Longest time.Duration
}

type totals struct {
	successful                                    counter.Striped
	failed, ignored                               counter.Timer
	refused, timedOut, recovered, exhausted, more atomic.Uint64

	mu sync.Mutex
	// joint holds more successes, each counter shared with the totals that are its key.
	joint map[*totals]*counter.Striped
}

// jointly returns a counter of successes that both a breaker's totals, t, and a retry's include.
// It saves a healthy call one atomic addition, of only five.
func (t *totals) jointly(retry *totals) *counter.Striped {
	shared := t.join(retry, new(counter.Striped))
	return retry.join(t, shared)
}

func (t *totals) join(other *totals, shared *counter.Striped) *counter.Striped {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.joint == nil {
		t.joint = map[*totals]*counter.Striped{}
	}
	if t.joint[other] == nil {
		t.joint[other] = shared
	}
	return t.joint[other]
}

func (t *totals) read(kind Kind, now time.Duration) Totals {
	successful := Calls(t.successful.Read(now))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, shared := range t.joint {
		more := shared.Read(now)
		successful.Count += more.Count
		if kind == KindCircuitBreaker {
			successful.Seconds += more.Seconds
			successful.Longest = max(successful.Longest, more.Longest)
		}
	}
	return Totals{
		Successful:    successful,
		Failed:        Calls(t.failed.Read(now)),
		Ignored:       Calls(t.ignored.Read(now)),
		Refused:       t.refused.Load(),
		TimedOut:      t.timedOut.Load(),
		Recovered:     t.recovered.Load(),
		Exhausted:     t.exhausted.Load(),
		ExtraAttempts: t.more.Load(),
	}
}
