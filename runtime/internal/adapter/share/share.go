// Package share is the contract between a registry and a store that joins its replicas. Like package
// adapter, it may grow but not change.
package share

import (
	"context"
	"errors"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/limiter"
)

// Instance identifies a limiter or a breaker, alike in every replica.
type Instance struct {
	Name, Scope, Key string
	// PerKey tells the instance of the key "" from the one that serves calls without a key.
	PerKey bool
	// Health, if set, is told why the store was lost, and nil once it is back.
	Health func(error)
}

// Store links instances to their peers. The registry holds locks while it calls these methods and
// the links' Configure and Close, so none of them waits for the network or runs a callback.
// Callbacks run on the store's goroutines, with no lock held.
type Store interface {
	Limiter(Instance, Rate) Limiter
	// Breaker calls changed whenever the link may have news.
	Breaker(in Instance, changed func()) Breaker
}

// Rate is a limiter's settings.
type Rate struct {
	Limit  int64
	Period time.Duration
	// LocalShare is the percentage of Limit to go on with alone. Negative leaves it to the store.
	LocalShare float64
}

// Sleeper does a call's waiting for permits, so that the registry can end the wait.
type Sleeper interface {
	// Sleep returns an error if it did not sleep for all of d.
	Sleep(ctx context.Context, d time.Duration) error
}

// Status is a limiter's limit, balance and next wait.
type Status = limiter.Status

// Limiter is one replica's link to a shared limit.
type Limiter interface {
	// Acquire takes n permits and waits for them, unless they are more than maxWait away. The
	// duration is that distance, also in a refusal. The only errors are the context's, the sleeper's and
	// that of a [Handover].
	Acquire(ctx context.Context, n int64, maxWait time.Duration, sleeper Sleeper) (wait time.Duration, ok bool, err error)
	// Status is what this replica last heard, and the number of calls that wait for a later period.
	Status() (status Status, waiting int)
	// Idle reports whether the link knows nothing of a period that is still running. The store has
	// the count too, but only the link can restore it after an outage.
	Idle() bool
	Configure(Rate)
	// Close forgets the link. Calls that have begun still end properly.
	Close()
}

// Handover is a Limiter that keeps the count when a reload moves a limit to the store or back.
type Handover interface {
	// TakeOver adds to the shared count what was spent without the store, and lets the link give permits.
	TakeOver(Spent)
	// HandOver returns what this replica knows to be left. The link no longer reports the uncounted
	// permits, and gives none until TakeOver: Acquire returns the time that it has waited and [ErrHandedOver].
	HandOver() Remainder
}

// ErrHandedOver tells the registry that a call has no permits, and must ask whoever has the count now.
var ErrHandedOver = errors.New("the limiter's count was handed over")

// Spent is the permits that the store has to count.
type Spent = limiter.Spent

// Remainder is what the store has left of a limit.
type Remainder = limiter.Remainder

// Breaker is one replica's link to a shared breaker.
type Breaker interface {
	breaker.Peers
	Close()
}

// Peers stands for the same breaker in other replicas.
type Peers = breaker.Peers

// Move is a change of state that holds for every replica.
type Move = breaker.Move

// State is a breaker's state.
type State = breaker.State

// The states that a store tells from the rest. Those from Disabled on are set only by hand, and
// MetricsOnly is the last.
const (
	Open        = breaker.Open
	Disabled    = breaker.Disabled
	MetricsOnly = breaker.MetricsOnly
)

// Clock gives monotonic instants.
type Clock = clock.Clock

// NewClock returns a clock whose whole seconds are those of the wall clock.
func NewClock() *Clock { return clock.New() }

// Sleep waits for d, or returns the context's error as soon as it ends.
func Sleep(ctx context.Context, d time.Duration) error { return clock.Sleep(ctx, d) }
