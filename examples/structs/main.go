// Command structs guards a struct of its own, a library's client and a function, with no interface.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// Stock is a backend that fails on each odd call.
//
//resil:circuitbreaker name=stock
//resil:timeout
type Stock struct{ calls int }

// Count says how many of an item are left.
//
//resil:retry waitDuration=100ms
func (s *Stock) Count(ctx context.Context, sku string) (int, error) {
	return len(sku), s.send(ctx)
}

func (s *Stock) send(ctx context.Context) error {
	if s.calls++; s.calls%2 == 1 {
		return errors.New("connection reset")
	}
	return ctx.Err()
}

// Web is the standard library's client.
//
//resil:circuitbreaker name=web consecutiveFailures=5
type Web = http.Client

// Rate asks a service that is down for an exchange rate.
//
//resil:timeout timeoutDuration=2s
//resil:fallback=lastRate
func Rate(ctx context.Context, _ string) (float64, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func lastRate(context.Context, string) (float64, error) { return 1.25, nil }

func main() {
	// A configuration wins over a directive. This one keeps the demonstration short.
	cfg, err := resil.NewConfig(resil.UseTimeout("name=main.Rate", "timeoutDuration=10ms"))
	if err != nil {
		log.Fatal(err)
	}
	reg, err := resil.NewRegistry(resil.WithConfig(cfg))
	if err != nil {
		log.Fatal(err)
	}
	stock, stockErr := NewResilientStock(&Stock{}, reg)
	web, webErr := NewResilientWeb(&http.Client{}, reg)
	rate, rateErr := NewResilientRate(reg)
	if err := errors.Join(stockErr, webErr, rateErr); err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	fmt.Println(stock.Count(ctx, "lamp"))
	fmt.Println(rate(ctx, "EUR"))

	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	for call := 1; call <= 6; call++ {
		resp, err := web.Get(gone.URL)
		if err == nil {
			_ = resp.Body.Close()
		}
		if errors.Is(err, resil.ErrCircuitOpen) {
			fmt.Println("the breaker refused call", call)
		}
	}
}
