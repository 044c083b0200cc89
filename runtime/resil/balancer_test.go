package resil_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var balancerStrategies = []string{"strategy=ROUND_ROBIN", "strategy=LEAST_LOADED"}

func forEachStrategy(t *testing.T, test func(t *testing.T, strategy string)) {
	for _, strategy := range balancerStrategies {
		t.Run(strategy, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, strategy) }) })
	}
}

func fleetAddresses(n int) []string {
	addresses := make([]string, n)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("n%04d", i)
	}
	return addresses
}

func TestBalancerRoundRobinStaysEvenAroundAnEjection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "c", "a", "b", "d", "a").start()
		if got, _ := f.run(nil, 40); !maps.Equal(got, map[string]int{"a": 10, "b": 10, "c": 10, "d": 10}) {
			t.Errorf("healthy: %v", got)
		}
		f.set("b", nodeFails)
		if _, failures := f.run(nil, 12); failures != 3 {
			t.Errorf("%d calls failed before the ejection, want 3", failures)
		}
		f.want("a", "b:OPEN", "c", "d")
		if got, _ := f.run(nil, 30); !maps.Equal(got, map[string]int{"a": 10, "c": 10, "d": 10}) {
			t.Errorf("with b ejected: %v", got)
		}
	})
}

func TestBalancerLeastLoadedAvoidsTheBusyInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b", "c").start("strategy=LEAST_LOADED")
		f.set("a", nodeTakes(time.Second))
		var calls sync.WaitGroup
		for range 200 {
			calls.Go(func() { _, _ = f.call(t.Context(), nil) })
			synctest.Wait()
		}
		calls.Wait()
		if others := slices.DeleteFunc(f.takeServed(), func(a string) bool { return a == "a" }); len(others) != 199 {
			t.Errorf("the busy instance got %d calls, want 1", 200-len(others))
		}
	})
}

func TestBalancerProbesAnEjectedInstanceBack(t *testing.T) {
	forEachStrategy(t, func(t *testing.T, strategy string) {
		f := planFleet(t, "a", "b", "c").start(strategy)
		p := f.pipeline(resil.UseRetry("maxAttempts=2", "waitDuration=0"))
		f.set("b", nodeFails)
		for _, want := range []int{3, 1, 1} {
			if got, failures := f.run(p, 100); got["b"] != want || failures > 0 {
				t.Fatalf("attempts %v and %d failures, want %d at b and none", got, failures, want)
			}
			f.want("a", "b:OPEN", "c")
			time.Sleep(11 * time.Second)
		}
		f.set("b", nil)
		f.run(p, 100)
		f.want("a", "b", "c")

		var path []string
		for _, e := range f.eventsOf(resil.EventStateTransition) {
			path = append(path, e.Name+" "+e.Key+" "+e.To.String())
		}
		want := append(slices.Repeat([]string{"p.Service b OPEN", "p.Service b HALF_OPEN"}, 3), "p.Service b CLOSED")
		if !slices.Equal(path, want) {
			t.Errorf("transitions %q, want %q", path, want)
		}
	})
}

func TestBalancerRetriesElsewhere(t *testing.T) {
	for _, n := range []int{1, 2, 5, 64, 200} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			forEachStrategy(t, func(t *testing.T, strategy string) {
				addresses := fleetAddresses(n)
				f := planFleet(t, addresses...).start(strategy)
				for _, address := range addresses {
					f.set(address, nodeFails)
				}
				p := f.pipeline(resil.UseRetry("maxAttempts=12", "waitDuration=0"))
				for call := range 30 { // The small fleets are all ejected on the way.
					if _, err := f.call(t.Context(), p); !errors.Is(err, errNodeDown) {
						t.Fatal(err)
					}
					served := f.takeServed()
					if n > 1 && len(slices.Compact(slices.Clone(served))) != 12 && call == 0 {
						t.Fatalf("an attempt followed another to the same instance: %v", served)
					}
					first := served[:min(n, 12)]
					if distinct := len(slices.Compact(slices.Sorted(slices.Values(first)))); distinct != len(first) && (call == 0 || n > 64) {
						t.Fatalf("an instance was used again before all were tried: %v", served)
					}
				}
			})
		})
	}
}

func TestBalancerHedgesThatStartTogetherGoToDifferentInstances(t *testing.T) {
	forEachStrategy(t, func(t *testing.T, strategy string) {
		f := planFleet(t, "a", "b", "c", "d").start(strategy, "slidingWindowSize=1000")
		for _, address := range []string{"a", "b", "c", "d"} {
			f.set(address, nodeTakes(time.Millisecond))
		}
		p := f.pipeline(resil.UseHedge("delay=0", "maxAttempts=4"))
		for range 200 {
			if got, failures := f.run(p, 1); len(got) != 4 || failures > 0 {
				t.Fatalf("attempts %v, failures %d", got, failures)
			}
		}
	})
}

