package pool

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// A goroutine that a worker starts without its context looks like any other caller. Only a dump of all
// goroutines says who started it. That stops the program for a moment, so it is taken only for a pool
// that has stood still for a minute, and one dump serves every pool.

// dumps counts those that have been taken.
var dumps atomic.Uint64

// findDeadlocks sets [Pool.deadlocked] in every pool that is at work, unless there have been more
// than known dumps, the last of which has then done so.
func findDeadlocks(known uint64) {
	workers.mu.Lock() // Each number then keeps its job.
	defer workers.mu.Unlock()
	if !dumps.CompareAndSwap(known, known+1) {
		return
	}
	awaited := awaitedPools(dumpGoroutines())
	addresses, stuck := map[*Pool]string{}, map[string]bool{}
	for _, j := range workers.jobs {
		if j != nil {
			addresses[j.pool] = fmt.Sprintf("%p", j.pool)
			stuck[addresses[j.pool]] = true
		}
	}
	// A pool will move if one of its workers waits for no pool, or only for those that will move.
	isStuck := func(address string) bool { return stuck[address] }
	for changed := true; changed; {
		changed = false
		for i, j := range workers.jobs {
			if j != nil && isStuck(addresses[j.pool]) && !slices.ContainsFunc(awaited[uint(i+1)], isStuck) {
				stuck[addresses[j.pool]], changed = false, true
			}
		}
	}
	for p, address := range addresses {
		p.deadlocked.Store(isStuck(address))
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

// activeStates begin the states of a goroutine that is not waiting for another.
var activeStates = []string{"running", "runnable", "syscall", "IO wait", "sleep"}

// awaitedPools returns, by a worker's number, the addresses of the pools in which it or a goroutine that
// descends from it waits. A worker that is blocked is taken to be waiting for those descendants.
func awaitedPools(dump string) map[uint][]string {
	type goroutine struct {
		number uint
		parent string
	}
	blocked, queuedIn := map[string]goroutine{}, map[string]string{}
	for stack := range strings.SplitSeq(dump, "\n\n") {
		id, _, _ := strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
		_, state, _ := strings.Cut(stack, " [")
		if slices.ContainsFunc(activeStates, func(active string) bool { return strings.HasPrefix(state, active) }) {
			continue
		}
		frames, origin, _ := strings.Cut(stack, "\ncreated by ")
		origin, _, _ = strings.Cut(origin, "\n")
		_, parent, _ := strings.Cut(origin, " in goroutine ")
		blocked[id] = goroutine{numberIn(frames), parent}
		if _, arguments, waits := strings.Cut(frames, "/pool.(*Pool).await("); waits {
			address, _, _ := strings.Cut(arguments, ", ")
			queuedIn[id] = strings.TrimSuffix(address, "?")
		}
	}
	const mostGenerations = 100
	awaited := map[uint][]string{}
	for id, address := range queuedIn {
		for range mostGenerations {
			g, isBlocked := blocked[id]
			if !isBlocked {
				break
			}
			if id = g.parent; g.number > 0 {
				awaited[g.number] = append(awaited[g.number], address)
			}
		}
	}
	return awaited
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
