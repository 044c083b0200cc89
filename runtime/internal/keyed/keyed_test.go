package keyed_test

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/resilgen/resilgen/runtime/internal/keyed"
)

type value struct {
	worth   keyed.Worth
	evicted atomic.Bool
}

type table struct{ keyed.Table[int, *value] }

func newTable(evicted func(*value)) *table {
	return &table{keyed.Table[int, *value]{
		Worth:   func(v *value) keyed.Worth { return v.worth },
		Evicted: func(v *value) { v.evicted.Store(true); evicted(v) },
	}}
}

// put adds a key and leaves it unpinned. It returns nil if there is no room.
func (t *table) put(key, limit int, worth keyed.Worth) *value {
	e := t.Add(key, limit, func() *value { return &value{worth: worth} })
	if e == nil {
		return nil
	}
	e.Unpin()
	return e.Value
}

func TestTableMatchesAMap(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		limit, plain := 1+r.IntN(40), map[int]*value{}
		tab := newTable(func(v *value) {
			if v.worth == keyed.Busy {
				t.Errorf("seed %d: a busy value was evicted", seed)
			}
		})
		for range 300 {
			key := r.IntN(3 * limit)
			got, known := tab.put(key, limit, keyed.Worth(r.IntN(4))), plain[key]
			if got != nil {
				plain[key] = got
			}
			busy := 0
			for key, v := range plain {
				if e := tab.Peek(key); v.evicted.Load() != (e == nil) || e != nil && e.Value != v {
					t.Fatalf("seed %d: key %d has the entry %v", seed, key, e)
				}
				if v.evicted.Load() {
					delete(plain, key)
				} else if v.worth == keyed.Busy {
					busy++
				}
			}
			if known != nil && got != known || got == nil && busy < limit || len(plain) > limit || len(tab.Entries()) != len(plain) {
				t.Fatalf("seed %d: key %d gave %p, known as %p, with %d of %d keys busy", seed, key, got, known, busy, len(plain))
			}
		}
	}
}

func TestLeastValuableGoesFirst(t *testing.T) {
	var order []keyed.Worth
	tab := newTable(func(v *value) { order = append(order, v.worth) })
	for key, worth := range []keyed.Worth{keyed.Used, keyed.Spent, keyed.Blank} {
		tab.put(key, 3, worth)
	}
	for key := 3; tab.put(key, 3, keyed.Busy) != nil; {
		key++
	}
	if [3]keyed.Worth(order) != [3]keyed.Worth{keyed.Blank, keyed.Used, keyed.Spent} {
		t.Errorf("evicted in the order %v", order)
	}
}

func TestKeyInSteadyUseOutlastsAFlood(t *testing.T) {
	tab := newTable(func(*value) {})
	steady := tab.put(-1, 50, keyed.Used)
	for key := range 5000 {
		tab.Peek(-1)
		tab.put(key, 50, keyed.Used)
	}
	if steady.evicted.Load() {
		t.Error("it was evicted")
	}
}

func TestTableShrinksToALoweredLimit(t *testing.T) {
	tab := newTable(func(*value) {})
	for key := range 100 {
		tab.put(key, 100, keyed.Blank)
	}
	for key := range 100 {
		tab.put(100+key, 10, keyed.Blank)
	}
	if n := len(tab.Entries()); n != 10 {
		t.Errorf("%d entries, want 10", n)
	}
}

func TestPinnedKeyHasOneValueAndKeepsIt(t *testing.T) {
	const limit = 16
	for seed := range uint64(20) {
		tab := newTable(func(*value) {})
		var current [3 * limit]atomic.Pointer[value]
		var callers sync.WaitGroup
		for caller := range uint64(6) {
			callers.Go(func() {
				r := rand.New(rand.NewPCG(seed, caller))
				for range 300 {
					key := r.IntN(len(current))
					e := tab.Pin(key)
					if e == nil {
						e = tab.Add(key, limit, func() *value {
							v := new(value)
							if old := current[key].Swap(v); old != nil && !old.evicted.Load() {
								t.Errorf("seed %d: key %d has two values", seed, key)
							}
							return v
						})
					}
					if e == nil {
						continue
					}
					runtime.Gosched()
					if e.Value != current[key].Load() || e.Value.evicted.Load() || len(tab.Entries()) > limit {
						t.Errorf("seed %d: key %d lost its value while pinned, or the table is overfull", seed, key)
					}
					e.Unpin()
				}
			})
		}
		callers.Wait()
	}
}
