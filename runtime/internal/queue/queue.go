// Package queue lines up goroutines that wait for a slot, first come, first served.
package queue

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// Queue is guarded by its owner's lock. Its zero value is empty.
type Queue struct{ waiters list.List }

// Ticket is a place in a Queue.
type Ticket struct {
	place   *list.Element
	granted chan struct{}
}

// Len returns the number of waiters.
func (q *Queue) Len() int { return q.waiters.Len() }

// Join takes the last place.
func (q *Queue) Join() Ticket {
	granted := make(chan struct{})
	return Ticket{q.waiters.PushBack(granted), granted}
}

// Grant hands a slot to the first waiter. There must be one.
func (q *Queue) Grant() { close(q.waiters.Remove(q.waiters.Front()).(chan struct{})) }

// Wait reports whether the ticket was granted before ctx ended or giveUp, which may be nil,
// fired. Either way it has left the queue. The owner's lock, mu, must not be held.
func (q *Queue) Wait(ctx context.Context, mu *sync.Mutex, t Ticket, giveUp <-chan time.Time) bool {
	select {
	case <-t.granted:
		return true
	case <-giveUp:
	case <-ctx.Done():
	}
	mu.Lock()
	defer mu.Unlock()
	select {
	case <-t.granted:
		return true
	default:
		q.waiters.Remove(t.place)
		return false
	}
}
