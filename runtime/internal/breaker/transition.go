package breaker

import (
	"time"

	"github.com/resilgen/resilgen/internal/backoff"
	"github.com/resilgen/resilgen/runtime/internal/window"
)

// Transition moves the breaker by hand, and returns the state it was in. Moving to the current
// state restarts it. The moves that Resilience4j forbids change nothing and return false.
func (b *Breaker) Transition(to State) (from State, ok bool) { return b.byHand(to, false, true) }

// Reset closes the breaker with an empty window.
func (b *Breaker) Reset() { b.byHand(Closed, true, true) }

// Follow is Transition or Reset for one of many breakers that move together. The peers are not
// told: they hear it once, from the first.
func (b *Breaker) Follow(to State, reset bool) { b.byHand(to, reset, false) }

func (b *Breaker) byHand(to State, reset, spread bool) (from State, ok bool) {
	b.mu.Lock()
	from = b.State()
	if to > MetricsOnly || from == Closed && to == HalfOpen || from == MetricsOnly && (to == Open || to == HalfOpen) {
		b.mu.Unlock()
		return from, false
	}
	change := b.enter(to, b.clock.Now())
	change.Reset = reset
	if spread {
		b.spread(true)
	}
	b.unlockAndTell(change)
	return from, true
}

// Overrule closes the breaker if the state that refused p still lasts.
func (b *Breaker) Overrule(p Permit) { b.move(p.phase, Closed, true) }

// Restart silently takes a breaker that has never moved or seen a call to the first state that its
// settings now give.
func (b *Breaker) Restart() {
	s := b.Status()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.moved && s.Calls == 0 && s.Refused == 0 && s.State != b.config.Initial {
		b.enter(b.config.Initial, b.clock.Now())
	}
}

// Retire stops the timers of a breaker that is no longer used, which could keep each other going.
func (b *Breaker) Retire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retired = true
	b.phase.Load().stopTimer()
}

// move leaves a phase, unless another goroutine has done so already. The peers are told if spread
// is set: of a verdict, and not of the end of a wait.
func (b *Breaker) move(from *phase, to State, spread bool) {
	b.mu.Lock()
	var change Change
	if b.phase.Load() == from {
		change = b.enter(to, b.clock.Now())
		if spread {
			b.spread(false)
		}
	}
	b.unlockAndTell(change)
}

func (b *Breaker) unlockAndTell(change Change) {
	b.mu.Unlock()
	if change != (Change{From: change.From, To: change.From}) {
		b.observer.Changed(change)
	}
}

// enter begins a new phase. b.mu is held.
func (b *Breaker) enter(to State, now time.Duration) Change {
	var wait time.Duration
	if to == Open {
		wait = b.openWaits.Next(b.config.Wait, b.clock.Random())
	}
	return b.begin(to, now, wait)
}

// begin is enter with the length of an opening given.
func (b *Breaker) begin(to State, now, wait time.Duration) Change {
	old, config := b.phase.Load(), b.config
	old.collect()
	old.stopTimer()
	ph := &phase{state: to, refusedBefore: b.refused.Load()}
	switch to {
	case Open:
		ph.until = now + wait
		ph.window, ph.minimum, ph.consecutive, ph.refusedBefore = old.window, old.minimum, old.consecutive, old.refusedBefore
	case ForcedOpen:
		b.openWaits.Next(config.Wait, 0)
	case HalfOpen:
		ph.window, ph.minimum = window.New(false, config.Probes, 0), min(config.Minimum, config.Probes)
		ph.inDoubt.Store(old.inDoubt.Load())
	case Closed, MetricsOnly:
		ph.sizeWindow(config, now)
		fallthrough
	case Disabled:
		b.openWaits = backoff.Series{}
	}
	b.moved = true
	b.phase.Store(ph)
	b.schedule(ph, now)
	return Change{From: old.state, To: to}
}

// schedule sets the timer that ends a phase, if the settings ask for one. b.mu is held.
func (b *Breaker) schedule(ph *phase, now time.Duration) {
	ph.stopTimer()
	switch config := b.config; {
	case b.retired:
	case ph.state == Open && config.AutoHalfOpen:
		ph.timer = time.AfterFunc(ph.until-now, func() { b.move(ph, HalfOpen, false) })
	case ph.state == HalfOpen && config.MaxHalfOpen >= time.Millisecond:
		ph.timer = time.AfterFunc(config.MaxHalfOpen, func() { b.move(ph, config.AfterHalfOpen, false) })
	}
}

func (ph *phase) stopTimer() {
	if ph.timer != nil {
		ph.timer.Stop()
		ph.timer = nil
	}
}

// sizeWindow gives a Closed or MetricsOnly phase the window that config asks for. The tally is shut.
func (ph *phase) sizeWindow(config *Config, now time.Duration) {
	if ph.window == nil || ph.window.Timed() != config.Timed {
		ph.window = window.New(config.Timed, config.Size, second(now))
	}
	ph.window.Resize(config.Size)
	ph.minimum = config.Minimum
	if !config.Timed {
		ph.minimum = min(config.Minimum, config.Size)
	}
	ph.reopen(config, ph.window.Counts(second(now)))
}
