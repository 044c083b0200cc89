package pool

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A nested call may come without its job's context, as it must from a method that has none. Go has no
// storage for each goroutine, but a goroutine can read its own stack. So each one that works for a
// job takes a number, and calls the callee through one frame for each binary digit of it.
//
// Without this such a call would wait for its own worker until the queue stalled. The plainer means
// fall short: one marker frame does not tell which pool the worker is of, and a goroutine's id takes
// a formatted traceback in every call.

// workers holds the job of each numbered goroutine.
var workers struct {
	count atomic.Int64

	mu   sync.Mutex
	jobs []*Job // by number - 1
	free []uint
}

// Work runs callee. If ctx is inside a job, [Enclosed] finds that job from within callee.
func Work(ctx context.Context, callee func()) {
	j := jobOf(ctx)
	if j == nil {
		callee()
		return
	}
	number := takeNumber(j)
	defer returnNumber(number)
	callThroughDigits(number, callee)
}

// Enclosed returns ctx, marked as inside the job that the calling goroutine works for, if there is one.
func Enclosed(ctx context.Context) context.Context {
	if workers.count.Load() == 0 {
		return ctx
	}
	number := numberOnStack()
	if number == 0 {
		return ctx
	}
	workers.mu.Lock()
	j := workers.jobs[number-1]
	workers.mu.Unlock()
	if j == jobOf(ctx) {
		return ctx
	}
	return context.WithValue(ctx, jobKey{}, j)
}

func takeNumber(j *Job) uint {
	workers.mu.Lock()
	defer workers.mu.Unlock()
	workers.count.Add(1)
	last := len(workers.free) - 1
	if last < 0 {
		workers.jobs = append(workers.jobs, j)
		return uint(len(workers.jobs))
	}
	number := workers.free[last]
	workers.free, workers.jobs[number-1] = workers.free[:last], j
	return number
}

func returnNumber(number uint) {
	workers.mu.Lock()
	defer workers.mu.Unlock()
	workers.count.Add(-1)
	workers.jobs[number-1], workers.free = nil, append(workers.free, number)
}

// callThroughDigits calls callee under a frame for each digit of number, the highest innermost.
//
//go:noinline
func callThroughDigits(number uint, callee func()) {
	switch {
	case number == 0:
		callee()
	case number%2 == 0:
		digitZero(number/2, callee)
	default:
		digitOne(number/2, callee)
	}
}

//go:noinline
func digitZero(rest uint, callee func()) { callThroughDigits(rest, callee) }

//go:noinline
func digitOne(rest uint, callee func()) { callThroughDigits(rest, callee) }

// digitFrames holds the return addresses that digitZero and digitOne leave on a stack.
var digitFrames struct {
	once      sync.Once
	addresses [2]uintptr
}

func findDigitFrames() {
	for digit, frame := range []func(uint, func()){digitZero, digitOne} {
		// The frames skipped are those of Callers, the closure and callThroughDigits.
		frame(0, func() { runtime.Callers(3, digitFrames.addresses[digit:digit+1]) })
	}
}

// numberOnStack returns the number of the calling goroutine, or 0 if it has none.
func numberOnStack() (number uint) {
	digitFrames.once.Do(findDigitFrames)
	stack := make([]uintptr, 64)
	n := runtime.Callers(2, stack)
	for n == len(stack) {
		stack = make([]uintptr, 4*n)
		n = runtime.Callers(2, stack)
	}
	for _, address := range stack[:n] {
		if digit := slices.Index(digitFrames.addresses[:], address); digit >= 0 {
			number = 2*number + uint(digit)
		}
	}
	return number
}
