package balance

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

// Flags in Instance.calls, above the number of attempts in flight.
const (
	removed  int64 = 1 << 62
	lent     int64 = 1 << 61
	inFlight       = lent - 1
)

const (
	// pileUp is how many attempts must wait together for an instance's silence to mean a hang.
	pileUp = 3
	// luckyLosses is how many races in a row an instance may lose by chance.
	luckyLosses = 5
	// failureMemory is how long a failure steers calls away while all instances are ejected.
	failureMemory = time.Second
)

// Instance is one address and its client.
type Instance[X any] struct {
	Client  X
	pool    *Pool[X]
	address string
	mark    int          // its bit in a Trail
	closer  func() error // nil if the client has no Close

	calls   atomic.Int64
	breaker breaker.Breaker
	// hangsAt is the instant at which the instance counts as hung unless it answers first, or 0.
	hangsAt atomic.Int64
	// losses counts the attempts that were overtaken since the instance last answered in time.
	losses atomic.Int64
	// shunnedUntil is failureMemory past the last failure, or 0.
	shunnedUntil atomic.Int64

	results   liveResults
	spared    atomic.Bool // see Pool.settle
	announced bool        // written under Pool.mu, before the instance is removed
}

func newInstance[X any](p *Pool[X], address string, client X, mark int) *Instance[X] {
	in := &Instance[X]{Client: client, pool: p, address: address, mark: mark}
	switch c := any(client).(type) {
	case io.Closer:
		in.closer = c.Close
	case interface{ Close() }:
		in.closer = func() error { c.Close(); return nil }
	}
	in.breaker.Init(&p.config.Load().Breaker, breaker.Closed, p.clock, in)
	return in
}

// Changed implements breaker.Observer.
func (in *Instance[X]) Changed(c breaker.Change) {
	if in.calls.Load()&removed != 0 {
		return
	}
	if c.From == breaker.Closed && c.To == breaker.Open {
		in.pool.hurry()
	}
	in.pool.observer.Changed(in.address, c)
}

func (in *Instance[X]) close() (err error) {
	if in.closer != nil {
		guard(in.closer, func(failure error) {
			if failure != nil {
				err = fmt.Errorf("closing %s: %w", in.address, failure)
			}
		})
	}
	return err
}

func (in *Instance[X]) load() int64 { return in.calls.Load() & inFlight }

// admit asks the instance's breaker for a permit, after ejecting an instance that hangs. The
// breaker cannot see that itself, because it learns only from attempts that end.
func (in *Instance[X]) admit(now time.Duration) (breaker.Permit, bool) {
	if at := in.hangsAt.Load(); at != 0 && int64(now) > at && in.hangsAt.CompareAndSwap(at, 0) && in.breaker.State() == breaker.Closed {
		in.breaker.Transition(breaker.Open)
	}
	if permit, ok := in.breaker.AdmitClosed(); ok {
		return permit, true
	}
	return in.breaker.Admit()
}

// enter counts an attempt in. It fails if the instance has been removed.
func (in *Instance[X]) enter(now time.Duration) bool {
	calls := in.calls.Add(1)
	if calls&removed != 0 {
		in.leave()
		return false
	}
	if calls&inFlight >= pileUp && in.hangsAt.Load() == 0 {
		in.hangsAt.Store(int64(now + in.pool.config.Load().SlowAfter))
	}
	return true
}

func (in *Instance[X]) leave() {
	calls := in.calls.Add(-1)
	if calls&inFlight < pileUp {
		reset(&in.hangsAt)
	}
	if calls == removed {
		in.pool.closeIfIdle(in)
	}
}

// reset leaves the cache line alone if the value is zero already.
func reset(v *atomic.Int64) {
	if v.Load() != 0 {
		v.Store(0)
	}
}

// Outcome is how an attempt ended.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	// Excused is an error that says nothing about the instance's health, such as a business error.
	Excused
	// Cancelled is an attempt that was called off before the instance answered.
	Cancelled
)

// Attempt is one use of an instance. End must be called once.
type Attempt[X any] struct {
	*Instance[X]
	// permit is the zero one if the instance is ejected and is used because all the others are too.
	permit breaker.Permit
	start  time.Duration
	number uint32 // within its call, from 1
}

// End records the outcome, and returns how long the attempt took.
func (a *Attempt[X]) End(trail *Trail, outcome Outcome) time.Duration {
	in := a.Instance
	now := in.pool.clock.Now()
	took := now - a.start
	slow := took > in.pool.config.Load().SlowAfter
	switch {
	case outcome != Failed && trail.winner.Load() > a.number:
		// A later attempt answered first. That the hedge then cancelled this one does not excuse it.
		slow = in.losses.Add(1) > luckyLosses || slow
	case outcome == Succeeded, outcome == Excused:
		reset(&in.losses)
		reset(&in.shunnedUntil)
		if a.number > 1 {
			trail.winner.Store(a.number)
		}
	case outcome == Failed:
		in.shunnedUntil.Store(int64(now + failureMemory))
	}
	if outcome != Cancelled {
		reset(&in.hangsAt)
	}
	in.leave()

	switch {
	case a.permit == breaker.Permit{}:
	case outcome == Succeeded, outcome == Cancelled && slow:
		in.breaker.Succeed(a.permit, now, slow)
	case outcome == Failed:
		in.breaker.Record(a.permit, now, true, slow)
	default:
		in.breaker.Release(a.permit)
	}
	return took
}
