// Package adaptive protects an overloaded backend by what it observes: Finder limits concurrency by
// latency, and Throttle sheds calls by rejections.
package adaptive

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/semaphore"
)

// numRanks is the number of priorities. Rank 0 is shed first.
const numRanks = 3

const (
	// target is the latency aimed at, as a multiple of the backend's latency without a queue. A
	// short queue keeps the backend busy.
	target = 1.5
	// spare is added to the limit aimed at, since a small backend idles whenever its queue is empty.
	spare = 1
	// headroom is the limit, as a multiple of the calls in flight, that a backend with no queue gets.
	headroom = 1.5
	// A round has at least minSamples, and twice the limit if that is more.
	minSamples = 30
	// probeEvery is the number of rounds between looks at the latency without a queue.
	probeEvery = 50
	// A lower rank leaves this share of the slots for each higher rank that is in use.
	reserve = 0.15
)

// Bounds are the lowest and highest limit.
type Bounds struct{ Min, Max int64 }

// Finder moves a semaphore's limit to where the backend is busy but has only a short queue.
//
// It works in rounds, and averages the latency of the calls that began in each. By Little's law,
// once the backend is full, latency grows in proportion to the calls in flight; so the limit that
// would give the target latency is known, and the limit moves towards it.
//
// The latency without a queue cannot be seen while there is one, and it changes. So now and then,
// and whenever latency leaps, the finder probes: it halves the calls in flight for a round, and
// again for as long as that makes them markedly faster.
type Finder struct {
	slots *semaphore.Semaphore
	// ranksSeen has a bit for each rank that called in this round, and above those for the last.
	ranksSeen atomic.Uint32
	peak      atomic.Int64 // the most calls in flight in this round
	full      atomic.Bool  // a call found no slot in this round

	mu       sync.Mutex
	bounds   Bounds
	limit    float64
	began    time.Duration // the round
	samples  int64
	overdue  int64
	total    float64 // latency
	baseline float64 // latency without a queue; 0 until known
	rounds   int     // since the last probe
	probing  float64 // the latency of the round before, during a probe
}

// New takes over the limit of slots, starting from the one given.
func New(slots *semaphore.Semaphore, limit int64, bounds Bounds, now time.Duration) *Finder {
	f := &Finder{slots: slots, limit: float64(limit), began: now}
	f.Bound(bounds)
	return f
}

// Bound changes the bounds.
func (f *Finder) Bound(bounds Bounds) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bounds = bounds
	f.set(f.limit)
}

func (f *Finder) set(limit float64) {
	f.limit = min(max(limit, float64(f.bounds.Min)), float64(f.bounds.Max))
	f.slots.SetLimit(int64(math.Ceil(f.limit)))
}

// Admits reports whether a call of the given rank may try for a slot. While higher ranks are
// calling, it may not have the last few.
func (f *Finder) Admits(rank int) bool {
	seen := f.ranksSeen.Load()
	if seen&(1<<rank) == 0 {
		f.ranksSeen.Or(1 << rank)
	}
	inUse, limit := f.slots.InUse(), f.slots.Limit()
	if inUse >= f.peak.Load() {
		f.peak.Store(inUse + 1)
	}
	var reserved float64
	for higher := rank + 1; higher < numRanks; higher++ {
		if (seen|seen>>numRanks)&(1<<higher) != 0 {
			reserved += reserve
		}
	}
	if inUse == 0 || inUse < limit-int64(math.Ceil(reserved*float64(limit))) {
		return true
	}
	if !f.full.Load() {
		f.full.Store(true)
	}
	return reserved == 0
}

// Observe learns from a call that succeeded or ran out of time, and returns the limit.
func (f *Finder) Observe(start, end time.Duration, overdue bool) (limit int64, changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.slots.Limit()
	if start < f.began {
		return before, false
	}
	f.samples++
	f.total += float64(end - start)
	if overdue {
		f.overdue++
	}
	if f.samples < max(minSamples, 2*before) {
		return before, false
	}
	f.endRound(max(f.total/float64(f.samples), 1), float64(min(f.peak.Swap(0), before)))
	f.began, f.samples, f.overdue, f.total = end, 0, 0, 0
	f.ranksSeen.Store(f.ranksSeen.Load() & (1<<numRanks - 1) << numRanks)
	return f.slots.Limit(), f.slots.Limit() != before
}

// endRound sets the next limit from a round's mean latency and its most calls in flight.
func (f *Finder) endRound(latency, inFlight float64) {
	f.rounds++
	switch full := f.full.Swap(false); {
	case f.overdue*10 > f.samples:
		f.probing = 0
		f.set(inFlight / 2)
	case f.probing > 0 && latency < 0.7*f.probing && f.limit > float64(f.bounds.Min):
		f.probe(latency, inFlight) // Half the calls were markedly faster: there may be a queue still.
	case f.probing > 0:
		f.baseline, f.probing, f.rounds = latency, 0, 0
		f.set(2 * f.limit)
	case !full:
		// The limit held nobody back, so probing would refuse calls for nothing. The baseline follows
		// the latency slowly, and a limit that is nearly reached makes room.
		f.baseline += (latency - f.baseline) * 0.1
		if f.rounds == 1 {
			f.baseline = latency
		}
		if latency < target*f.baseline {
			f.set(max(f.limit, headroom*inFlight))
		}
		f.rounds = min(f.rounds, probeEvery-5)
	case f.baseline == 0 || f.rounds >= probeEvery || latency > 1.6*target*f.baseline && inFlight > 2*spare:
		f.probe(latency, inFlight)
	default:
		if latency < f.baseline {
			f.baseline = (f.baseline + latency) / 2
		}
		f.set((f.limit + f.limit*target*f.baseline/latency + spare) / 2)
	}
}

func (f *Finder) probe(latency, inFlight float64) {
	f.probing = latency
	f.set(inFlight / 2)
}
