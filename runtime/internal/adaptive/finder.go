// Package adaptive protects an overloaded backend by what it observes: Finder limits concurrency by
// latency, and Throttle sheds calls by rejections.
package adaptive

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/semaphore"
)

// numRanks is the number of priorities. Rank 0 is shed first.
const numRanks = 3

const (
	// queuePerWorker is the queue aimed at, for each busy worker. A short queue keeps the workers busy.
	queuePerWorker = 0.55
	// minQueue is the queue aimed at if that is longer. A backend with few workers idles whenever a
	// few quick calls come in a row.
	minQueue = 3
	// queued is the latency, as a multiple of the baseline, that is taken to show a queue.
	queued = 1.25
	// toleratedOverdue is the share of calls that may run out of time because of the queue.
	toleratedOverdue = 0.05

	// firstAnswerWithin is how long a backend that has never answered keeps its first limit. Its callers
	// may only be impatient, and a lower limit would keep out the one who is not.
	firstAnswerWithin = 5 * time.Second

	// probeEvery is the number of rounds between probes while the throughput holds.
	probeEvery = 40
	// probeDepth is the limit during a probe, for each busy worker.
	probeDepth = 0.85
	// minProbe is the lowest limit of a routine probe. One call at a time would idle half of two workers.
	minProbe = 2

	// A lower rank leaves this share of the slots for each higher rank that is in use.
	reserve = 0.15
	// spareShare is the share of the slots in use from which a hedge gets none. While there is room
	// for all, the limit is at least twice the mean in flight, so hedges alone cannot push it up.
	spareShare = 0.5
)

// Bounds are the lowest and highest limit.
type Bounds struct{ Min, Max int64 }

// Finder moves a semaphore's limit to where the backend is busy but has only a short queue.
//
// By Little's law, the calls in flight divided by their latency is the backend's throughput, and
// that times the baseline, its latency without a queue, is the number of its busy workers. The finder
// averages over rounds of calls, and aims at somewhat more calls in flight than busy workers.
//
// Rounds are too slow when the limit is far too low. So while calls are refused and the throughput
// keeps rising, each answer adds a slot, which doubles the limit in the time of one call.
//
// The baseline cannot be seen while there is a queue, and it changes. So now and then, and whenever
// the throughput drops, the finder probes: for one round it allows fewer calls than there are workers.
//
// The calls of impatient callers say nothing of the latency, whether they are answered or not. They
// are not measured, and leave some slots to the calls that are.
type Finder struct {
	slots *semaphore.Semaphore
	// ranksSeen has a bit for each rank that called in this round, and above those for the last.
	ranksSeen atomic.Uint32
	full      atomic.Bool // a call found no slot in this round

	mu                sync.Mutex
	bounds            Bounds
	limit, firstLimit float64
	round             round
	recent            movingAverage
	// startup estimates the baseline from the first answer until a round has measured it.
	startup *latencyByLoad

	baseline    float64 // in nanoseconds, as all latencies here; 0 until the first answer
	baseOverdue float64 // the share of calls that run out of time although there is no queue
	untilProbe  int     // rounds
	// silentSince is when the first call began that ran out of time before any was answered.
	silentSince time.Duration

	impatient impatientCallers
	// fair says that nearly all the calls of some round were answered, so that the baseline is not just
	// that of the quick ones.
	fair bool
	// restartedFor is the patience of the callers for whom the baseline was last thrown away, or 0.
	restartedFor float64
	lowered      lowering

	throughput      float64 // calls in a nanosecond, over the last rounds; 0 if unknown
	usualThroughput float64 // the same over many rounds
	// queueShare is how much of the full queue is aimed at. It falls when callers run out of time.
	queueShare float64
	// formerWorkers is how many workers were busy before most calls began to run out of time, or 0.
	// As long as no queue shows, the limit returns to it quickly.
	formerWorkers float64
}

// A lowering is a fall of the limit because most calls ran out of time, until a probe has ended it.
type lowering struct {
	from  float64 // the limit before it, or 0
	after float64 // the time that the calls had
}

