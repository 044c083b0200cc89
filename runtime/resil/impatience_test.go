package resil_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// A crowd is 50 callers a second, of a backend that needs 100 ms at the median until it turns bad.
type crowd struct {
	seed   uint64
	spread float64 // the standard deviation of the logarithm of a call's time
	// impatient is the share of the callers who wait only for patience. The others wait two seconds.
	impatient float64
	patience  time.Duration
	// slowdown is how many times as long calls take from badFrom on, or 0 if they stay as they are.
	slowdown float64
	// patientUntil is when the patient callers stop coming, or 0.
	patientUntil time.Duration
}

const (
	badFrom = 30 * time.Second
	hang    = 1e6
)

// come makes the crowd's calls until done says so. Each is told how long a healthy and a bad backend take.
func (c crowd) come(t *testing.T, done func(now time.Duration) bool, call func(ctx context.Context, healthy, bad time.Duration)) {
	random, began := rand.New(rand.NewPCG(c.seed, 1)), time.Now()
	var callers sync.WaitGroup
	defer callers.Wait()
	for now := time.Duration(0); !done(now); now = time.Since(began) {
		healthy := time.Duration(float64(100*time.Millisecond) * math.Exp(c.spread*random.NormFloat64()))
		bad, allowed := healthy, 2*time.Second
		if c.slowdown > 0 && now >= badFrom {
			bad = time.Duration(c.slowdown * float64(healthy))
		}
		if random.Float64() < c.impatient && now > 0 || c.patientUntil > 0 && now >= c.patientUntil {
			allowed = c.patience
		}
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), allowed)
			defer cancel()
			call(ctx, healthy, bad)
		})
		time.Sleep(time.Duration(random.ExpFloat64() * float64(20*time.Millisecond)))
	}
}

func answerAfter(ctx context.Context, d time.Duration) (int, error) {
	select {
	case <-time.After(d):
		return 0, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// breakerOpensAt returns when the crowd's breaker first opens, or limit.
func (c crowd) breakerOpensAt(t *testing.T, limit time.Duration) (at time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		reg, _ := resil.NewRegistry()
		p, err := reg.Pipeline("p", resil.UseCircuitBreaker())
		if err != nil {
			t.Fatal(err)
		}
		cb, _ := reg.CircuitBreaker("p")
		c.come(t, func(now time.Duration) bool {
			at = min(now, limit)
			return now >= limit || cb.State() == resil.StateOpen
		}, func(ctx context.Context, _, bad time.Duration) {
			_, _ = resil.Do(ctx, p, func(ctx context.Context) (int, error) { return answerAfter(ctx, bad) })
		})
	})
	return at
}

// firstEjections returns when a balancer first ejects the one of its three instances that turns bad,
// and when one of the others, or limit.
func (c crowd) firstEjections(t *testing.T, limit time.Duration) (ofBad, ofHealthy time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		reg, _ := resil.NewRegistry()
		resolve := func(context.Context) ([]string, error) { return []string{"a", "b", "bad"}, nil }
		b, err := resil.NewBalancer(resil.NewBuilder(reg, "example.com/p"), "b", resil.UseBalancer(), resolve, func(address string) (string, error) { return address, nil })
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		var mu sync.Mutex
		var ended atomic.Bool
		ofBad, ofHealthy = limit, limit
		began := time.Now()
		reg.Subscribe(func(_ context.Context, e resil.Event) {
			mu.Lock()
			defer mu.Unlock()
			if e.Key == "bad" {
				ofBad = min(ofBad, time.Since(began))
			} else {
				ofHealthy = min(ofHealthy, time.Since(began))
			}
			ended.Store(true)
		}, resil.EventStateTransition)
		c.come(t, func(now time.Duration) bool { return now >= limit || ended.Load() }, func(ctx context.Context, healthy, bad time.Duration) {
			route := b.Route(nil)
			_, _ = resil.Balance(ctx, &route, func(ctx context.Context, address string) (int, error) {
				if address == "bad" {
					return answerAfter(ctx, bad)
				}
				return answerAfter(ctx, healthy)
			})
		})
	})
	return ofBad, ofHealthy
}

