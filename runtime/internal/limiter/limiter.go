// Package limiter is Resilience4j's rate limiter in one atomic word.
//
// Time is cut into periods, and the permits are numbered: period c owns the permits from
// c*limit up to (c+1)*limit. The word is the number of the next permit to give. A caller takes
// that one, or the current period's first if that is later, since unused permits lapse; and it
// waits for the period that owns what it took.
package limiter

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

const (
	// sealed marks the word of an epoch that is being replaced.
	sealed = math.MinInt64
	// Periods start below renumberAt and debts end below maxPermit, so no sum overflows.
	renumberAt = 1 << 61
	maxPermit  = 1 << 62
)

// An epoch is a numbering of permits. New settings begin a new one, and so do large numbers.
type epoch struct {
	origin     time.Duration // when period 0 starts
	period     time.Duration
	limit      int64
	lastPeriod int64        // the last that can be numbered
	recent     atomic.Int64 // a period seen lately; checking it is cheaper than dividing
	next       atomic.Int64
}

func newEpoch(origin, period time.Duration, limit, balance int64) *epoch {
	e := &epoch{origin: origin, period: period, limit: limit, lastPeriod: renumberAt / limit}
	e.next.Store(min(limit-balance, maxPermit))
	return e
}

func (e *epoch) periodAt(now time.Duration) int64 {
	return int64(max(now-e.origin, 0) / e.period)
}

// first returns the first permit on offer in period c. Period 0 has no floor, because it may
// carry over a balance above a limit that was lowered.
func (e *epoch) first(next, c int64) int64 {
	if c == 0 {
		return next
	}
	return max(next, c*e.limit)
}

func (e *epoch) balance(next, c int64) int64 {
	if c > maxPermit/e.limit {
		return e.limit
	}
	return (c+1)*e.limit - e.first(next, c)
}

// Limiter is safe for concurrent use, and takes no lock except to change epochs.
type Limiter struct {
	epoch atomic.Pointer[epoch]
	clock *clock.Clock
	mu    sync.Mutex
	used  bool // in an earlier epoch
}

// Init readies a zero Limiter. Its first period starts now.
func (l *Limiter) Init(limit int64, period time.Duration, c *clock.Clock) {
	l.clock = c
	l.epoch.Store(newEpoch(c.Now(), period, limit, limit))
}

// Take takes n permits if the period that holds the instant now has them. It may fail where
// Reserve would not, when now is stale.
func (l *Limiter) Take(now time.Duration, n int64) bool {
	e := l.epoch.Load()
	c := e.recent.Load()
	if into := now - e.origin - time.Duration(c)*e.period; into < 0 || into >= e.period {
		c = e.periodAt(now)
		e.recent.Store(c)
	}
	for c <= e.lastPeriod {
		next := e.next.Load()
		end := e.first(next, c) + n
		if next == sealed || end > (c+1)*e.limit {
			break
		}
		if e.next.CompareAndSwap(next, end) {
			return true
		}
	}
	return false
}

// Reservation is permits that may be used after Wait.
type Reservation struct {
	Wait       time.Duration
	epoch      *epoch
	start, end int64
}

// Reserve takes n permits unless the wait for them would exceed maxWait. A refusal takes
// nothing, and its Wait is what the wait would have been.
func (l *Limiter) Reserve(n int64, maxWait time.Duration) (Reservation, bool) {
	for {
		// The clock is read after the word, so that the word is never from a later period.
		e := l.epoch.Load()
		next := e.next.Load()
		now := l.clock.Now()
		c := e.periodAt(now)
		if next == sealed || c > e.lastPeriod {
			l.renumber(e)
			continue
		}
		r := Reservation{epoch: e, start: e.first(next, c)}
		r.end = r.start + n
		r.Wait = e.wait(r.end, c, now)
		if r.Wait > maxWait {
			return r, false
		}
		if e.next.CompareAndSwap(next, r.end) {
			return r, true
		}
	}
}

// wait returns the time from now, in period c, to the period that owns the permit before end.
func (e *epoch) wait(end, c int64, now time.Duration) time.Duration {
	owner := (end - 1) / e.limit
	switch {
	case owner <= c:
		return 0
	case end > maxPermit || owner-c > int64(maxPermit/e.period):
		return math.MaxInt64
	}
	return time.Duration(owner-c)*e.period - (now - e.origin - time.Duration(c)*e.period)
}

// Cancel returns a reservation's permits as far as that is safe: while nobody has reserved in a
// later period. Permits of one period are alike, so it does not matter who took which.
func (r Reservation) Cancel() {
	e := r.epoch
	owner := (r.end - 1) / e.limit
	for {
		next := e.next.Load()
		if next == sealed || (next-1)/e.limit != owner {
			return
		}
		back := r.end - max(r.start, owner*e.limit)
		if next == r.end {
			back = r.end - r.start
		}
		if e.next.CompareAndSwap(next, next-back) {
			return
		}
	}
}

// Status is the limiter at one instant.
type Status struct {
	Limit    int64
	Balance  int64         // negative when callers have reserved ahead
	NextWait time.Duration // for one more permit
}

// Status reads the limiter.
func (l *Limiter) Status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.epoch.Load()
	next, now := e.next.Load(), l.clock.Now()
	c := e.periodAt(now)
	s := Status{Limit: e.limit, Balance: e.balance(next, c)}
	if s.Balance <= 0 {
		s.NextWait = e.wait(next+1, c, now)
	}
	return s
}

// Configure changes the refills. The current balance stays, whether spare or owed, unless the
// limiter has never been used: then it is as if made with these settings.
func (l *Limiter) Configure(limit int64, period time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.epoch.Load(); limit != e.limit || period != e.period {
		l.replace(e, limit, period)
	}
}

// renumber replaces e with an equal epoch, or waits for whoever is replacing it.
func (l *Limiter) renumber(e *epoch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.epoch.Load() == e {
		l.replace(e, e.limit, e.period)
	}
}

func (l *Limiter) replace(e *epoch, limit int64, period time.Duration) {
	next := e.next.Swap(sealed)
	c := e.periodAt(l.clock.Now())
	balance := e.balance(next, c)
	if l.used = l.used || next != 0; !l.used {
		balance = limit
	}
	l.epoch.Store(newEpoch(e.origin+time.Duration(c)*e.period, period, limit, balance))
}
