package resil

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/fault"
)

// The errors of the policies, for errors.Is. The errors that calls return also name the instance.
var (
	// ErrCircuitOpen is a circuit breaker's refusal.
	ErrCircuitOpen = errors.New("circuit open")
	// ErrRateLimited is a rate limiter's refusal.
	ErrRateLimited = errors.New("rate limited")
	// ErrBulkheadFull is a bulkhead's refusal.
	ErrBulkheadFull = errors.New("bulkhead full")
	// ErrThrottled is a throttle's refusal.
	ErrThrottled = errors.New("throttled")
	// ErrTooManyKeys is matched, beside [ErrRateLimited] or [ErrBulkheadFull], by the refusal of a new key
	// while maxKeys others are in use.
	ErrTooManyKeys = errors.New("no room for a new key; raise maxKeys")
	// ErrPoolStalled is matched, beside [ErrBulkheadFull], by the refusal of a call without a deadline
	// by a thread pool whose queue has stood still for maxStallDuration.
	ErrPoolStalled = errors.New("stalled: the workers may be waiting for queued calls; pass their context on, or raise maxStallDuration")
	// ErrTimeout ends a call that outlasted its timeout. It matches context.DeadlineExceeded too.
	ErrTimeout error = timeoutError{}
	// ErrMaxRetriesExceeded ends a retry with failAfterMaxAttempts whose last result was still unwanted.
	ErrMaxRetriesExceeded = errors.New("max retries exceeded")
)

// errPanicked stands, in events, for the error of a call that did not return.
var errPanicked = errors.New("the call panicked or ended its goroutine")

type timeoutError struct{}

func (timeoutError) Error() string { return "timed out" }
func (timeoutError) Timeout() bool { return true }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// policyError is a sentinel that names an instance. It never names a key, which is an argument.
type policyError struct {
	policy   settings.Policy
	name     string
	sentinel error
}

func (e *policyError) Error() string {
	return fmt.Sprintf("resil: %s %q: %v", e.policy, e.name, e.sentinel)
}

func (e *policyError) Unwrap() error { return e.sentinel }

// Timeout lets net/url and os.IsTimeout, which do not unwrap, see a timeout.
func (e *policyError) Timeout() bool { return errors.Is(e.sentinel, ErrTimeout) }

// Reading tells package fault that a refused attempt went nowhere.
func (e *policyError) Reading() fault.Reading {
	return fault.Reading{Unsent: kinds[e.policy].refuses}
}

// causedError is an error together with the one that led to it.
type causedError struct{ err, cause error }

// because returns err with cause kept reachable. Either may be nil.
func because(err, cause error) error {
	switch {
	case cause == nil || fault.Is(err, cause):
		return err
	case err == nil || fault.Is(cause, err):
		return cause
	}
	return &causedError{err, cause}
}

func (e *causedError) Error() string {
	return fmt.Sprintf("%v (after: %s)", e.err, strings.TrimPrefix(fmt.Sprint(e.cause), "resil: "))
}

func (e *causedError) Unwrap() []error { return []error{e.err, e.cause} }

func (e *causedError) Timeout() bool { return fault.Is(e.err, context.DeadlineExceeded) }
