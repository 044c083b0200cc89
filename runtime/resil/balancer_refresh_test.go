package resil_test

import (
	"context"
	"errors"
	"io"
	"iter"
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

func TestBalancerRefreshesOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a", "b").start()
		time.Sleep(29 * time.Second)
		f.run(nil, 5)
		time.Sleep(30 * time.Second)
		if f.resolved != 1 {
			t.Fatalf("resolved %d times with no call past the interval", f.resolved)
		}

		f.resolver = func(context.Context) ([]string, error) { time.Sleep(time.Second); return []string{"b", "c"}, nil }
		began := time.Now()
		if got, _ := f.run(nil, 10); got["a"] != 5 || time.Since(began) != 0 {
			t.Errorf("during the refresh: attempts %v in %v", got, time.Since(began))
		}
		time.Sleep(time.Second)
		f.wantClosed("a")
		f.want("b", "c")
		if f.resolved != 2 || len(f.nodes) != 3 {
			t.Errorf("resolved %d times and dialled %d, want 2 and 3", f.resolved, len(f.nodes))
		}
		added, removed := f.eventsOf(resil.EventAddressAdded), f.eventsOf(resil.EventAddressRemoved)
		if len(added) != 3 || added[2].Key != "c" || len(removed) != 1 || removed[0].Key != "a" {
			t.Errorf("added %+v, removed %+v", added, removed)
		}
	})
}

// resolverTakes returns a resolver that gives the addresses after d.
func resolverTakes(d time.Duration, addresses ...string) resil.Resolver {
	return func(ctx context.Context) ([]string, error) { return addresses, nodeTakes(d)(ctx) }
}

func TestBalancerWaitsForTheRefreshAfterAQuietSpell(t *testing.T) {
	tests := []struct {
		name     string
		resolver resil.Resolver
		patience time.Duration
		want     string
		after    time.Duration
	}{
		{"a prompt resolver", resolverTakes(time.Second, "new"), time.Hour, "new", time.Second},
		{"a failing resolver", resolverTakes(time.Second), time.Hour, "old", time.Second},
		{"a hung resolver", resolverTakes(time.Hour, "new"), time.Hour, "old", 5 * time.Second},
		{"a short deadline", resolverTakes(time.Hour, "new"), 2 * time.Second, "old", time.Second},
		{"one dial that hangs", resolverTakes(time.Second, "hangs", "new"), time.Hour, "new", 5 * time.Second},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "old").start()
				f.resolver = test.resolver
				f.dialler = func(address string) error {
					if address == "hangs" {
						time.Sleep(time.Minute)
					}
					return nil
				}
				time.Sleep(61 * time.Second)
				began := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), test.patience)
				defer cancel()
				var callers sync.WaitGroup
				for range 3 {
					callers.Go(func() {
						if got, err := f.call(ctx, nil); got != test.want || time.Since(began) != test.after {
							t.Errorf("got %q, %v after %v; want %q after %v", got, err, time.Since(began), test.want, test.after)
						}
					})
				}
				callers.Wait()
				time.Sleep(time.Hour)
				if took := f.snapshot().Totals.Successful; f.resolved != 2 || took != (resil.Calls{Count: 3}) {
					t.Errorf("resolved %d times, and charged the instance with %+v", f.resolved, took)
				}
			})
		})
	}
}

func TestBalancerWaitForARefreshEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "old").start()
		f.resolver = resolverTakes(3*time.Second, "new")
		time.Sleep(time.Hour)
		began := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := f.call(ctx, nil); !errors.Is(err, context.Canceled) || time.Since(began) != time.Second {
			t.Errorf("a cancelled call returned %v after %v", err, time.Since(began))
		}
		if got := f.balancer.Any().address; got != "new" {
			t.Errorf("Any returned %s", got)
		}

		drained := planFleet(t, "old").start()
		drained.resolver = resolverTakes(3*time.Second, "new")
		time.Sleep(time.Hour)
		time.AfterFunc(time.Second, drained.reg.Drain)
		if got, err := drained.call(t.Context(), nil); got != "old" {
			t.Errorf("a call during Drain returned %q, %v", got, err)
		}

		time.Sleep(time.Hour)
		began = time.Now()
		time.AfterFunc(time.Second, func() { _ = f.balancer.Close() })
		if _, err := f.call(t.Context(), nil); !errors.Is(err, resil.ErrBalancerClosed) || time.Since(began) != time.Second {
			t.Errorf("a call during Close returned %v after %v", err, time.Since(began))
		}
	})
}

