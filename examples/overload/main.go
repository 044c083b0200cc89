// Overload offers a backend three times what it can serve: bare, behind an adaptive bulkhead, and
// behind a throttle. One call in five has high priority.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

//go:generate go tool resilgen

// Renderer is one backend under two kinds of protection.
type Renderer interface {
	// Queued waits its turn however long the queue, so overload shows as latency.
	//
	//resil:bulkhead type=adaptive
	Queued(ctx context.Context) error

	// Rejecting refuses when its queue is long, so overload shows as errors.
	//
	//resil:throttle
	Rejecting(ctx context.Context) error
}

const (
	workers = 5
	service = 10 * time.Millisecond
	length  = 3 * time.Second
)

type farm struct {
	workers          chan struct{}
	queued, received atomic.Int64
	running          sync.WaitGroup
}

// Queued does the work even if the caller has left by its turn, as most servers do.
func (f *farm) Queued(ctx context.Context) error {
	f.received.Add(1)
	f.queued.Add(1)
	done := make(chan struct{})
	f.running.Go(func() {
		f.workers <- struct{}{}
		f.queued.Add(-1)
		time.Sleep(service)
		<-f.workers
		close(done)
	})
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *farm) Rejecting(ctx context.Context) error {
	if f.queued.Load() >= 2*workers {
		f.received.Add(1)
		return errors.New("too busy")
	}
	return f.Queued(ctx)
}

// outcome counts calls.
type outcome struct{ offered, received, answered, urgent int64 }

func offer(backend *farm, call func(context.Context) error) outcome {
	const offered = 3 * workers * int64(length/service)
	var answered, urgent atomic.Int64
	var callers sync.WaitGroup
	start := time.Now()
	for i := range offered {
		time.Sleep(time.Until(start.Add(time.Duration(i) * length / time.Duration(offered))))
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
			defer cancel()
			if i%5 == 0 {
				ctx = resil.ContextWithPriority(ctx, resil.PriorityHigh)
			}
			if call(ctx) == nil {
				answered.Add(1)
				if i%5 == 0 {
					urgent.Add(1)
				}
			}
		})
	}
	callers.Wait()
	backend.running.Wait()
	return outcome{offered, backend.received.Swap(0), answered.Load(), urgent.Load()}
}

func compare() (bare, adaptive, throttled outcome, err error) {
	reg, err := resil.NewRegistry()
	if err != nil {
		return bare, adaptive, throttled, err
	}
	backend := &farm{workers: make(chan struct{}, workers)}
	renderer, err := NewResilientRenderer(backend, reg)
	if err != nil {
		return bare, adaptive, throttled, err
	}
	return offer(backend, backend.Queued), offer(backend, renderer.Queued), offer(backend, renderer.Rejecting), nil
}

func (o outcome) String() string {
	return fmt.Sprintf("of %d calls the backend received %4d and answered %4d in time, %3d of them urgent", o.offered, o.received, o.answered, o.urgent)
}

func main() {
	fmt.Println("This takes about 15 s.")
	bare, adaptive, throttled, err := compare()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("bare:      %v\nadaptive:  %v\nthrottled: %v\n", bare, adaptive, throttled)
}
