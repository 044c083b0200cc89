// Package adapter is all that the adapter modules may use of the runtime's insides, together with
// package share under it.
//
// A program can pair an old adapter with a new runtime, so what is exported here may grow but not
// change. To change it, move the package and retire its old path, as runtime/internal/share is
// retired: an old adapter then fails to compile with a message that says what to upgrade.
package adapter

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
	"github.com/resilgen/resilgen/runtime/internal/fault"
)

// Once returns the resil.CallOption of a call that is never repeated.
func Once() callopt.Option { return callopt.Once() }

// Repeater is a call that is asked, once for each repeat, whether there may be one.
type Repeater interface{ MayRepeat() bool }

// RepeatIf returns the resil.CallOption that asks call. It allocates nothing if call is a pointer.
func RepeatIf[R Repeater](call R) callopt.Option { return callopt.For(asked[R]{call}) }

type asked[R Repeater] struct{ call R }

func (a asked[R]) Again(callopt.Use) error {
	if !a.call.MayRepeat() {
		return callopt.ErrNotIdempotent
	}
	return nil
}

func (asked[R]) Rewind(context.Context) error { return nil }

// Reading is what an error means. An error gives its own through a method Reading() Reading.
type Reading = fault.Reading

// The classes of a Reading that adapters tell from the rest.
const (
	Answer    = fault.Answer
	Invalid   = fault.Invalid
	Permanent = fault.Permanent
	Failure   = fault.Failure
)

// Read returns what err means.
func Read(err error) Reading { return fault.Read(err) }

// With returns err with another reading.
func With(err error, reading Reading) error { return fault.With(err, reading) }

// Is is errors.Is for errors that may be nil pointers, or not comparable.
func Is(err, target error) bool { return fault.Is(err, target) }

// Find returns the outermost error in err that matches, or nil.
func Find(err error, match func(error) bool) error { return fault.Find(err, match) }

// Pushback returns the wait that the values of the trailer grpc-retry-pushback-ms ask for.
func Pushback(values []string) time.Duration { return fault.Pushback(values) }

// RunsInPlace reports whether do, which is resil.Do, can run the pipeline p. It cannot run one that
// hedges, abandons or has a thread pool.
func RunsInPlace[P, O any](do func(context.Context, P, func(context.Context) (struct{}, error), ...O) (struct{}, error), p P) bool {
	// A call whose context has ended touches no policy, but is refused by such a pipeline all the same.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := do(ended, p, func(context.Context) (struct{}, error) { return struct{}{}, nil })
	return Is(err, context.Canceled)
}
