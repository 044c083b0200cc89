// Package breaker is the circuit breaker's state machine.
package breaker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/backoff"
	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/window"
)

// State is a state of the breaker. The values are Resilience4j's codes.
type State uint8

// The states.
const (
	Closed State = iota
	Open
	HalfOpen
	Disabled
	ForcedOpen
	MetricsOnly
)

func (s State) String() string {
	if int(s) >= len(settings.States) {
		return "UNKNOWN"
	}
	return settings.States[s]
}

// Config is a breaker's settings. It is not changed once a breaker has it.
type Config struct {
	FailureRate, SlowRate float32 // percentages
	Timed                 bool    // Size is in seconds
	Size, Minimum, Probes int64
	Consecutive           int64 // 0 turns the rule off
	// Trip, if set, is asked after each failure, outside the lock.
	Trip          func(counts window.Counts, consecutive int64) bool
	Wait          backoff.Backoff
	AutoHalfOpen  bool
	MaxHalfOpen   time.Duration
	AfterHalfOpen State
	Initial       State
}

// Change is something that the breaker's owner may want to announce.
type Change struct {
	From, To             State // equal unless the state changed
	Reset                bool
	FailureRate, TooSlow bool // which thresholds were reached
}

// Observer hears of changes, outside the lock.
type Observer interface{ Changed(Change) }

// Breaker is safe for concurrent use. While it is closed, admitting a call reads one pointer,
// and recording a success takes no lock; see tally.
type Breaker struct {
	phase    atomic.Pointer[phase]
	clock    *clock.Clock
	observer Observer
	refused  atomic.Int64

	mu        sync.Mutex
	config    *Config
	openWaits backoff.Series
	moved     bool // since Init
	retired   bool
	peers     Peers // nil unless the breaker is shared
}

// A phase is one stay in a state. A permit points to the phase that gave it, and counts only
// while that phase is the current one: the pointer is the permit's generation.
type phase struct {
	state State
	until time.Duration // Open: the last instant of refusing
	tally tally
	// farFromEnd lets an Open phase refuse without reading the clock; see skipClock.
	farFromEnd atomic.Bool
	// inDoubt says that an Open phase, or the one before a HalfOpen phase, was begun by doubtful failures.
	inDoubt atomic.Bool

	// The rest is guarded by Breaker.mu.
	window        *window.Window // nil where nothing is recorded
	minimum       int64
	consecutive   int64
	certain       int64 // at most so many of the window's failures were beyond doubt
	certainInARow int64 // how many of the consecutive ones were
	refusedBefore int64 // Breaker.refused when the window began
	probes        probes
	announced     Change // MetricsOnly: the thresholds already reported
	timer         *time.Timer
}

// Init readies a zero Breaker.
func (b *Breaker) Init(config *Config, initial State, c *clock.Clock, observer Observer) {
	b.config, b.clock, b.observer = config, c, observer
	b.mu.Lock()
	defer b.mu.Unlock()
	b.phase.Store(&phase{state: initial})
	b.enter(initial, c.Now())
	b.moved = false
}

// Permit is the right to make one call and to report its outcome once.
type Permit struct {
	phase *phase
	probe *probe
}

// State returns the current state. Reading it never moves it.
func (b *Breaker) State() State { return b.phase.Load().state }

// AdmitClosed is Admit for a closed breaker, small enough to be inlined. If it fails, ask Admit.
func (b *Breaker) AdmitClosed() (Permit, bool) {
	ph := b.phase.Load()
	return Permit{phase: ph}, ph.state == Closed
}

// IsCurrent reports whether the state in which p was given still lasts.
func (b *Breaker) IsCurrent(p Permit) bool { return b.phase.Load() == p.phase }

// State returns the state in which the permit was given or refused.
func (p Permit) State() State { return p.phase.state }

// InDoubt reports whether the Open state that refused the permit was begun by failures from RecordDoubtful.
func (p Permit) InDoubt() bool { return p.phase.state == Open && p.phase.inDoubt.Load() }

// LiftsAt returns the first instant at which the Open state that refused the permit admits a probe.
func (p Permit) LiftsAt() time.Duration { return p.phase.until + 1 }

// Admit asks to make a call. If it is refused, the permit only tells the state that refused.
func (b *Breaker) Admit() (Permit, bool) {
	for {
		ph := b.phase.Load()
		switch ph.state {
		case ForcedOpen:
		case Open:
			if ph.farFromEnd.Load() {
				break
			}
			now := b.clock.Now()
			if now > ph.until {
				b.move(ph, HalfOpen, false)
				continue
			}
			b.skipClock(ph, now)
		case HalfOpen:
			admitted, current := b.admitProbe(ph)
			if !current {
				continue
			}
			if admitted != nil {
				return Permit{ph, admitted}, true
			}
		default:
			return Permit{phase: ph}, true
		}
		b.refused.Add(1)
		return Permit{phase: ph}, false
	}
}

// skipClock spares a busy open breaker the clock, which is most of what a refusal costs. A timer
// restores it with at least half of the remaining wait to spare, so that the timer's lateness
// does not move the end of the wait.
func (b *Breaker) skipClock(ph *phase, now time.Duration) {
	const busy, shortest, longest = 1024, 250 * time.Millisecond, time.Second
	spare := min((ph.until-now)/2, longest)
	if spare >= shortest && b.refused.Load()%busy == busy-1 && ph.farFromEnd.CompareAndSwap(false, true) {
		time.AfterFunc(spare, func() { ph.farFromEnd.Store(false) })
	}
}

// Refused counts the calls refused since Init.
func (b *Breaker) Refused() int64 { return b.refused.Load() }

// Status is the breaker at one instant.
type Status struct {
	State State
	window.Counts
	Consecutive int64
	Refused     int64         // since the window began
	Enough      bool          // the window holds the minimum number of calls
	OpenFor     time.Duration // Open: what is left of the wait; negative once it is over
}

// Status reads the breaker.
func (b *Breaker) Status() Status {
	now := b.clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	ph := b.phase.Load()
	s := Status{State: ph.state, Refused: b.refused.Load() - ph.refusedBefore}
	if ph.state == Open {
		s.OpenFor = ph.until - now
	}
	if ph.window != nil {
		ph.collect()
		s.Counts, s.Consecutive = ph.window.Counts(second(now)), ph.consecutive
		s.Enough = s.Calls >= ph.minimum
		ph.reopen(b.config, s.Counts)
	}
	return s
}

// Configure applies new settings. The state stays, and so do the calls in the window unless its
// type changes. A wait that has begun runs its course.
func (b *Breaker) Configure(config *Config) {
	now := b.clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	if config.Wait != b.config.Wait {
		b.openWaits = backoff.Series{}
	}
	old := b.config
	b.config = config
	ph := b.phase.Load()
	switch ph.state {
	case Closed, MetricsOnly:
		ph.collect()
		ph.sizeWindow(config, now)
	case Open:
		if config.AutoHalfOpen != old.AutoHalfOpen {
			b.schedule(ph, now)
		}
	default:
	}
}

func second(instant time.Duration) int64 { return int64(instant / time.Second) }