func TestBalancerEjects(t *testing.T) {
	calls := 0
	deaf := func(context.Context) error { time.Sleep(time.Second); return nil }
	tests := []struct {
		name     string
		conduct  func(context.Context) error
		policies []resil.Policy
		after    int // attempts at the instance
	}{
		{"failures in a row", nodeFails, nil, 3},
		{"failure rate", func(context.Context) error { calls++; return []error{nil, errNodeDown}[calls%2] }, nil, 10},
		{"slow calls", nodeTakes(6 * time.Second), nil, 10},
		{"timeouts", nodeTakes(time.Hour), []resil.Policy{resil.UseTimeout()}, 3},
		{"answers that come after being abandoned", deaf, []resil.Policy{resil.UseTimeout("abandon=true", "timeoutDuration=10ms")}, 3},
		{"lost hedges", nodeTakes(time.Second), []resil.Policy{resil.UseHedge("delay=10ms")}, 15},
		{"lost hedges that finish anyway", deaf, []resil.Policy{resil.UseHedge("delay=10ms")}, 10},
		{"the breaker's result predicate", nil, []resil.Policy{
			resil.UseCircuitBreaker().Set("recordResultPredicate", resil.WithResultFunc("fromB", func(s string) bool { return s == "b" })),
		}, 3},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a", "b", "c").start("waitDurationInOpenState=1h")
				f.set("b", test.conduct)
				p := f.pipeline(test.policies...)
				attempts := 0
				for range 60 {
					got, _ := f.run(p, 1)
					attempts += got["b"]
					time.Sleep(2 * time.Second)
				}
				if attempts != test.after {
					t.Errorf("b got %d attempts, want %d", attempts, test.after)
				}
				f.want("a", "b:OPEN", "c")
			})
		})
	}
}

func TestBalancerEjectsAnInstanceWhoseCallsNeverEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b").start()
		release := make(chan struct{})
		f.set("b", func(context.Context) error { <-release; return nil })
		p := f.pipeline(resil.UseHedge("delay=10ms"))
		f.run(p, 6)
		f.want("a", "b")
		time.Sleep(6 * time.Second)
		if got, _ := f.run(p, 10); got["b"] != 0 {
			t.Errorf("attempts %v, want none at b", got)
		}
		f.want("a", "b:OPEN")

		// A probe that hangs too holds its slot for one wait, not for ever.
		for range 2 {
			time.Sleep(11 * time.Second)
			if got, _ := f.run(p, 10); got["b"] != 1 {
				t.Errorf("attempts %v, want one probe at b", got)
			}
		}
		f.set("b", nil)
		time.Sleep(11 * time.Second)
		f.run(p, 10)
		f.want("a", "b")
		close(release)
		time.Sleep(time.Minute)
		f.run(p, 10)
		f.want("a", "b")
	})
}

func TestBalancerKeepsInstancesThatAreBusyButAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		f.set("a", nodeTakes(4*time.Second))
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() { _, _ = f.call(t.Context(), nil) })
			time.Sleep(300 * time.Millisecond)
		}
		calls.Wait()
		if events := f.eventsOf(resil.EventStateTransition); len(events) > 0 {
			t.Errorf("ejected: %+v", events)
		}
	})
}

func TestBalancerKeepsEqualInstancesThatLoseSomeHedges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b").start()
		for _, address := range []string{"a", "b"} {
			calls := 0
			f.set(address, func(ctx context.Context) error {
				var slow bool
				f.locked(func() { calls++; slow = calls%4 != 0 })
				if slow {
					return nodeTakes(time.Second)(ctx)
				}
				return nil
			})
		}
		f.run(f.pipeline(resil.UseHedge("delay=10ms")), 200)
		if events := f.eventsOf(resil.EventStateTransition); len(events) > 0 {
			t.Errorf("ejected: %+v", events)
		}
	})
}

type nodeBusinessError struct{}

func (nodeBusinessError) Error() string  { return "no such order" }
func (nodeBusinessError) Business() bool { return true }

