package resil

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"weak"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
)

// Store shares rate limits and breaker states among the replicas of a program. Package resilredis
// has one. It cannot be implemented elsewhere.
type Store interface{ sharer }

type sharer interface{ Sharing() share.Store }

// WithStore gives the registry the store for the limiters and breakers that say store=redis. All
// others stay in the process. The caller closes the store.
func WithStore(store Store) Option {
	return optionFunc(func(c *core) error {
		if c.store != nil {
			return errors.New("WithStore is given twice")
		}
		if store != nil {
			c.store, c.newSharedKeys = store.Sharing(), newSharedKeyTable
		}
		if c.store == nil {
			return errors.New("WithStore: the store is nil")
		}
		return nil
	})
}

func isShared(v settings.Values) bool { return v.Text("store") == "redis" }

func (c *core) checkStore(v settings.Values) error {
	if isShared(v) && c.store == nil {
		return v["store"].Errorf("store is redis, but the registry has no store; pass one from package resilredis to resil.WithStore")
	}
	return nil
}

// A link holds an instance's tie to the store, for as long as its settings ask for one. Only one
// goroutine at a time changes it: core.mu guards that of a base, and the table's lock that of a key.
type link[T interface{ Close() }] struct{ current atomic.Pointer[T] }

// set opens or closes the tie of an instance of g, unless that has been done.
func (l *link[T]) set(g *group, wanted bool, open func() T) {
	switch tie := l.current.Load(); {
	case tie == nil && wanted:
		opened := open()
		tie = new(opened)
		l.current.Store(tie)
		if g.scope != g.core.scopes.root {
			runtime.AddCleanup(tie, T.Close, opened) // Nobody closes a scope.
		}
	case tie != nil && !wanted:
		l.current.Store(nil)
		(*tie).Close()
	}
}

// close closes the tie of an instance that is forgotten.
func (l *link[T]) close() {
	if tie := l.current.Load(); tie != nil {
		(*tie).Close()
	}
}

// inStore describes the instance to the store. Only a base reports on the store's health, so that
// an outage is one event however many keys there are.
func (id *identity) inStore() share.Instance {
	in := share.Instance{Name: id.group.def.id.name, Scope: id.group.scope.name, Key: id.key, PerKey: id.perKey}
	if !id.perKey {
		id.group.storeErr.Store(nil) // A new link reports only the changes from good health.
		base := weak.Make(id)        // The store must not keep a scope alive.
		in.Health = func(err error) {
			if id := base.Value(); id != nil {
				id.noteStoreHealth(err)
			}
		}
	}
	return in
}

func (id *identity) noteStoreHealth(err error) {
	if id.group.storeErr.Store(&err); err != nil {
		id.emit(context.Background(), Event{Type: EventStoreLost, Err: err})
	} else {
		id.note(context.Background(), EventStoreRecovered)
	}
}

// storeError returns why the group is without the store that it should share through, or nil.
func (g *group) storeError() error {
	if err := g.storeErr.Load(); err != nil && isShared(g.spec().values) {
		return *err
	}
	return nil
}

func (s *limiterSpec) sharedRate() share.Rate {
	return share.Rate{Limit: s.rate.Limit, Period: s.rate.Period, LocalShare: s.localShare}
}

// share moves the count of calls without a key to the store or from it, as s says.
func (rl *RateLimiter) share(s *limiterSpec) {
	rl.moving.Lock()
	defer rl.moving.Unlock()
	if shared := rl.shared.current.Load(); shared != nil && s.usesStore() {
		(*shared).Configure(s.sharedRate())
	} else if shared != nil {
		rl.local.TakeOver(handOver(*shared), rl.clock.Now())
	}
	rl.shared.set(rl.group, s.usesStore(), func() share.Limiter {
		shared := rl.group.core.store.Limiter(rl.inStore(), s.sharedRate())
		takeOver(shared, rl.local.HandOver(rl.clock.Now()))
		return shared
	})
}

// takeOver has the store count what was spent locally, so that a change of store gives no second allowance.
func takeOver(shared share.Limiter, spent share.Spent) {
	if store, ok := shared.(share.Handover); ok {
		store.TakeOver(spent)
	}
}

// handOver is the reverse of takeOver.
func handOver(shared share.Limiter) share.Remainder {
	if store, ok := shared.(share.Handover); ok {
		return store.HandOver()
	}
	return share.Remainder{}
}

func (cb *CircuitBreaker) share(s *breakerSpec) {
	if !s.shared {
		cb.machine.Share(nil)
	}
	cb.shared.set(cb.group, s.shared, func() share.Breaker {
		machine := weak.Make(&cb.machine)
		peers := cb.group.core.store.Breaker(cb.inStore(), func() {
			if m := machine.Value(); m != nil {
				m.CatchUp()
			}
		})
		cb.machine.Share(peers)
		return peers
	})
}
