package simulate

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
)

var printTable = flag.Bool("table", false, "print the comparison in docs/choosing-numbers.md")

func protected(t testing.TB) *Method {
	var directives []string
	for _, part := range settings.ProtectParts() {
		directives = append(directives, part.Directive()+" "+settings.PresetKey+"="+settings.Protect)
	}
	return methodOf(t, directives...)
}

// The built-in values are Resilience4j's. Many of its users leave the bulkhead out.
var (
	resilience4j           = []string{"retry", "circuitbreaker", "timeout", "bulkhead"}
	resilience4jNoBulkhead = resilience4j[:3]
	// .NET's standard handler has another order and another kind of jitter.
	dotNET = []string{
		"retry maxAttempts=4 waitDuration=2s enableExponentialBackoff=true exponentialBackoffMultiplier=2 enableRandomizedWait=true",
		"circuitbreaker failureRateThreshold=10 slidingWindowType=TIME_BASED slidingWindowSize=30 minimumNumberOfCalls=100" +
			" waitDurationInOpenState=5s permittedNumberOfCallsInHalfOpenState=1",
		"timeout timeoutDuration=10s totalTimeout=30s",
		"bulkhead maxConcurrentCalls=1000",
	}
)

func avoidable(r *Report) (n int) {
	for _, s := range r.Scenarios {
		n += s.Avoidable
	}
	return n
}

func sized(rate float64, latency time.Duration) Size {
	return Size{Rate: rate, Latency: latency, Replicas: 1}
}

func TestProtectPassesTheBuiltInScenarios(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]Size{
		"the default size":  DefaultSize,
		"few calls":         sized(3, 20*time.Millisecond),
		"a fast backend":    sized(15, 500*time.Microsecond),
		"a slow backend":    sized(8, 300*time.Millisecond),
		"several replicas":  {Rate: 25, Latency: 80 * time.Millisecond, Replicas: 5},
		"impatient callers": {Rate: 20, Latency: 100 * time.Millisecond, Replicas: 1, Deadline: 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenarios := builtIn(t, size)
			ours := reportOf(t, protected(t), scenarios...)
			if missed := ours.Missed(Thresholds{MaxRecovery: new(15 * time.Second)}); missed != nil {
				t.Error(missed)
			}
			if healthy := resultNamed(t, ours, "healthy"); healthy.Availability != 1 {
				t.Errorf("when healthy, availability is %v and %d calls are refused", healthy.Availability, healthy.Refused)
			}
			if outage := resultNamed(t, ours, "outage"); outage.TroubleAmplification > 1.2 {
				t.Errorf("an outage gets %.2f attempts for each call", outage.TroubleAmplification)
			}
			for _, directives := range [][]string{resilience4j, resilience4jNoBulkhead} {
				// To save time, their failures are counted only until there are enough.
				theirs := 0
				for i := 1; i < len(scenarios) && theirs < 2*avoidable(ours); i++ {
					theirs += avoidable(reportOf(t, methodOf(t, directives...), scenarios[i]))
				}
				if theirs < 2*avoidable(ours) {
					t.Errorf("%d avoidable failures, against %d under %v", avoidable(ours), theirs, directives)
				}
			}
		})
	}
}

func TestProtectRefusesNothingWhenHealthy(t *testing.T) {
	t.Parallel()
	for _, size := range []Size{
		sized(0.1, time.Millisecond), sized(0.2, 2*time.Second), sized(20, 2*time.Second), sized(600, time.Second), sized(5000, time.Millisecond),
		{Rate: 200, Latency: 50 * time.Millisecond, Replicas: 1000},
	} {
		healthy := builtIn(t, size)[0]
		healthy.Duration = min(healthy.Duration, time.Duration(10_000/size.Rate*float64(time.Second)))
		if r := reportOf(t, protected(t), healthy).Scenarios[0]; r.Refused > 0 || r.Availability < 0.995 {
			t.Errorf("%+v: availability is %v, and %d calls are refused", size, r.Availability, r.Refused)
		}
	}
}

func TestProtectEscapesBronsonsFailure(t *testing.T) {
	t.Parallel()
	r := reportOf(t, protected(t), scenarioOf(t, fmt.Sprintf(bronson, "45s", 280, ""))).Scenarios[0]
	if r.recovery() > 15 {
		t.Errorf("the recovery is %s", recoveryText(r.Figures))
	}
}

func TestProtectLetsCallsThroughSoonAfterAnOutage(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 150} {
		// Several lengths, so that no result depends on where in the breaker's wait the outage ends.
		for end := 29; end <= 31; end++ {
			r := reportOf(t, protected(t), scenarioOf(t, fmt.Sprintf(
				"{duration: 40s, rate: 100, replicas: %d, backend: {latency: 50ms}, phases: [{from: 10s, to: %ds, errorRate: 100}]}", replicas, end,
			))).Scenarios[0]
			if r.Avoidable > 130 || r.TroubleAmplification > 1.2 {
				t.Errorf("%d replicas, until %ds: %d avoidable failures, and %.2f attempts for each call", replicas, end, r.Avoidable, r.TroubleAmplification)
			}
		}
	}
}

func TestProtectRetriesForALoneCaller(t *testing.T) {
	t.Parallel()
	const yaml = "{duration: 2h, rate: 0.1, backend: {latency: 50ms, errorRate: 20}}"
	r := reportOf(t, protected(t), scenarioOf(t, yaml)).Scenarios[0]
	near(t, "the availability beside that of an unlimited retry", r.Availability, resultOf(t, yaml, "retry").Availability, 0.005)
}

func TestComparison(t *testing.T) {
	if !*printTable {
		t.Skip("needs -table")
	}
	moreErrors, fewCalls := builtIn(t, DefaultSize)[5], builtIn(t, sized(2, DefaultSize.Latency))[1]
	moreErrors.Name, moreErrors.Phases[0].Change = "20% errors", func(c *Conditions) { c.ErrorRate = 20 }
	fewCalls.Name = "outage at 2 calls a second"
	fleet, slowSpike := builtIn(t, Size{Rate: 100, Replicas: 1000, Latency: DefaultSize.Latency})[1], builtIn(t, sized(5, time.Second))[4]
	fleet.Name, slowSpike.Name = "outage with 1,000 replicas", "spike with a median of 1s"
	others := []*Scenario{moreErrors, fewCalls, fleet, slowSpike}
	for _, row := range []struct {
		name   string
		method *Method
	}{
		{"protect", protected(t)}, {"Resilience4j", methodOf(t, resilience4j...)},
		{"Resilience4j without a bulkhead", methodOf(t, resilience4jNoBulkhead...)}, {".NET", methodOf(t, dotNET...)},
	} {
		for _, scenarios := range [][]*Scenario{builtIn(t, DefaultSize), others} {
			r, err := Simulator{Seed: 1, Seeds: 9}.Run(row.method, scenarios)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Printf("%s: %d avoidable failures\n%s\n", row.name, avoidable(r), r)
		}
	}
}
