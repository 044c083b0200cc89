package resil_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/internal/overload"
	"github.com/resilgen/resilgen/runtime/resil"
)

func simulate(t *testing.T, s overload.Scenario, policies ...resil.Policy) (r overload.Result) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, policies...).p
		r = s.Run(overload.Through(p))
	})
	t.Logf("%+v", r)
	return r
}

func overloaded(seed uint64) overload.Scenario {
	return overload.Scenario{
		Seed: seed, Workers: 10, Service: 20 * time.Millisecond, Spread: 0.3,
		Load: 3, Deadline: 200 * time.Millisecond, Length: 20 * time.Second,
	}
}

func TestAdaptiveBulkheadKeepsGoodputUnderOverload(t *testing.T) {
	slows, wide := overloaded(2), overloaded(3)
	slows.Slows = true
	wide.Workers, wide.Service, wide.Deadline = 40, 80*time.Millisecond, time.Second
	wide.Length *= 2
	for _, s := range []overload.Scenario{overloaded(1), slows, wide} {
		r := simulate(t, s, resil.UseBulkhead("type=adaptive"))
		if min(r.Before, r.After) < 0.9 || r.MeanLatency > 3*s.Service {
			t.Errorf("%+v: want 90%% of capacity, and a short queue", s)
		}
		if r.High < 3*r.Normal {
			t.Errorf("%+v: high priority was not preferred", s)
		}
	}
}

func TestAdaptiveBulkheadLeavesACalmBackendAlone(t *testing.T) {
	s := overloaded(4)
	s.Load, s.Workers = 0.3, 40
	if r := simulate(t, s, resil.UseBulkhead("type=adaptive")); min(r.High, r.Normal) < 0.99 {
		t.Error("calls were refused")
	}
}

func TestAdaptiveBulkheadStaysWithinItsBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseBulkhead("type=adaptive", "minLimit=9", "maxLimit=12"))
		p := rig.p
		var changes atomic.Int32
		rig.reg.Subscribe(func(_ context.Context, e resil.Event) {
			if changes.Add(1); e.Limit < 9 || e.Limit > 12 {
				t.Errorf("the limit went to %d", e.Limit)
			}
		}, resil.EventLimitChanged)
		s := overloaded(5)
		s.Length = 4 * time.Second
		s.Run(overload.Through(p))
		if changes.Load() == 0 {
			t.Error("the limit never moved")
		}
	})
}

func TestThrottleSparesABackendThatRejects(t *testing.T) {
	s := overloaded(6)
	s.Queue = 20
	r := simulate(t, s, resil.UseThrottle("window=2s", "multiplier=1.5"))
	if min(r.Before, r.After) < 0.9 || r.Reached > 1.7 || r.High < 2*r.Normal {
		t.Error("want 90% of capacity, about 1.5 calls sent for each answered, and high priority preferred")
	}
}

func TestThrottleShedsOnlyForRejectionsAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseThrottle(), resil.Ignore(namedAbsent))
		p := rig.p
		shed := func(answer error) (n int) {
			for range 1000 {
				time.Sleep(10 * time.Millisecond)
				if _, err := resil.Do(t.Context(), p, func(context.Context) (int, error) { return 0, answer }); errors.Is(err, resil.ErrThrottled) {
					n++
				}
			}
			return n
		}
		if n := shed(errAbsent); n != 0 {
			t.Errorf("%d calls were shed for business errors", n)
		}
		time.Sleep(time.Minute)
		if n := shed(errUnwell); n < 880 || n > 980 {
			t.Errorf("%d of 1000 calls were shed in an outage, want most but not all", n)
		}
		if rate := rig.snapshot(resil.KindThrottle).RejectionRate; rate != 95 {
			t.Errorf("the rejection rate is %v", rate)
		}
		for range 9 {
			shed(nil)
		}
		if n := shed(nil); n != 0 {
			t.Errorf("%d calls were shed long after the recovery", n)
		}
	})
}