func TestBalancerSteadyTrafficNeverWaitsForTheResolver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		f.resolver = resolverTakes(time.Hour)
		for range 600 {
			time.Sleep(time.Second)
			began := time.Now()
			if _, failures := f.run(nil, 1); failures > 0 || time.Since(began) > 0 {
				t.Fatalf("%d failures after %v", failures, time.Since(began))
			}
		}
		time.Sleep(time.Minute)
	})
}

func TestBalancerKeepsTheLastGoodList(t *testing.T) {
	tests := map[string]resil.Resolver{
		"node down":           func(context.Context) ([]string, error) { return []string{"x"}, errNodeDown },
		"holds no address":    resil.StaticResolver(),
		"panicked: boom":      func(context.Context) ([]string, error) { panic("boom") },
		"ended its goroutine": func(context.Context) ([]string, error) { runtime.Goexit(); return nil, nil },
		"no answer within 5s": func(context.Context) ([]string, error) { time.Sleep(6 * time.Second); return []string{"x"}, nil },
		"dialling bad":        resil.StaticResolver("bad"),
	}
	for want, resolver := range tests {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a", "b")
				f.dialler = func(address string) error { return map[string]error{"bad": errNodeDown}[address] }
				f.start().refresh(resolver)
				time.Sleep(7 * time.Second)
				f.want("a", "b")
				f.wantClosed()
				if events := f.eventsOf(resil.EventError); len(events) != 1 || !strings.Contains(events[0].Err.Error(), want) {
					t.Errorf("got %+v", events)
				}
				f.locked(func() { f.resolver = resil.StaticResolver("c") })
				f.run(nil, 1) // It is asked again well before the interval is over.
				f.want("c")
			})
		})
	}
}

func TestBalancerBacksOffFromAFailingResolver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		f.refresh(resil.StaticResolver())
		for range 910 {
			time.Sleep(100 * time.Millisecond)
			f.run(nil, 1)
		}
		if want := 2 + len([]int{1, 2, 4, 8, 16, 30, 30}); f.resolved != want {
			t.Errorf("resolved %d times, want %d", f.resolved, want)
		}
	})
}

func TestBalancerRefreshesSoonAfterAnEjection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "old").start()
		f.resolver = resil.StaticResolver("new")
		f.set("old", nodeFails)
		f.run(nil, 10)
		f.want("old:OPEN")
		time.Sleep(time.Second)
		f.run(nil, 1)
		f.want("new")
	})
}

func TestBalancerSurvivesBadDials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "good", "fails", "panics", "late", "unwanted")
		f.dialler = func(address string) error {
			switch address {
			case "fails":
				return errNodeDown
			case "panics":
				panic("boom")
			case "late":
				time.Sleep(10 * time.Second)
			case "unwanted":
				time.Sleep(time.Minute)
			}
			return nil
		}
		f.start().want("good")
		if events := f.eventsOf(resil.EventError); len(events) != 2 || events[0].Key == "" {
			t.Errorf("got %+v", events)
		}
		time.Sleep(6 * time.Second)
		f.want("good", "late")

		f.locked(func() { f.dialler = nil })
		f.refresh(resil.StaticResolver("good", "fails", "panics", "late"))
		time.Sleep(time.Minute)
		f.want("fails", "good", "late", "panics")
		f.wantClosed("unwanted")
	})
}

func TestBalancerClosesARemovedInstanceAfterItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		f.nodes[0].closeErr = errNodeDown
		f.set("a", nodeTakes(time.Hour))
		go func() { _, _ = f.call(t.Context(), nil) }()
		synctest.Wait()
		f.set("a", nil)
		f.refresh(resil.StaticResolver("b"))
		f.wantClosed()

		time.Sleep(time.Hour)
		f.wantClosed("a")
		if events := f.eventsOf(resil.EventError); len(events) != 1 || !errors.Is(events[0].Err, errNodeDown) {
			t.Errorf("got %+v", events)
		}
		f.refresh(resil.StaticResolver("a")) // The address comes back too late for its old client.
		f.wantClosed("a", "b")
		wantSame(t, "clients dialled", len(f.nodes), 3)
	})
}

