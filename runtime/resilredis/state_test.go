package resilredis_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis/redistest"
)

// forEachKey calls use for each key from first up to end, on so many goroutines.
func forEachKey(first, end, goroutines int, use func(key int)) {
	var callers sync.WaitGroup
	for offset := range goroutines {
		callers.Go(func() {
			for key := first + offset; key < end; key += goroutines {
				use(key)
			}
		})
	}
	callers.Wait()
}

func longKey(key int) resil.CallOption { return resil.Key("k", fmt.Sprintf("%036d", key)) }

// heapInUse takes the least of several readings. Pools take two collections to empty, and a client
// that keeps dialling makes buffers at any moment.
func heapInUse() float64 {
	least := math.Inf(1)
	for range 8 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		least = min(least, float64(stats.HeapAlloc))
	}
	return least
}

// Two calls in quick succession leave a key with a high limit some spare permits.
func TestQuietKeysKeepSparePermitsInLittleMemory(t *testing.T) {
	const limit, early, keys = 1000, 4000, 15_600
	r := newReplica(t, redistest.Start(t).Addr)
	p := r.pipeline("api", resil.UseRateLimiter("store=redis", "key=k", fmt.Sprint("limitForPeriod=", limit), onePeriod, noWait))
	twice := func(key int) {
		if err := errors.Join(call(t.Context(), p, longKey(key)), call(t.Context(), p, longKey(key))); err != nil {
			t.Error(err)
		}
	}
	forEachKey(0, early, 100, twice)
	before := heapInUse()
	forEachKey(early, keys, 100, twice)
	size := (heapInUse() - before) / (keys - early)
	if t.Logf("%.0f bytes", size); size > 200 {
		t.Errorf("a key takes %.0f bytes", size)
	}
	forEachKey(0, 20, 20, func(key int) {
		passed := 2
		for passed <= limit && call(t.Context(), p, longKey(key)) == nil {
			passed++
		}
		equal(t, "calls of a key that was quiet", passed, limit)
	})
}

func TestKeysUsedInAnOutageTakeLittleMemoryAndAreReported(t *testing.T) {
	const early, keys = 4000, 15_600
	link := newProxy(t, redistest.Start(t).Addr)
	link.setDown(true)
	r := newReplica(t, link.addr)
	p := r.oncePerKey("localShare=100")
	awaitLoss(t, r)
	want := func(p *resil.Pipeline, want error) func(int) {
		return func(key int) {
			if err := call(t.Context(), p, longKey(key)); !errors.Is(err, want) {
				t.Errorf("key %d: got %v, want %v", key, err, want)
			}
		}
	}
	forEachKey(0, early, 4, want(p, nil))
	before := heapInUse()
	forEachKey(early, keys, 4, want(p, nil))
	size := (heapInUse() - before) / (keys - early)
	if t.Logf("%.0f bytes", size); size > 200 {
		t.Errorf("a key takes %.0f bytes", size)
	}
	forEachKey(0, 100, 4, want(p, resil.ErrRateLimited))
	link.setDown(false)
	awaitRecovery(t, r)
	forEachKey(50, 150, 4, want(newReplica(t, link.addr).oncePerKey(), resil.ErrRateLimited))
}

// There are more keys than states of their own, so the keys keep changing form.
func TestKeysKeepTheirLimitsThroughReloadsAndAnOutage(t *testing.T) {
	const keys, limit = 3000, 3
	server := start(t)
	link := newProxy(t, server.Addr)
	replicas := []*replica{newReplica(t, link.addr), newReplica(t, server.Addr)}
	var limiters []*resil.Pipeline
	for _, r := range replicas {
		limiters = append(limiters, r.pipeline("api", resil.UseRateLimiter("store=redis", "key=k", fmt.Sprint("limitForPeriod=", limit), onePeriod, noWait)))
	}
	ctx, stop := context.WithCancel(t.Context())
	var reloads sync.WaitGroup
	defer reloads.Wait()
	defer stop()
	reloads.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			cfg, err := resil.NewConfig(resil.UseRateLimiter("name=api", fmt.Sprintf("limitRefreshPeriod=%dh", 240_000+i%2)))
			if err = errors.Join(err, replicas[0].Reload(cfg)); err != nil {
				t.Error(err)
			}
			replicas[0].Snapshots()
		}
	})
	var passed [keys]atomic.Int32
	round := func(through ...*resil.Pipeline) {
		forEachKey(0, keys*len(through), 100, func(i int) {
			if key := i / len(through); call(t.Context(), through[i%len(through)], longKey(key)) == nil {
				passed[key].Add(1)
			}
		})
	}
	round(limiters[0])
	link.setDown(true)
	round(limiters...)
	awaitLoss(t, replicas[0])
	link.setDown(false)
	awaitRecovery(t, replicas[0])
	server.Kill()
	awaitLoss(t, replicas...)
	server.Restart()
	awaitRecovery(t, replicas...)
	round(limiters...)
	round(limiters...)
	for key := range passed {
		if got := passed[key].Load(); got != limit {
			t.Fatalf("key %d had %d calls, want %d", key, got, limit)
		}
	}
}
