package deadline

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"runtime"
	"sync"
	"time"
	"unsafe"
	"weak"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

// Never is the instant of a Lease without a deadline.
const Never time.Duration = math.MaxInt64

// Lease is a context whose deadline can be lifted, so that a response body, a row set or a stream
// outlives the call that opened it.
//
// Many such results cannot say when they are finished with, and a kept lease must not stay
// registered with a long-lived parent for ever. So the parent holds only the lease's state, which
// once kept holds the Done channel weakly. When the collector finds that nobody can be waiting on
// that channel any more, the registration is dropped. A child context holds the Lease, and the
// state holds the child, so a lease lasts as long as any child does.
type Lease struct {
	*leaseState
	done chan struct{} // guarded by mu; nil until someone asks
}

type leaseState struct {
	parent context.Context
	clock  *clock.Clock
	shown  bool

	mu       sync.Mutex
	at       time.Duration
	err      error
	expired  bool // err came from at, not from the parent
	kept     bool
	strong   chan struct{}
	weak     weak.Pointer[byte]
	timer    *time.Timer
	unfollow func() bool // ends the registration with the parent
	cleanup  runtime.Cleanup
	children map[*func()]struct{}
}

// NewLease returns a context that ends at the given instant unless Keep is called first. Deadline
// reports that instant only if shown: a callee may pass a deadline on to a server or a socket,
// where it could not be lifted. Cancel or Keep must be called.
func NewLease(parent context.Context, c *clock.Clock, at time.Duration, shown bool) *Lease {
	return &Lease{leaseState: &leaseState{parent: parent, clock: c, at: at, shown: shown}}
}

// Keep lifts the deadline. It returns false if the deadline has already ended the context.
func (l *Lease) Keep() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.at, l.kept = Never, true
		if l.timer != nil {
			l.timer.Stop()
			l.timer = nil
		}
		l.weaken()
	}
	return !l.expired
}

// weaken lets go of the channel of a kept lease that its parent holds. l.mu is held.
func (l *Lease) weaken() {
	if l.kept && l.unfollow != nil && l.strong != nil {
		channel := (*byte)(reflect.ValueOf(l.strong).UnsafePointer())
		l.weak, l.strong = weak.Make(channel), nil
		l.cleanup = runtime.AddCleanup(channel, func(unfollow func() bool) { unfollow() }, l.unfollow)
	}
}

// Cancel ends the context. If the parent has ended and the news is still on its way, the parent's
// error stands: a deadline must not turn into a cancellation.
func (s *leaseState) Cancel() { s.end(cmp.Or(s.parent.Err(), context.Canceled), false) }

func (s *leaseState) expire() { s.end(context.DeadlineExceeded, true) }

func (s *leaseState) follow() { s.end(s.parent.Err(), false) }

func (s *leaseState) end(err error, expired bool) {
	s.mu.Lock()
	if s.err != nil || expired && s.kept {
		s.mu.Unlock()
		return
	}
	s.err, s.expired = err, expired
	if channel := s.weak.Value(); channel != nil {
		s.strong = *(*chan struct{})(unsafe.Pointer(&channel))
		s.cleanup.Stop()
	}
	if s.strong != nil {
		close(s.strong)
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	unfollow, children := s.unfollow, s.children
	s.children = nil
	s.mu.Unlock()

	if unfollow != nil {
		unfollow()
	}
	for cancel := range children {
		(*cancel)()
	}
}

// Done implements context.Context. Nothing watches the parent or the clock until it is called.
func (l *Lease) Done() <-chan struct{} {
	over := l.Err() != nil
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done != nil {
		return l.done
	}
	l.done = make(chan struct{})
	if over || l.err != nil {
		close(l.done)
		return l.done
	}
	state := l.leaseState
	state.strong = l.done
	if state.at != Never {
		state.timer = time.AfterFunc(state.at-state.clock.Now(), state.expire)
	}
	if state.parent.Done() != nil {
		state.unfollow = context.AfterFunc(state.parent, state.follow)
	}
	l.weaken()
	return l.done
}

// Err implements context.Context.
func (s *leaseState) Err() error {
	at, err := s.read()
	switch {
	case err != nil:
		return err
	case s.parent.Err() != nil:
		s.follow()
	case at != Never && s.clock.Now() >= at:
		s.expire()
	default:
		return nil
	}
	_, err = s.read()
	return err
}

func (s *leaseState) read() (at time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at, s.err
}

// Deadline implements context.Context.
func (s *leaseState) Deadline() (time.Time, bool) {
	if at, _ := s.read(); s.shown && at != Never {
		return earlier(s.parent, s.clock.Time(at)), true
	}
	return s.parent.Deadline()
}

// Value implements context.Context.
func (s *leaseState) Value(key any) any { return s.parent.Value(key) }

// AfterFunc is how package context attaches a child without starting a goroutine.
func (l *Lease) AfterFunc(cancel func()) (stop func() bool) {
	l.Done()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		go cancel()
		return func() bool { return false }
	}
	if l.children == nil {
		l.children = map[*func()]struct{}{}
	}
	l.children[&cancel] = struct{}{}
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		_, waiting := l.children[&cancel]
		delete(l.children, &cancel)
		return waiting
	}
}

// Remaining returns the time until ctx's deadline, hidden or not, or Never if it has none.
func Remaining(ctx context.Context) time.Duration {
	if l, ok := ctx.(*Lease); ok {
		left := Remaining(l.parent)
		if at, _ := l.read(); at != Never {
			left = min(left, at-l.clock.Now())
		}
		return left
	}
	if t, ok := ctx.Deadline(); ok {
		return time.Until(t)
	}
	return Never
}