type nodeStream struct{ node *fleetNode }

func (s *nodeStream) Recv() (string, error) { return s.node.address, nil }

func openNodeStream(n *fleetNode) *nodeStream { return &nodeStream{n} }

func balanceResult[T any](f *fleet, p *resil.Pipeline, result func(*fleetNode) T) T {
	route := f.balancer.Route(p)
	v, err := resil.Balance(f.t.Context(), &route, func(_ context.Context, n *fleetNode) (T, error) { return result(n), nil })
	if err != nil {
		f.t.Fatal(err)
	}
	return v
}

func TestBalancerDrainsARemovedClientThatMayBeInUse(t *testing.T) {
	type page struct{ text string }
	kept := make(chan int)
	tests := map[string]func(*fleet){
		"a stream":            func(f *fleet) { balanceResult(f, nil, openNodeStream) },
		"a stream behind any": func(f *fleet) { balanceResult(f, nil, func(n *fleetNode) any { return &nodeStream{n} }) },
		"a channel it keeps":  func(f *fleet) { balanceResult(f, nil, func(*fleetNode) <-chan int { return kept }) },
		"result=live": func(f *fleet) {
			balanceResult(f, f.pipeline(resil.UseRetry("result=live")), func(n *fleetNode) *page { return &page{n.address} })
		},
		"Any": func(f *fleet) { f.balancer.Any() },
	}
	for name, use := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := planFleet(t, "a").start()
				use(f)
				f.refresh(resil.StaticResolver("b"))
				time.Sleep(29 * time.Minute)
				f.wantClosed()
				time.Sleep(time.Minute) // No call is needed.
				f.wantClosed("a")
			})
		})
	}
}

func TestEachRemovedClientGetsItsWholeDrainTime(t *testing.T) {
	for name, use := range map[string]func(*fleet){
		"a stream":  func(f *fleet) { balanceResult(f, nil, openNodeStream) },
		"a channel": func(f *fleet) { balanceResult(f, nil, func(*fleetNode) <-chan int { return make(chan int) }) },
		"an iterator": func(f *fleet) {
			balanceResult(f, nil, func(*fleetNode) iter.Seq[int] { return slices.Values([]int{1}) })
		},
		"Any": func(f *fleet) { f.balancer.Any() },
	} {
		onFakeClock(t, name, func(t *testing.T) {
			const refreshesInDrainTime = 60
			addresses := fleetAddresses(100)
			f := planFleet(t, addresses[0]).start()
			for removed, address := range addresses[1:] {
				use(f)
				f.refresh(resil.StaticResolver(address))
				f.wantClosed(addresses[:max(removed+1-refreshesInDrainTime, 0)]...)
			}
			time.Sleep(30 * time.Minute)
			f.wantClosed(addresses[:99]...)
		})
	}
}

func TestAStreamThatOnlyItsDirectiveShowsGetsTheWholeDrainTime(t *testing.T) {
	type feed struct{ Address string }
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "first").start("refreshInterval=1s")
		p := f.pipeline(resil.UseTimeout("result=stream"))
		for _, address := range fleetAddresses(12) {
			balanceResult(f, p, func(n *fleetNode) *feed { return &feed{n.address} })
			f.refreshAfter(time.Second, resil.StaticResolver(address))
		}
		f.wantClosed()
	})
}

// A dropped pointer does not prove that nothing which was taken from it is in use.
func TestEjectionsEndNoDrainTimeAtTheDefaultInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "first").start()
		failing := "first"
		for _, address := range fleetAddresses(12) {
			balanceResult(f, nil, openNodeStream)
			f.set(failing, nodeFails)
			for range 3 {
				_, _ = f.call(t.Context(), nil)
			}
			runtime.GC()
			f.refreshAfter(time.Second, resil.StaticResolver(address))
			f.want(address)
			failing = address
		}
		f.wantClosed()
		time.Sleep(30 * time.Minute)
		f.wantClosed(append([]string{"first"}, fleetAddresses(11)...)...)
	})
}

