package resil

import (
	"context"
	"strings"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/limiter"
)

// A limiter's key is no instance of its own, only an entry in a table of the limiter: one table holds
// local permits and the other links to the store, so that no key takes memory for both. A key is never
// evicted: it stays until the last period that it drew on has ended.

type localKey = keyed.Entry[string, keyPermits]

// keyPermits keeps programs small. The compiler spells out a type argument's fields in the name of
// each generic function, and this has only one.
type keyPermits struct{ limiter.Limiter }

func (rl *RateLimiter) initKeys() {
	rl.localKeys.Clock = rl.clock
	rl.localKeys.Expiry = func(local *keyPermits, _ time.Duration, _ bool) time.Duration { return local.SettledAt() }
	if newKeys := rl.group.core.newSharedKeys; newKeys != nil {
		rl.sharedKeys = newKeys(rl)
	}
}

func (rl *RateLimiter) keyCount() int {
	if rl.sharedKeys == nil {
		return rl.localKeys.Len()
	}
	return rl.localKeys.Len() + rl.sharedKeys.Len()
}

// peek returns the local permits of a call's key if they are easily found. They need no pin for a Take,
// which succeeds only in a period that is still running, while the key cannot be removed.
func (rl *RateLimiter) peek(keyName string, options []CallOption) *limiter.Limiter {
	if key, ok := keyIn(options, keyName); ok {
		if e := rl.localKeys.Peek(key); e != nil {
			return &e.Value.Limiter
		}
	}
	return nil
}

func (rl *RateLimiter) specOf(key string) *limiterSpec {
	return rl.group.spec().forKey(key).blueprint.(*limiterSpec)
}

// acquireForKey is acquire for the call's key.
func (rl *RateLimiter) acquireForKey(ctx context.Context, f *frame, m *member, permits int64) error {
	key, err := m.keyOf(f)
	if err != nil {
		return err
	}
	if !rl.group.spec().forKey(key).enabled {
		return nil
	}
	spec := rl.specOf(key)
	if spec.rate.Limit == 0 {
		id := rl.group.identityOf(strings.Clone(key))
		return id.refuse(ctx, f, EventFailedAcquire) // A key that gets nothing needs no room.
	}
	if spec.shared {
		if e := rl.sharedKeys.Pin(key); e != nil {
			defer rl.sharedKeys.Unpin(e)
			return rl.acquire(ctx, f, rl.sharedAccount(e, spec), permits, 0)
		}
	} else if e := rl.localKeys.Pin(key); e != nil {
		defer rl.localKeys.Unpin(e)
		return rl.acquire(ctx, f, rl.localAccount(e, spec), permits, 0)
	}
	return rl.placeAndAcquire(ctx, f, key, spec, permits, 0)
}

func (rl *RateLimiter) localAccount(e *localKey, spec *limiterSpec) account {
	return account{rl.group.identityOf(e.Key), permitSource{local: &e.Value.Limiter}, spec}
}

func (rl *RateLimiter) sharedAccount(e *sharedKey, spec *limiterSpec) account {
	return account{rl.group.identityOf(e.Key), permitSource{shared: e.Value}, spec}
}

// placeAndAcquire is acquire for a key that is new, or whose count is moving.
func (rl *RateLimiter) placeAndAcquire(ctx context.Context, f *frame, key string, spec *limiterSpec, permits int64, waited time.Duration) error {
	switch local, shared := rl.placeKey(key); {
	case shared != nil:
		defer rl.sharedKeys.Unpin(shared)
		return rl.acquire(ctx, f, rl.sharedAccount(shared, spec), permits, waited)
	case local != nil:
		defer rl.localKeys.Unpin(local)
		return rl.acquire(ctx, f, rl.localAccount(local, spec), permits, waited)
	}
	return rl.group.refuseKey(ctx, f, key, EventFailedAcquire)
}

// placeKey pins the key's entry in the table that its settings name. It adds the entry if need be, and
// moves the count there from the other table. It returns no entry if there is no room.
func (rl *RateLimiter) placeKey(key string) (*localKey, *sharedKey) {
	if rl.sharedKeys != nil {
		return rl.sharedKeys.place(key)
	}
	return rl.localKeys.Add(key, rl.group.spec().room, func() *localKey { return rl.newLocalKey(key) }), nil
}

func (rl *RateLimiter) newLocalKey(key string) *localKey {
	e := keyed.WithOwnKey[keyPermits](key)
	e.Value.Init(rl.specOf(key).rate, rl.clock.Now())
	return e
}

// updateKeys applies new settings.
func (rl *RateLimiter) updateKeys() {
	rl.localKeys.Update(func(e *localKey) { e.Value.Configure(rl.specOf(e.Key).rate, rl.clock.Now()) })
	if rl.sharedKeys != nil {
		rl.sharedKeys.configure()
	}
}

// keyGauge reads one key of a limiter.
type keyGauge struct {
	permitSource
	pins int
	now  time.Duration
}

func (k *keyGauge) addTo(s *Snapshot) {
	m := k.metrics(k.now)
	// The calls that wait are those that have the key pinned. The limiter itself counts them too.
	if s.parts == 0 && k.shared == nil {
		m.WaitingCalls = k.pins
	}
	s.addLimiter(m)
}

func (rl *RateLimiter) eachKey(yield func(string, gauged) bool) {
	gauge := &keyGauge{now: rl.clock.Now()}
	if rl.spec.Load().shared {
		for _, e := range rl.sharedKeys.Entries() {
			if gauge.shared = e.Value; !yield(e.Key, gauge) {
				return
			}
		}
		return
	}
	for _, e := range rl.localKeys.Entries() {
		if gauge.local, gauge.pins = &e.Value.Limiter, e.Pins(); !yield(e.Key, gauge) {
			return
		}
	}
}
