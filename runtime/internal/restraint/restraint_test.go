package restraint

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	ms    = time.Millisecond
	delay = 20 * ms
)

// caller makes one call after another through a gate, with one hedge each.
type caller struct {
	Gate
	now             time.Duration
	hedges, refused int
}

// call makes a call whose first attempt and hedge would take the given times.
func (c *caller) call(first, hedge time.Duration) {
	watch, o := c.Begin(c.now), Outcome{Took: first, Due: first > delay, Answered: true}
	if o.Due && c.Allow(c.now+delay) {
		o.Hedges, o.HedgeWon, o.Took = 1, delay+hedge < first, min(first, delay+hedge)
	} else if o.Due {
		c.refused++
	}
	c.hedges += o.Hedges
	c.now += o.Took
	c.End(watch, o, c.now)
	c.now += gap
}

// calls makes n such calls, and returns how many were hedged.
func (c *caller) calls(n int, first, hedge time.Duration) int {
	before := c.hedges
	for range n {
		c.call(first, hedge)
	}
	return c.hedges - before
}

// warm returns a caller to whom 30ms is usual.
func warm() *caller {
	c := new(caller)
	c.calls(firstRound+fullRound, 30*ms, 30*ms)
	return c
}

func want(t *testing.T, what string, got, low, high int) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %d, want %d to %d", what, got, low, high)
	}
}

func TestASteadyBackendIsHedgedFreely(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	either := func(percent int, this, other time.Duration) time.Duration {
		if random.IntN(100) < percent {
			return this
		}
		return other
	}
	for name, times := range map[string]func() (first, hedge time.Duration){
		"all but a few hedges lose": func() (_, _ time.Duration) { return either(1, time.Hour, 30*ms), 30 * ms },
		"half of the calls hang":    func() (_, _ time.Duration) { return either(50, time.Hour, ms), ms },
		"some calls are slow by nature": func() (_, _ time.Duration) {
			d := either(40, 100*ms, ms)
			return d, d
		},
		"times are spread widely": func() (_, _ time.Duration) {
			return time.Duration(random.ExpFloat64() * float64(50*ms)), time.Duration(random.ExpFloat64() * float64(50*ms))
		},
	} {
		c := new(caller)
		for range 100_000 {
			c.call(times())
		}
		want(t, name, c.refused, 0, 0)
	}
}

func TestHedgesThatWinGoOnHoweverSlow(t *testing.T) {
	want(t, "hedges", warm().calls(1000, time.Hour, 500*ms), 1000, 1000)
}

func TestLosingHedgesFadeAndComeBack(t *testing.T) {
	c := warm()
	want(t, "hedges behind a queue", c.calls(410, 100*ms, 100*ms), 49, 51) // ten, and then one a second
	want(t, "hedges that win under restraint", c.calls(40, time.Second, ms), 20, 40)
	c.calls(shortestHold, 30*ms, 30*ms)
	want(t, "hedges afterwards", c.calls(100, 30*ms, 30*ms), 100, 100)
}

func TestLuckDoesNotKeepHedgesGoing(t *testing.T) {
	c := warm()
	before := c.hedges
	for range 400 {
		c.call(100*ms, time.Duration(60+c.hedges%2*40)*ms)
	}
	want(t, "hedges, of which half win", c.hedges-before, 40, 130)
}

func TestARelapseIsHeldLonger(t *testing.T) {
	c := warm()
	for i, hold := range []int{50, 200, 800, 3200, 3200, 50} {
		if i == 5 {
			c.calls(relapse, 30*ms, 30*ms)
		}
		c.calls(enoughLosses, 100*ms, 100*ms)
		calls := 0
		for ; c.restrained.Load(); calls++ {
			c.call(30*ms, 30*ms)
		}
		want(t, "calls under restraint", calls, hold, hold)
	}
}

func TestALastingChangeBecomesUsual(t *testing.T) {
	c := warm()
	for c.now < 2*memory+time.Minute {
		c.call(100*ms, 100*ms)
	}
	want(t, "hedges", c.calls(100, 100*ms, 100*ms), 100, 100)
}

func TestAStallIsNoticedBeforeAnyCallEnds(t *testing.T) {
	c, hedges := warm(), 0
	for range 1000 {
		c.now += 10 * ms
		if c.Begin(c.now); c.Allow(c.now + delay) {
			hedges++
		}
	}
	want(t, "hedges in 10s", hedges, 140, 150)
}

func TestFailuresCountOnlyWhileCallsAreHedged(t *testing.T) {
	for hedges, restrained := range []bool{false, true} {
		c := warm()
		for range 20 {
			c.now += gap
			c.End(c.Begin(c.now), Outcome{Took: ms, Due: hedges > 0, Hedges: hedges, Failed: true}, c.now)
		}
		if c.restrained.Load() != restrained {
			t.Errorf("with %d hedges for each failed call, restrained is %v", hedges, !restrained)
		}
	}
}

func TestACallThatHangsDoesNotStopTheLearning(t *testing.T) {
	c := new(caller)
	c.Begin(0)
	for c.now = gap; c.now < memory+time.Second; {
		c.call(30*ms, 30*ms)
	}
	if usual, known := c.usual.get(); !known || usual != 30*ms {
		t.Errorf("the usual time is %v, known %v", usual, known)
	}
}
