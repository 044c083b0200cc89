// Package pool admits calls as a Java thread pool does: to a core worker, else to the queue,
// else to an extra worker, else not at all.
//
// A worker is only a slot. Goroutines are cheap, so the caller starts one for each call, and an
// idle worker is a timestamp rather than a parked goroutine.
package pool

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// Config is a pool's settings.
type Config struct {
	Core, Max, Queue int
	KeepAlive        time.Duration // of idle workers beyond the core
	MaxStall         time.Duration // how long a queue may stand still; at 0 that follows from the jobs so far
}

// Pool is safe for concurrent use.
type Pool struct {
	clock *clock.Clock

	mu        sync.Mutex
	config    Config
	busy      int
	forced    int             // workers that exist only until the next release
	idleSince []time.Duration // oldest first
	queue     line
	turns     []*line // of the jobs whose nested calls take turns, oldest first
	history   jobHistory

	// deadlocked says that the last dump showed every worker waiting for a queue that cannot move.
	deadlocked atomic.Bool

	// waitsFor counts the calls from inside this pool's jobs that are queued in each other pool.
	waitsFor map[*Pool]int
}

// New returns a pool with no workers yet.
func New(config Config, c *clock.Clock) *Pool {
	return &Pool{config: config, clock: c, history: jobHistory{lastStall: math.MinInt64}}
}

// take takes an idle worker or starts a core one, or else an extra one if that is asked for. p.mu is held.
func (p *Pool) take(extra bool) bool {
	p.retire()
	switch idle := len(p.idleSince); {
	case idle > 0:
		p.idleSince = p.idleSince[:idle-1]
	case p.busy >= p.config.Max, p.busy >= p.config.Core && !extra:
		return false
	}
	p.busy++
	p.queue.stalled = false
	return true
}

// Force takes a worker even if none is free, and returns the function that gives it back.
func (p *Pool) Force() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	p.forced++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.release(p.clock.Now())
	}
}

// release ends a call. Its worker goes on to the first call in the queue, or turns idle. p.mu is held.
func (p *Pool) release(now time.Duration) {
	switch {
	case p.forced > 0:
		p.forced--
		p.busy--
	case p.queue.Len() > 0 && p.busy <= p.config.Max:
		p.grant(&p.queue)
	default:
		p.busy--
		p.idleSince = append(p.idleSince, now)
	}
	p.serveQueue(false)
}

// serveQueue gives every worker that can be had to a queued call, extra ones too if that is asked
// for, and reports whether there was any. Those that are left go to the nested calls that wait for
// a turn. p.mu is held.
func (p *Pool) serveQueue(extra bool) (served bool) {
	for p.queue.Len() > 0 && p.take(extra) {
		p.grant(&p.queue)
		served = true
	}
	for _, l := range p.turns {
		for l.Len() > 0 && p.take(true) {
			l.ownWorkers++
			p.grant(l)
		}
	}
	return served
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
	p.queue.stalled = p.queue.stalled && config.MaxStall == p.config.MaxStall
	p.config = config
	p.serveQueue(false)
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
