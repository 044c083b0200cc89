package resil_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/limiter"
	"github.com/resilgen/resilgen/runtime/resil"
)

// scriptedStore shows what the registry asks of a store. Package resilredis tests a real one.
type scriptedStore struct{ links []*scriptedLink }

func (s *scriptedStore) Sharing() share.Store { return s }

func (s *scriptedStore) Limiter(in share.Instance, rate share.Rate) share.Limiter {
	s.links = append(s.links, &scriptedLink{Instance: in, rate: rate})
	return s.links[len(s.links)-1]
}

func (s *scriptedStore) Breaker(in share.Instance, changed func()) share.Breaker {
	s.links = append(s.links, &scriptedLink{Instance: in, changed: changed})
	return s.links[len(s.links)-1]
}

func (s *scriptedStore) open() (keys []string) {
	for _, l := range s.links {
		if !l.closed {
			keys = append(keys, l.Key)
		}
	}
	return keys
}

type scriptedLink struct {
	share.Instance
	rate    share.Rate
	changed func()
	closed  bool
	told    []breaker.Move
	news    *breaker.Move
}

// Acquire refuses calls of more than one permit.
func (l *scriptedLink) Acquire(_ context.Context, n int64, _ time.Duration, _ share.Sleeper) (time.Duration, bool, error) {
	return 0, n == 1, nil
}
func (l *scriptedLink) Status() (limiter.Status, int) { return limiter.Status{Limit: 7, Balance: 7}, 2 }
func (l *scriptedLink) Idle() bool                    { return true }
func (l *scriptedLink) Configure(rate share.Rate)     { l.rate = rate }
func (l *scriptedLink) Close()                        { l.closed = true }
func (l *scriptedLink) Tell(m breaker.Move)           { l.told = append(l.told, m) }

func (l *scriptedLink) News() (m breaker.Move, ok bool) {
	if ok = l.news != nil; ok {
		m, l.news = *l.news, nil
	}
	return m, ok
}

func (l *scriptedLink) bring(m breaker.Move) {
	l.news = &m
	l.changed()
}

func withScriptedStore(t *testing.T, policies ...resil.Policy) (*scriptedStore, *resil.Registry, func(key string) error) {
	t.Helper()
	store := new(scriptedStore)
	reg, err := resil.NewRegistry(resil.WithStore(store))
	if err != nil {
		t.Fatal(err)
	}
	p, err := reg.Pipeline("p", policies...)
	if err != nil {
		t.Fatal(err)
	}
	return store, reg, func(key string) error {
		_, err := resil.Do(t.Context(), p, func(context.Context) (int, error) { return 0, nil }, resil.Key("k", key))
		return err
	}
}

func TestStoreMistakes(t *testing.T) {
	store := resil.WithStore(new(scriptedStore))
	for _, test := range []struct {
		options  []resil.Option
		settings string
		want     string
	}{
		{nil, "store=redis", "the registry has no store"},
		{[]resil.Option{resil.WithStore(nil)}, "", "the store is nil"},
		{[]resil.Option{store, store}, "", "WithStore is given twice"},
		{[]resil.Option{store}, "store=redis limitRefreshPeriod=1ms", "store=redis needs at least 10ms"},
		{[]resil.Option{store}, "localShare=10", "localShare has no effect without store"},
	} {
		reg, err := resil.NewRegistry(test.options...)
		if err == nil {
			_, err = reg.Pipeline("p", resil.UseRateLimiter(strings.Fields("limitForPeriod=1 "+test.settings)...))
		}
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		}
	}
}

func TestStoreDecidesForASharedLimiter(t *testing.T) {
	store, reg, call := withScriptedStore(t, resil.UseRateLimiter("store=redis", "limitForPeriod=100", "permits=2", "localShare=30"), resil.UseCircuitBreaker())
	if err := call(""); !errors.Is(err, resil.ErrRateLimited) {
		t.Errorf("got %v, want the store's refusal", err)
	}
	if want := (share.Rate{Limit: 100, Period: time.Second, LocalShare: 30}); len(store.links) != 1 || store.links[0].rate != want {
		t.Errorf("got %d links, the first at %+v, want one at %+v", len(store.links), store.links[0].rate, want)
	}
	snapshots := reg.Snapshots()
	if cb, rl := snapshots[0], snapshots[1]; cb.Totals.Ignored.Count != 1 || rl.Totals.Refused != 1 || rl.Limiter.Limit != 7 || rl.Limiter.WaitingCalls != 2 {
		t.Errorf("the breaker has %+v, and the limiter %+v and %+v", cb.Totals, rl.Totals, rl.Limiter)
	}
}

func TestLinksFollowEvictionsAndReloads(t *testing.T) {
	for name, use := range map[string]func(...string) resil.Policy{
		"breaker": resil.UseCircuitBreaker,
		"limiter": func(pairs ...string) resil.Policy { return resil.UseRateLimiter(append(pairs, "limitForPeriod=9")...) },
	} {
		t.Run(name, func(t *testing.T) {
			store, reg, call := withScriptedStore(t, use("store=redis", "key=k", "maxKeys=1"))
			local, err := resil.NewConfig(use("name=p", "store=local"))
			expect := func(when string, err error, keys ...string) {
				t.Helper()
				if open := store.open(); err != nil || !slices.Equal(open, keys) {
					t.Errorf("%s: the open links are %q, want %q; error %v", when, open, keys, err)
				}
			}
			expect("at first", err, "")
			expect("after a call", call("a"), "", "a")
			expect("after an eviction", call("b"), "", "b")
			expect("after a reload that changes nothing", reg.Reload(nil), "", "b")
			expect("with store=local", reg.Reload(local))
			expect("with store=redis again", errors.Join(reg.Reload(nil), call("b")), "", "b")
		})
	}
}