// New takes over the limit of slots, starting from the one given.
func New(slots *semaphore.Semaphore, limit int64, bounds Bounds) *Finder {
	f := &Finder{slots: slots, limit: float64(limit), firstLimit: float64(limit)}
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
	f.slots.SetLimit(int64(math.Round(f.limit)))
}

// Admits reports whether a call of the given rank, whose caller has so much time left, may try for a
// slot. It may not have the last few while higher ranks are calling, or if its caller is impatient.
func (f *Finder) Admits(rank int, left time.Duration) bool {
	seen := f.ranksSeen.Load()
	if seen&(1<<rank) == 0 {
		f.ranksSeen.Or(1 << rank)
	}
	inUse, limit := f.slots.InUse(), f.slots.Limit()
	var reserved float64
	if f.impatient.includes(float64(left)) {
		reserved = reserve
	}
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

// HasSpare reports whether there is room for an attempt that nobody depends on. A queue makes calls
// slow, and slow calls are hedged, so hedges would otherwise fill the slots and shut out first attempts.
func (f *Finder) HasSpare() bool {
	return float64(f.slots.InUse()) < spareShare*float64(f.slots.Limit())
}

// Call is how things stood when a call took its slot.
type Call struct {
	start          time.Duration
	inFlight, free int32
}

func (c Call) latency(now time.Duration) float64 { return max(float64(now-c.start), 1) }

// Begin describes a call that has just taken a slot.
func (f *Finder) Begin(now time.Duration) Call {
	inFlight := max(f.slots.InUse(), 1)
	return Call{now, int32(inFlight), int32(max(f.slots.Limit()-inFlight, 0))}
}

// Ending is how a call ended.
type Ending uint8

// The endings.
const (
	Answered Ending = iota
	Overdue
	// Impatient is a call whose caller left before a healthy backend would have answered.
	Impatient
)

// Observe learns from a call whose caller had so much time left, and returns the limit.
func (f *Finder) Observe(call Call, now time.Duration, ending Ending, left time.Duration) (limit int64, changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before := f.slots.Limit()
	if call.inFlight == 0 { // The call began before the limit was adaptive.
		return before, false
	}
	latency, overdue := call.latency(now), ending != Answered
	// The baseline may rest on a few answers, so slow ones count as a queue only at the limit.
	hasQueue := f.full.Load() && call.inFlight > minProbe && f.recent.latency > queued*f.baseline
	if !hasQueue {
		f.impatient.count(ending == Impatient && latency >= f.baseline/2) // Shorter waits need no such proof.
	}
	// Behind a queue, callers who had time enough for a healthy call seem impatient too. They count as
	// overdue, since a lower limit would help them.
	switch {
	case ending == Impatient && (latency < queued*f.baseline || f.baseline == 0 || !f.fair && f.impatient.common()):
		f.round.addUnmeasured(latency)
		f.noteImpatience(latency)
		return f.slots.Limit(), f.slots.Limit() != before
	case ending == Impatient && !hasQueue:
		return before, false
	case overdue && (latency < f.baseline || f.awaitsFirstAnswer(call, now)):
		return before, false // Its caller left too soon to have seen a queue.
	case overdue:
	case f.impatient.includes(latency + float64(left)):
		// Such a caller is answered only if the call is quick, so its latency would make the baseline too low.
		f.round.addUnmeasured(latency)
		f.impatient.add(0)
		return before, false
	default:
		f.grow(float64(call.inFlight), latency)
	}
	if f.round.add(call, now, overdue); f.round.complete(f.limit) {
		ended := f.round
		f.round = round{began: now}
		f.endRound(&ended)
		f.ranksSeen.Store(f.ranksSeen.Load() & (1<<numRanks - 1) << numRanks)
	}
	return f.slots.Limit(), f.slots.Limit() != before
}

// awaitsFirstAnswer reports whether it is too soon to learn from an overdue call.
func (f *Finder) awaitsFirstAnswer(call Call, now time.Duration) bool {
	if f.baseline > 0 || f.restartedFor > 0 {
		return false
	}
	f.silentSince = min(cmp.Or(f.silentSince, now), call.start)
	return now-f.silentSince < firstAnswerWithin
}

// noteImpatience takes in a call whose impatient caller left after the given latency.
func (f *Finder) noteImpatience(latency float64) {
	if f.baseline > 0 && latency > max(f.baseline, 2*f.restartedFor) && (f.startup != nil || f.limit < f.firstLimit) {
		// All that has been measured came from such callers, before they were known to be impatient.
		f.baseline, f.baseOverdue, f.throughput, f.recent = 0, 0, 0, movingAverage{}
		f.restartedFor = latency
		f.set(max(f.limit, f.firstLimit))
	}
	if f.lowered.from > 0 && f.lowered.after < queued*latency {
		f.set(f.lowered.from) // The calls that lowered the limit had no more time than this one.
		f.round, f.lowered = round{}, lowering{}
		f.full.Store(false)
	}
	f.impatient.add(latency)
}

// grow takes in an answer, and adds slots if the limit, rather than the backend, holds calls back.
// The answer also stands for the calls of impatient callers since the last.
func (f *Finder) grow(inFlight, latency float64) {
	calls := 1 + f.impatient.calls
	f.impatient.calls = 0
	switch {
	case f.baseline == 0:
		// The callers who ran out of time before this first answer may only have been impatient.
		f.round, f.startup, f.queueShare = round{}, new(latencyByLoad), 1
		f.set(max(f.limit, f.firstLimit))
	case f.round.probe && f.limit < f.formerWorkers/4 && latency < queued*f.baseline:
		f.round = round{} // An outage is over. With so few calls the probe would take long to say so.
	}
	span := max(min(16, 2*f.limit), f.limit/8)
	f.recent.add(inFlight, latency, max(span/calls, min(span, 4)))
	if f.startup != nil {
		f.startup.add(inFlight, latency)
		f.baseline, _ = f.startup.meanBelow(probeDepth * f.recent.inFlight)
	}
	if !f.full.Load() || f.round.probe {
		return
	}
	throughput := f.recent.inFlight / f.recent.latency
	var slotsPerWorker float64
	switch noQueue := f.recent.latency < queued*f.baseline; {
	case noQueue && (f.startup != nil || f.limit < f.formerWorkers):
		slotsPerWorker = 3 // The average lags behind a limit that doubles.
	case f.startup != nil, noQueue && throughput > queued*f.throughput:
		slotsPerWorker = 1 + f.queueShare
	}
	if room := slotsPerWorker*throughput*f.baseline - f.limit; room > 0 {
		f.set(f.limit + min(calls, math.Ceil(room)))
		f.round.grew = true
	}
}

// endRound sets the limit for the round that has just begun, from the one before it.
func (f *Finder) endRound(r *round) {
	full := f.full.Swap(false)
	f.fair = f.fair || r.overdueShare()+f.impatient.share < 2*toleratedOverdue
	late := r.overdueShare() > f.baseOverdue+toleratedOverdue
	switch {
	case r.probe:
	case !late:
		f.queueShare = min(f.queueShare+0.02, 1)
	case full || r.mostlyOverdue():
		f.queueShare = max(f.queueShare/2, 0.1)
	}
	switch {
	case r.mostlyOverdue():
		// The latencies show only the callers' deadlines, so nothing is known but that the limit is too high.
		f.formerWorkers = max(f.formerWorkers, f.busyWorkers())
		f.startup, f.throughput = nil, 0
		f.lowered = lowering{cmp.Or(f.lowered.from, f.limit), max(f.lowered.after, r.meanLatency())}
		f.probe(min(f.limit, r.meanInFlight()) / 2)
	case r.probe:
		f.endProbe(r)
	case full:
		f.measure(r)
		f.endFullRound(r, late)
	default:
		f.measure(r)
		f.endCalmRound(r)
	}
}

// measure takes in the throughput of a round that was no probe.
func (f *Finder) measure(r *round) {
	if f.throughput == 0 || r.grew {
		f.throughput = r.throughput()
	}
	f.throughput = (f.throughput + r.throughput()) / 2
	f.usualThroughput += (f.throughput - f.usualThroughput) / 10
	f.untilProbe--
}

// endCalmRound follows a round in which every call found a slot. A probe would refuse calls for
// nothing, so the baseline follows the latency slowly. A limit that is nearly reached makes room.
func (f *Finder) endCalmRound(r *round) {
	if f.startup != nil {
		f.startup, f.baseline = nil, r.meanLatency()
	}
	f.baseline += (r.meanLatency() - f.baseline) / 10
	f.baseOverdue += (r.overdueShare() - f.baseOverdue) / 10
	f.usualThroughput = f.throughput
	if r.meanLatency() < (1+queuePerWorker)*f.baseline {
		f.set(max(f.limit, 2*r.meanInFlight()))
	}
}

// endFullRound follows a round in which the limit held calls back. late says that more of them ran
// out of time than would have without a queue.
func (f *Finder) endFullRound(r *round, late bool) {
	if f.startup != nil {
		if r.grew && !late {
			return
		}
		// Enough calls that met no queue on the way up are as good as a probe.
		if baseline, calls := f.startup.meanBelow(probeDepth * f.busyWorkers()); calls >= minCalls {
			f.baseline, f.usualThroughput, f.untilProbe = baseline, f.throughput, probeEvery/4
		}
		f.startup = nil
	}
	// The aim is for the mean. The slots that calls found free absorb bursts, and add no queue.
	limit := f.wantedInFlight() + r.free/r.calls
	hasQueue := r.meanLatency() > queued*f.baseline
	if hasQueue {
		f.formerWorkers = 0
	}
	// Slower calls and fewer workers lower the throughput alike. Only a probe can tell them apart.
	probeDue := f.untilProbe <= 0 || f.throughput < 0.75*f.usualThroughput
	onlyBursts := r.free >= 0.75*r.inFlight
	switch {
	case !hasQueue && !late:
		f.set(max(f.limit, limit))
	case probeDue && !onlyBursts:
		f.probe(max(probeDepth*min(f.busyWorkers(), r.meanInFlight()), minProbe))
	default:
		f.set(limit)
	}
}

func (f *Finder) busyWorkers() float64 { return f.throughput * f.baseline }

// wantedInFlight returns the mean number of calls in flight to aim at.
func (f *Finder) wantedInFlight() float64 {
	queue := f.queueShare * max(queuePerWorker*f.busyWorkers(), minQueue)
	return f.busyWorkers() + max(queue, 1)
}

// probe makes a probe of the round that has just begun.
func (f *Finder) probe(limit float64) {
	if f.impatient.calls > 0 {
		limit = max(limit, minProbe) // They would take an only slot from the callers whom the probe needs.
	}
	f.set(math.Floor(limit))
	f.round.probe, f.round.skip = true, f.limit
}

// endProbe takes the latency of a probe as the baseline, and probes again if that may hold a queue.
func (f *Finder) endProbe(r *round) {
	old := f.baseline
	f.lowered = lowering{}
	f.baseline, f.baseOverdue = r.meanLatency(), r.overdueShare()
	throughput := cmp.Or(f.throughput, r.throughput())
	withoutQueue := probeDepth * throughput * f.baseline
	switch chance := max(queued, 1+2*r.standardError()); {
	case f.baseline > old*chance:
		if f.throughput == 0 { // Most calls were overdue, and the backend may still have been working on them.
			f.probe(f.limit)
			return
		}
	case f.baseline >= old/chance:
		f.baseline = (f.baseline + old) / 2
	case r.meanInFlight() > withoutQueue && f.limit > max(minProbe, float64(f.bounds.Min)):
		f.probe(max(f.limit/2, minProbe)) // The old baseline held a queue, and so may this one.
		return
	}
	f.untilProbe, f.throughput, f.usualThroughput = probeEvery, throughput, throughput
	f.set(f.wantedInFlight())
}