func TestBalancerExcuses(t *testing.T) {
	down := resil.WithError("down", errNodeDown)
	background := context.Background
	tests := []struct {
		name     string
		conduct  func(context.Context) error
		policies []resil.Policy
		ctx      func() context.Context
	}{
		{"the breaker's ignoreErrors", nodeFails, []resil.Policy{resil.UseCircuitBreaker().Set("ignoreErrors", down)}, background},
		{"an invalid call", func(context.Context) error { return statusError(501) }, nil, background},
		{"a cancellation", nodeTakes(time.Hour), nil, func() context.Context {
			ctx, cancel := context.WithCancel(context.Background())
			time.AfterFunc(time.Second, cancel)
			return ctx
		}},
		{"a fallback after the deadline", nodeTakes(time.Hour), []resil.Policy{resil.AsFallback()}, func() context.Context {
			ctx, cancel := context.WithTimeout(context.Background(), 0)
			cancel()
			return ctx
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a").start()
				f.set("a", test.conduct)
				p := f.pipeline(test.policies...)
				for range 20 {
					if _, err := f.call(test.ctx(), p); err == nil {
						t.Fatal("no error")
					}
				}
				f.want("a")
				if s := f.snapshot(); s.Totals.Ignored.Count != 20 || s.Breaker.BufferedCalls != 0 {
					t.Errorf("got %+v", s)
				}
			})
		})
	}
}

func TestBalancerTakesAnAnswerForASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		notFound := func(context.Context) error { return nodeBusinessError{} }
		f.set("a", nodeFails)
		f.run(nil, 2)
		f.set("a", notFound)
		f.run(nil, 1)
		f.set("a", nodeFails)
		f.run(nil, 2)
		f.want("a") // The answer ended the first streak.
		f.run(nil, 1)
		f.want("a:OPEN")

		f.set("a", notFound)
		time.Sleep(11 * time.Second)
		f.run(nil, 1)
		f.want("a") // It is a good probe too.
	})
}

func TestBalancerEjectsNobodyForImpatientCallers(t *testing.T) {
	for name, policies := range map[string][]resil.Policy{"no policies": nil, "a retry": {resil.UseRetry()}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a").start()
				var p *resil.Pipeline
				if policies != nil {
					p = f.pipeline(policies...)
				}
				callWithin := func(d time.Duration) {
					for range 5 {
						ctx, cancel := context.WithTimeout(t.Context(), d)
						_, _ = f.call(ctx, p)
						cancel()
					}
				}
				f.set("a", nodeTakes(100*time.Millisecond))
				callWithin(time.Second)
				callWithin(10 * time.Millisecond)
				f.want("a")
				f.set("a", nodeTakes(time.Hour))
				callWithin(time.Second)
				f.want("a:OPEN")
			})
		})
	}
}

func TestBalancerEjectsNobodyWhenMostAnswersAreLuckyOnes(t *testing.T) {
	for _, patientOneIn := range []int{7, 20, 100} {
		for _, patience := range []time.Duration{time.Millisecond, 60 * time.Millisecond, 99 * time.Millisecond} {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a", "b", "c").start()
				random := rand.New(rand.NewPCG(1, 2))
				for call := range 2000 {
					took := nodeTakes(time.Duration(50+random.IntN(100)) * time.Millisecond)
					for _, address := range []string{"a", "b", "c"} {
						f.set(address, took)
					}
					allowed := patience
					if call < 10 || call%patientOneIn == 0 {
						allowed = time.Second
					}
					ctx, cancel := context.WithTimeout(t.Context(), allowed)
					_, _ = f.call(ctx, nil)
					cancel()
				}
				wantSame(t, "failures", f.snapshot().Totals.Failed.Count, 0)
				f.want("a", "b", "c")
			})
		}
	}
}

func TestBalancerTouchesNothingForAnEndedContext(t *testing.T) {
	f := planFleet(t, "a").start()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.call(ctx, nil); !errors.Is(err, context.Canceled) || len(f.takeServed()) > 0 || f.snapshot().Totals != (resil.Totals{}) {
		t.Errorf("got %v and %+v", err, f.snapshot().Totals)
	}
}

func TestBalancerGoesOnWhenAllAreEjected(t *testing.T) {
	forEachStrategy(t, func(t *testing.T, strategy string) {
		f := planFleet(t, "a", "b", "c").start(strategy)
		for _, address := range []string{"a", "b", "c"} {
			f.set(address, nodeFails)
		}
		f.run(nil, 9)
		f.want("a:OPEN", "b:OPEN", "c:OPEN")

		f.set("a", nil)
		f.set("b", nil)
		time.Sleep(2 * time.Second)
		if got, failures := f.run(nil, 100); failures != 1 || got["a"] == 0 || got["b"] == 0 {
			t.Errorf("attempts %v and %d failures; want one, at c, and the rest shared", got, failures)
		}
		time.Sleep(9 * time.Second)
		f.run(nil, 100)
		f.want("a", "b", "c:OPEN")
	})
}

