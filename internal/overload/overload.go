// Package overload simulates a backend under more load than it can serve, for the tests of the
// policies that are meant to cope with that. Run it inside a testing/synctest bubble.
package overload

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// ErrRejected is the backend's answer when its queue is full.
var ErrRejected = errors.New("backend overloaded")

// Scenario is a backend with a pool of workers and a first-come queue. It does not know when a
// caller has given up, so a long queue means work for nobody. Halfway through, its capacity halves.
type Scenario struct {
	Seed    uint64
	Workers int
	Service time.Duration // the mean time of one call
	// Spread is the standard deviation of the logarithm of the service time.
	Spread float64
	// Queue is how many calls may wait before the backend rejects; 0 means any number.
	Queue int
	// Slows halves the capacity by doubling the service time rather than by halving the workers.
	Slows bool
	// Load is the calls offered, at random, as a multiple of the first capacity. A fifth of them
	// have high priority.
	Load     float64
	Deadline time.Duration
	Length   time.Duration
}

// Guard protects one call to the backend.
type Guard func(ctx context.Context, call func(context.Context) error) error

// Through returns the guard that runs calls through p.
func Through(p *resil.Pipeline) Guard {
	return func(ctx context.Context, call func(context.Context) error) error {
		_, err := resil.Do(ctx, p, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
		return err
	}
}

// Result is what callers got.
type Result struct {
	// Before and After are the goodput, the answers in time, as a share of the backend's capacity
	// in each half of the run.
	Before, After float64
	// High and Normal are the shares of each priority's calls that were answered in time.
	High, Normal float64
	// Reached is the calls that came to the backend, as a multiple of those it answered in time.
	Reached     float64
	MeanLatency time.Duration // of the answers in time
}

// Run offers the load through guard.
func (s Scenario) Run(guard Guard) Result {
	b := &backend{Scenario: s, began: time.Now(), random: rand.New(rand.NewPCG(s.Seed, 1)), free: make([]time.Duration, s.Workers)}
	arrivals := rand.New(rand.NewPCG(s.Seed, 2))
	perSecond := float64(s.Workers) / s.Service.Seconds()
	var good, offered, answered [2]atomic.Int64 // by half; and twice by priority
	var latency atomic.Int64
	var callers sync.WaitGroup
	for time.Since(b.began) < s.Length {
		time.Sleep(time.Duration(arrivals.ExpFloat64() / (s.Load * perSecond) * float64(time.Second)))
		priority := resil.Priority(arrivals.IntN(5) / 4)
		offered[priority].Add(1)
		callers.Go(func() {
			start := time.Now()
			ctx, cancel := context.WithTimeout(resil.ContextWithPriority(context.Background(), priority), s.Deadline)
			defer cancel()
			if guard(ctx, b.serve) == nil && time.Since(b.began) < s.Length {
				good[time.Since(b.began)/(s.Length/2)].Add(1)
				answered[priority].Add(1)
				latency.Add(int64(time.Since(start)))
			}
		})
	}
	callers.Wait()
	capacity, total := perSecond*s.Length.Seconds()/2, max(good[0].Load()+good[1].Load(), 1)
	return Result{
		Before:      float64(good[0].Load()) / capacity,
		After:       float64(good[1].Load()) / (capacity / 2),
		Normal:      float64(answered[0].Load()) / float64(offered[0].Load()),
		High:        float64(answered[1].Load()) / float64(offered[1].Load()),
		Reached:     float64(b.reached) / float64(total),
		MeanLatency: time.Duration(latency.Load() / total),
	}
}

type backend struct {
	Scenario
	began time.Time

	mu      sync.Mutex
	random  *rand.Rand
	free    []time.Duration // when each worker will have done all that it has been given
	starts  []time.Duration // of the calls in the queue
	reached int
}

func (b *backend) serve(ctx context.Context) error {
	wait, ok := b.schedule(time.Since(b.began))
	if !ok {
		return ErrRejected
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// schedule gives a call to the worker that is free first, and returns how long it will take.
func (b *backend) schedule(now time.Duration) (time.Duration, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reached++
	for len(b.starts) > 0 && b.starts[0] <= now {
		b.starts = b.starts[1:]
	}
	if b.Queue > 0 && len(b.starts) >= b.Queue {
		return 0, false
	}
	service := float64(b.Service) * math.Exp(b.Spread*b.random.NormFloat64()-b.Spread*b.Spread/2)
	workers := b.free
	switch {
	case now < b.Length/2:
	case b.Slows:
		service *= 2
	default:
		workers = workers[:len(workers)/2]
	}
	first := 0
	for i := range workers {
		if workers[i] < workers[first] {
			first = i
		}
	}
	start := max(now, workers[first])
	b.starts = append(b.starts, start)
	workers[first] = start + time.Duration(service)
	return workers[first] - now, true
}
