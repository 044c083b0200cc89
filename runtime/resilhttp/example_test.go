package resilhttp_test

import (
	"context"
	"crypto/subtle"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
)

func ExampleCheck() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	fetch := func(client *http.Client, req *http.Request) error {
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := resilhttp.Check(resp); err != nil {
			return fmt.Errorf("orders: %w", err)
		}
		return nil
	}
	req, _ := http.NewRequest(http.MethodGet, server.URL+"/orders/7?token=secret", nil)
	fmt.Println(fetch(server.Client(), req))
	// Output: orders: HTTP 404 Not Found
}

func ExampleNewTransport() {
	server := httptest.NewServer(answering(http.StatusServiceUnavailable))
	defer server.Close()
	reg, _ := resil.NewRegistry()

	outbound, err := reg.Pipeline("outbound",
		resil.UseRetry("maxAttempts=3", "waitDuration=100ms"),
		resil.UseCircuitBreaker("key=host"),
		resil.UseTimeout("timeoutDuration=30s"),
	)
	if err != nil {
		log.Panic(err)
	}
	client := &http.Client{Transport: resilhttp.NewTransport(http.DefaultTransport, outbound)}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", reg.Snapshots()[0].Totals.ExtraAttempts, "retries")
	// Output: 503 Service Unavailable after 2 retries
}

func ExampleRepeatWhen() {
	reg, _ := resil.NewRegistry()
	outbound, _ := reg.Pipeline("outbound", resil.UseRetry())

	transport := resilhttp.NewTransport(nil, outbound, resilhttp.RepeatWhen(func(req *http.Request) bool {
		return resilhttp.Idempotent(req) || req.URL.Path == "/search"
	}))
	defer transport.CloseIdleConnections()
}

func ExampleMiddleware() {
	reg, _ := resil.NewRegistry()
	api := answering(http.StatusOK)
	// A real one reads what the program's sign-in has put in the request's context.
	authenticatedTenant := func(*http.Request) string { return "acme" }

	inbound, err := reg.Pipeline("inbound",
		resil.UseRateLimiter("key=tenant", "limitForPeriod=600", "limitRefreshPeriod=1m", "timeoutDuration=0"),
		resil.UseBulkhead("maxConcurrentCalls=200"),
	)
	if err != nil {
		log.Panic(err)
	}
	protect, err := resilhttp.Middleware(inbound, resilhttp.KeyFrom("tenant", authenticatedTenant))
	if err != nil {
		log.Panic(err)
	}
	handler := protect(api)

	statuses := map[int]int{}
	for range 601 {
		statuses[get(handler, "/").Code]++
	}
	fmt.Println(statuses)
	// Output: map[200:600 429:1]
}

func ExampleHandler() {
	reg, _ := resil.NewRegistry()
	_, _ = reg.Pipeline("orders", resil.UseRetry())
	mux := http.NewServeMux()

	mux.Handle("/actuator/", resilhttp.Handler(reg))

	fmt.Print(get(mux, "/actuator/retries").Body)
	// Output: {"retries":["orders"]}
}

func ExampleWithAuthorizer() {
	reg, _ := resil.NewRegistry()
	_, _ = reg.CircuitBreaker("orders")
	const token = "from the secret store"

	handler := resilhttp.Handler(reg, resilhttp.WithAuthorizer(func(r *http.Request) bool {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
	}))

	req := httptest.NewRequest(http.MethodPost, "/circuitbreakers/orders", strings.NewReader(`{"updateState":"FORCE_OPEN"}`))
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, req)
	fmt.Print(answer.Body)
	// Output: {"circuitBreakerName":"orders","currentState":"FORCED_OPEN","message":"orders is now FORCED_OPEN"}
}

// Events can be had without the handler, from a listener or from a channel.
func Example_events() {
	reg, _ := resil.NewRegistry()
	cb, _ := reg.CircuitBreaker("orders")

	cancel := reg.Subscribe(func(_ context.Context, e resil.Event) {
		fmt.Println(e.Name, e.From, "->", e.To)
	}, resil.EventStateTransition)
	defer cancel()

	stream := reg.Stream(1024, resil.EventNotPermitted, resil.EventTimeout)
	defer stream.Close()

	_ = cb.TransitionTo(resil.StateOpen)
	_, _ = cb.Acquire()
	fmt.Println((<-stream.Events()).Type)
	// Output:
	// orders CLOSED -> OPEN
	// NOT_PERMITTED
}
