// Budget shows what retries do to a backend that is down, with and without a budget.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// Stock has one call under two kinds of retry.
type Stock interface {
	//resil:retry maxAttempts=3
	Plain(ctx context.Context) error

	//resil:retry maxAttempts=3 budget=10%
	Budgeted(ctx context.Context) error
}

var errDown = errors.New("down")

type outage struct{ plain, budgeted int }

func (o *outage) Plain(context.Context) error {
	o.plain++
	return errDown
}

func (o *outage) Budgeted(context.Context) error {
	o.budgeted++
	return errDown
}

func main() {
	// A configuration wins over a directive. This one keeps the demonstration short, and within one window.
	cfg, err := resil.NewConfig(
		resil.UseRetry("name=main.Stock.Plain", "waitDuration=0"),
		resil.UseRetry("name=main.Stock.Budgeted", "waitDuration=0", "budgetWindow=1m"),
	)
	if err != nil {
		log.Fatal(err)
	}
	reg, err := resil.NewRegistry(resil.WithConfig(cfg))
	if err != nil {
		log.Fatal(err)
	}
	backend := new(outage)
	stock, err := NewResilientStock(backend, reg)
	if err != nil {
		log.Fatal(err)
	}
	for range 1000 {
		_ = stock.Plain(context.Background())
		_ = stock.Budgeted(context.Background())
	}
	fmt.Printf("1000 calls reached the backend %d times with plain retries, and %d times with a budget\n", backend.plain, backend.budgeted)
}