func TestOutageIsOneEventForAllKeys(t *testing.T) {
	store, reg, call := withScriptedStore(t, resil.UseCircuitBreaker("store=redis", "key=k"))
	if err := call("a"); err != nil {
		t.Fatal(err)
	}
	var got []string
	reg.Subscribe(func(_ context.Context, e resil.Event) {
		got = append(got, fmt.Sprintf("%v %s %v", e.Type, e.Name, e.Err))
	})
	for _, l := range store.links {
		if l.Health != nil {
			l.Health(errors.New("gone"))
			l.Health(nil)
		}
	}
	if want := []string{"STORE_LOST p gone", "STORE_RECOVERED p <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSharedBreakerTellsOnlyItsOwnMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, reg, _ := withScriptedStore(t, resil.UseCircuitBreaker("store=redis", "consecutiveFailures=1",
			"permittedNumberOfCallsInHalfOpenState=1", "waitDurationInOpenState=10s", "enableExponentialBackoff=true"))
		cb, err := reg.CircuitBreaker("p")
		if err != nil {
			t.Fatal(err)
		}
		key := cb.ForKey("a")
		probe := func(after time.Duration, outcome error) {
			t.Helper()
			time.Sleep(after)
			if _, err := cb.Acquire(); err == nil {
				t.Fatalf("a call passed before %v were over", after)
			}
			time.Sleep(time.Nanosecond)
			permit, err := cb.Acquire()
			if err != nil {
				t.Fatal(err)
			}
			permit.Done(outcome)
		}
		store.links[0].bring(breaker.Move{To: breaker.Open, Wait: 3 * time.Second})
		probe(3*time.Second, errors.New("down"))
		probe(15*time.Second, nil) // The adopted opening was the first step of the backoff.
		if err := cb.TransitionTo(resil.StateForcedOpen); err != nil || key.State() != resil.StateForcedOpen {
			t.Errorf("the key is %v; error %v", key.State(), err)
		}
		cb.Reset()
		want := []breaker.Move{
			{To: breaker.Open, Wait: 15 * time.Second}, {To: breaker.Closed},
			{To: breaker.ForcedOpen, ByHand: true}, {To: breaker.Closed, ByHand: true},
		}
		if base, key := store.links[0].told, store.links[1].told; !slices.Equal(base, want) || len(key) > 0 {
			t.Errorf("the base told %+v and the key %+v, want %+v and nothing", base, key, want)
		}
	})
}

func TestWhatASharedBreakerAdopts(t *testing.T) {
	for _, test := range []struct {
		from string
		news breaker.Move
		want resil.State
	}{
		{"CLOSED", breaker.Move{To: breaker.Open, Wait: time.Hour}, resil.StateOpen},
		{"CLOSED", breaker.Move{To: breaker.Open, Wait: -time.Hour}, resil.StateClosed},
		{"CLOSED", breaker.Move{To: breaker.HalfOpen, ByHand: true}, resil.StateClosed},
		{"HALF_OPEN", breaker.Move{To: breaker.Closed}, resil.StateClosed},
		{"METRICS_ONLY", breaker.Move{To: breaker.Open, Wait: time.Hour}, resil.StateMetricsOnly},
		{"FORCED_OPEN", breaker.Move{To: breaker.Closed}, resil.StateForcedOpen},
		{"FORCED_OPEN", breaker.Move{To: breaker.Open, Wait: -time.Hour, ByHand: true}, resil.StateClosed},
	} {
		store, reg, _ := withScriptedStore(t, resil.UseCircuitBreaker("store=redis", "initialState="+test.from))
		store.links[0].bring(test.news)
		if got := reg.Snapshots()[0].Breaker.State; got != test.want {
			t.Errorf("%s with the news %+v is %v, want %v", test.from, test.news, got, test.want)
		}
	}
}

func TestASnapshotTellsOfALostStoreWhileItMatters(t *testing.T) {
	store, reg, _ := withScriptedStore(t, resil.UseCircuitBreaker("store=redis"))
	gone := errors.New("gone")
	reload := func(policies ...resil.Policy) {
		config, err := resil.NewConfig(policies...)
		if err = errors.Join(err, reg.Reload(config)); err != nil {
			t.Fatal(err)
		}
	}
	for i, step := range []struct {
		do   func()
		want error
	}{
		{func() { store.links[0].Health(gone) }, gone},
		{func() { store.links[0].Health(nil) }, nil},
		{func() { store.links[0].Health(gone) }, gone},
		{func() { reload(resil.UseCircuitBreaker("name=p", "store=local")) }, nil},
		{func() { reload() }, nil},
	} {
		if step.do(); !errors.Is(reg.Snapshots()[0].StoreError, step.want) {
			t.Errorf("step %d: got %v, want %v", i, reg.Snapshots()[0].StoreError, step.want)
		}
	}
}
