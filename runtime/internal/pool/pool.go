// Package pool admits calls as a Java thread pool does: to a core worker, else to the queue,
// else to an extra worker, else not at all.
//
// A worker is only a slot. Goroutines are cheap, so the caller starts one for each call, and an
// idle worker is a timestamp rather than a parked goroutine.
package pool

import (
	"context"
	"sync"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/queue"
)

// Config is a pool's settings.
type Config struct {
	Core, Max, Queue int
	KeepAlive        time.Duration // of idle workers beyond the core
}

// Pool is safe for concurrent use.
type Pool struct {
	clock *clock.Clock

	mu        sync.Mutex
	config    Config
	busy      int
	forced    int             // workers that exist only until the next Release
	idleSince []time.Duration // oldest first
	queue     queue.Queue
}

// New returns a pool with no workers yet.
func New(config Config, c *clock.Clock) *Pool { return &Pool{config: config, clock: c} }

// Acquire takes a worker, after a wait in the queue if need be. It fails when the pool is full
// or ctx ends during the wait.
func (p *Pool) Acquire(ctx context.Context) bool { return p.acquire(ctx, true) }

// TryAcquire is Acquire that fails where it would have to queue.
func (p *Pool) TryAcquire() bool { return p.acquire(context.Background(), false) }

func (p *Pool) acquire(ctx context.Context, mayQueue bool) bool {
	p.mu.Lock()
	p.retire()
	switch idle := len(p.idleSince); {
	case idle > 0:
		p.idleSince = p.idleSince[:idle-1]
	case p.busy < p.config.Core:
	case p.queue.Len() < p.config.Queue && mayQueue:
		ticket := p.queue.Join()
		p.mu.Unlock()
		granted := p.queue.Wait(ctx, &p.mu, ticket, nil)
		if granted && ctx.Err() != nil {
			p.Release()
			return false
		}
		return granted
	case p.queue.Len() < p.config.Queue, p.busy >= p.config.Max:
		p.mu.Unlock()
		return false
	}
	p.busy++
	p.mu.Unlock()
	return true
}

// Force takes a worker even if none is free.
func (p *Pool) Force() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	p.forced++
}

// Release ends a call. Its worker goes on to the first call in the queue, or turns idle.
func (p *Pool) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forced > 0 {
		p.forced--
		p.busy--
		return
	}
	if p.queue.Len() > 0 && p.busy <= p.config.Max {
		p.queue.Grant()
		return
	}
	p.busy--
	p.idleSince = append(p.idleSince, p.clock.Now())
}

// retire ends the idle workers that are beyond the maximum, or beyond the core for too long.
func (p *Pool) retire() {
	for len(p.idleSince) > 0 {
		workers := p.busy + len(p.idleSince)
		if workers <= p.config.Core || workers <= p.config.Max && p.clock.Now()-p.idleSince[0] < p.config.KeepAlive {
			return
		}
		p.idleSince = p.idleSince[1:]
	}
}

// Configure applies new settings. Calls that are running or queued keep their places.
func (p *Pool) Configure(config Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retire()
	p.config = config
	for ; p.queue.Len() > 0 && p.busy < config.Core; p.busy++ {
		p.idleSince = nil
		p.queue.Grant()
	}
}

// Status is the pool at one instant.
type Status struct {
	Config
	Workers, Busy, Queued int
}

// Status reads the pool.
func (p *Pool) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retire()
	return Status{p.config, p.busy + len(p.idleSince), p.busy, p.queue.Len()}
}
