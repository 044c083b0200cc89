// Quickstart protects a backend that goes down.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// ErrNotFound is an answer, not a failure.
var ErrNotFound = errors.New("not found")

// Prices looks up what things cost.
//
//resil:circuitbreaker name=prices consecutiveFailures=5
//resil:ignore=ErrNotFound
type Prices interface {
	//resil:retry maxAttempts=3 waitDuration=10ms
	//resil:timeout timeoutDuration=2s
	//resil:fallback=ListPrice
	Price(ctx context.Context, sku string) (int, error)

	ListPrice(ctx context.Context, sku string, cause error) (int, error)
}

type backend struct{ calls int }

func (b *backend) Price(context.Context, string) (int, error) {
	if b.calls++; b.calls > 1 {
		return 0, errors.New("connection refused")
	}
	return 80, nil
}

func (b *backend) ListPrice(context.Context, string, error) (int, error) { return 100, nil }

func main() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	remote := &backend{}
	prices, err := NewResilientPrices(remote, reg) // a Prices too
	if err != nil {
		log.Fatal(err)
	}
	breaker, err := reg.CircuitBreaker("prices")
	if err != nil {
		log.Fatal(err)
	}
	for range 4 {
		price, err := prices.Price(context.Background(), "tea")
		fmt.Printf("price %d, error %v, backend calls %d, breaker %v\n", price, err, remote.calls, breaker.State())
	}
}
