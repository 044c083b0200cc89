package resil

import (
	"context"
	"errors"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/latency"
)

// A frame is the state of one call that its policies share. It lives on the caller's stack; each
// other goroutine of a detached call has a copy.
type frame struct {
	options []CallOption
	role    callRole
	time    lastReading

	// calls is how often the callee has had the arguments.
	calls int
	// origin says where the error in hand came from.
	origin origin
	// waitWaived says that the error in hand came in a waivedWait.
	waitWaived bool
	// sharesNumbers says that the call's attempts take their numbers from its context; see shareNumbers.
	sharesNumbers bool
	// start is when the attempt in hand reached the callee. It is set only under a policy that watches
	// the backend's health.
	start time.Duration
	// blame says why the attempt in hand ran out of time, once it has been judged.
	blame latency.Blame

	// nextFault, if set, says what is to go wrong with each attempt.
	nextFault func() (Fault, error)

	// slotLent says that an abandoned attempt has been given a slot over the bulkhead's limit.
	slotLent bool
	// cancelResult ends the context that the result in hand goes on using, if there is one.
	cancelResult context.CancelFunc
	// budget is that of the retry, on which a hedge inside it draws too.
	budget *budgeted
	// relay, if set, tells a caller on another goroutine of an error that is being retried, in case
	// it leaves before the loop ends.
	relay func(error)
}

// callRole says why a call is being made. It is set when the frame is made, and never changes.
type callRole uint8

const (
	_ callRole = iota // an ordinary call
	// lateFallback is a fallback that began after the caller's deadline.
	lateFallback
	// extraAttempt is an attempt that a hedge added. It is not worth waiting for a permit or a slot.
	extraAttempt
)

// origin says where an error came from. Errors cannot say so themselves: a callee that is
// protected too returns the same ones, and its refusals are failures like any other.
type origin uint8

const (
	fromCallee origin = iota
	// fromLimit is a refusal by this pipeline's limiter, bulkhead or throttle.
	fromLimit
	// fromBreaker is a refusal by this pipeline's circuit breaker.
	fromBreaker
	// fromBarrier is a refusal that no other attempt would get past.
	fromBarrier
)

// lastReading lets the policies of one call share a reading of the clock, which is most of what a
// healthy call costs. Its zero value holds none.
type lastReading struct {
	instant time.Duration
	valid   bool
}

// now returns the time, and reads the clock only if time has passed since the last reading.
func (r *lastReading) now(c *clock.Clock) time.Duration {
	if !r.valid {
		r.instant, r.valid = c.Now(), true
	}
	return r.instant
}

// passed must be called after anything that can take long: a wait, or the callee.
func (r *lastReading) passed() { r.valid = false }

// patience returns how long the attempt may wait for something that allows a wait of limit.
func (f *frame) patience(limit time.Duration) time.Duration {
	if f.role == extraAttempt {
		return 0
	}
	return limit
}

// runsLate reports whether to go on although ctx has ended: a fallback may still have an answer
// for a caller who is merely late.
func (p *Pipeline) runsLate(ctx context.Context, f *frame) bool {
	if !p.asFallback || cancelled(ctx) {
		return false
	}
	f.role = lateFallback
	return true
}

// cancelled reports whether ctx was ended by someone who lost interest, not by a deadline.
func cancelled(ctx context.Context) bool {
	err := ctx.Err()
	return err != nil && !errors.Is(err, context.DeadlineExceeded)
}
