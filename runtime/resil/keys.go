package resil

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
)

const (
	// longestKey bounds the memory of a key, which may come from a request. A longer one is digested.
	longestKey = 256
	// mostIdleKeys is how many keys of a limiter or a bulkhead are kept although they hold nothing back.
	mostIdleKeys = 10_000
	// shortestMemory is the least time for which what was learnt about a key or a scope outlives its last call.
	shortestMemory = 10 * time.Minute
)

// storedKey returns the form in which a key is kept.
func storedKey(key string) string {
	if len(key) > longestKey {
		return fmt.Sprintf("%s...%x", strings.ToValidUTF8(key[:longestKey/4], ""), sha256.Sum256([]byte(key)))
	}
	return key
}

// keyIn returns the value of the key called name among a call's options.
func keyIn(options []CallOption, name string) (string, bool) {
	for i := range options {
		if value, ok := callopt.Option(options[i]).Key(name); ok {
			return value, true
		}
	}
	return "", false
}

// keyOf returns the call's value for the member's key.
func (m *member) keyOf(f *frame) (string, error) {
	key, ok := keyIn(f.options, m.key)
	if !ok {
		f.origin = fromBarrier
		return "", m.group.def.id.errorf("the call needs the option resil.Key(%q, value)", m.key)
	}
	return storedKey(key), nil
}

// keyRoom returns how many keys an instance with the given values holds.
func keyRoom(policy settings.Policy, v settings.Values) keyed.Room {
	most := int(v.Int("maxKeys"))
	if kinds[policy].enforcesLimit {
		return keyed.Room{Most: most, Usual: min(most, mostIdleKeys)}
	}
	return keyed.Room{Most: most, Usual: most}
}

// keyMemory returns how long the instance of a key outlives its last call: no less than any wait or
// window that its values give. A bulkhead with a fixed limit has nothing to remember.
func keyMemory(policy settings.Policy, v settings.Values) time.Duration {
	if kinds[policy].enforcesLimit && v["type"].Text != "adaptive" {
		return 0
	}
	memory := shortestMemory
	for _, s := range policy.Settings() {
		if s.Type == settings.Duration {
			memory = max(memory, v.Duration(s.Key))
		}
	}
	if v["slidingWindowType"].Text == "TIME_BASED" {
		memory = max(memory, time.Duration(v.Int("slidingWindowSize"))*time.Second)
	}
	return memory
}

// keyExpiry says when the instance of a key is forgotten.
func (g *group) keyExpiry(in *instance, now time.Duration, used bool) time.Duration {
	switch worth := (*in).worth(); {
	case worth == keyed.Fixed:
		return keyed.Never
	case used || worth == keyed.Busy:
		return now + g.spec().memory
	}
	return now
}

// retire stops whatever a forgotten instance has running.
func retire(in *instance) {
	if running, ok := (*in).(interface{ retire() }); ok {
		running.retire()
	}
}

type instanceEntry = keyed.Entry[string, instance]

// A pin keeps a key's instance from being forgotten. Its zero value holds nothing.
type pin struct {
	table *keyed.Table[string, instance] // nil if the instance serves only one call
	entry *instanceEntry
}

func (p pin) release() {
	switch {
	case p.table != nil:
		p.table.Unpin(p.entry)
	case p.entry != nil:
		retire(&p.entry.Value)
	}
}

// enabled reports whether the policy is switched on for any of the member's calls.
func (m *member) enabled() bool {
	s := m.group.spec()
	return s.enabled || m.key != "" && s.someKeyEnabled
}

// pin returns the member's instance for one call, or nil if the policy is switched off for its key.
//
// Keys never share an instance. Where there is no room for a key's own, a limit cannot be kept, so the
// call is refused. Any other policy only helps, so the call gets an instance that ends with it.
func (m *member) pin(ctx context.Context, f *frame) (instance, pin, error) {
	g := m.group
	if m.key == "" {
		return g.base, pin{}, nil
	}
	key, err := m.keyOf(f)
	if err != nil {
		return nil, pin{}, err
	}
	if !g.spec().forKey(key).enabled {
		return nil, pin{}, nil
	}
	if held := g.pin(key, 1); held.entry != nil {
		if lost := g.displaced.Load(); lost != nil && g.displaced.CompareAndSwap(lost, nil) {
			id := g.identityOf(*lost)
			id.announceNoRoom(ctx, ErrTooManyKeys)
		}
		return held.entry.Value, held, nil
	}
	if kinds[g.def.id.policy].enforcesLimit {
		return nil, pin{}, g.refuseKey(ctx, f, key, EventCallRejected)
	}
	alone := g.newEntry(key)
	id := g.identityOf(alone.Key)
	id.announceNoRoom(ctx, ErrTooManyKeys)
	return alone.Value, pin{entry: alone}, nil
}

// pin pins the instance of a stored key. It holds nothing if the key is new, and maxKeys times factor
// are in use.
func (g *group) pin(key string, factor int) pin {
	e := g.byKey.Pin(key)
	if e == nil {
		room := g.spec().room
		room.Most *= factor
		e = g.byKey.Add(key, room, func() *instanceEntry { return g.newEntry(key) })
	}
	if e == nil {
		return pin{}
	}
	return pin{&g.byKey, e}
}

func (g *group) newEntry(key string) *instanceEntry {
	own := strings.Clone(key) // The key may be a slice of something large.
	return &instanceEntry{Key: own, Value: g.spec().forKey(own).blueprint.create(g.identityOf(own))}
}

// keep pins once more an instance that the caller has pinned.
func (id *identity) keep() pin {
	if !id.perKey {
		return pin{}
	}
	return id.group.pin(id.key, 1)
}

// keptUntil returns release, extended to keep the instance until it is called. The caller has the
// instance pinned already.
func (id *identity) keptUntil(release func()) func() {
	if !id.perKey {
		return release
	}
	held := id.keep()
	return func() {
		release()
		held.release()
	}
}

// refuseKey refuses a call because there is no room for its key. t is the policy's usual event for a refusal.
func (g *group) refuseKey(ctx context.Context, f *frame, key string, t EventType) error {
	policy, id := g.def.id.policy, g.identityOf(strings.Clone(key))
	err := &policyError{policy, g.def.id.name, noRoomError{kinds[policy].err}}
	id.announceNoRoom(ctx, err)
	_ = id.refuse(ctx, f, t) // Its error does not say why.
	return err
}

// noRoomError is a policy's refusal that matches ErrTooManyKeys too.
type noRoomError struct{ refusal error }

func (e noRoomError) Error() string { return e.refusal.Error() + ": " + ErrTooManyKeys.Error() }

func (e noRoomError) Unwrap() error { return e.refusal }

func (noRoomError) Is(target error) bool { return target == ErrTooManyKeys }

func (id *identity) announceNoRoom(ctx context.Context, err error) {
	id.emit(ctx, Event{Type: EventMaxKeysReached, Err: err, Limit: id.group.spec().room.Most})
}

// keyCount returns the number of keys held.
func (g *group) keyCount() int {
	if rl, ok := g.base.(*RateLimiter); ok {
		return rl.keyCount()
	}
	return g.byKey.Len()
}

// eachKey gives each key with what serves it, which is valid only until the next is given.
func (g *group) eachKey(yield func(string, gauged) bool) {
	if rl, ok := g.base.(*RateLimiter); ok {
		rl.eachKey(yield)
		return
	}
	for _, e := range g.byKey.Entries() {
		if !yield(e.Key, e.Value) {
			return
		}
	}
}
