package resil_test

import (
	"context"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestAPatientCallerClosesNoBreakerThatHadCauseToOpen(t *testing.T) {
	const ms = time.Millisecond
	impatient := func(r *rig, n int) { r.within(20*ms, n, untilDone) }
	for name, test := range map[string]struct {
		settings []string
		open     func(*rig)
	}{
		"errors and then one timeout": {nil, func(r *rig) {
			r.within(20*ms, 99, returning(errUnwell))
			impatient(r, 1)
		}},
		"a streak of errors among older timeouts": {[]string{"consecutiveFailures=5"}, func(r *rig) {
			for range 10 {
				impatient(r, 3)
				r.within(20*ms, 1, needing(ms, nil))
			}
			r.play("ffff")
			impatient(r, 1)
		}},
		"panics after a timeout": {[]string{"consecutiveFailures=5"}, func(r *rig) {
			impatient(r, 1)
			for range 4 {
				func() {
					defer func() { _ = recover() }()
					r.within(time.Second, 1, func(context.Context) (int, error) { panic("unwell") })
				}()
			}
		}},
		"failed permits after a timeout": {[]string{"consecutiveFailures=5"}, func(r *rig) {
			impatient(r, 1)
			for range 4 {
				permit, _ := r.breaker().Acquire()
				permit.Done(errUnwell)
			}
		}},
		"slow answers after a timeout": {[]string{"slidingWindowSize=5", "slowCallDurationThreshold=1s"}, func(r *rig) {
			impatient(r, 1)
			r.within(time.Minute, 5, needing(2*time.Second, nil))
		}},
		"errors and then an impatient probe": {[]string{"consecutiveFailures=1"}, func(r *rig) {
			r.play("f")
			time.Sleep(time.Minute + 1)
			impatient(r, 1)
		}},
		"a hang under deadlines that have long been enough": {[]string{"consecutiveFailures=5"}, func(r *rig) {
			for range 500 {
				r.within(20*ms, 1, needing(2*ms, nil))
				time.Sleep(10 * time.Second)
			}
			impatient(r, 5)
		}},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, resil.UseCircuitBreaker(test.settings...))
			test.open(r)
			r.wantState(resil.StateOpen)
			r.wantErr(r.doIn(r.deadlineIn(time.Second), returning(nil)), resil.ErrCircuitOpen)
		})
	}
}

func TestWhoGetsTheTurnAtABreakerInDoubt(t *testing.T) {
	const ms = time.Millisecond
	breaker := resil.UseCircuitBreaker("consecutiveFailures=5")
	onFakeClock(t, "not another method's caller who is no more patient", func(t *testing.T) {
		r := newRig(t, breaker)
		other := rigOn(t, r.reg, breaker)
		other.within(20*ms, 1, needing(ms, nil))
		r.within(20*ms, 5, untilDone)
		r.wantState(resil.StateOpen)
		r.wantErr(other.doIn(r.deadlineIn(10*ms), returning(nil)), resil.ErrCircuitOpen)
		r.wantErr(other.doIn(r.deadlineIn(time.Second), returning(nil)), nil)
	})
	onFakeClock(t, "a patient caller, despite a stray error and impatient probes", func(t *testing.T) {
		r := newRig(t, breaker)
		r.play("f")
		r.within(20*ms, 4, untilDone)
		time.Sleep(time.Minute + 1)
		r.within(20*ms, 5, untilDone)
		r.wantState(resil.StateOpen)
		r.within(time.Second, 1, needing(100*ms, nil))
		r.wantState(resil.StateClosed)
	})
	onFakeClock(t, "a patient caller, if an answer was the last that the window needed", func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker())
		r.within(20*ms, 99, untilDone)
		r.within(time.Second, 1, needing(100*ms, nil))
		r.wantState(resil.StateOpen)
		r.within(time.Second, 1, needing(100*ms, nil))
		r.wantState(resil.StateClosed)
	})
	onFakeClock(t, "one that the limiter refuses hides no hang", func(t *testing.T) {
		r := newRig(t, breaker, resil.UseRateLimiter("limitForPeriod=5", "timeoutDuration=0"))
		r.within(20*ms, 5, untilDone)
		r.wantErr(r.doIn(r.deadlineIn(time.Minute), untilDone), resil.ErrRateLimited)
		time.Sleep(time.Second)
		r.within(20*ms, 5, untilDone)
		r.wantState(resil.StateOpen)
	})
}
