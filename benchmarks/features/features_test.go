package features

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
	"github.com/resilgen/resilgen/runtime/resilotel"
	"github.com/resilgen/resilgen/runtime/resilprom"
)

var errBackend = errors.New("backend failed")

// backend answers at once. Window fails the calls whose id is negative.
type backend struct{ body io.ReadCloser }

func (backend) Window(_ context.Context, id int) (int, error) {
	if id < 0 {
		return 0, errBackend
	}
	return id, nil
}

func (backend) Waiting(_ context.Context, id int) (int, error) {
	runtime.Gosched() // so that the others find the slot taken
	return id, nil
}

func (b backend) Live(ctx context.Context) (io.ReadCloser, error) {
	ctx.Done()
	return b.body, nil
}

func (backend) Pooled(_ context.Context, id int) (int, error)     { return id, nil }
func (backend) Abandoning(_ context.Context, id int) (int, error) { return id, nil }
func (backend) Keyed(context.Context, string) (int, error)        { return 0, nil }
func (backend) Hedged(_ context.Context, id int) (int, error)     { return id, nil }
func (backend) Budgeted(_ context.Context, id int) (int, error)   { return id, nil }
func (backend) Throttled(_ context.Context, id int) (int, error)  { return id, nil }
func (backend) Adaptive(_ context.Context, id int) (int, error)   { return id, nil }
func (backend) Cached(context.Context, string) (int, error)       { return 0, nil }
func (backend) Failing(context.Context, int) (int, error)         { return 0, errBackend }
func (backend) Load(context.Context, string) ([8]int, error)      { return [8]int{}, nil }

func (backend) Many(_ context.Context, id int) (int, string, []byte, float64, bool, error) {
	return id, "", nil, 0, true, nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func registry(config ...resil.Policy) *resil.Registry {
	return must(resil.NewRegistry(resil.WithConfig(must(resil.NewConfig(config...)))))
}

func service(config ...resil.Policy) *ResilientService {
	return must(NewResilientService(backend{io.NopCloser(strings.NewReader(""))}, registry(config...)))
}

// timeCalls times call from the given number of goroutines for each CPU.
func timeCalls(b *testing.B, goroutines int, call func(ctx context.Context, i int) error) {
	b.ReportAllocs()
	b.SetParallelism(goroutines)
	var started atomic.Int64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		for i := int(started.Add(7919)); pb.Next(); i++ {
			if err := call(ctx, i); err != nil && !errors.Is(err, errBackend) {
				b.Error(err)
				return
			}
		}
	})
}

func byID(method func(context.Context, int) (int, error)) func(context.Context, int) error {
	return func(ctx context.Context, i int) error {
		_, err := method(ctx, i)
		return err
	}
}

func BenchmarkWindow(b *testing.B) {
	for _, kind := range []string{"COUNT_BASED", "TIME_BASED"} {
		for _, size := range []int{10, 100_000} {
			for _, failures := range []int{0, 10} {
				b.Run(fmt.Sprintf("%s/size=%d/failures=%d%%", kind, size, failures), func(b *testing.B) {
					s := service(resil.UseCircuitBreaker("name=window", "slidingWindowType="+kind, "slidingWindowSize="+strconv.Itoa(size)))
					timeCalls(b, 1, func(ctx context.Context, i int) error {
						if failures > 0 && i%failures == 0 {
							i = -1
						}
						_, err := s.Window(ctx, i)
						return err
					})
				})
			}
		}
	}
}

func BenchmarkPolicies(b *testing.B) {
	s := service()
	for _, policy := range []struct {
		name       string
		goroutines int
		method     func(context.Context, int) (int, error)
	}{
		{"waiting/callers=2", 2, s.Waiting},
		{"waiting/callers=1000", 1000, s.Waiting},
		{"pool/callers=1", 1, s.Pooled},
		{"pool/callers=1000", 1000, s.Pooled},
		{"abandon", 1, s.Abandoning},
		{"hedge", 1, s.Hedged},
		{"budget", 1, s.Budgeted},
		{"throttle", 1, s.Throttled},
		{"adaptive", 1, s.Adaptive},
		{"three failures and a fallback", 1, s.Failing},
	} {
		b.Run(policy.name, func(b *testing.B) { timeCalls(b, policy.goroutines, byID(policy.method)) })
	}
}

func BenchmarkLiveResult(b *testing.B) {
	s := service()
	timeCalls(b, 1, func(ctx context.Context, _ int) error {
		body, err := s.Live(ctx)
		if err != nil {
			return err
		}
		return body.Close()
	})
}

