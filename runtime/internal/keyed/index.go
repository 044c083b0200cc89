package keyed

import (
	"hash/maphash"
	"sync/atomic"
)

// index is a chained hash table whose links are the entries themselves. With many keys a look-up is
// all cache misses, and this takes half as many as a sync.Map does.
//
// Writers hold the table's lock and readers hold none. A reader may miss an entry while the index
// grows, so a miss is only a reason to look again under the lock.
type index[K comparable, V any] struct {
	buckets atomic.Pointer[[]atomic.Pointer[Entry[K, V]]] // a power of two of them
}

var seed = maphash.MakeSeed()

func (ix *index[K, V]) find(key K) *Entry[K, V] {
	buckets := ix.buckets.Load()
	if buckets == nil {
		return nil
	}
	hash := maphash.Comparable(seed, key)
	e := bucket(*buckets, hash).Load()
	for e != nil && (e.hash != hash || e.Key != key) {
		e = e.next.Load()
	}
	return e
}

func bucket[B any](buckets []B, hash uint64) *B { return &buckets[hash&uint64(len(buckets)-1)] }

// add links the last of the entries. The others are linked already.
func (ix *index[K, V]) add(entries []*Entry[K, V]) {
	fresh := entries[len(entries)-1:]
	fresh[0].hash = maphash.Comparable(seed, fresh[0].Key)
	buckets := ix.buckets.Load()
	if buckets == nil || 2*len(entries) > len(*buckets) {
		size := 8
		for size < 2*len(entries) {
			size *= 2
		}
		buckets, fresh = new(make([]atomic.Pointer[Entry[K, V]], size)), entries
	}
	for _, e := range fresh {
		head := bucket(*buckets, e.hash)
		e.next.Store(head.Load())
		head.Store(e)
	}
	ix.buckets.Store(buckets)
}

func (ix *index[K, V]) remove(e *Entry[K, V]) {
	link := bucket(*ix.buckets.Load(), e.hash)
	for link.Load() != e {
		link = &link.Load().next
	}
	link.Store(e.next.Load())
}
