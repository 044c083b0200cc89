package resil_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// The limits of every combination.
const (
	pressurePermits = 30
	pressureSlots   = 3
)

// A combination is a random choice of policies, and what its callees have seen.
type combination struct {
	*testing.T
	reg      *resil.Registry
	policies []resil.Policy
	// limiter and bulkhead are "" where absent or not comparable with attempts, and otherwise "all" or "key".
	limiter, bulkhead string
	pooled            bool
	stalls            atomic.Int32

	mu              sync.Mutex
	entered, inside map[string]int
}

func newCombination(t *testing.T, random *rand.Rand) *combination {
	c := &combination{T: t, reg: newRig(t).reg}
	maybe := func(use func(...string) resil.Policy, pairs ...string) string {
		by := []string{"", "all", "key"}[random.IntN(3)]
		if by == "key" {
			pairs = append(pairs, "key=host", "maxKeys="+[]string{"5", "1000"}[random.IntN(2)])
		}
		if by != "" {
			c.policies = append(c.policies, use(pairs...))
		}
		return by
	}
	maybe(resil.UseRetry, "waitDuration=5ms", "budget=50")
	maybe(resil.UseThrottle)
	maybe(resil.UseCircuitBreaker, "slidingWindowSize=10", "waitDurationInOpenState=100ms")
	hedged := maybe(resil.UseHedge, "delay=20ms") != ""
	c.limiter = maybe(resil.UseRateLimiter, fmt.Sprint("limitForPeriod=", pressurePermits), "limitRefreshPeriod=2h")
	if c.pooled = random.IntN(2) == 0; c.pooled {
		c.bulkhead = maybe(threadPool, "coreThreadPoolSize=1", fmt.Sprint("maxThreadPoolSize=", pressureSlots), "queueCapacity=8",
			"maxStallDuration=2m") // A round must fit in the limiter's period.
	} else {
		c.bulkhead = maybe(resil.UseBulkhead, fmt.Sprint("maxConcurrentCalls=", pressureSlots), "maxWaitDuration=30ms")
	}
	if random.IntN(2) == 0 {
		c.policies = append(c.policies, resil.UseTimeout("timeoutDuration=50ms", fmt.Sprint("abandon=", random.IntN(2) == 0)))
	}
	switch random.IntN(4) {
	case 0:
		c.policies = append(c.policies, resil.Order("timeout"))
	case 1:
		if c.policies = append(c.policies, resil.Order("bulkhead")); hedged {
			c.bulkhead = "" // All the attempts of a call share its slot.
		}
	}
	return c
}

// call builds a pipeline for one call, as a program that keeps no wrapper does. The callee may fail,
// be slow, ignore its context for a minute, or call again: with its context, or without it on a
// goroutine that it waits for. nested says that the call was given the context of another.
func (c *combination) call(ctx context.Context, seed uint64, scope string, depth int, nested bool) {
	random := rand.New(rand.NewPCG(seed, 0))
	key, fate, next := strconv.Itoa(random.IntN(1<<random.IntN(9))), random.IntN(20), random.Uint64()
	p, err := c.reg.Scope(scope).Pipeline("p", c.policies...)
	if err != nil {
		c.Error(err)
		return
	}
	_, err = resil.DoDetached(ctx, p, func(ctx context.Context) (int, error) {
		defer c.enter(scope, key, nested)()
		switch {
		case fate == 0:
			time.Sleep(time.Minute)
		case fate < 4:
			return 0, errUnwell
		case fate < 9 && depth < 3:
			time.Sleep(time.Millisecond)
			c.call(ctx, next, scope, depth+1, true)
		case fate < 13 && depth < 3:
			time.Sleep(time.Millisecond)
			_ = onAnotherGoroutine(func() error { c.call(c.Context(), next, scope, depth+1, false); return nil })
		default:
			time.Sleep(time.Duration(fate) * 2 * time.Millisecond)
		}
		return 0, nil
	}, nil, onHost(key))
	if errors.Is(err, resil.ErrPoolStalled) {
		c.stalls.Add(1)
	}
}

// enter checks that one more attempt is within the limits, and returns the function that ends it.
func (c *combination) enter(scope, key string, nested bool) (leave func()) {
	account := func(by string) string { return scope + map[string]string{"key": "/" + key}[by] }
	c.mu.Lock()
	defer c.mu.Unlock()
	// A key's period begins in the round, but that of the limiter itself may end in it.
	permits := map[string]int{"key": pressurePermits, "all": 2 * pressurePermits}[c.limiter]
	if c.entered[account(c.limiter)]++; c.limiter != "" && c.entered[account(c.limiter)] > permits {
		c.Errorf("%q has had more than %d attempts", account(c.limiter), permits)
	}
	if c.bulkhead == "" || c.pooled && nested { // A nested call may be on its caller's worker.
		return func() {}
	}
	if c.inside[account(c.bulkhead)]++; c.inside[account(c.bulkhead)] > pressureSlots {
		c.Errorf("%q has more than %d attempts running", account(c.bulkhead), pressureSlots)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inside[account(c.bulkhead)]--
	}
}

// No caller has a deadline, so one that the policies leave waiting is a deadlock, which fails the bubble.
func TestRandomCombinationsUnderPressure(t *testing.T) {
	var ran, stalls int32
	const seeds = 48
	for seed := range uint64(seeds) {
		onFakeClock(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := newCombination(t, random)
			for range 2 {
				c.entered, c.inside = map[string]int{}, map[string]int{}
				var callers sync.WaitGroup
				for i := range 120 {
					scope, seed := []string{"", "", "a", strconv.Itoa(i)}[random.IntN(4)], random.Uint64()
					callers.Go(func() { c.call(t.Context(), seed, scope, 0, false) })
					if time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond); i == 60 && seed%8 == 0 {
						runtime.GC()
					}
				}
				callers.Wait()
				time.Sleep(5 * time.Hour)
				synctest.Wait()
			}
			ran, stalls = ran+1, stalls+c.stalls.Load()
			wantSame(t, "scopes left", scopesOf(c.reg), 0)
			for _, s := range c.reg.Snapshots() {
				if s.Keys != 0 || s.Bulkhead.ActiveCalls != 0 || s.Bulkhead.WaitingCalls != 0 || s.Limiter.WaitingCalls != 0 {
					t.Errorf("%v at rest: %d keys, %+v, %+v", s.Kind, s.Keys, s.Bulkhead, s.Limiter)
				}
			}
		})
	}
	if t.Logf("%d calls met a stalled pool", stalls); ran == seeds && stalls == 0 {
		t.Error("no combination deadlocked a pool")
	}
}