// BenchmarkKeys goes through the keys in a scattered order. With more keys than room, most calls evict.
func BenchmarkKeys(b *testing.B) {
	for _, size := range []struct{ keys, room int }{{10, 10}, {100_000, 100_000}, {100_000, 1000}} {
		hosts := make([]string, size.keys)
		for i := range hosts {
			hosts[i] = fmt.Sprintf("host-%d.example.test", i)
		}
		room := strconv.Itoa(size.room)
		s := service(resil.UseCircuitBreaker("name=keyed", "maxKeys="+room), resil.UseCache("name=cached", "maxEntries="+room))
		for _, feature := range []struct {
			name   string
			method func(context.Context, string) (int, error)
		}{{"breaker", s.Keyed}, {"cache", s.Cached}} {
			for _, host := range hosts {
				must(feature.method(context.Background(), host))
			}
			b.Run(fmt.Sprintf("%s/keys=%d/room=%d", feature.name, size.keys, size.room), func(b *testing.B) {
				timeCalls(b, 1, func(ctx context.Context, i int) error {
					_, err := feature.method(ctx, hosts[uint32(i)*2654435761%uint32(len(hosts))])
					return err
				})
			})
		}
	}
}

func BenchmarkBalancer(b *testing.B) {
	for _, instances := range []int{3, 1000} {
		addresses := make([]string, instances)
		for i := range addresses {
			addresses[i] = strconv.Itoa(i)
		}
		b.Run("instances="+strconv.Itoa(instances), func(b *testing.B) {
			s := must(NewBalancedBalanced(resil.StaticResolver(addresses...), func(string) (Balanced, error) { return backend{}, nil }, registry()))
			defer s.Close()
			timeCalls(b, 1, byID(s.Window))
		})
	}
}

// BenchmarkFourPolicies times the headline's policies on other shapes of method, through the
// stand-alone API, and with each observer attached.
func BenchmarkFourPolicies(b *testing.B) {
	b.Run("five results", func(b *testing.B) {
		s := service()
		timeCalls(b, 1, func(ctx context.Context, i int) error {
			_, _, _, _, _, err := s.Many(ctx, i)
			return err
		})
	})
	b.Run("resil.Do", func(b *testing.B) {
		p := must(registry().Pipeline("p",
			resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseRateLimiter("limitForPeriod=1000000000"), resil.UseBulkhead()))
		timeCalls(b, 1, func(ctx context.Context, i int) error {
			_, err := resil.Do(ctx, p, func(context.Context) (int, error) { return i, nil })
			return err
		})
	})
	for _, observer := range []struct {
		name   string
		attach func(*resil.Registry)
	}{
		{"generic", func(*resil.Registry) {}},
		{"generic with Prometheus", func(reg *resil.Registry) { prometheus.NewRegistry().MustRegister(resilprom.NewCollector(reg)) }},
		{"generic with OpenTelemetry", func(reg *resil.Registry) {
			provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
			must(resilotel.RegisterMetrics(reg, provider))
		}},
		{"generic with the HTTP handler", func(reg *resil.Registry) { resilhttp.Handler(reg) }},
		{"generic with a listener to everything", func(reg *resil.Registry) { reg.Subscribe(func(context.Context, resil.Event) {}) }},
	} {
		b.Run(observer.name, func(b *testing.B) {
			reg := registry()
			observer.attach(reg)
			s := must(NewResilientStore[string, [8]int](backend{}, reg))
			timeCalls(b, 1, func(ctx context.Context, _ int) error {
				_, err := s.Load(ctx, "key")
				return err
			})
		})
	}
}

func BenchmarkRegistry(b *testing.B) {
	for _, instances := range []int{10, 10_000} {
		reg := registry()
		entries := make([]resil.Policy, instances)
		for i := range entries {
			name := strconv.Itoa(i)
			must(reg.CircuitBreaker(name))
			entries[i] = resil.UseCircuitBreaker("name="+name, "slidingWindowSize=50")
		}
		configs := [2]*resil.Config{must(resil.NewConfig(entries...)), nil}
		b.Run("reload/instances="+strconv.Itoa(instances), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if err := reg.Reload(configs[i%2]); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("snapshots/instances="+strconv.Itoa(instances), func(b *testing.B) {
			for b.Loop() {
				reg.Snapshots()
			}
		})
	}
	b.Run("constructor", func(b *testing.B) {
		reg := registry()
		for b.Loop() {
			must(NewResilientStore[string, [8]int](backend{}, reg))
		}
	})
}
