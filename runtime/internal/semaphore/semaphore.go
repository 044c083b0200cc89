// Package semaphore bounds concurrent calls, with a compare-and-swap while nobody waits.
package semaphore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/queue"
)

// waiting is set in the word while the queue may hold someone. It puts the word above any
// limit, so that newcomers cannot overtake the queue.
const waiting = 1 << 62

// Semaphore is safe for concurrent use. Its zero value has no slots.
type Semaphore struct {
	word  atomic.Int64 // slots in use, and the waiting flag
	limit atomic.Int64
	mu    sync.Mutex
	queue queue.Queue
}

// TryAcquire takes a slot if one is free and nobody waits.
func (s *Semaphore) TryAcquire() bool {
	for {
		word := s.word.Load()
		if word >= s.limit.Load() {
			return false
		}
		if s.word.CompareAndSwap(word, word+1) {
			return true
		}
	}
}

// Acquire waits its turn for a slot, for at most maxWait and no longer than ctx lasts.
func (s *Semaphore) Acquire(ctx context.Context, maxWait time.Duration) bool {
	s.mu.Lock()
	s.word.Or(waiting)
	ticket := s.queue.Join()
	s.grantLocked()
	s.mu.Unlock()

	timer := time.NewTimer(maxWait)
	defer timer.Stop()
	if !s.queue.Wait(ctx, &s.mu, ticket, timer.C) {
		s.grant()
		return false
	}
	if ctx.Err() != nil {
		s.Release()
		return false
	}
	return true
}

// Force takes a slot even if none is free.
func (s *Semaphore) Force() { s.word.Add(1) }

// Release returns a slot.
func (s *Semaphore) Release() {
	if s.word.Add(-1) >= waiting {
		s.grant()
	}
}

// SetLimit changes the number of slots. Calls in flight keep theirs.
func (s *Semaphore) SetLimit(limit int64) {
	s.limit.Store(limit)
	s.grant()
}

func (s *Semaphore) grant() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grantLocked()
}

// grantLocked can add to the word without comparing, since the flag keeps TryAcquire out.
func (s *Semaphore) grantLocked() {
	for s.queue.Len() > 0 && s.InUse() < s.limit.Load() {
		s.word.Add(1)
		s.queue.Grant()
	}
	if s.queue.Len() == 0 {
		s.word.And(^waiting)
	}
}

// Limit returns the number of slots.
func (s *Semaphore) Limit() int64 { return s.limit.Load() }

// InUse returns the number of slots taken.
func (s *Semaphore) InUse() int64 { return s.word.Load() &^ waiting }

// Waiting returns the length of the queue.
func (s *Semaphore) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.Len()
}
