package resil_test

import (
	"context"
	"errors"
	"testing"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestAllocations(t *testing.T) {
	const unlimited = "limitForPeriod=1000000000"
	four := []resil.Policy{resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseRateLimiter(unlimited), resil.UseBulkhead()}
	tests := []struct {
		name     string
		policies []resil.Policy
		want     float64
	}{
		{"four policies", four, 0},
		{"another order", append(four[:4:4], resil.Order("bulkhead", "circuitbreaker")), 0},
		{"time window", []resil.Policy{resil.UseCircuitBreaker("slidingWindowType=TIME_BASED")}, 0},
		{"open breaker", []resil.Policy{resil.UseRetry(), resil.UseCircuitBreaker("initialState=OPEN")}, 0},
		{"keys", []resil.Policy{resil.UseCircuitBreaker("key=host"), resil.UseRateLimiter("key=host", unlimited)}, 0},
		{"budget, throttle and adaptive", []resil.Policy{resil.UseRetry("budget=10"), resil.UseThrottle(), resil.UseBulkhead("type=adaptive")}, 0},
		{"five policies", append(four[:4:4], resil.UseTimeout()), 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			reg, err := resil.NewRegistry()
			if err != nil {
				t.Fatal(err)
			}
			p, err := reg.Pipeline("p", test.policies...)
			if err != nil {
				t.Fatal(err)
			}
			calls, ctx := 0, t.Context()
			got := testing.AllocsPerRun(500, func() {
				_, err := resil.DoWithFallback(ctx, p,
					func(context.Context) (int, error) { calls++; return calls, nil },
					func(_ context.Context, cause error) (int, error) { return calls, cause },
					resil.Key("host", "a"))
				if err != nil && !errors.Is(err, resil.ErrCircuitOpen) {
					t.Error(err)
				}
			})
			if got != test.want {
				t.Errorf("%v allocations a call, want %v", got, test.want)
			}
		})
	}
}
