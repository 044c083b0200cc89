package breaker

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/window"
)

// A tally takes prompt successes without the lock while no run of them could trip the breaker.
// Whoever next needs the window shuts the tally and adds its successes in one step.
//
// The word holds an open flag, a timed flag, the second that a timed tally serves, and in its
// low half the room left. A count-based tally starts with the window's size as its room: once
// that is used, the window holds nothing but successes, one more would change nothing, and
// callers only read the word.
type tally struct {
	word atomic.Uint64
	// Guarded by Breaker.mu.
	room   int64
	second int64
}

const (
	tallyOpen  = 1 << 63
	tallyTimed = 1 << 62
	tallyFull  = tallyOpen
	roomMask   = math.MaxUint32
)

func timedTally(second int64) uint64 {
	return tallyOpen | tallyTimed | uint64(second)%(1<<30)<<32
}

// add reports whether it took a success that ended at the instant now.
func (t *tally) add(now time.Duration) bool {
	for {
		word := t.word.Load()
		switch kind := word &^ roomMask; {
		case word == tallyFull:
			return true
		case word&roomMask == 0, kind != tallyOpen && kind != timedTally(second(now)):
			return false
		case t.word.CompareAndSwap(word, word-1):
			return true
		}
	}
}

// collect shuts the tally and moves its successes into the window. Breaker.mu is held.
func (ph *phase) collect() {
	word := ph.tally.word.Swap(0)
	if taken := ph.tally.room - int64(word&roomMask); word != 0 && taken > 0 {
		ph.window.Add(ph.tally.second, window.Counts{Calls: taken})
		ph.consecutive = 0
	}
}

// reopen opens the shut tally if that is safe. A success never raises a rate, but it can bring a
// troubled window up to its minimum, or be the first call to find a threshold reached after
// seconds expired or the settings changed. Breaker.mu is held.
func (ph *phase) reopen(config *Config, counts window.Counts) {
	if failing, slow := ph.exceeds(config, counts); !failing && !slow {
		ph.open(counts)
	}
}

// open is reopen for counts that are known to reach no threshold.
func (ph *phase) open(counts window.Counts) {
	if ph.state != Closed && ph.state != MetricsOnly || !counts.Clean() && counts.Calls < ph.minimum {
		return
	}
	t, kind := &ph.tally, uint64(tallyOpen)
	switch {
	case ph.window.Timed():
		t.second = ph.window.Newest()
		t.room, kind = roomMask, timedTally(t.second)
	case counts.Clean() && counts.Calls == ph.window.Size():
		t.room = 0
	default:
		t.room = ph.window.Size()
	}
	t.word.Store(kind | uint64(t.room))
}
