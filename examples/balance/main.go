// Balance spreads calls over three servers, kills one and slows another, and no caller notices.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
)

//go:generate go tool resilgen

// Quotes gives prices. Asking twice is harmless, as a retry and a hedge require.
//
//resil:balance strategy=ROUND_ROBIN
type Quotes interface {
	//resil:retry maxAttempts=3 waitDuration=50ms
	//resil:hedge delay=50ms maxAttempts=3
	Price(ctx context.Context, symbol string) (string, error)
}

// httpQuotes talks to one server.
type httpQuotes struct {
	address string
	client  http.Client
}

func dial(address string) (Quotes, error) {
	return &httpQuotes{address, http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}}, nil
}

// Close is called by the balancer when the address is gone.
func (q *httpQuotes) Close() error {
	q.client.CloseIdleConnections()
	return nil
}

func (q *httpQuotes) Price(ctx context.Context, symbol string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+q.address+"/"+symbol, nil)
	if err != nil {
		return "", err
	}
	resp, err := q.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if err := resilhttp.Check(resp); err != nil {
		return "", err
	}
	price, err := io.ReadAll(resp.Body)
	return string(price), err
}

const callers, callsEach = 8, 100

// outcome is what the callers and the balancer saw.
type outcome struct {
	calls, errors atomic.Int64
	states        map[string]resil.State // by the server's name
}

func run(ctx context.Context) (*outcome, error) {
	healthy, killed, slowed := startServer(), startServer(), startServer()
	defer healthy.Close()
	defer killed.Close()
	defer slowed.Close()
	names := map[string]string{healthy.address(): "healthy", killed.address(): "killed", slowed.address(): "slowed"}

	reg, err := resil.NewRegistry()
	if err != nil {
		return nil, err
	}
	resolver := resil.StaticResolver(healthy.address(), killed.address(), slowed.address())
	quotes, err := NewBalancedQuotes(resolver, dial, reg)
	if err != nil {
		return nil, err
	}
	defer quotes.Close()

	seen := &outcome{states: map[string]resil.State{}}
	var load sync.WaitGroup
	for range callers {
		load.Go(func() {
			for range callsEach {
				if _, err := quotes.Price(ctx, "TEA"); err != nil {
					seen.errors.Add(1)
					log.Print(err)
				}
				if seen.calls.Add(1) == callers*callsEach/4 {
					slowed.slow.Store(true)
					killed.kill()
				}
			}
		})
	}
	load.Wait()

	for _, snapshot := range reg.Snapshots() {
		if snapshot.Kind == resil.KindBalancer {
			for _, instance := range snapshot.PerKey() {
				seen.states[names[instance.Key]] = instance.Breaker.State
			}
			return seen, nil
		}
	}
	return nil, errors.New("the registry has no balancer")
}

func main() {
	seen, err := run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d calls, %d errors\n", seen.calls.Load(), seen.errors.Load())
	for _, name := range []string{"healthy", "killed", "slowed"} {
		fmt.Printf("the %s server is %s\n", name, seen.states[name])
	}
}
