package resil

import (
	"context"
	"log/slog"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/resilgen/resilgen/runtime/internal/live"
	"github.com/resilgen/resilgen/runtime/internal/pool"
)

// An attemptGroup is the goroutines that work on one call. Each hands its result to the caller, or
// disposes of it if the caller has left, so no result is shared and none is lost.
type attemptGroup[T any] struct {
	pipe *Pipeline
	rest *segment
	call func(context.Context) (T, error)
	// ended receives each attempt that ends while the caller waits.
	ended chan *attempt[T]
	// first is here to save an allocation: most calls make no other attempt.
	first attempt[T]

	// afterDisposal, if set before dismiss, is called each time a result has been disposed of.
	afterDisposal func()
	// spared, if set before dismiss, is what the caller's result held when the caller got it. Another
	// attempt may have returned the same stream, which must stay open.
	spared live.Owned
	// lastRetried is the last error that a retry on one of the goroutines has met.
	lastRetried atomic.Pointer[error]

	mu        sync.Mutex
	dismissed bool
}

// spareGroups has a *sync.Pool of *G for each type G of group that can serve another call.
var spareGroups sync.Map

func sparesOf[G any]() *sync.Pool {
	spares, ok := spareGroups.Load(reflect.TypeFor[*G]())
	if !ok {
		spares, _ = spareGroups.LoadOrStore(reflect.TypeFor[*G](), new(sync.Pool))
	}
	return spares.(*sync.Pool)
}

// An attempt is one goroutine's work, and how it ended.
type attempt[T any] struct {
	frame    frame
	value    T
	err      error
	returned bool
	panicked *caughtPanic // nil after runtime.Goexit too
	hedgedAttempt[T]
}

type caughtPanic struct {
	value any
	stack []byte
}

// prepare gives a its copy of f.
func (g *attemptGroup[T]) prepare(f *frame, a *attempt[T]) {
	a.frame = *f
	a.frame.time.passed()
	a.frame.cancelResult = nil
	if outer := f.relay; !g.rest.onlyCallee && g.pipe.members[KindRetry].group != nil {
		a.frame.relay = func(err error) {
			if g.lastRetried.Store(&err); outer != nil {
				outer(err)
			}
		}
	}
}

// work is the body of a's goroutine. It calls finished, if that is not nil, when the work ends.
func (g *attemptGroup[T]) work(ctx context.Context, a *attempt[T], finished func()) {
	// With no policy left, calling the callee from here spares the stack the frames of an empty layer.
	direct := g.rest.onlyCallee && a.frame.nextFault == nil
	if !direct {
		growStack()
	}
	defer func() {
		if value := recover(); value != nil {
			a.panicked = &caughtPanic{value, debug.Stack()}
		}
		if direct && !a.returned {
			g.rest.first.abort(ctx, &a.frame, new(heldPermits))
		}
		if finished != nil {
			finished()
		}
		g.handOver(a)
	}()
	pool.Work(ctx, func() {
		if direct {
			a.value, a.err = callCallee(ctx, &a.frame, g.pipe, g.call)
		} else {
			a.value, a.err = runSegment(ctx, &a.frame, g.pipe, g.rest, g.call)
		}
	})
	a.returned = true
}

// growStack enlarges a new goroutine's stack while it has one frame. The pipeline and the callee would
// outgrow it anyway, and moving a stack costs more the more frames it holds.
//
//go:noinline
func growStack() {
	var room [4 << 10]byte
	runtime.KeepAlive(&room)
}

func (g *attemptGroup[T]) handOver(a *attempt[T]) {
	g.mu.Lock()
	late := g.dismissed
	if !late {
		g.ended <- a
	}
	g.mu.Unlock()
	if late {
		g.dispose(a)
	}
}

// callerError returns the error for a caller whose context has ended while the group works.
func (g *attemptGroup[T]) callerError(ctx context.Context) error {
	if last := g.lastRetried.Load(); last != nil {
		return because(ctx.Err(), *last)
	}
	return ctx.Err()
}

// dismiss is called when the caller leaves. Every result that it has not taken is disposed of.
func (g *attemptGroup[T]) dismiss() {
	g.mu.Lock()
	g.dismissed = true
	g.mu.Unlock()
	for len(g.ended) > 0 {
		if a := <-g.ended; a != nil { // A hedge's alarm sends nil.
			g.dispose(a)
		}
	}
}

// dispose closes a result that nobody waits for. A panic has no caller to reach, and raising it
// here would end the process, so it is logged.
func (g *attemptGroup[T]) dispose(a *attempt[T]) {
	if g.afterDisposal != nil {
		defer g.afterDisposal()
	}
	if a.returned {
		discard(&a.frame, g.pipe, a.value, g.spared)
	} else if a.panicked != nil {
		slog.Error("resil: a call panicked after its caller had left", "pipeline", g.pipe.name, "panic", a.panicked.value, "stack", string(a.panicked.stack))
	}
}

// deliver ends the caller's call the way the attempt ended.
func (a *attempt[T]) deliver(f *frame) (T, error) {
	f.origin, f.cancelResult, f.calls = a.frame.origin, a.frame.cancelResult, max(f.calls, a.frame.calls)
	f.waitWaived = a.frame.waitWaived
	switch {
	case a.returned:
		return a.value, a.err
	case a.panicked == nil:
		runtime.Goexit()
	}
	panic(a.panicked.value)
}
