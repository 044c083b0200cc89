// Package restraint holds back the hedges that only add to a backend's load.
//
// Neither of the two signs of that is enough alone. Most hedges lose when the delay is short, and the few
// that win still cut the tail. A backend may be slower than usual because one instance is, and then hedges
// win. So hedges are restrained when both hold: calls take much longer than usual, and their hedges lose.
package restraint

import (
	"sync"
	"sync/atomic"
	"time"
)

// Pause is how long a hedge that is held back should wait before it asks again. A gate allows a hedge
// whenever it has allowed none for so long, so a program that makes few calls is never held back.
const Pause = time.Second

const (
	// gap is the least time between the starts of two watched calls. It makes the counts below mean
	// the same at any higher volume, and in a burst.
	gap = 10 * time.Millisecond

	// A call is slow if it takes slowFactor times as long as usual.
	slowFactor = 1.5
	// A slow call whose hedges lose adds lossWeight to the evidence, and a good call takes off 1. Behind
	// a queue a hedge can win up to half of its races by luck, so a loss must weigh more than a win.
	lossWeight = 1.5
	// A backend with a short queue fails rather than slows. While calls are hedged, a failure adds failureWeight.
	failureWeight = 2.5
	// enoughLosses in a row begin a restraint. So do as many hedges, if no call ends for leastStall.
	enoughLosses = 10
	leastStall   = time.Second

	// callsPerHedge is the price, in calls, of a hedge under restraint. One that wins is paid back.
	callsPerHedge = 20
	mostCredit    = 10 * callsPerHedge

	// A restraint lasts for shortestHold good calls. If another is needed within relapse calls, the hedges
	// are themselves the overload, and it lasts holdFactor times as long as the one before.
	shortestHold, longestHold = 50, 3200
	holdFactor                = 4
	relapse                   = 1000
)

// Gate decides which hedges may start. It is safe for concurrent use, and its zero value allows all.
type Gate struct {
	nextWatch  atomic.Int64 // the instant from which another call is watched
	restrained atomic.Bool  // written under mu

	mu       sync.Mutex
	usual    usualTime
	evidence float64
	hedging  bool // whether the last watched call was hedged
	// unanswered counts the hedges since a call last ended, the first of which started at silentSince.
	unanswered  int
	silentSince time.Duration
	// hold is the length of the latest restraint, and good counts the good calls since it began.
	hold, good int
	credit     int
	lastHedge  time.Duration // the instant at which one was last allowed
}

// Call is what a gate knows of one call. The zero value is a call that it does not watch.
type Call struct {
	watched bool
	round   int // of usualTime, or 0
}

// Outcome is how a call ended.
type Outcome struct {
	Took time.Duration
	// Due says that the call outlasted the delay, and Hedges is how many were started.
	Due    bool
	Hedges int
	// Answered says that the backend answered, and HedgeWon that it was a hedge that got the answer.
	Answered, HedgeWon bool
	// Failed says that the backend failed an attempt, or that the caller's deadline passed.
	Failed bool
}

// Begin notes a call that starts at the instant now. End must follow.
func (g *Gate) Begin(now time.Duration) (c Call) {
	next := g.nextWatch.Load()
	c.watched = int64(now) >= next && g.nextWatch.CompareAndSwap(next, int64(now+gap))
	if !c.watched && !g.restrained.Load() {
		return c
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.credit = min(g.credit+1, mostCredit)
	if c.watched {
		c.round = g.usual.join(now)
	}
	return c
}

// Allow reports whether a hedge may start at the instant now.
func (g *Gate) Allow(now time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unanswered++; g.unanswered == 1 {
		g.silentSince = now
	}
	if silence := now - g.silentSince; g.unanswered > enoughLosses && silence > leastStall && g.isSlow(silence) {
		g.restrain()
	}
	if g.restrained.Load() {
		if g.credit < callsPerHedge && now-g.lastHedge < Pause {
			return false
		}
		g.credit = max(g.credit-callsPerHedge, 0)
	}
	g.lastHedge = now
	return true
}

// Wants reports whether End has any use for the call, so that most need not be timed.
func (c Call) Wants(due bool) bool { return c.watched || due }

// End notes how a call ended, at the instant now.
func (g *Gate) End(c Call, o Outcome, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unanswered = 0
	if o.HedgeWon {
		g.credit = min(g.credit+callsPerHedge, mostCredit)
	}
	if !c.watched {
		return
	}
	switch slow := o.Due && g.isSlow(o.Took); {
	case o.Failed && !o.HedgeWon && (o.Hedges > 0 || g.hedging):
		g.countBad(failureWeight)
	case o.Answered && !slow:
		g.countGood(1)
	case o.HedgeWon:
		g.countGood(1 / float64(o.Hedges)) // The more hedges, the likelier that one wins by luck.
	case slow && o.Hedges > 0:
		g.countBad(lossWeight)
	}
	g.hedging = o.Hedges > 0
	if o.Answered {
		g.usual.add(c.round, o.Took, now, g.restrained.Load())
	} else {
		g.usual.leave(c.round)
	}
}

func (g *Gate) isSlow(took time.Duration) bool {
	usual, known := g.usual.get()
	return known && float64(took) > slowFactor*float64(usual)
}

func (g *Gate) countGood(weight float64) {
	g.evidence = max(g.evidence-weight, 0)
	if g.good = min(g.good+1, longestHold+relapse); g.good == g.hold {
		g.evidence = 0
		g.restrained.Store(false)
	}
}

func (g *Gate) countBad(weight float64) {
	if g.evidence += weight; g.evidence >= enoughLosses*lossWeight {
		g.restrain()
	}
}

func (g *Gate) restrain() {
	if g.restrained.Swap(true) {
		return
	}
	if g.hold > 0 && g.good < g.hold+relapse {
		g.hold = min(g.hold*holdFactor, longestHold)
	} else {
		g.hold = shortestHold
	}
	g.good, g.credit = 0, callsPerHedge
}
