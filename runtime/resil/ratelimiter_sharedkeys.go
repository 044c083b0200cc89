package resil

import (
	"runtime"
	"strings"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
)

type sharedKey = keyed.Entry[string, share.Limiter]

// sharedKeys holds the links of a limiter's keys to the store. It is an interface so that only a
// program that calls WithStore links the code of another table.
type sharedKeys interface {
	// place is placeKey for a limiter that has a store.
	place(key string) (*localKey, *sharedKey)
	Pin(key string) *sharedKey
	Unpin(*sharedKey)
	// configure applies new settings, and moves keys with their counts to the store or from it.
	configure()
	Len() int
	Entries() []*sharedKey
}

type sharedKeyTable struct {
	keyed.Table[string, share.Limiter]
	limiter *RateLimiter
}

func newSharedKeyTable(rl *RateLimiter) sharedKeys {
	t := &sharedKeyTable{limiter: rl}
	t.Clock = rl.clock
	t.Expiry = func(shared *share.Limiter, now time.Duration, _ bool) time.Duration {
		return permitSource{shared: *shared}.settledAt(now, rl.spec.Load().rate.Period)
	}
	t.Removed = func(shared *share.Limiter) { (*shared).Close() }
	return t
}

func (t *sharedKeyTable) place(key string) (*localKey, *sharedKey) {
	rl := t.limiter
	rl.moving.Lock()
	defer rl.moving.Unlock()
	if spec := rl.specOf(key); spec.usesStore() {
		return nil, t.moveIn(key, spec)
	}
	return t.moveOut(key), nil
}

// moveIn pins a key's link to the store, and gives it the count of the key's local permits.
func (t *sharedKeyTable) moveIn(key string, spec *limiterSpec) *sharedKey {
	rl, g := t.limiter, t.limiter.group
	former := rl.localKeys.Get(key)
	carry := func(to *sharedKey) {
		var spent share.Spent
		if former != nil {
			spent = former.Value.HandOver(rl.clock.Now())
		}
		takeOver(to.Value, spent)
	}
	e := t.Add(key, g.spec().room, func() *sharedKey {
		if latest := rl.specOf(key); latest.usesStore() {
			spec = latest
		}
		// The link keeps the key, which therefore must not lie inside the entry: that could never be freed.
		e := &sharedKey{Key: strings.Clone(key)}
		e.Value = g.core.store.Limiter(new(g.identityOf(e.Key)).inStore(), spec.sharedRate())
		carry(e) // before any call can find it
		if g.scope != g.core.scopes.root {
			runtime.AddCleanup(e, share.Limiter.Close, e.Value) // Nobody closes a scope.
		}
		return e
	})
	if e != nil {
		carry(e) // An entry that was pinned when it handed over is still in its table.
		if former != nil {
			rl.localKeys.Delete(key)
		}
	}
	return e
}

// moveOut is the reverse of moveIn.
func (t *sharedKeyTable) moveOut(key string) *localKey {
	rl, former := t.limiter, t.Get(key)
	carry := func(to *localKey) {
		var left share.Remainder
		if former != nil {
			left = handOver(former.Value)
		}
		to.Value.TakeOver(left, rl.clock.Now())
	}
	e := rl.localKeys.Add(key, rl.group.spec().room, func() *localKey {
		e := rl.newLocalKey(key)
		if former != nil {
			e.Value.HandOver(rl.clock.Now()) // The link has the count.
			carry(e)
		}
		return e
	})
	if e != nil {
		carry(e)
		if former != nil {
			t.Delete(key)
		}
	}
	return e
}

func (t *sharedKeyTable) configure() {
	rl := t.limiter
	var misplaced []string
	t.Update(func(e *sharedKey) {
		if spec := rl.specOf(e.Key); spec.usesStore() {
			e.Value.Configure(spec.sharedRate())
		} else {
			misplaced = append(misplaced, e.Key)
		}
	})
	if rl.spec.Load().shared {
		for _, e := range rl.localKeys.Entries() {
			if rl.specOf(e.Key).usesStore() {
				misplaced = append(misplaced, e.Key)
			}
		}
	}
	for _, key := range misplaced {
		if rl.specOf(key).rate.Limit == 0 {
			t.Delete(key)
		} else if local, shared := t.place(key); local != nil {
			rl.localKeys.Unpin(local)
		} else if shared != nil {
			t.Unpin(shared)
		}
	}
}
