// Quickstart protects one backend with one line, and another with policies that it picks itself.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// Shop is a remote service.
//
//resil:protect
type Shop interface {
	GetStock(ctx context.Context, sku string) (int, error)
	Buy(ctx context.Context, sku string) error
}

// flakyShop loses the reply to the first call of each method.
type flakyShop struct{ lookups, sold int }

var errLost = errors.New("connection reset")

func (s *flakyShop) GetStock(context.Context, string) (int, error) {
	if s.lookups++; s.lookups == 1 {
		return 0, errLost
	}
	return 12 - s.sold, nil
}

func (s *flakyShop) Buy(context.Context, string) error {
	if s.sold++; s.sold == 1 {
		return errLost
	}
	return nil
}

func main() {
	reg, err := resil.NewRegistry()
	if err != nil {
		log.Fatal(err)
	}
	remote := &flakyShop{}
	shop, err := NewResilientShop(remote, reg) // a Shop too
	if err != nil {
		log.Fatal(err)
	}
	stock, err := shop.GetStock(context.Background(), "tea")
	fmt.Printf("stock %d, error %v, backend calls %d\n", stock, err, remote.lookups)
	err = shop.Buy(context.Background(), "tea")
	fmt.Printf("sold %d, error %v\n", remote.sold, err)

	showPrices(reg)
}

// ErrNotFound is an answer, not a failure.
var ErrNotFound = errors.New("not found")

// Prices looks up what things cost.
//
//resil:circuitbreaker name=prices consecutiveFailures=5
//resil:ignore=ErrNotFound
type Prices interface {
	//resil:retry maxAttempts=3 waitDuration=100ms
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

func showPrices(reg *resil.Registry) {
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
