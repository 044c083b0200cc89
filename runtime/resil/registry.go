package resil

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// Registry holds a configuration and the named instances of each policy. It runs no goroutine and
// needs no closing. A nil *Registry stands for [Default].
type Registry struct {
	core  *core
	scope *scope
}

// core is what a registry and its scopes share.
type core struct {
	clock  *clock.Clock
	events hub
	drain  drain
	config atomic.Pointer[settings.Config]
	// version is raised after each change that plans depend on: to settings, or to who listens.
	version       atomic.Uint32
	named         map[string]Named              // fixed once NewRegistry returns
	classifiers   []func(error) Class           // likewise
	store         share.Store                   // likewise; nil without WithStore
	newSharedKeys func(*RateLimiter) sharedKeys // likewise
	rehearsal     Rehearsal                     // likewise; nil outside a test
	allowsFaults  bool                          // likewise
	// loadFirst loads the configuration of WithConfig, once every option has been applied. Being a
	// function, it lets the linker leave the checks of a configuration out of programs that have none.
	loadFirst func() error

	// mu guards the definitions. No call takes it.
	mu      sync.Mutex
	byID    map[instanceID]*definition
	defined []*definition // in the order they were made
	// misnamed has the entries whose names read as a scope or a key of another instance, by that instance.
	misnamed map[instanceID][]string
	// pipelines has the name of each, if the registry allows faults.
	pipelines map[string]bool
	unused    unusedLog

	scopes scopeSet
}

// Option configures [NewRegistry].
type Option interface{ applyTo(*core) error }

type optionFunc func(*core) error

func (f optionFunc) applyTo(c *core) error { return f(c) }

// WithConfig gives the registry its first configuration.
func WithConfig(cfg *Config) Option {
	return optionFunc(func(c *core) error {
		c.loadFirst = func() error { return c.load(cfg) }
		return nil
	})
}

// WithSeed makes the jitter of retries and breakers, and a throttle's choice of calls, follow from a
// seed. It is for tests and simulations: replicas with one seed would retry in step.
func WithSeed(seed uint64) Option {
	return optionFunc(func(c *core) error {
		c.clock.Seed(seed)
		return nil
	})
}

// NewRegistry returns a registry. It fails if the configuration names an error or a function that
// no option gives a meaning to.
func NewRegistry(options ...Option) (*Registry, error) {
	c := &core{
		clock: clock.New(),
		named: map[string]Named{},
		byID:  map[instanceID]*definition{},
	}
	c.scopes.init(c)
	var errs []error
	for _, option := range options {
		errs = append(errs, option.applyTo(c))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("resil: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.config.Store(new(settings.Config))
	c.version.Store(1) // A pipeline that has no plan yet has version 0.
	if c.loadFirst != nil {
		if err := c.loadFirst(); err != nil {
			return nil, err
		}
	}
	return &Registry{core: c, scope: c.scopes.root}, nil
}

var defaultRegistry = sync.OnceValue(func() *Registry {
	r, _ := NewRegistry() // Only an option can make it fail.
	return r
})

// Default returns the process-wide registry. It starts with no configuration; see [Registry.Reload].
func Default() *Registry { return defaultRegistry() }

func (r *Registry) orDefault() *Registry {
	if r == nil {
		return Default()
	}
	return r
}

// Scope returns a view of the registry with the same settings and separate instances, for a second
// implementation of one interface. Equal names give the same scope, and a scope of a scope is
// called "outer/inner". Reloads, events and snapshots cover all scopes, whichever is asked.
//
// A scope needs no closing. It is freed once nothing refers to it, it has had no call for 10 to 20
// minutes, and none of its limiters and breakers is holding calls back.
func (r *Registry) Scope(name string) *Registry {
	r = r.orDefault()
	switch {
	case name == "":
		return r
	case r.scope.name != "":
		name = r.scope.name + "/" + name
	}
	return &Registry{core: r.core, scope: r.core.scopes.named(name)}
}

// instanceOf returns the named instance of a policy, creating it from the settings if need be.
func instanceOf[I instance](r *Registry, policy settings.Policy, name string) (in I, err error) {
	groups, err := r.orDefault().declare("", name, []Policy{use(policy, nil)})
	if err != nil {
		return in, fmt.Errorf("resil: %w", err)
	}
	groups[0].scope.use()
	return groups[0].base.(I), nil
}