func TestBalancerCountsAPanicAsAFailure(t *testing.T) {
	for name, end := range map[string]func(){"panic": func() { panic("boom") }, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a").start()
				f.set("a", func(context.Context) error { end(); return nil })
				for range 3 {
					go func() {
						defer func() {
							if got := recover(); (got == "boom") != (name == "panic") {
								t.Errorf("recovered %v", got)
							}
						}()
						_, _ = f.call(t.Context(), nil)
						t.Error("the call returned")
					}()
					synctest.Wait()
				}
				f.want("a:OPEN")
				f.set("a", nil)
				f.refresh(resil.StaticResolver("b"))
				f.wantClosed("a") // so no attempt is still counted as in flight
			})
		})
	}
}

func TestBalancerReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b", "c").start()
		f.set("a", nodeFails)
		f.run(nil, 9)
		cfg, err := resil.NewConfig(resil.UseBalancer("name=p.Service", "consecutiveFailures=1", "refreshInterval=10ms"))
		if err != nil {
			t.Fatal(err)
		}
		if err := f.reg.Reload(cfg); err != nil {
			t.Fatal(err)
		}
		f.set("b", nodeFails)
		f.run(nil, 2)
		f.want("a:OPEN", "b:OPEN", "c")

		f.locked(func() { f.resolver = resil.StaticResolver("c", "d") })
		f.set("d", nodeFails)
		time.Sleep(10 * time.Millisecond)
		f.run(nil, 3)
		f.want("c", "d:OPEN")
	})
}

func TestBalancerSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b").start()
		f.set("b", nodeFails)
		f.run(nil, 8)
		s := f.snapshot()
		if !s.Keyed || s.Keys != 2 || s.Name != "p.Service" || s.Breaker.State != resil.StateOpen ||
			s.Totals.Successful.Count != 5 || s.Totals.Failed.Count != 3 || s.Setting("strategy") != "ROUND_ROBIN" {
			t.Errorf("got %+v", s)
		}
		if keys := s.PerKey(); keys[0].Breaker.BufferedCalls != 5 || keys[0].Breaker.FailureRate != -1 || keys[1].Breaker.FailedCalls != 3 {
			t.Errorf("got %+v", keys)
		}

		// Two balancers of one name show each address once, and a closed one shows nothing.
		first := f.balancer
		f.resolver = resil.StaticResolver("b", "c")
		f.start()
		f.want("a", "b:OPEN", "c")
		if keys := f.snapshot().Keys; keys != 3 {
			t.Errorf("%d keys, want 3", keys)
		}
		_ = first.Close()
		f.want("b", "c")
	})
}

func TestBalancerAny(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b").start()
		f.set("b", nodeFails)
		f.run(nil, 6)
		for range 20 {
			if got := f.balancer.Any().address; got != "a" {
				t.Fatalf("got the ejected %s", got)
			}
		}
		f.refresh(resil.StaticResolver("c"))
		f.wantClosed("b") // Only the client that was handed out needs the drain time.
	})
}

func TestNewBalancerNamesTheMistake(t *testing.T) {
	dial := func(address string) (fmt.Stringer, error) { return time.Second, nil }
	one := resil.StaticResolver("a")
	tests := []struct {
		policy   resil.Policy
		resolver resil.Resolver
		dial     func(string) (fmt.Stringer, error)
		want     string
	}{
		{resil.UseRetry(), one, dial, "must come from resil.UseBalancer"},
		{resil.UseBalancer("strategy=random"), one, dial, `"random" is not one of`},
		{resil.UseBalancer(), nil, dial, "the resolver is nil"},
		{resil.UseBalancer(), one, nil, "the dial function is nil"},
		{resil.UseBalancer(), resil.StaticResolver(), dial, "the answer holds no address"},
		{resil.UseBalancer(), resil.StaticResolver(""), dial, "the answer holds no address"},
		{resil.UseBalancer(), func(context.Context) ([]string, error) { return nil, errNodeDown }, dial, "resolving: node down"},
		{resil.UseBalancer(), resil.DNSResolver(nil, "no-port"), dial, "want host:port"},
		{resil.UseBalancer(), one, func(string) (fmt.Stringer, error) { return nil, errNodeDown }, "dialling a: node down"},
		{resil.UseBalancer(), resil.StaticResolver("a", "b"), func(string) (fmt.Stringer, error) { return nil, errNodeDown }, "2 of 2 addresses failed"},
		{resil.UseBalancer(), one, func(string) (fmt.Stringer, error) { return nil, nil }, "neither a client nor an error"},
	}
	for _, test := range tests {
		reg, _ := resil.NewRegistry()
		b, err := resil.NewBalancer(resil.NewBuilder(reg, ""), "p.Service", test.policy, test.resolver, test.dial)
		if b != nil || err == nil || !strings.Contains(err.Error(), test.want) || !strings.HasPrefix(err.Error(), `resil: balancer "p.Service": `) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}
