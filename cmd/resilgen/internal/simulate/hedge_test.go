package simulate

import (
	"testing"
	"time"
)

// Each backend is about two thirds busy, so it has no room for a hedge of each call.
func TestAHedgeWithoutABudgetDoesNotOverload(t *testing.T) {
	t.Parallel()
	const usual = "rate: 100, backend: {workers: 9, latency: {p50: 50ms, p99: 200ms}}"
	for name, c := range map[string]struct{ directive, scenario string }{
		"the defaults":             {"hedge", usual},
		"every call is hedged":     {"hedge delay=0", usual},
		"several hedges":           {"hedge delay=30ms maxAttempts=4", usual},
		"a low quantile":           {"hedge quantile=0.4", usual},
		"several replicas":         {"hedge delay=20ms", "replicas: 5, " + usual},
		"a stall":                  {"hedge", usual + ", phases: [{from: 5s, to: 10s, stall: true}]"},
		"a short queue":            {"hedge delay=20ms", "rate: 100, backend: {workers: 9, queue: 5, latency: {p50: 50ms, p99: 200ms}}"},
		"hedges often win by luck": {"hedge delay=20ms", "rate: 200, backend: {workers: 54, latency: {p50: 50ms, p99: 2s}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			yaml := "{duration: 90s, " + c.scenario + "}"
			bare, hedged := resultOf(t, yaml), resultOf(t, yaml, c.directive)
			if hedged.Amplification > 1.35 || hedged.Availability < bare.Availability-0.03 {
				t.Errorf("%.2f attempts for each call, and availability %.3f against %.3f", hedged.Amplification, hedged.Availability, bare.Availability)
			}
			var slower float64
			for i := 60; i < 90; i++ {
				slower += hedged.Seconds[i].P50 / bare.Seconds[i].P50 / 30
			}
			if slower > 3 {
				t.Errorf("in the last 30s the median is %.1f times that of the bare call", slower)
			}
		})
	}
}

func TestAHedgeThatHelpsIsNotHeldBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ directive, scenario string }{
		{"hedge", "duration: 30s, rate: 100, backend: {latency: {p50: 50ms, p99: 200ms}}"},
		{"hedge", "duration: 1h, rate: 0.2, backend: {latency: {p50: 150ms, p99: 1s}}"},
		{"hedge delay=20ms", "duration: 3s, rate: 3000, backend: {latency: {p50: 50ms, p99: 2s}}"},
		{"hedge delay=0 maxAttempts=3", "duration: 30s, rate: 100, replicas: 20, backend: {latency: {mean: 1s}}"},
		{"hedge", "duration: 30s, rate: 100, backend: {errorRate: 10, latency: {p50: 50ms, p99: 2s}}"},
	} {
		yaml := "{" + c.scenario + "}"
		free, gated := resultOf(t, yaml, c.directive+" budget=1000 budgetFloor=100000"), resultOf(t, yaml, c.directive)
		if gated.Amplification != free.Amplification || gated.P99Seconds >= resultOf(t, yaml).P99Seconds {
			t.Errorf("%v: %.4f attempts for each call, want %.4f; the p99 is %v",
				c, gated.Amplification, free.Amplification, time.Duration(gated.P99Seconds*float64(time.Second)))
		}
	}
}
