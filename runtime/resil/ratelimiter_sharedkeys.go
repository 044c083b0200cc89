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
	// configure applies new settings, and drops the keys that no longer use the store.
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

func (t *sharedKeyTable) pin(key string, spec *limiterSpec) *sharedKey {
	if e := t.Pin(key); e != nil {
		return e
	}
	g := t.limiter.group
	return t.Add(key, g.spec().room, func() *sharedKey {
		if latest := t.limiter.specOf(key); latest.usesStore() {
			spec = latest
		}
		// The link keeps the key, which therefore must not lie inside the entry: that could never be freed.
		e := &sharedKey{Key: strings.Clone(key)}
		e.Value = g.core.store.Limiter(new(g.identityOf(e.Key)).inStore(), spec.sharedRate())
		if g.scope != g.core.scopes.root {
			runtime.AddCleanup(e, share.Limiter.Close, e.Value) // Nobody closes a scope.
		}
		return e
	})
}

func (t *sharedKeyTable) configure() {
	var unwanted []string
	t.Update(func(e *sharedKey) {
		if spec := t.limiter.specOf(e.Key); spec.usesStore() {
			e.Value.Configure(spec.sharedRate())
		} else {
			unwanted = append(unwanted, e.Key)
		}
	})
	for _, key := range unwanted {
		t.Delete(key)
	}
}
