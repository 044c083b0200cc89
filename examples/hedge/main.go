// Hedge cuts the slow tail of a backend that stalls on one call in twenty.
package main

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// Search finds documents. Searching twice is harmless, as a hedge requires.
type Search interface {
	//resil:hedge delay=20ms budget=10%
	Find(ctx context.Context, query string) ([]string, error)
}

type index struct{ calls atomic.Int64 }

func (ix *index) Find(ctx context.Context, query string) ([]string, error) {
	latency := 2 * time.Millisecond
	if ix.calls.Add(1)%20 == 0 {
		latency = 300 * time.Millisecond
	}
	select {
	case <-time.After(latency):
		return []string{query}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// slowest makes 100 calls, and returns the time of the slowest.
func slowest(search Search) (time.Duration, error) {
	var longest time.Duration
	for range 100 {
		start := time.Now()
		if _, err := search.Find(context.Background(), "tea"); err != nil {
			return 0, err
		}
		longest = max(longest, time.Since(start))
	}
	return longest.Round(time.Millisecond), nil
}

func compare() (string, error) {
	reg, err := resil.NewRegistry()
	if err != nil {
		return "", err
	}
	backend := new(index)
	search, err := NewResilientSearch(backend, reg)
	if err != nil {
		return "", err
	}
	plain, err := slowest(new(index))
	if err != nil {
		return "", err
	}
	hedged, err := slowest(search)
	return fmt.Sprintf("slowest of 100 calls: %v plain, %v hedged, for %d backend calls", plain, hedged, backend.calls.Load()), err
}

func main() {
	report, err := compare()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
}
