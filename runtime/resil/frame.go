package resil

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
)

// A frame is the state of one call that its policies share. It lives on the caller's stack; each
// other goroutine of a detached call has a copy.
type frame struct {
	options []CallOption
	// now is the last reading of the clock, and fresh says that nothing slow has happened since.
	now   time.Duration
	fresh bool
	// late marks a fallback that began after the caller's deadline.
	late bool
	// paid says that the first attempt has had its permits from the limiter already.
	paid bool
	// spare marks a hedge's extra attempt, which is not worth waiting for a permit or a slot.
	spare bool
	// slotLent says that an abandoned attempt has been given a slot over the bulkhead's limit.
	slotLent bool
	outcome  outcome
	calls    int // how often the callee has had the arguments
	// lease is the context that keeps the result in hand alive.
	lease *deadline.Lease
	// budget is that of the retry, on which a hedge inside it draws too.
	budget *budgeted
	// relay, if set, tells a caller on another goroutine of an error that is being retried, in case
	// it leaves before the loop ends.
	relay func(error)
}

// outcome says where the error in hand came from. Errors cannot say so themselves: a callee that
// is protected too returns the same ones, and its refusals are failures like any other.
type outcome uint8

const (
	fromCallee outcome = iota
	// fromLimit is a refusal by this pipeline's limiter, bulkhead or throttle.
	fromLimit
	// fromBarrier is a refusal that another attempt would not get past.
	fromBarrier
)

// instant returns the time, reading the clock only if the last reading is old.
func (f *frame) instant(c *clock.Clock) time.Duration {
	if !f.fresh {
		f.now, f.fresh = c.Now(), true
	}
	return f.now
}

// returned follows a call to the callee.
func (f *frame) returned(err error) {
	if err != nil && unsent(err) {
		f.outcome = fromBarrier
	}
}

// patience returns how long the attempt may wait for something that allows a wait of limit.
func (f *frame) patience(limit time.Duration) time.Duration {
	if f.spare {
		return 0
	}
	return limit
}

// spent reports whether the callee has had arguments that it may not have again.
func (f *frame) spent() bool {
	return f.calls > 0 && slices.ContainsFunc(f.options, func(o CallOption) bool { return !callopt.Option(o).Again() })
}

// rewind readies the arguments for another use, and reports whether it could. It is called as late
// as can be: net/http may go on reading a request's body for a moment after the response has come.
func (f *frame) rewind() bool {
	return f.calls == 0 || !slices.ContainsFunc(f.options, func(o CallOption) bool { return !callopt.Option(o).Rewind() })
}

// runsLate reports whether to go on although ctx has ended: a fallback may still have an answer
// for a caller who is merely late.
func (p *Pipeline) runsLate(ctx context.Context, f *frame) bool {
	f.late = p.asFallback && !cancelled(ctx)
	return f.late
}

// cancelled reports whether ctx was ended by someone who lost interest, not by a deadline.
func cancelled(ctx context.Context) bool {
	err := ctx.Err()
	return err != nil && !errors.Is(err, context.DeadlineExceeded)
}
