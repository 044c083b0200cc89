package deadline_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
)

// A server is a long-lived parent that counts the contexts registered with it.
type server struct {
	context.Context
	children atomic.Int32
}

// Value hides the context inside, so that package context registers through AfterFunc.
func (*server) Value(any) any { return nil }

func (s *server) AfterFunc(f func()) func() bool {
	s.children.Add(1)
	stop := context.AfterFunc(s.Context, f)
	return func() bool {
		stopped := stop()
		if stopped {
			s.children.Add(-1)
		}
		return stopped
	}
}

// collectUntil runs the collector until the server has n children.
func (s *server) collectUntil(t *testing.T, n int32) {
	t.Helper()
	for patience := time.Now().Add(time.Minute); s.children.Load() > n && time.Now().Before(patience); {
		runtime.GC()
	}
	if got := s.children.Load(); got != n {
		t.Fatalf("%d contexts are registered, want %d", got, n)
	}
}

func newLease(parent context.Context) *deadline.Lease {
	return deadline.NewLease(parent, clock.New(), time.Hour, false)
}

func TestNothingPilesUpUnderALongLivedParent(t *testing.T) {
	uses := map[string]func(*deadline.Lease){
		"cancelled":          func(l *deadline.Lease) { l.Done(); l.Cancel() },
		"never watched":      func(l *deadline.Lease) { l.Keep() },
		"watched, then kept": func(l *deadline.Lease) { l.Done(); l.Keep() },
		"kept, then watched": func(l *deadline.Lease) { l.Keep(); l.Done() },
		"with a child that ended": func(l *deadline.Lease) {
			_, cancel := context.WithCancel(l)
			l.Keep()
			cancel()
		},
		"with a lease inside": func(l *deadline.Lease) {
			inner := newLease(l)
			inner.Done()
			inner.Keep()
			l.Keep()
		},
	}
	for name, use := range uses {
		t.Run(name, func(t *testing.T) {
			s := &server{Context: t.Context()}
			for range 500 {
				use(newLease(s))
			}
			s.collectUntil(t, 0)
		})
	}
}

func TestWhoeverStillWaitsSeesTheParentEndAfterACollection(t *testing.T) {
	waits := map[string]func(*deadline.Lease) <-chan struct{}{
		"only the Done channel": (*deadline.Lease).Done,
		"only a child's Done channel": func(l *deadline.Lease) <-chan struct{} {
			child, cancel := context.WithCancel(l)
			_ = cancel // It is left to the parent.
			return child.Done()
		},
		"only an AfterFunc": func(l *deadline.Lease) <-chan struct{} {
			called := make(chan struct{})
			context.AfterFunc(l, func() { close(called) })
			return called
		},
		"only an inner lease's Done channel": func(l *deadline.Lease) <-chan struct{} {
			inner := newLease(l)
			defer inner.Keep()
			return inner.Done()
		},
	}
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			const waiters = 50
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			s, woken := &server{Context: ctx}, make(chan struct{}, waiters)
			for range waiters {
				l := newLease(s)
				go func(done <-chan struct{}) { <-done; woken <- struct{}{} }(wait(l))
				l.Keep()
			}
			// The end of leases that nobody waits for shows that the collector has been through.
			for range 3 {
				forgotten := newLease(s)
				forgotten.Done()
				forgotten.Keep()
				s.collectUntil(t, waiters)
			}
			if len(woken) > 0 {
				t.Fatal("a waiter woke early")
			}
			cancel()
			for range waiters {
				select {
				case <-woken:
				case <-time.After(time.Minute):
					t.Fatal("a waiter missed the cancellation")
				}
			}
		})
	}
}