func TestRemovedClientsDoNotPileUpBehindAVeryFastList(t *testing.T) {
	kept, addresses := make(chan int), fleetAddresses(12)
	reader, iterator := io.NopCloser(strings.NewReader("")), slices.Values([]int{1})
	const fast, veryFast = time.Second, 5 * time.Millisecond
	for name, test := range map[string]struct {
		closesEarlyAt time.Duration // the longest refresh interval at which it does
		use           func(*fleet)
	}{
		"a dropped stream":   {fast, func(f *fleet) { balanceResult(f, nil, openNodeStream) }},
		"a channel it keeps": {veryFast, func(f *fleet) { balanceResult(f, nil, func(*fleetNode) <-chan int { return kept }) }},
		"a function":         {veryFast, func(f *fleet) { balanceResult(f, nil, func(n *fleetNode) func() error { return n.Close }) }},
		"an iterator":        {0, func(f *fleet) { balanceResult(f, nil, func(*fleetNode) iter.Seq[int] { return iterator }) }},
		"a reader by value":  {0, func(f *fleet) { balanceResult(f, nil, func(*fleetNode) io.Reader { return reader }) }},
		"Any":                {0, func(f *fleet) { f.balancer.Any() }},
	} {
		for _, interval := range []time.Duration{fast, veryFast} {
			wantClosed := func(t *testing.T, closed []string, settings ...string) {
				f := planFleet(t, "streaming").start(append(settings, "refreshInterval="+interval.String())...)
				stream := balanceResult(f, nil, openNodeStream)
				for _, address := range addresses {
					runtime.GC()
					f.refreshAfter(interval, resil.StaticResolver(address))
					test.use(f)
				}
				f.wantClosed(closed...)
				runtime.KeepAlive(stream)
			}
			var older []string
			if interval <= test.closesEarlyAt {
				older = addresses[:len(addresses)-1-8]
			}
			name := name + " every " + interval.String()
			onFakeClock(t, name, func(t *testing.T) { wantClosed(t, older) })
			onFakeClock(t, name+" with drainTime", func(t *testing.T) { wantClosed(t, nil, "drainTime=30m") })
		}
	}
}

func TestAddressThatComesBackKeepsItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		for range 50 {
			for _, next := range []string{"b", "a"} {
				balanceResult(f, nil, openNodeStream)
				f.refresh(resil.StaticResolver(next))
				f.want(next)
			}
		}
		f.wantClosed()
		wantSame(t, "clients, additions and removals",
			[3]int{len(f.nodes), len(f.eventsOf(resil.EventAddressAdded)), len(f.eventsOf(resil.EventAddressRemoved))}, [3]int{2, 101, 100})
		time.Sleep(30*time.Minute - 1) // from the last removal
		f.wantClosed()
		time.Sleep(time.Hour)
		f.wantClosed("b")
	})
}

func TestAddressThatComesBackStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start("waitDurationInOpenState=1h")
		balanceResult(f, nil, openNodeStream)
		f.set("a", nodeFails)
		f.run(nil, 3)
		f.want("a:OPEN")
		f.refresh(resil.StaticResolver("b"))
		f.refresh(resil.StaticResolver("c")) // It takes the place that a had in a call's history.
		f.refresh(resil.StaticResolver("a", "c"))
		f.want("a", "c")
		wantSame(t, "transitions", len(f.eventsOf(resil.EventStateTransition)), 1)
		if attempts, failures := f.run(f.pipeline(resil.UseRetry("maxAttempts=2")), 4); failures > 0 || attempts["a"] == 0 {
			t.Errorf("%d failures in attempts %v", failures, attempts)
		}
	})
}

func TestBalancerDoesNotDrainForAStreamThatFailedToOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		route := f.balancer.Route(nil)
		_, _ = resil.Balance(t.Context(), &route, func(context.Context, *fleetNode) (*nodeStream, error) { return nil, errNodeDown })
		f.refresh(resil.StaticResolver("b"))
		f.wantClosed("a")
	})
}

