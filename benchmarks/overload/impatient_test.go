package overload_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// withImpatientCallers yields s with each share of impatient callers, and with waits from a
// millisecond to just under the mean time of a call.
func withImpatientCallers(s scenario, shares ...float64) iter.Seq[scenario] {
	return func(yield func(scenario) bool) {
		half, most, nearly := s.mean/2, s.mean*3/4, s.mean*99/100
		for _, s.impatient = range shares {
			for _, s.patience = range [][2]time.Duration{{ms, ms}, {half, half}, {most, most}, {nearly, nearly}, {ms, nearly}} {
				if !yield(s) {
					return
				}
			}
		}
	}
}

func calm(service serviceTime) scenario {
	return scenario{seed: 1, workers: 50, service: service, mean: 100 * ms, load: 0.2, deadline: time.Second, length: 20 * time.Second}
}

func TestImpatientCallersGetNobodyElseRefused(t *testing.T) {
	later := calm(logNormal(0.7))
	later.seed, later.warmUp = 3, 12*time.Second
	for name, protect := range map[string]protection{
		"adaptive bulkhead": adaptiveBulkhead, "breaker": policies(resil.UseCircuitBreaker()), "throttle": policies(resil.UseThrottle()),
	} {
		for _, backend := range []scenario{calm(logNormal(0)), calm(logNormal(0.3)), calm(logNormal(0.7)), later} {
			for s := range withImpatientCallers(backend, 0.08, 0.85, 0.99) {
				if got := s.run(t, protect).normal; got < 0.995 {
					t.Errorf("%s, %+v: %v of the other calls were answered", name, s, got)
				}
			}
		}
	}
}

// balanced spreads the calls over three addresses of the one backend.
func balanced(t *testing.T, reg *resil.Registry) guard {
	dial := func(address string) (string, error) { return address, nil }
	b, err := resil.NewBalancer(resil.NewBuilder(reg, ""), "backend", resil.UseBalancer(), resil.StaticResolver("a", "b", "c"), dial)
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context, call func(context.Context) error) error {
		route := b.Route(nil)
		_, err := resil.Balance(ctx, &route, func(ctx context.Context, _ string) (struct{}, error) { return struct{}{}, call(ctx) })
		return err
	}
}

// With these seeds the first patient caller comes late.
func TestImpatientCallersFromTheStartGetNobodyElseRefused(t *testing.T) {
	for name, protect := range map[string]protection{
		"balancer":          func(t *testing.T) guard { return balanced(t, newRegistry(t)) },
		"adaptive bulkhead": adaptiveBulkhead,
		"breaker":           policies(resil.UseCircuitBreaker()),
	} {
		for _, cold := range []struct {
			seed        uint64
			sigma, load float64
		}{{3, 0, 0.2}, {7, 0.3, 0.2}, {9, 0.7, 0.2}, {23, 0.7, 0.2}, {3, 0, 0.02}, {9, 0.3, 0.02}} {
			backend := calm(logNormal(cold.sigma))
			backend.seed, backend.load, backend.length = cold.seed, cold.load, 40*time.Second
			for s := range withImpatientCallers(backend, 0.95, 0.99) {
				if got := s.run(t, protect).normal; got < 0.995 {
					t.Errorf("%s, %+v: %v of the other calls were answered", name, s, got)
				}
			}
		}
	}
}

func TestLimitRisesAmongImpatientCallers(t *testing.T) {
	cold := manyWorkers(0.8, noChange)
	cold.length /= 2
	want := cold.run(t, adaptiveBulkhead).normal - 0.02
	for s := range withImpatientCallers(cold, 0.08, 0.85, 0.99) {
		if got := s.run(t, adaptiveBulkhead).normal; got < want {
			t.Errorf("%+v: %v of the other calls were answered, want %v", s, got, want)
		}
	}
}

func TestLimitFallsAmongImpatientCallers(t *testing.T) {
	overloaded, hung := tenWorkers(workersHalve), calm(logNormal(0.3))
	overloaded.length = 6 * time.Second
	hung.change, hung.length = outageEnds, 160*time.Second
	for _, test := range []struct {
		scenario
		at time.Duration
	}{{overloaded, overloaded.length - ms}, {hung, hung.length/2 - ms}} {
		for s := range withImpatientCallers(test.scenario, 0.85, 0.99) {
			s.run(t, func(t *testing.T) guard {
				reg := newRegistry(t)
				time.AfterFunc(test.at, func() {
					if limit := reg.Snapshots()[0].Bulkhead.MaxConcurrentCalls; limit > 12 {
						t.Errorf("%+v: the limit is %d", s, limit)
					}
				})
				return pipelineGuard(t, reg, resil.UseBulkhead("type=adaptive"))
			})
		}
	}
}

func TestHangOpensTheBreakerAmongImpatientCallers(t *testing.T) {
	hung := calm(logNormal(0.3))
	hung.change, hung.length = outageEnds, 80*time.Second
	for s := range withImpatientCallers(hung, 0.85) {
		s.run(t, func(t *testing.T) guard {
			reg := newRegistry(t)
			time.AfterFunc(s.length/4+10*time.Second, func() {
				if state := reg.Snapshots()[0].Breaker.State; state != resil.StateOpen {
					t.Errorf("%+v: the breaker is %v", s, state)
				}
			})
			return pipelineGuard(t, reg, resil.UseCircuitBreaker())
		})
	}
}

// Behind a queue, the answers to a few patient callers make all the others seem impatient.
func TestPatientCallersDoNotHideAQueue(t *testing.T) {
	s := tenWorkers(workersHalve)
	s.deadline, s.length = 40*ms, 10*time.Second
	s.impatient, s.patience = 0.01, [2]time.Duration{time.Second, time.Second}
	for s.seed = 1; s.seed <= 10; s.seed++ {
		if r := s.run(t, adaptiveBulkhead); min(r.before, r.after) < 0.8 {
			t.Errorf("seed %d: got %v", s.seed, r)
		}
	}
}
