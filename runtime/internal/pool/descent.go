package pool

import (
	"runtime"
	"strings"
	"sync/atomic"
)

// A goroutine that a worker starts without its context looks like any other caller. Only a dump of all
// goroutines says who started it. That stops the program for a moment, so it is taken only for a pool
// that has stood still for a minute, and one dump serves every pool.

// descent is what the dumps have shown of one pool.
type descent struct {
	// queued says that a goroutine which descends from one of the pool's workers has waited in a queue
	// without that worker's context.
	queued atomic.Bool
	// seen says that another pool's dump has covered this one since it last asked.
	seen atomic.Bool
}

// lookForDescendants brings p.descent up to date.
func (p *Pool) lookForDescendants() {
	workers.mu.Lock() // Each number then keeps its job.
	defer workers.mu.Unlock()
	if p.descent.seen.Swap(false) {
		return
	}
	for _, w := range waitersIn(dumpGoroutines()) {
		w.markUnseenPools()
	}
	for _, j := range workers.jobs {
		if j != nil && j.pool != p {
			j.pool.descent.seen.Store(true)
		}
	}
}

// dumpGoroutines returns their stacks, or as many as fit in 64 MiB.
func dumpGoroutines() string {
	const usualStack, most = 2 << 10, 64 << 20
	for size := usualStack * runtime.NumGoroutine(); ; size *= 2 {
		dump := make([]byte, min(size, most))
		if n := runtime.Stack(dump, true); n < len(dump) || n == most {
			return string(dump[:n])
		}
	}
}

// A waiter is a goroutine that a dump shows in a queue.
type waiter struct {
	// isOutsider says that its call seems to be inside no job.
	isOutsider bool
	// workers has the numbers of itself and of the goroutines from which it descends, nearest first.
	workers []uint
}

// markUnseenPools notes the wait in each pool that has a job above w of which w's context says nothing.
// workers.mu is held.
func (w waiter) markUnseenPools() {
	var known *Job
	for i, number := range w.workers {
		if number > uint(len(workers.jobs)) || workers.jobs[number-1] == nil {
			continue // The goroutine was part of the way through its digits.
		}
		j := workers.jobs[number-1]
		if i == 0 && !w.isOutsider {
			known = j
		}
		if !known.isWithin(j) {
			j.pool.descent.queued.Store(true)
		}
	}
}

// isWithin reports whether j, which may be nil, is other or was made inside it.
func (j *Job) isWithin(other *Job) bool {
	return j != nil && (j == other || j.outer.isWithin(other))
}

func waitersIn(dump string) (waiters []waiter) {
	type goroutine struct {
		number uint
		parent string
	}
	byID, waiting := map[string]goroutine{}, map[string]waiter{}
	for stack := range strings.SplitSeq(dump, "\n\n") {
		id, _, _ := strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
		frames, origin, _ := strings.Cut(stack, "\ncreated by ")
		origin, _, _ = strings.Cut(origin, "\n")
		_, parent, _ := strings.Cut(origin, " in goroutine ")
		byID[id] = goroutine{numberIn(frames), parent}
		if strings.Contains(frames, "/pool.(*Job).await(") {
			waiting[id] = waiter{isOutsider: strings.Contains(frames, "/pool.(*Job).awaitAsOutsider(")}
		}
	}
	const mostGenerations = 100
	for id, w := range waiting {
		for range mostGenerations {
			g := byID[id]
			if id = g.parent; g.number > 0 {
				w.workers = append(w.workers, g.number)
			}
		}
		waiters = append(waiters, w)
	}
	return waiters
}

// numberIn is [numberOnStack] for a stack in a dump.
func numberIn(frames string) (number uint) {
	for frame := range strings.Lines(frames) {
		if strings.Contains(frame, "/pool.digitZero(") {
			number = 2 * number
		} else if strings.Contains(frame, "/pool.digitOne(") {
			number = 2*number + 1
		}
	}
	return number
}
