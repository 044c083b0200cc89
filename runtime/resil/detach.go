package resil

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/live"
)

// runSegment takes a call through a segment and those after it.
func runSegment[T any](ctx context.Context, f *frame, p *Pipeline, seg *segment, call func(context.Context) (T, error)) (T, error) {
	if seg.rest == nil {
		return run(ctx, f, &seg.first, false, call)
	}
	return run(ctx, f, &seg.first, false, func(ctx context.Context) (T, error) {
		f.calls-- // The end of a segment is not the callee yet.
		switch {
		case seg.hop == hopHedge && f.late:
			return runSegment(ctx, f, p, seg.rest, call)
		case seg.hop == hopHedge:
			return runHedged(ctx, f, p, seg.rest, call)
		case seg.hop == hopPool:
			return runPooled(ctx, f, p, seg, call)
		default:
			return runElsewhere(ctx, f, p, seg, call, nil)
		}
	})
}

// runElsewhere runs what follows seg on a new goroutine, and waits for it as long as ctx lasts.
// The goroutine calls finished, if that is not nil, when the work ends.
func runElsewhere[T any](
	ctx context.Context, f *frame, p *Pipeline, seg *segment, call func(context.Context) (T, error), finished func(),
) (v T, err error) {
	if f.slotLent {
		if err = p.checkSlot(ctx, f); err != nil {
			return v, err
		}
	}
	crew := newCrew(p, seg.rest, call, 1)
	defer crew.dismiss()
	crew.start(ctx, f, nil, finished)

	done, overdue := ctx.Done(), (<-chan time.Time)(nil)
	if f.late {
		// The context ended before this fallback began, so only its own timeout can end the wait.
		if done = nil; seg.timed {
			overdue = time.After(time.Duration(p.members[KindTimeout].group.base.(*timeLimiter).length.Load()))
		}
	}
	select {
	case r := <-crew.reports:
		return r.deliver(f)
	case <-done:
	case <-overdue:
	}
	f.calls++
	if seg.inSlot {
		crew.afterwards, f.slotLent = p.slots(f).lend(), true
	}
	return v, crew.leave(ctx)
}

// lender is a bulkhead of either kind that stands outside an abandoning timeout. The caller will
// return its slot while the work goes on, so the work is lent one, over the limit if need be.
type lender interface {
	lend() (release func())
	overLimit() bool
	refuseSlot(context.Context, *frame) error
}

// slots returns the bulkhead that the call is in.
func (p *Pipeline) slots(f *frame) lender {
	m := &p.members[KindBulkhead]
	if m.group == nil {
		m = &p.members[KindThreadPool]
	}
	in, held, _ := m.pin(f) // The call has it pinned already.
	held.release()
	return in.(lender)
}

// checkSlot refuses another attempt unless the slots lent to abandoned ones fit within the limit.
func (p *Pipeline) checkSlot(ctx context.Context, f *frame) error {
	if slots := p.slots(f); slots.overLimit() {
		return slots.refuseSlot(ctx, f)
	}
	return nil
}

// A crew is the goroutines that work on one call. Each hands its result to the caller, or disposes
// of it if the caller has left; no result is shared, and none is lost.
type crew[T any] struct {
	pipe    *Pipeline
	rest    *segment
	call    func(context.Context) (T, error)
	reports chan *report[T]
	// afterwards, if set before dismiss, is called when a report has been disposed of.
	afterwards func()
	// spared, if set before dismiss, is what the caller's result held when the caller got it.
	spared live.Holdings

	lastReal atomic.Pointer[error] // see frame.relay

	mu        sync.Mutex
	dismissed bool
}

// newCrew returns a crew of which at most size goroutines are started.
func newCrew[T any](p *Pipeline, rest *segment, call func(context.Context) (T, error), size int) *crew[T] {
	return &crew[T]{pipe: p, rest: rest, call: call, reports: make(chan *report[T], size)}
}

// A report is how one goroutine's work ended.
type report[T any] struct {
	frame    frame
	lease    *deadline.Lease // the context of a hedged attempt
	value    T
	err      error
	returned bool
	panicked any // nil after runtime.Goexit
	stack    []byte
}

func (c *crew[T]) start(ctx context.Context, f *frame, lease *deadline.Lease, finished func()) {
	r := &report[T]{frame: *f, lease: lease}
	r.frame.fresh, r.frame.lease = false, nil
	if outer := f.relay; c.pipe.members[KindRetry].group != nil {
		r.frame.relay = func(err error) {
			if c.lastReal.Store(&err); outer != nil {
				outer(err)
			}
		}
	}
	go func() {
		defer func() {
			if !r.returned {
				r.panicked, r.stack = recover(), debug.Stack()
			}
			if finished != nil {
				finished()
			}
			c.hand(r)
		}()
		r.value, r.err = runSegment(ctx, &r.frame, c.pipe, c.rest, c.call)
		r.returned = true
	}()
}

func (c *crew[T]) hand(r *report[T]) {
	c.mu.Lock()
	late := c.dismissed
	if !late {
		c.reports <- r
	}
	c.mu.Unlock()
	if late {
		c.dispose(r)
	}
}

// leave returns the error of a caller whose context has ended while the crew works.
func (c *crew[T]) leave(ctx context.Context) error {
	if last := c.lastReal.Load(); last != nil {
		return because(ctx.Err(), *last)
	}
	return ctx.Err()
}

// dismiss is called when the caller leaves. What is reported from then on is disposed of.
func (c *crew[T]) dismiss() {
	c.mu.Lock()
	c.dismissed = true
	c.mu.Unlock()
	for len(c.reports) > 0 {
		c.dispose(<-c.reports)
	}
}

// dispose closes a result that nobody waits for. A panic has no caller to reach, and raising it
// here would end the process, so it is logged.
func (c *crew[T]) dispose(r *report[T]) {
	if c.afterwards != nil {
		defer c.afterwards()
	}
	if r.returned {
		discard(&r.frame, c.pipe, r.value, c.spared)
	} else if r.panicked != nil {
		slog.Error("resil: a call panicked after its caller had left", "pipeline", c.pipe.name, "panic", r.panicked, "stack", string(r.stack))
	}
}

// deliver ends the caller's call the way the goroutine's ended.
func (r *report[T]) deliver(f *frame) (T, error) {
	f.outcome, f.lease, f.calls = r.frame.outcome, r.frame.lease, max(f.calls, r.frame.calls)
	switch {
	case r.returned:
		return r.value, r.err
	case r.panicked == nil:
		runtime.Goexit()
	}
	panic(r.panicked)
}
