// Package alarm lets many calls share one timer. Nearly every call ends before its timeout or its
// hedge's delay, and a place in a queue costs it less than starting and stopping a timer of its own.
package alarm

import (
	"container/heap"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// A Ringer is told that its alarm is due. Ring must not block. It may still be called just after
// the alarm has been cleared.
type Ringer interface{ Ring() }

// An Alarm is a place in a [Queue]. The zero value is not set. Its owner must not set or clear it
// on two goroutines at once.
type Alarm struct {
	at     time.Duration
	ringer Ringer      // nil unless the alarm was queued and has not been cleared
	place  int         // one more than its index in the queue, or 0; guarded by the queue's lock
	own    *time.Timer // in place of the queue's, on a fake clock
}

// Queue rings alarms in the order of their instants. It is safe for concurrent use.
type Queue struct {
	clock *clock.Clock
	apart atomic.Int64 // how many alarms have timers of their own

	mu      sync.Mutex
	waiting byInstant
	timer   *time.Timer
	// running says that the timer will fire at the instant next. It is left to run when the queue
	// empties, so that the calls that follow need not touch it.
	running bool
	next    time.Duration
}

// NewQueue returns an empty queue for the instants of c.
func NewQueue(c *clock.Clock) *Queue { return &Queue{clock: c} }

// Clock returns the queue's clock.
func (q *Queue) Clock() *clock.Clock { return q.clock }

// Set makes a, which is not set, ring r at the given instant. now is a recent reading of the clock.
// It returns how many other alarms are waiting. Clear must follow, even if the alarm rings.
func (q *Queue) Set(a *Alarm, r Ringer, at, now time.Duration) (others int) {
	if q.clock.IsFake(now) {
		// A timer of one testing/synctest bubble cannot be used outside it, and a queue may outlive one.
		a.own = time.AfterFunc(at-now, r.Ring)
		return int(q.apart.Add(1)) - 1
	}
	return q.enqueue(a, r, at, now)
}

func (q *Queue) enqueue(a *Alarm, r Ringer, at, now time.Duration) (others int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	a.at, a.ringer = at, r
	heap.Push(&q.waiting, a)
	if !q.running || at < q.next {
		q.startTimer(at, now)
	}
	return len(q.waiting) - 1
}

// Clear takes a out of the queue, if it is there. It reports whether that kept a from ringing.
func (q *Queue) Clear(a *Alarm) (stopped bool) {
	if a.own != nil {
		stopped, a.own = a.own.Stop(), nil
		q.apart.Add(-1)
		return stopped
	}
	if a.ringer == nil {
		return false
	}
	q.mu.Lock()
	if a.ringer, stopped = nil, a.place > 0; stopped {
		heap.Remove(&q.waiting, a.place-1)
	}
	q.mu.Unlock()
	return stopped
}

func (q *Queue) startTimer(at, now time.Duration) {
	if q.running, q.next = true, at; q.timer == nil {
		q.timer = time.AfterFunc(at-now, q.ringDue)
	} else {
		q.timer.Reset(at - now)
	}
}

func (q *Queue) ringDue() {
	var due []Ringer
	q.mu.Lock()
	now := q.clock.Now()
	for len(q.waiting) > 0 && q.waiting[0].at <= now {
		due = append(due, heap.Pop(&q.waiting).(*Alarm).ringer)
	}
	if len(q.waiting) > 0 {
		q.startTimer(q.waiting[0].at, now)
	} else {
		q.running, q.waiting = false, nil
	}
	q.mu.Unlock()
	for _, r := range due {
		r.Ring()
	}
}

// byInstant implements heap.Interface.
type byInstant []*Alarm

func (h byInstant) Len() int           { return len(h) }
func (h byInstant) Less(i, j int) bool { return h[i].at < h[j].at }

func (h byInstant) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *byInstant) Push(x any) {
	*h = append(*h, x.(*Alarm))
	x.(*Alarm).place = len(*h)
}

func (h *byInstant) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], a.place = nil, 0
	*h = (*h)[:last]
	return a
}
