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
	// pin returns the key's entry for a call that began under the given settings. It adds the entry if
	// need be, and returns nil if there is no room.
	pin(key string, spec *limiterSpec) *sharedKey
	Unpin(*sharedKey)
	Get(key string) *sharedKey
	// configure applies new settings, and moves keys with their counts to the store or from it.
	configure()
	moveIn(*localKey)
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

func (t *sharedKeyTable) pin(key string, spec *limiterSpec) *sharedKey {
	if e := t.Pin(key); e != nil {
		return e
	}
	g, former := t.limiter.group, t.limiter.localKeys.Get(key) // A call can come before a reload has moved its key.
	return t.Add(key, g.spec().room, func() *sharedKey {
		if latest := t.limiter.specOf(key); latest.usesStore() {
			spec = latest
		}
		// The link keeps the key, which therefore must not lie inside the entry: that could never be freed.
		e := &sharedKey{Key: strings.Clone(key)}
		e.Value = g.core.store.Limiter(new(g.identityOf(e.Key)).inStore(), spec.sharedRate())
		if former != nil {
			t.limiter.carryToStore(&former.Value.Limiter, e.Value)
		}
		if g.scope != g.core.scopes.root {
			runtime.AddCleanup(e, share.Limiter.Close, e.Value) // Nobody closes a scope.
		}
		return e
	})
}

func (t *sharedKeyTable) configure() {
	var unwanted []*sharedKey
	t.Update(func(e *sharedKey) {
		if spec := t.limiter.specOf(e.Key); spec.usesStore() {
			e.Value.Configure(spec.sharedRate())
		} else {
			unwanted = append(unwanted, e)
		}
	})
	for _, e := range unwanted {
		t.moveOut(e)
	}
	if t.limiter.spec.Load().shared {
		for _, local := range t.limiter.localKeys.Entries() {
			t.moveIn(local)
		}
	}
}

// moveIn replaces a key's local permits with a link to the store, if its settings say so.
func (t *sharedKeyTable) moveIn(local *localKey) {
	rl := t.limiter
	if spec := rl.specOf(local.Key); spec.usesStore() {
		if e := t.pin(local.Key, spec); e != nil {
			rl.carryToStore(&local.Value.Limiter, e.Value) // The link may be older than the last local call.
			t.Unpin(e)
			rl.localKeys.Delete(local.Key)
		}
	}
}

// moveOut is the reverse of moveIn.
func (t *sharedKeyTable) moveOut(e *sharedKey) {
	rl := t.limiter
	if rl.specOf(e.Key).rate.Limit > 0 && !e.Value.Idle() {
		if local := rl.pinLocal(e.Key); local != nil {
			rl.carryFromStore(e.Value, &local.Value.Limiter) // The entry may be older than the last shared call.
			rl.localKeys.Unpin(local)
		}
	}
	t.Delete(e.Key)
}
