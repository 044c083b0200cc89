package resil_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Do has an fast path for healthy calls, and DoDetached has none. Nobody may be able to tell.
func TestFastPathChangesNothing(t *testing.T) {
	all := []resil.Policy{
		resil.UseRetry("waitDuration=7ms"),
		resil.UseCircuitBreaker("slidingWindowSize=8", "waitDurationInOpenState=50ms", "permittedNumberOfCallsInHalfOpenState=2",
			"slowCallDurationThreshold=5ms", "slowCallRateThreshold=60"),
		resil.UseRateLimiter("limitForPeriod=5", "limitRefreshPeriod=50ms", "timeoutDuration=20ms"),
		resil.UseTimeout("timeoutDuration=20ms"),
		resil.UseBulkhead("maxConcurrentCalls=1", "maxWaitDuration=3ms"),
	}
	for subset := 1; subset < 1<<len(all); subset++ {
		policies := []resil.Policy{resil.Ignore(namedAbsent)}
		for i, policy := range all {
			if i == 2 && subset&1 == 1 { // Half of the limiters have a key.
				policy = resil.UseRateLimiter("key=host", "limitForPeriod=2", "limitRefreshPeriod=50ms", "timeoutDuration=20ms")
			}
			if subset>>i&1 == 1 {
				policies = append(policies, policy)
			}
		}
		fast, general := playSeeded(t, uint64(subset), policies, resil.DoWithFallback), playSeeded(t, uint64(subset), policies, resil.DoDetached)
		for i := range fast {
			if fast[i] != general[i] {
				t.Fatalf("policies %05b, step %d:\nexpress %s\ngeneral %s", subset, i, fast[i], general[i])
			}
		}
	}
}

type entryPoint = func(context.Context, *resil.Pipeline, callee, func(context.Context, error) (int, error), ...resil.CallOption) (int, error)

// playSeeded makes random calls, some while another holds a slot, and describes all after each.
func playSeeded(t *testing.T, seed uint64, policies []resil.Policy, do entryPoint) (steps []string) {
	synctest.Test(t, func(t *testing.T) {
		r, random := newRig(t, policies...), rand.New(rand.NewPCG(seed, 0))
		callees := []callee{
			returning(nil), returning(nil), returning(nil), returning(nil), taking(time.Millisecond, nil), taking(9*time.Millisecond, nil),
			returning(errUnwell), returning(errAbsent), taking(time.Second, errUnwell), func(context.Context) (int, error) { panic("boom") },
			exiting, failingThen(exiting), failingThen(returning(nil)),
		}
		fallbacks := []func(context.Context, error) (int, error){
			nil, func(context.Context, error) (int, error) { return -1, nil }, func(context.Context, error) (int, error) { panic("worse") },
		}
		for range 200 {
			var other sync.WaitGroup
			if random.IntN(8) == 0 {
				length := time.Duration(random.IntN(5000))*time.Microsecond + 1
				other.Go(func() { _, _ = do(t.Context(), r.p, taking(length, nil), nil, onHost("0")) })
				synctest.Wait()
			}
			time.Sleep(time.Duration(random.IntN(1000))*time.Microsecond + 10)
			var step string
			host := onHost(fmt.Sprint(random.IntN(3)))
			other.Go(func() {
				defer func() { step += fmt.Sprint(recover()) }()
				chosen := callees[random.IntN(len(callees))]
				afterOther := func(ctx context.Context) (int, error) {
					time.Sleep(time.Nanosecond) // The call that has just freed the slot reports to the breaker first.
					return chosen(ctx)
				}
				step = fmt.Sprint(do(t.Context(), r.p, afterOther, fallbacks[random.IntN(len(fallbacks))], host))
			})
			other.Wait()
			for _, s := range r.reg.Snapshots() {
				n := s.Totals
				step += fmt.Sprint(s.Breaker, s.Limiter, s.Bulkhead, n.Successful.Count, n.Failed.Count, n.Ignored.Count, n.Refused, n.TimedOut, n.Recovered, n.Exhausted)
			}
			steps = append(steps, fmt.Sprint(time.Now(), step))
		}
	})
	return steps
}

func exiting(context.Context) (int, error) {
	runtime.Goexit()
	return 0, nil
}

// failingThen fails every other attempt, and leaves the rest to next.
func failingThen(next callee) callee {
	failed := false
	return func(ctx context.Context) (int, error) {
		if failed = !failed; failed {
			return 0, errUnwell
		}
		return next(ctx)
	}
}

func TestEveryCallCountsOnceWhileTheFastPathOpensAndCloses(t *testing.T) {
	const callers, each, limit = 4, 2000, 1_000_000
	r := newRig(t, resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseTimeout("timeoutDuration=1h"),
		resil.UseRateLimiter(fmt.Sprint("limitForPeriod=", limit), "limitRefreshPeriod=1000h"),
		resil.UseBulkhead("maxConcurrentCalls=2", "maxWaitDuration=1h"))
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for range each {
				_, _ = resil.Do(t.Context(), r.p, func(context.Context) (int, error) {
					runtime.Gosched()
					return 0, nil
				})
			}
		})
	}
	for i := range 200 {
		cancel := r.reg.Subscribe(func(context.Context, resil.Event) {})
		r.reload(resil.UseRetry("name=p", []string{"budget=10", "maxAttempts=2"}[i%2]))
		runtime.Gosched()
		cancel()
		runtime.Gosched()
	}
	all.Wait()
	r.wantVerdicts(callers*each, 0, 0)
	wantSame(t, "the retry's successes", r.snapshot(resil.KindRetry).Totals.Successful.Count, callers*each)
	wantSame(t, "permits left", r.snapshot(resil.KindRateLimiter).Limiter.AvailablePermits, limit-callers*each)
	wantSame(t, "slots in use", r.slots().ActiveCalls, 0)
}

func TestFastPathClosesWhenItHasSomethingToDecide(t *testing.T) {
	r := newRig(t, resil.UseCircuitBreaker(), resil.UseRetry("waitDuration=0"))
	call := func() (attempts int) {
		_, _ = resil.Do(t.Context(), r.p, counting(&attempts, returning(nil)))
		return attempts
	}
	call()
	heard := 0
	cancel := r.reg.Subscribe(func(context.Context, resil.Event) { heard++ }, resil.EventSuccess)
	call()
	cancel()
	call()
	wantSame(t, "events", heard, 1)

	reg, err := resil.NewRegistry(resil.WithResultFunc("always", func(int) bool { return true }))
	r.wantErr(err, nil)
	r = rigOn(t, reg, resil.UseRetry("waitDuration=0"))
	wantSame(t, "attempts", call(), 1)
	rigOn(t, reg, resil.UseRetry("resultPredicate=always"))
	wantSame(t, "attempts once another pipeline has given the retry a predicate", call(), 3)
}
