package adaptive

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// A round has between minCalls and maxCalls, by how much their latencies vary, or more if the
	// limit is high.
	minCalls, maxCalls = 30, 200
	// precision is the standard error, as a share of the mean latency, at which a round has enough calls.
	precision = 0.08
)

// A round holds sums over the calls that ended since the limit was last reviewed.
type round struct {
	grew bool // answers have added slots

	// A probe counts only the calls that started after it began, and not the first skip of those.
	// The first to end are the quickest, and would make the baseline too low.
	probe bool
	began time.Duration
	skip  float64

	firstEnd, lastEnd time.Duration
	calls, overdue    float64
	overdueInARow     float64
	latency, squares  float64
	inFlight, free    float64
	unmeasured        float64 // the time that impatient callers have spent in flight
}

func (r *round) add(call Call, now time.Duration, overdue bool) {
	if r.probe && call.start < r.began {
		return
	}
	if r.skip > 0 && !overdue {
		r.skip--
		return
	}
	if r.calls == 0 {
		r.firstEnd = now
	}
	latency := call.latency(now)
	r.lastEnd = now
	r.calls++
	r.latency += latency
	r.squares += latency * latency
	r.inFlight += float64(call.inFlight)
	r.free += float64(call.free)
	if overdue {
		r.overdue++
		r.overdueInARow++
	} else {
		r.overdueInARow = 0
	}
}

func (r *round) addUnmeasured(latency float64) {
	if r.calls > 0 {
		r.unmeasured += latency
	}
}

// complete reports whether the round has enough calls to go by. A probe refuses calls, so it makes
// do with fewer.
func (r *round) complete(limit float64) bool {
	least, most := max(minCalls, 2*limit), float64(maxCalls)
	if r.probe {
		least, most = max(min(minCalls, 8*limit), limit/2), min(max(2*minCalls, 6*limit), maxCalls)
	}
	if r.mostlyOverdue() && r.overdue >= max(8, limit/2) {
		return true
	}
	// By Little's law the latencies add up to the time that calls have spent in flight. If they fall
	// short, slow calls have yet to end, and the quick ones would seem to be all there is.
	representative := r.latency+r.unmeasured >= 0.75*(r.meanInFlight()-1)*float64(r.lastEnd-r.firstEnd)
	return r.calls >= least && (r.calls >= most || representative && r.standardError() <= precision)
}

func (r *round) meanLatency() float64  { return r.latency / r.calls }
func (r *round) meanInFlight() float64 { return r.inFlight / r.calls }
func (r *round) throughput() float64   { return r.inFlight / r.latency }
func (r *round) overdueShare() float64 { return r.overdue / r.calls }

// mostlyOverdue also holds if only the last calls were. Where few are measured, a hang would otherwise take
// minutes to outweigh the answers before it.
func (r *round) mostlyOverdue() bool { return r.overdue > r.calls/2 || r.overdueInARow >= minCalls/2 }

// standardError returns that of the mean latency, as a share of the mean.
func (r *round) standardError() float64 {
	return math.Sqrt(max(r.squares/(r.latency*r.latency)-1/r.calls, 0))
}

// A movingAverage follows the last answers.
type movingAverage struct{ calls, inFlight, latency float64 }

// add gives an answer the weight of one in span, or more while there have been fewer.
func (m *movingAverage) add(inFlight, latency, span float64) {
	m.calls = min(m.calls+1, span)
	m.inFlight += (inFlight - m.inFlight) / m.calls
	m.latency += (latency - m.latency) / m.calls
}

// latencyByLoad holds latencies by the number of calls that were in flight: 1, 2 to 3, 4 to 7, and
// so on. As the slots fill for the first time, the calls that came early show the latency without a
// queue, at no cost in refusals.
type latencyByLoad [16]struct{ calls, latency float64 }

func (l *latencyByLoad) add(inFlight, latency float64) {
	bucket := &l[min(bits.Len(uint(inFlight)), len(l))-1]
	bucket.calls++
	bucket.latency += latency
}

// meanBelow returns the mean latency and the number of calls in the buckets that lie below inFlight,
// or if they are empty, in the lowest that is not.
func (l *latencyByLoad) meanBelow(inFlight float64) (mean, calls float64) {
	var latency float64
	for i, bucket := range l {
		if calls > 0 && float64(int(2)<<i) > inFlight {
			break
		}
		calls += bucket.calls
		latency += bucket.latency
	}
	return latency / calls, calls
}

// impatientCallers describes the callers who wait less than the backend needs even without a queue.
type impatientCallers struct {
	// patience is about the longest that one of them has lately waited. It may be read without the lock.
	patience atomic.Int64
	calls    float64 // theirs, since the last answer to another caller
	share    float64 // of the last calls that ended while no queue showed, those that they left
}

// add takes in one of their calls, with the time after which it was left, or 0 if it was answered.
func (c *impatientCallers) add(leftAfter float64) {
	c.calls++
	patience := c.patience.Load()
	c.patience.Store(max(int64(leftAfter), patience-patience/64))
}

// includes reports whether a caller who allows so much time is one of them.
func (c *impatientCallers) includes(allowed float64) bool {
	return allowed < queued*float64(c.patience.Load())
}

// count takes in any call that ended while no queue showed.
func (c *impatientCallers) count(left bool) {
	if c.share -= c.share / 32; left {
		c.share += 1.0 / 32
	}
}

// common reports whether so many calls are left that a queue cannot be the reason.
func (c *impatientCallers) common() bool { return c.share > 0.2 }
