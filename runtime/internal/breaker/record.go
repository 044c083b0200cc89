package breaker

import (
	"time"

	"github.com/resilgen/resilgen/runtime/internal/window"
)

// Succeed is Record for a success, small enough to be inlined.
func (b *Breaker) Succeed(p Permit, now time.Duration, slow bool) {
	if slow || p.phase.tally.word.Load() != tallyFull {
		b.record(p, now, false, slow, false)
	}
}

// Record reports a call that ended at the instant now.
func (b *Breaker) Record(p Permit, now time.Duration, failed, slow bool) {
	b.record(p, now, failed, slow, false)
}

// RecordDoubtful is Record for a failure that may not have been the backend's.
func (b *Breaker) RecordDoubtful(p Permit, now time.Duration, slow bool) {
	b.record(p, now, true, slow, true)
}

func (b *Breaker) record(p Permit, now time.Duration, failed, slow, doubtful bool) {
	ph := p.phase
	if ph.state == Disabled || !failed && !slow && ph.tally.add(now) {
		return
	}
	b.mu.Lock()
	if b.phase.Load() != ph {
		b.mu.Unlock()
		return
	}
	ph.collect()
	ph.probes.remove(p.probe)
	ph.window.Add(second(now), window.One(failed, slow))
	if failed {
		ph.consecutive++
	} else {
		ph.consecutive = 0
	}
	counts, consecutive, trip := ph.window.Counts(second(now)), ph.consecutive, b.config.Trip
	if failed {
		ph.countCertain(counts, doubtful)
	}
	change := b.judge(ph, counts, now)
	if change.To == Open && ph.doubts(b.config, counts) {
		b.phase.Load().inDoubt.Store(true)
	}
	if change.From != change.To {
		b.spread(false)
	}
	b.unlockAndTell(change)

	if trip != nil && failed && change.From == change.To && ph.state != MetricsOnly && trip(counts, consecutive) {
		b.move(ph, Open, true)
	}
}

// Release reports a call that says nothing about the backend. A probe's slot is free again.
func (b *Breaker) Release(p Permit) {
	if p.probe != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		p.phase.probes.remove(p.probe)
	}
}

// judge decides what follows a recorded call. b.mu is held, and the tally is shut.
func (b *Breaker) judge(ph *phase, counts window.Counts, now time.Duration) Change {
	config := b.config
	failing, slow := ph.exceeds(config, counts)
	change := Change{From: ph.state, To: ph.state}
	switch {
	case ph.state == MetricsOnly:
		failing, slow = failing && !ph.announced.FailureRate, slow && !ph.announced.TooSlow
		ph.announced.FailureRate = ph.announced.FailureRate || failing
		ph.announced.TooSlow = ph.announced.TooSlow || slow
		ph.reopen(config, counts)
	case failing || slow || ph.streaks(config):
		change = b.enter(Open, now)
	case ph.state == HalfOpen && counts.Calls >= ph.minimum:
		change = b.enter(Closed, now)
	default:
		ph.open(counts)
	}
	change.FailureRate, change.TooSlow = failing, slow
	return change
}

// countCertain follows a failure, which is among the counts.
func (ph *phase) countCertain(counts window.Counts, doubtful bool) {
	ph.certain, ph.certainInARow = min(ph.certain, counts.Failed-1), min(ph.certainInARow, ph.consecutive-1)
	if !doubtful {
		ph.certain++
		ph.certainInARow++
	}
}

// doubts reports whether most of the failures that have opened the breaker were doubtful. Probes
// cast no doubt on an opening that had none.
func (ph *phase) doubts(config *Config, counts window.Counts) bool {
	failing, slow := ph.exceeds(config, counts)
	switch {
	case slow, ph.state == HalfOpen && !ph.inDoubt.Load():
		return false
	case ph.streaks(config) && 2*ph.certainInARow >= ph.consecutive:
		return false
	}
	return !failing || 2*ph.certain < counts.Failed
}

// streaks reports whether the consecutive failures are enough to open the breaker.
func (ph *phase) streaks(config *Config) bool {
	return config.Consecutive > 0 && ph.consecutive >= config.Consecutive
}

// exceeds reports which thresholds the counts reach.
func (ph *phase) exceeds(config *Config, counts window.Counts) (failing, slow bool) {
	if counts.Calls < ph.minimum {
		return false, false
	}
	return counts.Failed > 0 && Rate(counts.Failed, counts.Calls) >= config.FailureRate,
		counts.Slow > 0 && Rate(counts.Slow, counts.Calls) >= config.SlowRate
}

// Rate is a percentage, in 32 bits so that it meets a threshold exactly where Resilience4j's does.
func Rate(part, calls int64) float32 { return float32(float32(part)*100) / float32(calls) }
