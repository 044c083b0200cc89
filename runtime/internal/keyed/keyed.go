// Package keyed holds a bounded number of values, one for each key, and chooses which to forget.
package keyed

import (
	"sync"
	"sync/atomic"
)

// Worth says how much would be lost if a value were forgotten.
type Worth uint8

// The degrees of worth.
const (
	Blank Worth = iota // no different from a new value
	Used               // remembers something
	Spent              // would refuse its next call
	Busy               // is running or refusing calls; never forgotten
)

// Entry is a key and its value.
type Entry[K comparable, V any] struct {
	Key     K
	Value   V
	hash    uint64
	place   int                         // in entries
	next    atomic.Pointer[Entry[K, V]] // in the index
	pins    atomic.Int32                // -1 once evicted
	revisit atomic.Bool                 // used again since the hand last passed
}

// Unpin lets the entry be evicted again.
func (e *Entry[K, V]) Unpin() { e.pins.Add(-1) }

func (e *Entry[K, V]) pin() bool {
	for {
		pins := e.pins.Load()
		if pins < 0 {
			return false
		}
		if e.pins.CompareAndSwap(pins, pins+1) {
			return true
		}
	}
}

// Table is safe for concurrent use, and finds a known key without a lock.
type Table[K comparable, V any] struct {
	// Worth must be set before first use. It is called with the table locked.
	Worth func(V) Worth
	// Evicted, if set before first use, is told of each value that is forgotten. The table is locked.
	Evicted func(V)

	index index[K, V]

	mu      sync.Mutex
	entries []*Entry[K, V]
	hand    int
}

// Peek returns the key's entry, unpinned, or nil. Like Pin it may miss a key while another is being
// added; Add does not.
func (t *Table[K, V]) Peek(key K) *Entry[K, V] {
	e := t.index.find(key)
	if e != nil && !e.revisit.Load() {
		e.revisit.Store(true)
	}
	return e
}

// Pin returns the key's entry, which is not evicted until Unpin, or nil if there is none.
func (t *Table[K, V]) Pin(key K) *Entry[K, V] {
	if e := t.Peek(key); e != nil && e.pin() {
		return e
	}
	return nil
}

// Add is Pin that creates a missing value, with the table locked. It returns nil if the table
// holds limit entries and none that it looked at could go.
func (t *Table[K, V]) Add(key K, limit int, create func() V) *Entry[K, V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.Pin(key); e != nil {
		return e
	}
	if len(t.entries) >= limit && !t.evict() {
		return nil
	}
	if len(t.entries) >= limit {
		t.evict() // The limit was lowered: shrink a little with each new key.
	}
	e := &Entry[K, V]{Key: key, Value: create(), place: len(t.entries)}
	e.pins.Store(1)
	t.entries = append(t.entries, e)
	t.index.add(t.entries)
	return e
}

// evict forgets the least valuable of the few entries after the hand, looking further only
// while it has found nothing below Spent. Of equal worth, an entry that was revisited stays.
func (t *Table[K, V]) evict() bool {
	const few, most = 8, 64
	victim, least := -1, 2*Busy
	for seen := range min(len(t.entries), most) {
		if least == 0 || seen >= few && least < 2*Spent {
			break
		}
		t.hand = (t.hand + 1) % len(t.entries)
		e := t.entries[t.hand]
		if e.pins.Load() != 0 {
			continue
		}
		score := 2 * t.Worth(e.Value)
		if e.revisit.Swap(false) {
			score++
		}
		if score < least {
			victim, least = t.hand, score
		}
	}
	if victim < 0 {
		return false
	}
	return t.remove(t.entries[victim], Spent)
}

// Forget removes an entry if it is blank and nobody has it pinned.
func (t *Table[K, V]) Forget(e *Entry[K, V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(e, Blank)
}

// remove removes an entry that is not pinned and is worth at most the given.
func (t *Table[K, V]) remove(e *Entry[K, V], most Worth) bool {
	if !e.pins.CompareAndSwap(0, -1) {
		return false
	}
	if t.Worth(e.Value) > most { // Only now can no call change that.
		e.pins.Store(0)
		return false
	}
	last := len(t.entries) - 1
	t.entries[last].place = e.place
	t.entries[e.place], t.entries[last] = t.entries[last], nil
	t.entries = t.entries[:last]
	t.index.remove(e)
	if t.Evicted != nil {
		t.Evicted(e.Value)
	}
	return true
}

// Entries returns the entries, in no order. A value created after it began is not among them, and
// sees whatever was stored before it began.
func (t *Table[K, V]) Entries() []*Entry[K, V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]*Entry[K, V](nil), t.entries...)
}