func TestBalancerDrainTimeBeginsAfterTheLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start("drainTime=1m")
		go balanceResult(f, nil, func(n *fleetNode) *nodeStream { time.Sleep(time.Hour); return &nodeStream{n} })
		synctest.Wait()
		f.refresh(resil.StaticResolver("b"))
		time.Sleep(time.Hour)
		f.wantClosed()
		time.Sleep(30 * time.Second)
		f.wantClosed("a")
	})
}

func TestBalancerDoesNotDrainForPlainResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		balanceResult(f, f.pipeline(resil.UseRetry("result=plain")), openNodeStream)
		balanceResult(f, nil, func(*fleetNode) []string { return []string{"text"} })
		balanceResult(f, nil, func(*fleetNode) any { return "text" })
		f.refresh(resil.StaticResolver("b"))
		f.wantClosed("a")
	})
}

func TestBalancerClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := planFleet(t, "a").start()
		balanceResult(f, nil, openNodeStream)
		f.refresh(resil.StaticResolver("b"))
		f.nodes[1].closeErr = errNodeDown
		f.dialler = func(string) error { time.Sleep(time.Minute); return nil }
		f.refresh(resil.StaticResolver("b", "c"))
		time.Sleep(6 * time.Second)
		stopped := false
		f.refresh(func(ctx context.Context) ([]string, error) { <-ctx.Done(); stopped = true; return nil, ctx.Err() })

		if err := f.balancer.Close(); !errors.Is(err, errNodeDown) || !strings.Contains(err.Error(), "closing b") {
			t.Errorf("Close returned %v", err)
		}
		if f.wantClosed("a", "b"); !stopped {
			t.Error("the resolver is still running")
		}
		if _, err := f.call(t.Context(), nil); !errors.Is(err, resil.ErrBalancerClosed) || !strings.Contains(err.Error(), "p.Service") {
			t.Errorf("a later call returned %v", err)
		}
		time.Sleep(time.Hour)
		if err := f.balancer.Close(); err != nil || f.balancer.Any() == nil {
			t.Errorf("closing again returned %v", err)
		}
		f.wantClosed("a", "b", "c")
		if events := f.eventsOf(resil.EventError); len(events) > 0 {
			t.Errorf("got %+v", events)
		}
	})
}

// While the list churns, no call runs on a closed client, and each client is closed exactly once.
func TestBalancerUnderChurn(t *testing.T) {
	forEachStrategy(t, func(t *testing.T, strategy string) {
		f := planFleet(t)
		random := rand.New(rand.NewPCG(1, 2))
		f.resolver = func(context.Context) ([]string, error) {
			return slices.DeleteFunc(fleetAddresses(6), func(a string) bool { return a != "n0000" && random.IntN(2) == 0 }), nil
		}
		f.start(strategy, "refreshInterval=1ms", "waitDurationInOpenState=5ms")
		p := f.pipeline(resil.UseRetry("waitDuration=0"), resil.UseHedge("delay=1ms"))
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				for i := range 100 {
					route := f.balancer.Route(p)
					_, _ = resil.DoDetached(t.Context(), p, func(ctx context.Context) (int, error) {
						return resil.Balance(ctx, &route, func(_ context.Context, n *fleetNode) (int, error) {
							time.Sleep(time.Duration((caller+i)%3) * time.Millisecond)
							f.locked(func() {
								if n.closed > 0 {
									t.Errorf("%s was closed under a call", n.address)
								}
							})
							return 0, map[string]error{"n0001": errNodeDown}[n.address]
						})
					}, nil)
				}
			})
		}
		callers.Wait()
		time.Sleep(time.Second)
		synctest.Wait()
		if open := len(f.nodes) - len(f.closed()); open != f.snapshot().Keys || len(f.nodes) < 50 {
			t.Errorf("%d of %d clients are open, and %d in use", open, len(f.nodes), f.snapshot().Keys)
		}
		_ = f.balancer.Close()
		for _, n := range f.nodes {
			if n.closed != 1 {
				t.Errorf("%s was closed %d times", n.address, n.closed)
			}
		}
	})
}
