package overload_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// brief returns a scenario of twenty seconds in which ten overloaded workers become five.
func brief(seed uint64) scenario {
	s := tenWorkers(workersHalve)
	s.seed, s.length = seed, 20*time.Second
	return s
}

func TestAdaptiveBulkheadKeepsAShortQueueAndPrefersHighPriority(t *testing.T) {
	slows, wide := brief(2), brief(3)
	slows.change = callsSlow
	wide.workers, wide.mean, wide.deadline, wide.length = 40, 80*ms, time.Second, 40*time.Second
	for _, s := range []scenario{brief(1), slows, wide} {
		r := s.run(t, adaptiveBulkhead)
		if min(r.before, r.after) < 0.9 || r.meanLatency > 3*s.mean {
			t.Errorf("%+v: got %v, want 90%% of capacity and a short queue", s, r)
		}
		if r.high < 3*r.normal {
			t.Errorf("%+v: high priority was not preferred", s)
		}
	}
}

func TestAdaptiveBulkheadLeavesACalmBackendAlone(t *testing.T) {
	s := brief(4)
	s.load, s.workers = 0.3, 40
	if r := s.run(t, adaptiveBulkhead); min(r.high, r.normal) < 0.99 {
		t.Errorf("%v and %v of the calls were answered", r.high, r.normal)
	}
}

func TestAdaptiveBulkheadStaysWithinItsBounds(t *testing.T) {
	var changes atomic.Int32
	s := brief(5)
	s.length = 4 * time.Second
	s.run(t, func(t *testing.T) guard {
		reg := newRegistry(t)
		reg.Subscribe(func(_ context.Context, e resil.Event) {
			if changes.Add(1); e.Limit < 9 || e.Limit > 12 {
				t.Errorf("the limit went to %d", e.Limit)
			}
		}, resil.EventLimitChanged)
		return pipelineGuard(t, reg, resil.UseBulkhead("type=adaptive", "minLimit=9", "maxLimit=12"))
	})
	if changes.Load() == 0 {
		t.Error("the limit never moved")
	}
}

func TestThrottleSparesABackendThatRejects(t *testing.T) {
	s := brief(6)
	s.queue = 20
	r := s.run(t, policies(resil.UseThrottle("window=2s", "multiplier=1.5")))
	t.Logf("%v, and %.2f calls sent for each answered", r, r.reached)
	if min(r.before, r.after) < 0.9 || r.reached > 1.7 || r.high < 2*r.normal {
		t.Error("want 90% of capacity, about 1.5 calls sent for each answered, and high priority preferred")
	}
}
