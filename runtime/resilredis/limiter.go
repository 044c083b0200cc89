package resilredis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/limiter"
	"github.com/resilgen/resilgen/runtime/internal/share"
)

// A sharedLimiter is one replica's side of a limit. It serves a call from a lease if it can,
// refuses it if what it last heard settles the matter, and otherwise asks Redis.
type sharedLimiter struct {
	limits  *limits
	keys    []string
	watcher watcher
	waiting atomic.Int32

	mu         sync.Mutex
	rate       rate
	localShare float64 // a percentage, or negative

	// What Redis last said. Its clock is between offset and offset+slack ahead of the store's.
	born          micros
	heard         ledger
	offset, slack micros

	leases []lease // sorted by period
	served int64   // permits given since the last flight
	flown  time.Duration
	flying bool // the limiter is in the line or in a lane
	queue  []*request

	// The local share in the outage with this number, and what was used of it that Redis has not heard of.
	outage    int
	local     ledger
	owed      int64
	owedUntil micros
}

// A lease is permits of one period that Redis has counted and no call has used. They are good
// from one instant of the store's clock until another, both surely inside that period.
type lease struct {
	period      micros // its start
	from, until time.Duration
	permits     int64
}

// A verdict ends a request.
type verdict uint8

const (
	refused verdict = iota
	granted
	undecided // the store was lost, and the local share decides
)

// An answer is a verdict and the permits. In a refusal, from is when they would have come.
type answer struct {
	verdict verdict
	lease
}

// Acquire implements share.Limiter.
func (l *sharedLimiter) Acquire(ctx context.Context, n int64, maxWait time.Duration) (time.Duration, bool, error) {
	now := l.limits.clock.Now()
	latest := now + maxWait
	var waited time.Duration
	for withinShare := false; ; now = l.limits.clock.Now() {
		// The mode is read again after a wait for the local share, so that no permit of an outage
		// is spent unseen in a period when Redis is back.
		health := l.limits.health.Load()
		if health.mode != sharing && !withinShare {
			after, wait := l.takeShare(health, n, now, latest)
			if wait > max(latest-now, 0) {
				return wait, false, nil
			}
			if err := l.sleep(ctx, wait); err != nil {
				l.returnShare(after, n)
				return 0, false, err
			}
			withinShare, waited = true, waited+wait
			continue
		}
		if health.mode == alone {
			l.owe(n, now)
			return waited, true, nil
		}

		a, pending := l.take(n, now, latest)
		if pending != nil {
			var err error
			if a, err = l.await(ctx, pending); err != nil {
				return 0, false, err
			}
			now = l.limits.clock.Now()
		}
		wait := max(a.from-now, 0)
		switch a.verdict {
		case undecided:
			continue
		case refused:
			return wait, false, nil
		case granted:
		}
		if wait > max(latest-now, 0) { // The reply took the time that was left.
			l.giveBack(a.lease)
			return wait, false, nil
		}
		if err := l.sleep(ctx, wait); err != nil {
			l.giveBack(a.lease)
			return 0, false, err
		}
		return waited + wait, true, nil
	}
}

