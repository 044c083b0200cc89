// Package balance keeps the instances of a service: it finds them, picks one for each attempt,
// ejects those that fail or turn slow, and closes those that are gone.
package balance

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// Strategy is how a pool picks among the instances that are not ejected.
type Strategy uint8

// The strategies.
const (
	RoundRobin Strategy = iota
	LeastLoaded
	// Priority takes the first instance in the resolver's order.
	Priority
)

// Config is a pool's settings. It is not changed once a pool has it.
type Config struct {
	Strategy        Strategy
	RefreshInterval time.Duration
	ResolveTimeout  time.Duration
	DrainTime       time.Duration
	DrainsInFull    bool // however many clients pile up
	SlowAfter       time.Duration
	Breaker         breaker.Config // of each instance
}

// Observer hears what a pool does, outside its locks.
type Observer interface {
	Added(address string)
	Removed(address string)
	Changed(address string, change breaker.Change)
	// Failed reports an error in dialling or closing an address, or the resolver's if that is empty.
	Failed(address string, err error)
}

// Source is where a pool gets its instances.
type Source[X any] struct {
	Resolve func(context.Context) ([]string, error)
	Dial    func(address string) (X, error)
	// Interruptible returns the context in which a call waits for a refresh, and a function to call
	// afterwards. If that context ends before the call's own, the call goes on with the old list.
	Interruptible func(context.Context) (context.Context, func())
}

// Pool is safe for concurrent use. It runs goroutines only to refresh its list, which a call
// starts, and to close an instance.
type Pool[X any] struct {
	// serving is never empty once Start has succeeded.
	serving atomic.Pointer[lineup[X]]
	config  atomic.Pointer[Config]
	// due is the instant from which a call has to start a refresh or wait for one.
	due      atomic.Int64
	clock    *clock.Clock
	source   Source[X]
	observer Observer
	closed   atomic.Bool

	_    [64]byte // Every call writes turn, and only reads the rest.
	turn atomic.Uint64
	_    [64]byte

	mu       sync.Mutex
	wanted   [][]string // the resolver's last good answer, in tiers
	isWanted map[string]bool
	dialled  map[string]*Instance[X]
	dialling map[string]bool
	// draining holds the removed instances that are still open.
	draining map[string]*Instance[X]
	bitUsers [numBits]int // how many of dialled have each bit
	schedule schedule
	// longestList is the most instances that have been in use at once.
	longestList int
}

// A lineup is the instances in use, in two arrangements. Each is a list of tiers, and a tier gets
// an attempt only if those before it have no instance to offer.
type lineup[X any] struct {
	// tiers are the resolver's, of which most have only one. Each is sorted by address.
	tiers [][]*Instance[X]
	// ranked has a tier for each instance, in the resolver's order.
	ranked [][]*Instance[X]
}

// tiers returns the instances in use, arranged for the strategy.
func (p *Pool[X]) tiers(strategy Strategy) [][]*Instance[X] {
	if strategy == Priority {
		return p.serving.Load().ranked
	}
	return p.serving.Load().tiers
}

// New returns a pool that is empty until Start.
func New[X any](source Source[X], config *Config, c *clock.Clock, observer Observer) *Pool[X] {
	p := &Pool[X]{
		clock: c, source: source, observer: observer,
		dialled: map[string]*Instance[X]{}, dialling: map[string]bool{}, draining: map[string]*Instance[X]{},
	}
	p.serving.Store(new(lineup[X]))
	p.config.Store(config)
	p.due.Store(never)
	p.schedule.running = true
	p.turn.Store(uint64(rand.Uint32())) // Processes that start together do not all begin at one address.
	return p
}

// Start finds the first instances. It fails if there is none, and the pool must then be closed.
func (p *Pool[X]) Start() error {
	if err := p.refresh(); len(p.serving.Load().tiers) == 0 {
		return err
	}
	return nil
}

// Configure applies new settings. Ejections stay, and so do the calls in each window.
func (p *Pool[X]) Configure(config *Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.config.Store(config)
	for _, in := range p.dialled {
		in.breaker.Configure(&config.Breaker)
	}
	p.reschedule()
}

// Status is one address at one instant.
type Status struct {
	Address string
	breaker.Status
}

// Statuses reads the instances in use.
func (p *Pool[X]) Statuses() (all []Status) {
	for _, tier := range p.serving.Load().tiers {
		for _, in := range tier {
			all = append(all, Status{in.address, in.breaker.Status()})
		}
	}
	return all
}
