package resil_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestSnapshotsAreSortedAndCoverEveryScope(t *testing.T) {
	r := newRig(t, resil.UseBulkhead(), twitchy(), resil.UseRetry("maxAttempts=1"))
	a := r.another("a", resil.UseCircuitBreaker())
	replica := rigOn(t, r.reg.Scope("replica"), resil.UseCircuitBreaker())
	defer runtime.KeepAlive(replica) // A scope that has had no call is freed with its pipeline.
	_, _ = r.causeOfFallback(t.Context(), returning(errUnwell))
	_, _ = a.causeOfFallback(t.Context(), returning(errUnwell))
	var got []string
	for _, s := range replica.reg.Snapshots() {
		got = append(got, fmt.Sprintf("%v:%s:%s", s.Kind, s.Name, s.Scope))
	}
	wantSame(t, "snapshots", fmt.Sprint(got), "[retry:p: circuitbreaker:a: circuitbreaker:p: circuitbreaker:p:replica bulkhead:p: fallback:a: fallback:p:]")
}

func TestTotalsOutliveTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, twitchy().Set("ignoreErrors", namedAbsent), resil.UseRetry("maxAttempts=1"), resil.UseTimeout("timeoutDuration=4s"), resil.Ignore(namedAbsent))
		for _, call := range []callee{taking(time.Second, nil), taking(500*time.Microsecond, nil), taking(2*time.Second, errAbsent), untilDone, nil} {
			_, _ = r.causeOfFallback(t.Context(), call)
		}
		_, err := resil.DoWithFallback(t.Context(), r.p, nil, func(context.Context, error) (int, error) { return 0, errUnwell })
		r.wantErr(err, errUnwell, resil.ErrCircuitOpen)
		r.breaker().Reset()
		wantSame(t, "breaker", r.snapshot(resil.KindCircuitBreaker).Totals, resil.Totals{
			Successful: resil.Calls{Count: 2, Seconds: 1.0005, Longest: time.Second},
			Failed:     resil.Calls{Count: 1, Seconds: 4, Longest: 4 * time.Second},
			Ignored:    resil.Calls{Count: 1, Seconds: 2, Longest: 2 * time.Second},
			Refused:    2,
		})
		wantSame(t, "retry", r.snapshot(resil.KindRetry).Totals, resil.Totals{Successful: resil.Calls{Count: 2}, Failed: resil.Calls{Count: 3}, Exhausted: 1})
		wantSame(t, "timeout", r.snapshot(resil.KindTimeout).Totals, resil.Totals{Successful: resil.Calls{Count: 2}, Failed: resil.Calls{Count: 1}, TimedOut: 1})
		wantSame(t, "fallback", r.snapshot(resil.KindFallback).Totals, resil.Totals{Successful: resil.Calls{Count: 2}, Failed: resil.Calls{Count: 1}})
	})
}

func TestSharedInstancesCountOnlyTheirOwnCalls(t *testing.T) {
	r := newRig(t, resil.UseRetry(), resil.UseCircuitBreaker())
	r.play("s")
	r.another("q", resil.UseRetry("name=p"), resil.UseCircuitBreaker()).play("ss")
	r.another("r", resil.UseRetry(), resil.UseCircuitBreaker("name=p")).play("ssss")
	r.another("s", resil.UseRetry("name=p"), resil.UseCircuitBreaker("name=p", "key=host")).play("ssssssss", onHost("a"))
	wantSame(t, "the retry's successes", r.snapshot(resil.KindRetry).Totals.Successful.Count, 11)
	r.wantVerdicts(13, 0, 0)
}

func TestEveryCallThroughARetryIsCountedOnce(t *testing.T) {
	r := newRig(t, resil.UseRetry("waitDuration=0"))
	for panicsAt := 1; panicsAt <= 2; panicsAt++ {
		attempts := 0
		wantSame(t, "ending", unwinding(func() {
			_ = r.do(counting(&attempts, func(context.Context) (int, error) {
				if attempts == panicsAt {
					panic("broken")
				}
				return 0, errUnwell
			}))
		}), "panic: broken")
	}
	wantSame(t, "totals", r.snapshot(resil.KindRetry).Totals, resil.Totals{Failed: resil.Calls{Count: 2}, ExtraAttempts: 1})
}

func TestSnapshotOfKeysShowsTheWorst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, twitchy("key=host"), resil.UseRateLimiter("key=host", "limitForPeriod=5"), resil.UseBulkhead("key=host"))
		r.play("f", onHost("b"))
		r.play("s", onHost("a"))
		r.hold(onHost("a"))
		r.hold(onHost("a"))
		r.hold(onHost("c"))
		s := r.snapshot(resil.KindCircuitBreaker)
		wantSame(t, "keys", s.Keyed && s.Keys == 3, true)
		wantSame(t, "breaker", s.Breaker, resil.BreakerMetrics{
			State: resil.StateOpen, Counts: resil.Counts{BufferedCalls: 2, FailedCalls: 1, ConsecutiveFailures: 1}, FailureRate: 50,
		})
		wantSame(t, "the snapshot's breaker", s.CircuitBreaker(), r.breaker())
		var perKey []string
		for _, key := range s.PerKey() {
			perKey = append(perKey, fmt.Sprint(key.Key, ":", key.Breaker.State, ":", key.Breaker.FailureRate))
		}
		wantSame(t, "per key", fmt.Sprint(perKey), "[a:CLOSED:0 b:OPEN:100 c:CLOSED:-1]")
		wantSame(t, "permits", r.snapshot(resil.KindRateLimiter).Limiter.AvailablePermits, 2)
		wantSame(t, "active calls", r.slots().ActiveCalls, 2)
	})
}

func TestSnapshotTellsSettingsAndTags(t *testing.T) {
	r := newRig(t, resil.UseRetry("waitDuration=1500"))
	r.wantErr(r.reloadYAML("resil.retry.tags.team: payments"), nil)
	s := r.snapshot(resil.KindRetry)
	wantSame(t, "settings", [3]string{s.Setting("wait-duration"), s.Setting("maxAttempts"), s.Setting("unknown")}, [3]string{"1.5s", "3", ""})
	s.Tags()["team"] = "changed"
	wantSame(t, "tags", fmt.Sprint(s.Tags()), "map[team:payments]")

	var zero resil.Snapshot
	wantSame(t, "a zero snapshot", fmt.Sprint(zero.Setting("ttl"), zero.Tags(), zero.PerKey()), "map[] []")
}
