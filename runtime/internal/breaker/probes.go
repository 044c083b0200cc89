package breaker

import (
	"container/list"
	"time"
)

// A probe is a half-open call that has not been reported.
type probe struct {
	start time.Duration
	place *list.Element
}

// probes holds the probes that occupy a slot, oldest first.
type probes struct{ running *list.List }

// admitProbe returns nil if every slot is taken, and false if ph is no longer the current phase.
//
// A probe that has hung for the length of the open wait loses its slot to a new call. Its result
// still counts if it comes in time: were it dropped, a backend that is merely slower than the
// wait could never close the breaker.
func (b *Breaker) admitProbe(ph *phase) (admitted *probe, current bool) {
	now := b.clock.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.phase.Load() != ph {
		return nil, false
	}
	if ph.probes.running == nil {
		ph.probes.running = list.New()
	}
	running := ph.probes.running
	for int64(running.Len())+ph.window.Counts(0).Calls >= ph.window.Size() {
		// Some probe is running, since a window full of results would have ended the phase.
		oldest := running.Front().Value.(*probe)
		if now-oldest.start < b.config.Wait.First {
			return nil, true
		}
		ph.probes.remove(oldest)
	}
	admitted = &probe{start: now}
	admitted.place = running.PushBack(admitted)
	return admitted, true
}

// remove frees p's slot if it still has one. p may be nil.
func (ps probes) remove(p *probe) {
	if p != nil {
		ps.running.Remove(p.place)
	}
}
