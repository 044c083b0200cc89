package balance

import (
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

// Instance.calls holds the number of attempts in flight, and these flags above it.
const (
	removed        int64 = 1 << 62
	needsDrain     int64 = 1 << 61 // See RequireDrain.
	needsFullDrain int64 = 1 << 60
	drainFlags           = needsDrain | needsFullDrain
	inFlight             = needsFullDrain - 1
)

const (
	// minWaitingForHang is how many attempts must wait together for an instance's silence to mean a hang.
	minWaitingForHang = 3
	// toleratedLosses is how many times in a row a hedge may beat an instance before that counts
	// against it. Equal instances lose to each other by chance.
	toleratedLosses = 5
	// avoidAfterFailure is how long a failure steers calls away while all instances are ejected.
	avoidAfterFailure = time.Second
)

// Instance is one address and its client.
type Instance[X any] struct {
	Client  X
	pool    *Pool[X]
	address string
	closer  func() error // nil if the client has no Close

	// bit has the one bit set that stands for the instance in a History. It changes only in Pool.add.
	bit     atomic.Uintptr
	calls   atomic.Int64
	breaker breaker.Breaker
	// hangsAt is the instant at which the instance counts as hung unless it answers first, or 0.
	hangsAt atomic.Int64
	// losses counts the attempts that a hedge has beaten since the instance last answered in time.
	losses atomic.Int64
	// avoidUntil is avoidAfterFailure past the last failure, or 0.
	avoidUntil atomic.Int64

	handles handleSet

	// The rest is guarded by Pool.mu.
	announced bool
	removedAt time.Duration
	closing   *time.Timer // nil until the instance has been removed and has no attempt in flight
}

func newInstance[X any](p *Pool[X], address string, client X) *Instance[X] {
	in := &Instance[X]{Client: client, pool: p, address: address, closer: closerOf(client)}
	in.breaker.Init(&p.config.Load().Breaker, breaker.Closed, p.clock, in)
	return in
}

// Changed implements breaker.Observer.
func (in *Instance[X]) Changed(c breaker.Change) {
	if in.calls.Load()&removed != 0 {
		return
	}
	if c.From == breaker.Closed && c.To == breaker.Open {
		in.pool.refreshSoon()
	}
	in.pool.observer.Changed(in.address, c)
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
	if calls&inFlight >= minWaitingForHang && in.hangsAt.Load() == 0 {
		in.hangsAt.Store(int64(now + in.pool.config.Load().SlowAfter))
	}
	return true
}

func (in *Instance[X]) leave() {
	calls := in.calls.Add(-1)
	if calls&inFlight < minWaitingForHang {
		reset(&in.hangsAt)
	}
	if calls&^drainFlags == removed {
		in.pool.closeIfIdle(in)
	}
}

// reset sets v to zero. It does not write if v is zero already, so that healthy calls on different
// cores do not contend for it.
func reset(v *atomic.Int64) {
	if v.Load() != 0 {
		v.Store(0)
	}
}

// Outcome is how an attempt ended.
type Outcome uint8

// The outcomes.
const (
	// Succeeded is a result, or an error that is an answer, such as "not found".
	Succeeded Outcome = iota
	Failed
	// Neutral is an error that says nothing about the instance's health, such as an invalid request.
	Neutral
	// Cancelled is an attempt that was called off before the instance answered.
	Cancelled
	// Impatient is an attempt whose deadline was too short even for a healthy instance.
	Impatient
)

// Attempt is one use of an instance. End must be called once.
type Attempt[X any] struct {
	*Instance[X]
	// permit is the zero one if the instance is ejected and is used because all the others are too.
	permit breaker.Permit
	Start  time.Duration
	number uint32 // within its call, from 1
}

// End records the outcome at the instant now, and returns how long the attempt took.
func (a *Attempt[X]) End(history *History, outcome Outcome, now time.Duration) time.Duration {
	in := a.Instance
	took, slowAfter := now-a.Start, in.pool.config.Load().SlowAfter
	slow := took > slowAfter
	switch {
	case outcome != Failed && history.winner.Load() > a.number:
		// A later attempt answered first. That the hedge then cancelled this one does not excuse it.
		slow = in.losses.Add(1) > toleratedLosses || slow
	case outcome == Succeeded, outcome == Neutral:
		reset(&in.losses)
		reset(&in.avoidUntil)
		if a.number > 1 {
			history.winner.Store(a.number)
		}
	case outcome == Failed:
		in.avoidUntil.Store(int64(now + avoidAfterFailure))
	}
	// Impatient callers can keep a healthy instance silent for any time. So if the attempt that began the
	// wait for a hang was theirs, the next begins it again, until one stays.
	unanswered := outcome == Cancelled || outcome == Impatient
	if !unanswered || outcome == Impatient && in.hangsAt.Load() == int64(a.Start+slowAfter) {
		reset(&in.hangsAt)
	}
	in.leave()

	switch {
	case a.permit == breaker.Permit{}:
	case outcome == Succeeded, unanswered && slow:
		in.breaker.Succeed(a.permit, now, slow)
	case outcome == Failed:
		in.breaker.Record(a.permit, now, true, slow)
	default:
		in.breaker.Release(a.permit)
	}
	return took
}