func (l *sharedLimiter) sleep(ctx context.Context, d time.Duration) error {
	if d == 0 {
		return nil
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	return clock.Sleep(ctx, d)
}

// take answers a call without Redis, or else queues a request.
func (l *sharedLimiter) take(n int64, now, latest time.Duration) (answer, *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a, ok := l.decide(n, now, latest); ok {
		return a, nil
	}
	return answer{}, l.enqueue(n, latest)
}

// decide serves a call from a lease, or refuses it if Redis would: other replicas can only have
// added to the ledger since it was heard. l.mu is held.
func (l *sharedLimiter) decide(n int64, now, latest time.Duration) (answer, bool) {
	latest = max(latest, now)
	for i := range l.leases {
		if held := &l.leases[i]; held.permits >= n && now < held.until && held.from <= latest {
			held.permits -= n
			l.served += n
			return answer{granted, lease{held.period, held.from, held.until, n}}, true
		}
	}
	if _, wait := l.heard.take(n, l.serverTime(now)+l.slack, l.rate); wait > latest-now {
		return refusal(now, wait), true
	}
	return answer{}, false
}

func refusal(now, wait time.Duration) answer {
	return answer{refused, lease{from: now + min(wait, never-now)}}
}

// serverTime returns the earliest that the server's clock can be at an instant of the store's.
func (l *sharedLimiter) serverTime(instant time.Duration) micros { return toMicros(instant) + l.offset }

// giveBack keeps the permits of a call that will not use them, for this replica's other calls.
func (l *sharedLimiter) giveBack(permits lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep(permits)
}

// keep adds to the leases, and drops those that are spent or over. l.mu is held.
func (l *sharedLimiter) keep(add lease) {
	i := 0
	for i < len(l.leases) && l.leases[i].period < add.period {
		i++
	}
	if i < len(l.leases) && l.leases[i].period == add.period {
		l.leases[i].permits += add.permits
	} else {
		l.leases = slices.Insert(l.leases, i, add)
	}
	now := l.limits.clock.Now()
	l.leases = slices.DeleteFunc(l.leases, func(held lease) bool { return held.permits == 0 || held.until <= now })
}

// shareOf returns this replica's part of some permits, rounded down. l.mu is held.
func (l *sharedLimiter) shareOf(permits int64) int64 {
	if l.localShare < 0 {
		return permits / l.limits.replicas.Load()
	}
	return int64(float64(permits) * l.localShare / 100)
}

// localRate returns the rate of the local share, whose ledger it readies. An outage starts with a
// share of what its first period had left. l.mu is held.
func (l *sharedLimiter) localRate(h *health) rate {
	if l.outage < h.outage {
		l.outage, l.local = h.outage, l.heard
		if l.heard.used == 0 {
			l.local = ledger{}
		}
		l.local.limit, l.local.used = l.shareOf(l.local.limit-l.local.used), 0
	}
	if l.localShare == 0 {
		return rate{0, l.rate.period}
	}
	return rate{max(l.shareOf(l.rate.limit), 1), l.rate.period}
}

// takeShare reserves permits of the local share, unless they come after latest.
func (l *sharedLimiter) takeShare(h *health, n int64, now, latest time.Duration) (ledger, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.localRate(h)
	after, wait := l.local.take(n, l.serverTime(now), r)
	if wait <= max(latest-now, 0) {
		l.local = after
	}
	return after, wait
}

// returnShare undoes takeShare, unless somebody has reserved in a later period.
func (l *sharedLimiter) returnShare(after ledger, n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.local.start == after.start {
		l.local.used = max(l.local.used-min(n, after.used), 0)
	}
}

// owe notes permits that Redis must count if it is back before their period ends.
func (l *sharedLimiter) owe(n int64, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := l.serverTime(now); at >= l.owedUntil {
		l.owed, l.owedUntil = 0, l.rate.open(at).end
	}
	l.owed += n
}

// Status implements share.Limiter.
func (l *sharedLimiter) Status() (limiter.Status, int) {
	now, h := l.limits.clock.Now(), l.limits.health.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	book, r, at := l.heard, l.rate, l.serverTime(now)
	var leased int64
	if h.mode != sharing {
		r = l.localRate(h)
		book = l.local
	} else if len(l.leases) > 0 && l.leases[0].from <= now && now < l.leases[0].until {
		leased = l.leases[0].permits
	}
	s := limiter.Status{Limit: r.limit, Balance: book.balance(at, r) + leased}
	if leased == 0 {
		_, s.NextWait = book.take(1, at, r)
	}
	return s, int(l.waiting.Load())
}

// Configure implements share.Limiter. The period in force runs its course.
func (l *sharedLimiter) Configure(r share.Rate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate, l.localShare = rate{r.Limit, toMicros(r.Period + time.Microsecond - 1)}, r.LocalShare
}

// Close implements share.Limiter.
func (l *sharedLimiter) Close() { l.limits.leave(l) }
