package resil

import (
	"context"
	"time"
)

// runSegment takes a call through a segment and those after it.
func runSegment[T any](ctx context.Context, f *frame, p *Pipeline, seg *segment, call func(context.Context) (T, error)) (T, error) {
	if seg.rest == nil {
		return run(ctx, f, &seg.first, firstAttempt, call)
	}
	return run(ctx, f, &seg.first, firstAttempt, func(ctx context.Context) (T, error) {
		switch {
		case seg.handoff == toHedge && f.role == lateFallback:
			return runSegment(ctx, f, p, seg.rest, call)
		case seg.handoff == toHedge:
			return runHedged(ctx, f, p, seg.rest, call)
		case seg.handoff == toPool:
			return runPooled(ctx, f, p, seg, call)
		default:
			return runElsewhere(ctx, f, p, seg, call, worker{})
		}
	})
}

// runElsewhere runs what follows seg on a new goroutine, and waits for it as long as ctx lasts.
// w is released when the work has ended or has been refused.
func runElsewhere[T any](
	ctx context.Context, f *frame, p *Pipeline, seg *segment, call func(context.Context) (T, error), w worker,
) (v T, err error) {
	if f.slotLent {
		if err = p.checkSlot(ctx, f); err != nil {
			w.release()
			return v, err
		}
	}
	group := startSole(ctx, f, p, seg.rest, call, w)

	done, overdue := ctx.Done(), (<-chan time.Time)(nil)
	if f.role == lateFallback {
		// The context ended before this fallback began, so only its own timeout can end the wait.
		if done = nil; seg.timed {
			overdue = time.After(time.Duration(p.members[KindTimeout].group.base.(*timeLimiter).length.Load()))
		}
	}
	select {
	case a := <-group.ended:
		v, err = a.deliver(f)
		group.recycle()
		return v, err
	case <-done:
	case <-overdue:
	}
	defer group.dismiss()
	f.calls++
	if seg.inSlot {
		slots, held := p.slots(ctx, f)
		defer held.release()
		if slots != nil {
			group.afterDisposal, f.slotLent = slots.lend(), true
		}
	}
	return v, group.callerError(ctx)
}

// lender is a bulkhead of either kind that stands outside an abandoning timeout. When the caller
// leaves, it returns its slot although the work goes on. So the bulkhead lends the work another slot,
// even if that takes it over its limit.
type lender interface {
	lend() (release func())
	overLimit() bool
	// self gives the methods that take a frame, which would be allocated if it went to an interface's.
	self() *identity
}

func (id *identity) self() *identity { return id }

// slots returns the bulkhead that the call is in, or nil if its key has none.
func (p *Pipeline) slots(ctx context.Context, f *frame) (lender, pin) {
	m := &p.members[KindBulkhead]
	if m.group == nil {
		m = &p.members[KindThreadPool]
	}
	in, held, _ := m.pin(ctx, f)
	slots, _ := in.(lender)
	return slots, held
}

// checkSlot refuses another attempt unless the slots lent to abandoned ones fit within the limit.
func (p *Pipeline) checkSlot(ctx context.Context, f *frame) error {
	slots, held := p.slots(ctx, f)
	defer held.release()
	if slots != nil && slots.overLimit() {
		return slots.self().refuseSlot(ctx, f)
	}
	return nil
}
