// Package overload_test compares the adaptive bulkhead with failsafe-go's adaptive limiter on
// simulated backends. Run it with -v to see the table.
package overload_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/resilgen/resilgen/internal/overload"
	"github.com/resilgen/resilgen/runtime/resil"
)

func TestGoodput(t *testing.T) {
	base := overload.Scenario{Seed: 1, Workers: 10, Service: 20 * time.Millisecond, Spread: 0.3, Load: 3, Deadline: 200 * time.Millisecond, Length: time.Minute}
	slows := base
	slows.Slows = true
	for _, scenario := range []struct {
		name string
		overload.Scenario
	}{{"workers halve", base}, {"service time doubles", slows}} {
		run := func(name string, guard func(*testing.T) overload.Guard) (r overload.Result) {
			synctest.Test(t, func(t *testing.T) { r = scenario.Run(guard(t)) })
			t.Logf("%-21s %-12s goodput %5.1f%% then %5.1f%% of capacity, mean latency %v",
				scenario.name, name, 100*r.Before, 100*r.After, r.MeanLatency.Round(time.Millisecond))
			return r
		}
		if ours := run("resilgen", adaptiveBulkhead); min(ours.Before, ours.After) < 0.9 {
			t.Errorf("%s: goodput fell below 90%% of capacity", scenario.name)
		}
		if testing.Verbose() {
			run("failsafe-go", failsafeLimiter)
			run("unprotected", unprotected)
		}
	}
}

func adaptiveBulkhead(t *testing.T) overload.Guard {
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	p, err := reg.Pipeline("backend", resil.UseBulkhead("type=adaptive"))
	if err != nil {
		t.Fatal(err)
	}
	return overload.Through(p)
}

func failsafeLimiter(*testing.T) overload.Guard {
	executor := failsafe.With(adaptivelimiter.NewWithDefaults[struct{}]())
	return func(ctx context.Context, call func(context.Context) error) error {
		return executor.WithContext(ctx).Run(func() error { return call(ctx) })
	}
}

func unprotected(*testing.T) overload.Guard {
	return func(ctx context.Context, call func(context.Context) error) error { return call(ctx) }
}
