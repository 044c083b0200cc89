package soak_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/tests/soak"
)

// These tests run for days of a fake clock, on which a call that hangs is a deadlock.

// heapSlack is what the heap may grow by for reasons of the Go runtime's own.
const heapSlack = 512 << 10

// tenants leaves each call to its fate.
type tenants struct{}

func (tenants) Send(context.Context, string) error                       { return nil }
func (tenants) Call(ctx context.Context, _ string, fate soak.Fate) error { return fate(ctx) }
func (tenants) Work(ctx context.Context, _ string, fate soak.Fate) error { return fate(ctx) }

func (tenants) Get(ctx context.Context, _ string) ([]byte, error) {
	return make([]byte, 1<<10), ctx.Value(fateKey{}).(soak.Fate)(ctx)
}

type fateKey struct{}

// get passes the fate in the context, since a cached method can take no callback.
func get(ctx context.Context, w soak.Tenants, user string, fate soak.Fate) error {
	_, err := w.Get(context.WithValue(ctx, fateKey{}, fate), user)
	return err
}

func succeed(context.Context) error { return nil }

func fail(context.Context) error { return errFailed }

func newTenants(t *testing.T, reg *resil.Registry) soak.Tenants {
	w, err := soak.NewResilientTenants(tenants{}, reg)
	check(t, err)
	return w
}

// user returns a key as long as a UUID.
func user(i int) string { return fmt.Sprintf("user-%031d", i) }

func TestSoakManyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bytesPerKey, defaultMaxKeys = 200, 1_000_000
		reg, err := resil.NewRegistry()
		check(t, err)
		w, before := newTenants(t, reg), liveHeap()
		for round, want := range []error{nil, nil, resil.ErrRateLimited} {
			for i := range keys {
				if err := w.Send(t.Context(), user(i)); !errors.Is(err, want) || errors.Is(err, resil.ErrTooManyKeys) {
					t.Fatalf("call %d of key %d: got %v, want %v", round+1, i, err, want)
				}
			}
			time.Sleep(7 * time.Hour)
		}
		held := liveHeap() - before
		t.Logf("%d keys of %d bytes hold %d bytes each", keys, len(user(0)), held/keys)
		if held > keys*bytesPerKey {
			t.Errorf("that is more than %d", bytesPerKey)
		}
		if err := w.Send(t.Context(), "one more"); errors.Is(err, resil.ErrTooManyKeys) != (keys >= defaultMaxKeys) {
			t.Errorf("one more key: %v", err)
		}

		time.Sleep(3*time.Hour + time.Minute)
		if held = liveHeap() - before; held > heapSlack {
			t.Errorf("a minute after their period, the keys hold %d bytes", held)
		}
		check(t, w.Send(t.Context(), user(0)))
	})
}

func TestSoakBusyDaysAndIdleNights(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg, err := resil.NewRegistry()
		check(t, err)
		defer reg.Log(slog.New(slog.DiscardHandler))()
		w := newTenants(t, reg)
		warmUpGoroutines(goroutines + keys/20)
		var heaps []int64
		for day := range 3 {
			floodWithKeys(t, w)
			dropScopes(t, reg, day)
			nestAndHang(t, w)
			time.Sleep(25 * time.Hour)
			heaps = append(heaps, liveHeap())
			for _, s := range reg.Snapshots() {
				if s.Keys != 0 || s.Scope != "" || s.Bulkhead.ActiveCalls != 0 {
					t.Fatalf("after a night, the %v in scope %q has %d keys and %+v", s.Kind, s.Scope, s.Keys, s.Bulkhead)
				}
			}
		}
		// The first day warms up: the Go runtime keeps a record of each goroutine and timer it has needed at once.
		if t.Logf("heap after each night: %d", heaps); heaps[2]-heaps[0] > heapSlack {
			t.Errorf("the heap grew by %d bytes", heaps[2]-heaps[0])
		}
		check(t, w.Send(t.Context(), user(0)))
	})
}

// warmUpGoroutines has n goroutines alive at once. The Go runtime never frees its record of one, and how
// many of the scopes' timers run together differs from day to day.
func warmUpGoroutines(n int) {
	var all sync.WaitGroup
	for range n {
		all.Go(func() { time.Sleep(time.Second) })
	}
	all.Wait()
}

// floodWithKeys sends more keys than a breaker or a cache keeps, past a breaker that must stay open.
func floodWithKeys(t *testing.T, w soak.Tenants) {
	for range 2 {
		_ = w.Call(t.Context(), "open", fail)
	}
	for i := range keys {
		fate := []soak.Fate{succeed, fail}[i%2]
		readErr := get(t.Context(), w, user(i), fate)
		if err, want := w.Call(t.Context(), user(i), fate), fate(t.Context()); !errors.Is(err, want) || !errors.Is(readErr, want) {
			t.Fatalf("new key %d: got %v and %v, want %v", i, err, readErr, want)
		}
	}
	if err := w.Call(t.Context(), "open", succeed); !errors.Is(err, resil.ErrCircuitOpen) {
		t.Errorf("after the flood, the open breaker says %v", err)
	}
}

// dropScopes builds a wrapper for each call, in scopes that are never used again.
func dropScopes(t *testing.T, reg *resil.Registry, day int) {
	for i := range keys / 20 {
		scope := strconv.Itoa(day) + "-" + strconv.Itoa(i)
		for _, want := range []error{nil, nil, resil.ErrRateLimited} {
			if err := newTenants(t, reg.Scope(scope)).Send(t.Context(), "a"); !errors.Is(err, want) {
				t.Fatalf("scope %s: got %v, want %v", scope, err, want)
			}
		}
	}
}

// nestAndHang has callers go from a pool into the same pool and on to the cache, where the first load
// hangs until all the others have their answers.
func nestAndHang(t *testing.T, w soak.Tenants) {
	var callers, hung sync.WaitGroup
	ctx, release := context.WithCancel(t.Context())
	hung.Go(func() {
		_ = get(ctx, w, "popular", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	})
	synctest.Wait()
	var pools [10]gauge
	for i := range goroutines {
		callers.Go(func() {
			tenant := strconv.Itoa(i % len(pools))
			read := func(ctx context.Context) error { return get(ctx, w, "popular", succeed) }
			nest := func(ctx context.Context) error { return w.Work(ctx, tenant, read) }
			if err := w.Work(t.Context(), tenant, func(ctx context.Context) error { return pools[i%len(pools)].run(ctx, nest) }); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	release()
	hung.Wait()
	for i := range pools {
		if most := pools[i].most.Load(); most != 2 {
			t.Errorf("pool %d ran %d calls at once, want 2", i, most)
		}
	}
}
