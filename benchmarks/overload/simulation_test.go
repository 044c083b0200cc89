// Package overload_test runs the policies that are meant to cope with overload against simulated
// backends, on a fake clock. With -v it prints the results beside those of failsafe-go.
package overload_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var errRejected = errors.New("backend overloaded")

// A scenario is a backend with a pool of workers and a first-come queue, and the calls offered to
// it. The backend does not know when a caller has given up, so a long queue means work for nobody.
type scenario struct {
	seed    uint64
	workers int
	service serviceTime
	mean    time.Duration // of the service time
	// queue is how many calls may wait before the backend rejects; 0 means any number.
	queue int
	// load is the calls offered, at random, as a multiple of the first capacity. A fifth of them
	// have high priority.
	load     float64
	deadline time.Duration
	// impatient is the share of the callers who wait only for a time between the two of patience. They
	// are left out of the result.
	impatient float64
	patience  [2]time.Duration
	warmUp    time.Duration // before the first of them
	length    time.Duration
	change    change
}

// A serviceTime draws the time of one call, as a multiple of the mean.
type serviceTime func(*rand.Rand) float64

// logNormal returns times whose logarithm has the standard deviation sigma. With 1, the slowest
// call in a hundred takes ten times the median.
func logNormal(sigma float64) serviceTime {
	return func(r *rand.Rand) float64 { return math.Exp(sigma*r.NormFloat64() - sigma*sigma/2) }
}

func exponential(r *rand.Rand) float64 { return r.ExpFloat64() }

// hitOrMiss is a cache in front of a database: one call in five takes sixteen times as long.
func hitOrMiss(r *rand.Rand) float64 {
	if r.IntN(5) == 0 {
		return 4
	}
	return 0.25
}

// A change is what happens halfway through a scenario.
type change uint8

const (
	noChange change = iota
	workersHalve
	callsSlow  // They take twice as long.
	outageEnds // For the quarter of the run before, no call is answered.
	loadBegins // Before, only a twentieth of the calls are offered.
)

// A guard protects one call to the backend.
type guard func(ctx context.Context, call func(context.Context) error) error

// A protection makes a guard, inside the bubble of the fake clock.
type protection func(*testing.T) guard

func newRegistry(t *testing.T) *resil.Registry {
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	return reg
}

func pipelineGuard(t *testing.T, reg *resil.Registry, policies ...resil.Policy) guard {
	p, err := reg.Pipeline("backend", policies...)
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context, call func(context.Context) error) error {
		_, err := resil.Do(ctx, p, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
		return err
	}
}

func policies(all ...resil.Policy) protection {
	return func(t *testing.T) guard { return pipelineGuard(t, newRegistry(t), all...) }
}

// A result is what callers got.
type result struct {
	// before and after are the goodput in each half of the run: the answers in time, as a share of the
	// backend's capacity or of the calls offered, whichever is less.
	before, after float64
	// high and normal are the shares of each priority's calls that were answered in time.
	high, normal float64
	// reached is the calls that came to the backend, as a multiple of those it answered in time.
	reached     float64
	meanLatency time.Duration // of the answers in time
}

// tally counts the calls of a run.
type tally struct {
	mu                                sync.Mutex
	offeredByHalf, goodByHalf         [2]float64
	offeredByPriority, goodByPriority [2]float64
	latency                           time.Duration
}

func (s scenario) run(t *testing.T, protect protection) (r result) {
	synctest.Test(t, func(t *testing.T) { r = s.offer(protect(t)) })
	return r
}

// capacity returns the calls that the backend can serve in a second, before any change.
func (s scenario) capacity() float64 { return float64(s.workers) / s.mean.Seconds() }

func (s scenario) offer(protected guard) result {
	b := &backend{scenario: s, began: time.Now(), random: rand.New(rand.NewPCG(s.seed, 1)), free: make([]time.Duration, s.workers)}
	arrivals := rand.New(rand.NewPCG(s.seed, 2))
	call := func(priority resil.Priority, deadline time.Duration) error {
		ctx, cancel := context.WithTimeout(resil.ContextWithPriority(context.Background(), priority), deadline)
		defer cancel()
		return protected(ctx, b.serve)
	}
	var n tally
	var callers sync.WaitGroup
	for {
		time.Sleep(time.Duration(arrivals.ExpFloat64() / (s.load * s.capacity()) * float64(time.Second)))
		start := time.Since(b.began)
		if start >= s.length {
			break
		}
		if s.change == loadBegins && start < s.length/2 && arrivals.IntN(20) > 0 {
			continue
		}
		priority := resil.Priority(arrivals.IntN(5) / 4)
		if s.impatient > 0 && start >= s.warmUp && arrivals.Float64() < s.impatient {
			patience := s.patience[0] + time.Duration(arrivals.Int64N(int64(s.patience[1]-s.patience[0])+1))
			callers.Go(func() { _ = call(priority, patience) })
			continue
		}
		n.offeredByHalf[2*start/s.length]++
		n.offeredByPriority[priority]++
		callers.Go(func() {
			if call(priority, s.deadline) != nil {
				return
			}
			end := time.Since(b.began)
			n.mu.Lock()
			defer n.mu.Unlock()
			n.goodByPriority[priority]++
			if end < s.length {
				n.goodByHalf[2*end/s.length]++
				n.latency += end - start
			}
		})
	}
	callers.Wait()

	first := s.capacity() * s.length.Seconds() / 2
	second := first
	if s.change == workersHalve || s.change == callsSlow {
		second /= 2
	}
	good := max(n.goodByHalf[0]+n.goodByHalf[1], 1)
	return result{
		before:      n.goodByHalf[0] / min(first, n.offeredByHalf[0]),
		after:       n.goodByHalf[1] / min(second, n.offeredByHalf[1]),
		normal:      n.goodByPriority[resil.PriorityNormal] / n.offeredByPriority[resil.PriorityNormal],
		high:        n.goodByPriority[resil.PriorityHigh] / n.offeredByPriority[resil.PriorityHigh],
		reached:     float64(b.reached) / good,
		meanLatency: n.latency / time.Duration(good),
	}
}

type backend struct {
	scenario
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
		return errRejected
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
	if b.queue > 0 && len(b.starts) >= b.queue {
		return 0, false
	}
	service, workers := float64(b.mean)*b.service(b.random), b.free
	switch secondHalf := now >= b.length/2; {
	case b.change == outageEnds && !secondHalf && now >= b.length/4:
		return b.length, true
	case b.change == callsSlow && secondHalf:
		service *= 2
	case b.change == workersHalve && secondHalf:
		workers = workers[:len(workers)/2]
	}
	first := slices.Index(workers, slices.Min(workers))
	start := max(now, workers[first])
	b.starts = append(b.starts, start)
	workers[first] = start + time.Duration(service)
	return workers[first] - now, true
}