func TestBreakerOpensSoonAfterABackendTurnsBad(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]crowd{
		"a hang, with one deadline":           {impatient: 1, patience: 300 * ms, slowdown: hang},
		"a slowdown, with one deadline":       {impatient: 1, patience: 300 * ms, slowdown: 8},
		"a hang, with mixed deadlines":        {impatient: 0.85, patience: 300 * ms, slowdown: hang},
		"a slowdown, with mixed deadlines":    {impatient: 0.85, patience: 300 * ms, slowdown: 8},
		"a hang, among impatient callers":     {impatient: 0.5, patience: ms, slowdown: hang},
		"a hang that the patient ones leave":  {impatient: 0.5, patience: 110 * ms, slowdown: hang, patientUntil: badFrom},
		"a hang after they have left":         {impatient: 0.85, patience: 110 * ms, slowdown: hang, patientUntil: badFrom / 2},
		"a slowdown that they see, and leave": {impatient: 0.6, patience: 300 * ms, slowdown: 8, patientUntil: badFrom + 2*time.Second},
	} {
		for c.seed, c.spread = 1, 0.5; c.seed <= 3; c.seed++ {
			if after := c.breakerOpensAt(t, 2*badFrom) - badFrom; after < 0 || after > 10*time.Second {
				t.Errorf("%s, seed %d: the breaker opened after %v", name, c.seed, after)
			}
		}
	}
}

func TestBalancerTellsAHangFromImpatientCallers(t *testing.T) {
	const limit = 4 * badFrom
	for _, impatient := range []float64{0.85, 0.99} {
		for _, patience := range []time.Duration{time.Millisecond, 60 * time.Millisecond, 99 * time.Millisecond} {
			c := crowd{seed: 1, spread: 0.5, impatient: impatient, patience: patience, slowdown: hang}
			if ofBad, ofHealthy := c.firstEjections(t, limit); ofBad < badFrom || ofBad == limit || ofHealthy < limit {
				t.Errorf("%+v: the hung instance was ejected at %v, and a healthy one at %v of %v", c, ofBad, ofHealthy, limit)
			}
		}
	}
}

func TestBalancerEjectsASlowInstanceThatPatientCallersStillReach(t *testing.T) {
	c := crowd{seed: 1, spread: 0.2, impatient: 0.85, patience: 300 * time.Millisecond, slowdown: 8}
	if ofBad, _ := c.firstEjections(t, 2*badFrom); ofBad < badFrom || ofBad > badFrom+5*time.Second {
		t.Errorf("the slow instance was ejected at %v", ofBad)
	}
}

func TestOnlyACallThatStaysShowsAnInstanceToHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		// callFor keeps five calls waiting. One in fifty has the given patience.
		callFor := func(length, patience time.Duration) {
			for i := range length / (10 * time.Millisecond) {
				allowed := 50 * time.Millisecond
				if i%50 == 0 {
					allowed = patience
				}
				go func() {
					ctx, cancel := context.WithTimeout(t.Context(), allowed)
					defer cancel()
					_, _ = f.call(ctx, nil)
				}()
				time.Sleep(10 * time.Millisecond)
				synctest.Wait()
			}
		}
		f.set("a", nodeTakes(100*time.Millisecond))
		callFor(time.Second, time.Hour)
		callFor(8*time.Second, 50*time.Millisecond)
		f.want("a")
		f.set("a", nodeTakes(time.Hour))
		callFor(12*time.Second, time.Hour)
		f.want("a:OPEN")
	})
}

func TestAnInstanceThatHangsFromTheStartIsEjected(t *testing.T) {
	for _, allowed := range []time.Duration{20 * time.Millisecond, 50 * time.Millisecond, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			f := planFleet(t, "a", "b").start()
			f.set("a", nodeTakes(15*time.Millisecond))
			f.set("b", nodeTakes(time.Hour))
			for range 30 {
				ctx, cancel := context.WithTimeout(t.Context(), allowed)
				_, _ = f.call(ctx, nil)
				cancel()
			}
			f.want("a", "b:OPEN")
		})
	}
}
