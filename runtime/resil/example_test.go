package resil_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func ExampleDo() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	prices, err := reg.Pipeline("prices",
		resil.UseRetry("maxAttempts=3", "waitDuration=100ms"),
		resil.UseCircuitBreaker("slidingWindowSize=20"),
		resil.UseTimeout("timeoutDuration=2s"),
	)
	if err != nil {
		log.Fatal(err)
	}

	attempts := 0
	price, err := resil.Do(context.Background(), prices, func(context.Context) (int, error) {
		if attempts++; attempts < 3 {
			return 0, errors.New("connection reset")
		}
		return 42, nil
	})
	fmt.Println(price, err, attempts)
	// Output: 42 <nil> 3
}

func ExampleDoWithFallback() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	prices, err := reg.Pipeline("prices", resil.UseCircuitBreaker("consecutiveFailures=3"))
	if err != nil {
		log.Fatal(err)
	}

	fetch := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	listPrice := func(_ context.Context, cause error) (int, error) {
		fmt.Println("falling back:", cause)
		return 50, nil
	}
	for range 4 {
		price, err := resil.DoWithFallback(context.Background(), prices, fetch, listPrice)
		fmt.Println(price, err)
	}
	// Output:
	// falling back: connection refused
	// 50 <nil>
	// falling back: connection refused
	// 50 <nil>
	// falling back: connection refused
	// 50 <nil>
	// falling back: resil: circuit breaker "prices": circuit open
	// 50 <nil>
}

func ExampleDoDetached() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	// The bulkhead bounds how many abandoned calls can pile up.
	legacy, err := reg.Pipeline("legacy",
		resil.UseTimeout("timeoutDuration=250ms", "abandon=true"),
		resil.UseBulkhead("maxConcurrentCalls=4"),
	)
	if err != nil {
		log.Fatal(err)
	}

	reply := make(chan string)
	defer close(reply)
	_, err = resil.DoDetached(context.Background(), legacy, func(context.Context) (string, error) {
		return <-reply, nil // hangs, and ignores its context
	}, nil)
	fmt.Println(errors.Is(err, resil.ErrTimeout), err)
	// Output: true resil: timeout "legacy": timed out
}

func ExampleKey() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	quota, err := reg.Pipeline("quota",
		resil.UseRateLimiter("key=tenant", "limitForPeriod=3", "limitRefreshPeriod=24h"),
	)
	if err != nil {
		log.Fatal(err)
	}

	export := func(context.Context) (string, error) { return "done", nil }
	for _, tenant := range []string{"north", "north", "north", "north", "south"} {
		_, err := resil.Do(context.Background(), quota, export, resil.Key("tenant", tenant))
		fmt.Println(tenant, err)
	}
	// Output:
	// north <nil>
	// north <nil>
	// north <nil>
	// north resil: rate limiter "quota": rate limited
	// south <nil>
}

func ExampleCircuitBreaker_Acquire() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	cb, err := reg.CircuitBreaker("mailer")
	if err != nil {
		log.Fatal(err)
	}

	// send reports its outcome later, to a callback.
	send := func(done func(error)) { done(errors.New("mailbox unavailable")) }

	permit, err := cb.Acquire()
	if err != nil {
		log.Fatal(err) // resil.ErrCircuitOpen
	}
	send(permit.Done)
	permit.Done(nil) // Only the first report counts.

	m := cb.Metrics()
	fmt.Println(m.State, m.BufferedCalls, m.FailedCalls)
	// Output: CLOSED 1 1
}

func ExampleCircuitBreaker_TransitionTo() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	cb, err := reg.CircuitBreaker("payments")
	if err != nil {
		log.Fatal(err)
	}

	if err := cb.TransitionTo(resil.StateForcedOpen); err != nil {
		log.Fatal(err)
	}
	_, err = cb.Acquire()
	fmt.Println(cb.State(), errors.Is(err, resil.ErrCircuitOpen))

	cb.Reset()
	fmt.Println(cb.State())
	// Output:
	// FORCED_OPEN true
	// CLOSED
}

func ExampleWithError() {
	errDeclined := errors.New("card declined")

	// A configuration refers to errors by name, and the registry is told what each name means.
	cfg, err := resil.NewConfig(
		resil.UseCircuitBreaker("name=payments", "ignoreErrors=com.acme.CardDeclined"),
	)
	if err != nil {
		log.Fatal(err)
	}
	reg, err := resil.NewRegistry(
		resil.WithConfig(cfg),
		resil.WithError("com.acme.CardDeclined", errDeclined),
	)
	if err != nil {
		log.Fatal(err)
	}
	payments, err := reg.Pipeline("payments", resil.UseCircuitBreaker("consecutiveFailures=3"))
	if err != nil {
		log.Fatal(err)
	}

	for range 4 {
		_, err := resil.Do(context.Background(), payments, func(context.Context) (string, error) { return "", errDeclined })
		fmt.Println(err)
	}
	// Output:
	// card declined
	// card declined
	// card declined
	// card declined
}

func ExampleRegistry_Reload() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	reports, err := reg.Bulkhead("reports")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reports.Metrics().MaxConcurrentCalls)

	cfg, err := resil.NewConfig(resil.UseBulkhead("name=reports", "maxConcurrentCalls=4"))
	if err != nil {
		log.Fatal(err)
	}
	if err := reg.Reload(cfg); err != nil {
		log.Fatal(err) // Nothing has changed.
	}
	fmt.Println(reports.Metrics().MaxConcurrentCalls)
	// Output:
	// 25
	// 4
}

func ExampleRegistry_Subscribe() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	prices, err := reg.Pipeline("prices", resil.UseCircuitBreaker("consecutiveFailures=3"))
	if err != nil {
		log.Fatal(err)
	}

	cancel := reg.Subscribe(func(_ context.Context, e resil.Event) {
		fmt.Println(e.Name, "went from", e.From, "to", e.To)
	}, resil.EventStateTransition)
	defer cancel()

	for range 3 {
		_, err = resil.Do(context.Background(), prices, func(context.Context) (int, error) {
			return 0, errors.New("connection refused")
		})
	}
	fmt.Println(err)
	// Output:
	// prices went from CLOSED to OPEN
	// connection refused
}

// A registry made inside a synctest bubble runs on its fake clock, so this test takes no time.
func TestBreakerRecoversAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg, err := resil.NewRegistry()
		if err != nil {
			t.Fatal(err)
		}
		prices, err := reg.Pipeline("prices", resil.UseCircuitBreaker("consecutiveFailures=5", "waitDurationInOpenState=1m"))
		if err != nil {
			t.Fatal(err)
		}
		call := func(result error) error {
			_, err := resil.Do(t.Context(), prices, func(context.Context) (int, error) { return 0, result })
			return err
		}

		for range 5 {
			_ = call(errors.New("connection refused"))
		}
		if err := call(nil); !errors.Is(err, resil.ErrCircuitOpen) {
			t.Fatalf("got %v, want a refusal", err)
		}
		time.Sleep(time.Minute + time.Second)
		if err := call(nil); err != nil {
			t.Fatalf("got %v after the wait", err)
		}
	})
}
