package resil_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func (r *rig) limiter() *resil.RateLimiter {
	r.Helper()
	rl, err := r.reg.RateLimiter("p")
	r.wantErr(err, nil)
	return rl
}

func (r *rig) ping() error { return r.do(returning(nil)) }

func TestLimiterCycles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(123 * time.Millisecond) // Periods count from the limiter's creation.
		r := newRig(t, resil.UseRateLimiter("limitForPeriod=2", "timeoutDuration=1500ms"))
		time.Sleep(10*time.Second + 500*time.Millisecond) // Unused permits lapse.
		r.wantAfter(0, r.ping, nil)
		r.wantAfter(0, r.ping, nil)
		waiters := []*heldCall{r.hold(), r.hold(), r.hold(), r.hold()}
		r.wantAfter(0, r.ping, resil.ErrRateLimited)
		wantSame(t, "metrics", r.limiter().Metrics(),
			resil.LimiterMetrics{Limit: 2, AvailablePermits: -4, WaitingCalls: 4, NextWait: 2500 * time.Millisecond})
		for _, step := range []struct {
			sleep   time.Duration
			running int
		}{{500*time.Millisecond - 1, 0}, {1, 2}, {time.Second - 1, 2}, {1, 4}} {
			time.Sleep(step.sleep)
			synctest.Wait()
			for i, waiter := range waiters {
				wantSame(t, "running", waiter.running(), i < step.running)
			}
		}
	})
}

func TestLimiterNeedsALimit(t *testing.T) {
	reg := newRig(t).reg
	_, err := reg.Pipeline("quota", resil.UseRateLimiter())
	wantMention(t, err, "limitForPeriod", `"quota"`)
	_, err = reg.RateLimiter("quota")
	wantMention(t, err, "limitForPeriod", `"quota"`)
}

func TestWeightedPermits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRateLimiter("limitForPeriod=5", "permits=3"))
		r.wantAfter(0, r.ping, nil)
		r.wantAfter(time.Second, r.ping, nil)
		r.wantAfter(0, r.ping, nil)
		r.wantAfter(3*time.Second, func() error { return r.limiter().Acquire(t.Context(), 12) }, nil)
		r.wantAfter(0, func() error { return r.limiter().Acquire(t.Context(), 30) }, resil.ErrRateLimited)
		wantSame(t, "permits left", r.limiter().Metrics().AvailablePermits, 4)
		for _, permits := range []int64{0, -1, 1<<63 - 1} {
			wantMention(t, r.limiter().Acquire(t.Context(), permits), "permits", `"p"`)
		}
	})
}

func TestLimiterBeginsNoWaitThatOutlastsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRateLimiter("limitForPeriod=1"))
		r.play("s")
		r.wantAfter(0, func() error { return r.doIn(r.deadlineIn(time.Second), returning(nil)) }, resil.ErrRateLimited)
		r.wantAfter(time.Second, func() error { return r.doIn(r.deadlineIn(time.Second+1), returning(nil)) }, nil)
	})
}

func TestCancelledWaiterReturnsAtMostItsOwnPermit(t *testing.T) {
	onFakeClock(t, "the last in line", func(t *testing.T) {
		r := newRig(t, resil.UseRateLimiter("limitForPeriod=1"))
		r.play("s")
		for range 10 {
			r.wantAfter(time.Millisecond, func() error { return r.doIn(r.cancelledIn(time.Millisecond), returning(nil)) }, context.Canceled)
		}
		r.wantAfter(990*time.Millisecond, r.ping, nil)
	})
	onFakeClock(t, "with a later period reserved", func(t *testing.T) {
		r := newRig(t, resil.UseRateLimiter("limitForPeriod=1"))
		r.play("s")
		ctx, cancel := context.WithCancel(t.Context())
		first, second := r.holdIn(ctx), r.hold()
		cancel()
		r.wantErr(<-first.ended, context.Canceled)
		third := r.hold()
		time.Sleep(2 * time.Second)
		synctest.Wait()
		wantSame(t, "second and third running", [2]bool{second.running(), third.running()}, [2]bool{true, false})
	})
}
