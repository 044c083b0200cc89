package resil_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/resil"
)

func TestExtremeSettingsWorkOrAreRefusedByName(t *testing.T) {
	values := []string{
		"0", "-1", "1", "1ns", "-1s", "0.0000001", "0.9999999999", "100", "1e6", "2147483647", "2147483648", "1e15",
		"9223372036854775807", "-9223372036854775808", "1e308", "NaN", "Inf", "36500d", "36501d", "2562047h",
	}
	uses := map[settings.Policy]func(...string) resil.Policy{
		settings.CircuitBreaker: resil.UseCircuitBreaker, settings.Retry: resil.UseRetry, settings.RateLimiter: resil.UseRateLimiter,
		settings.TimeLimiter: resil.UseTimeout, settings.Bulkhead: resil.UseBulkhead, settings.ThreadPool: threadPool,
	}
	for policy, use := range uses {
		for _, s := range policy.Settings() {
			if s.Type != settings.Int && s.Type != settings.Float && s.Type != settings.Percent && s.Type != settings.Duration {
				continue
			}
			var rest []string
			if s.Needs != "" {
				rest = append(rest, s.Needs+"=true")
			}
			if policy == settings.RateLimiter && s.Key != "limitForPeriod" {
				rest = append(rest, "limitForPeriod=1e15")
			}
			onFakeClock(t, policy.Section()+"."+s.Key, func(t *testing.T) {
				for _, value := range values {
					reg := newRig(t).reg
					p, err := reg.Pipeline("p", use(append(rest, s.Key+"="+value)...))
					if err != nil {
						wantMention(t, err, s.Key, `"p"`)
						continue
					}
					r := &rig{t, reg, p}
					if err := r.doIn(r.deadlineIn(time.Hour), returning(nil)); err != nil && value != "0" {
						t.Errorf("with %s: %v", value, err)
					}
					wantMention(t, r.doIn(r.deadlineIn(time.Minute), returning(errUnwell)))
					wantSame(t, "snapshots", len(reg.Snapshots()), 1)
				}
			})
		}
	}
}

func TestHugeWindowsCostNothingUpFront(t *testing.T) {
	const most = "=2147483647"
	before := liveHeap()
	var rigs []*rig
	for _, kind := range []string{"COUNT_BASED", "TIME_BASED"} {
		r := newRig(t, threadPool("queueCapacity"+most, "coreThreadPoolSize"+most), resil.UseCircuitBreaker("initialState=HALF_OPEN",
			"slidingWindowType="+kind, "slidingWindowSize"+most, "minimumNumberOfCalls=2", "permittedNumberOfCallsInHalfOpenState"+most))
		r.play("sssssfff")
		rigs = append(rigs, r)
	}
	if grown := liveHeap() - before; grown > 1<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	for _, r := range rigs {
		r.wantState(resil.StateOpen)
	}
}

func TestBackoffSaturates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRetry("maxAttempts=2000", "enableExponentialBackoff=true", "exponentialBackoffMultiplier=1e6",
			"enableRandomizedWait=true", "randomizedWaitFactor=0.99", "exponentialMaxWaitDuration=1h"))
		for i, wait := range r.pauses(errUnwell)[1:] {
			wantSame(t, fmt.Sprint("wait ", i+2), wait, time.Hour)
		}
	})
}

func TestLongestWaitsDoNotWrapAround(t *testing.T) {
	const century = "=36500d"
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker("consecutiveFailures=1", "waitDurationInOpenState"+century, "enableExponentialBackoff=true"),
			resil.UseTimeout("timeoutDuration"+century))
		time.Sleep(settings.MaxDuration)
		r.wantErr(r.do(taking(time.Hour, errUnwell)), errUnwell)
		wantSame(t, "timeouts", r.snapshot(resil.KindTimeout).Totals.TimedOut, 0)
		for range 100 {
			r.wantErr(r.breaker().TransitionTo(resil.StateOpen), nil)
		}
		time.Sleep(time.Hour)
		r.wantErr(r.ping(), resil.ErrCircuitOpen)

		r = newRig(t, resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod"+century, "timeoutDuration"+century, "permits=1e15"))
		r.wantAfter(0, r.ping, resil.ErrRateLimited)

		forever := resil.WithInterval("forever", func(int, error) time.Duration { return math.MaxInt64 })
		r = newRig(t, resil.UseRetry().Set("intervalBiFunction", forever))
		r.wantAfter(0, func() error { return r.doIn(r.deadlineIn(time.Hour), returning(errUnwell)) }, errUnwell)
	})
}

func TestLargestLimitOnTheRealClock(t *testing.T) {
	r := newRig(t, resil.UseRateLimiter("limitForPeriod=1e15", "limitRefreshPeriod=1ns", "timeoutDuration=0"))
	for range 1000 {
		r.play("s")
	}
}
