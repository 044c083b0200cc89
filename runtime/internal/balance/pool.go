// Package balance keeps the instances of a service: it finds them, picks one for each attempt,
// ejects those that fail or turn slow, and closes those that are gone.
package balance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// Config is a pool's settings. It is not changed once a pool has it.
type Config struct {
	LeastLoaded     bool
	RefreshInterval time.Duration
	ResolveTimeout  time.Duration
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
}

// Pool is safe for concurrent use. It runs goroutines only to refresh its list, which a call
// starts, and to close an instance.
type Pool[X any] struct {
	// serving is sorted by address, and is never empty once Start has succeeded.
	serving atomic.Pointer[[]*Instance[X]]
	config  atomic.Pointer[Config]
	// due is the instant from which a call starts a refresh. It is never while one runs.
	due      atomic.Int64
	clock    *clock.Clock
	source   Source[X]
	observer Observer
	closed   atomic.Bool

	_    [64]byte // Every call writes turn, and only reads the rest.
	turn atomic.Uint64
	_    [64]byte

	mu       sync.Mutex
	wanted   []string // the resolver's last good answer, sorted
	dialled  map[string]*Instance[X]
	dialling map[string]bool
	draining map[*Instance[X]]bool // removed, and not closed yet
	marks    [numMarks]int         // how many of dialled have each mark
	schedule schedule
}

// New returns a pool that is empty until Start.
func New[X any](source Source[X], config *Config, c *clock.Clock, observer Observer) *Pool[X] {
	p := &Pool[X]{
		clock: c, source: source, observer: observer,
		dialled: map[string]*Instance[X]{}, dialling: map[string]bool{}, draining: map[*Instance[X]]bool{},
	}
	p.serving.Store(new([]*Instance[X]))
	p.config.Store(config)
	p.due.Store(never)
	p.schedule.running = true
	p.turn.Store(uint64(rand.Uint32())) // Processes that start together do not all begin at one address.
	return p
}

// Start finds the first instances. It fails if there is none, and the pool must then be closed.
func (p *Pool[X]) Start() error {
	if err := p.refresh(); len(*p.serving.Load()) == 0 {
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

// Statuses reads the instances in use, sorted by address.
func (p *Pool[X]) Statuses() []Status {
	serving := *p.serving.Load()
	all := make([]Status, len(serving))
	for i, in := range serving {
		all[i] = Status{in.address, in.breaker.Status()}
	}
	return all
}

// Close closes every instance at once, in use or not, and refuses further picks.
func (p *Pool[X]) Close() error {
	p.mu.Lock()
	p.closed.Store(true)
	p.reschedule()
	stop := p.schedule.stop
	open := slices.AppendSeq(slices.Collect(maps.Values(p.dialled)), maps.Keys(p.draining))
	clear(p.dialled)
	clear(p.draining)
	p.mu.Unlock()

	if stop != nil {
		stop()
	}
	slices.SortFunc(open, func(a, b *Instance[X]) int { return cmp.Compare(a.address, b.address) })
	var errs []error
	for _, in := range open {
		errs = append(errs, in.close())
	}
	return errors.Join(errs...)
}

// closeIfIdle closes a removed instance, unless a call or a live result still needs it.
func (p *Pool[X]) closeIfIdle(in *Instance[X]) {
	if in.calls.Load() != removed || in.results.any() {
		return
	}
	p.mu.Lock()
	ours := p.draining[in]
	delete(p.draining, in)
	p.mu.Unlock()
	if ours {
		go p.discard(in)
	}
}

// discard closes an instance when no caller waits for the error.
func (p *Pool[X]) discard(in *Instance[X]) {
	if err := in.close(); err != nil {
		p.observer.Failed(in.address, err)
	}
}
