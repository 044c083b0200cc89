package resil

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/share"
)

// Store shares rate limits and breaker states among the replicas of a program. Package resilredis
// has one. The method is for the registry alone, and cannot be implemented elsewhere.
type Store interface {
	Sharing() share.Store
}

// WithStore gives the registry the store for the limiters and breakers that say store=redis. All
// others stay in the process. The caller closes the store.
func WithStore(store Store) Option {
	return optionFunc(func(c *core) error {
		if c.store != nil {
			return errors.New("WithStore is given twice")
		}
		if store != nil {
			c.store = store.Sharing()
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

// A link holds an instance's tie to the store, for as long as its settings ask for one.
type link[T interface{ Close() }] struct {
	current atomic.Pointer[T]

	// mu orders a reload and an eviction, which hold different locks.
	mu      sync.Mutex
	retired bool
}

// set opens or closes the tie, unless that has been done.
func (l *link[T]) set(wanted bool, open func() T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch tie := l.current.Load(); {
	case tie == nil && wanted && !l.retired:
		opened := open()
		l.current.Store(&opened)
	case tie != nil && !wanted:
		l.current.Store(nil)
		(*tie).Close()
	}
}

// retire closes the tie for good.
func (l *link[T]) retire() {
	l.mu.Lock()
	l.retired = true
	l.mu.Unlock()
	l.set(false, nil)
}

// inStore describes the instance to the store. Only a base reports on the store's health, so that
// an outage is one event however many keys there are.
func (id *identity) inStore() share.Instance {
	in := share.Instance{Name: id.group.def.id.name, Scope: id.group.scope, Key: id.key, PerKey: id.perKey}
	if !id.perKey {
		in.Health = func(err error) {
			if err != nil {
				id.emit(context.Background(), Event{Type: EventStoreLost, Err: err})
			} else {
				id.note(context.Background(), EventStoreRecovered)
			}
		}
	}
	return in
}

func (rl *RateLimiter) share(s *limiterSpec) {
	rate := share.Rate{Limit: s.limit, Period: s.period, LocalShare: s.localShare}
	rl.permits.shared.set(s.shared, func() share.Limiter { return rl.group.core.store.Limiter(rl.inStore(), rate) })
	if shared := rl.permits.shared.current.Load(); shared != nil {
		(*shared).Configure(rate)
	}
}

func (cb *CircuitBreaker) share(s *breakerSpec) {
	if !s.shared {
		cb.machine.Share(nil)
	}
	cb.shared.set(s.shared, func() share.Breaker {
		peers := cb.group.core.store.Breaker(cb.inStore(), cb.machine.CatchUp)
		cb.machine.Share(peers)
		return peers
	})
}
