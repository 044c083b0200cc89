package resil

import (
	"context"
	"sync/atomic"
)

type attemptKey struct{}

// Attempt returns 1 in the context of a call's first attempt, 2 in that of the next one that a retry
// or a hedge makes, and so on. Attempts that a policy refused are not counted. Where pipelines nest,
// it is the count of the innermost that has a retry or a hedge. If the order puts a hedge outside a
// retry, a refused attempt may leave a gap in the numbers.
func Attempt(ctx context.Context) int {
	if n, ok := ctx.Value(attemptKey{}).(int); ok {
		return n
	}
	return 1
}

// laterAttempts counts the attempts after a first that are running in the process. While there are
// none, a healthy call need not search its context for the number of an outer pipeline's attempt.
var laterAttempts atomic.Int32

// numbersKey finds the last number given out in a call whose hedged attempts retry side by side.
type numbersKey struct{}

// shareNumbers returns the context for such a call, in which the first attempt has its number.
func shareNumbers(ctx context.Context) context.Context {
	last := new(atomic.Int32)
	last.Store(1)
	return context.WithValue(ctx, numbersKey{}, last)
}

// beginAttempt returns the context for an attempt after the first. endAttempt must be called after it.
func beginAttempt(ctx context.Context, f *frame) context.Context {
	laterAttempts.Add(1)
	n := f.calls + 1
	if f.sharesNumbers {
		n = int(ctx.Value(numbersKey{}).(*atomic.Int32).Add(1))
	}
	return context.WithValue(ctx, attemptKey{}, n)
}

func endAttempt() { laterAttempts.Add(-1) }

// firstContext returns the context for a first attempt, which hides the number of an outer one.
func (pl *plan) firstContext(ctx context.Context) context.Context {
	if laterAttempts.Load() == 0 {
		return ctx
	}
	return pl.hideAttempt(ctx)
}

func (pl *plan) hideAttempt(ctx context.Context) context.Context {
	if pl.repeats && Attempt(ctx) > 1 {
		return context.WithValue(ctx, attemptKey{}, 1)
	}
	return ctx
}
