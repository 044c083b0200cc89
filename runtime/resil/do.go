package resil

import (
	"context"
	"fmt"
	"slices"

	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/runtime/internal/pool"
)

// Do runs call through the pipeline, on the caller's goroutine, and returns what the last attempt
// returned. A healthy call allocates nothing, unless there is a timeout: that takes one context.
//
// A pipeline that hedges, abandons or has a thread pool needs [DoDetached], and makes Do fail.
func Do[T any](ctx context.Context, p *Pipeline, call func(context.Context) (T, error), options ...CallOption) (T, error) {
	return DoWithFallback(ctx, p, call, nil, options...)
}

// DoWithFallback is [Do], followed by fallback if the call fails or is refused. The fallback gets
// the caller's context and the error. It does not run after an answer, such as "not found", unless
// [FallbackOn] lists it, or when the caller has cancelled. If it fails too, both errors match the one
// returned. A nil fallback is none.
func DoWithFallback[T any](
	ctx context.Context, p *Pipeline, call func(context.Context) (T, error),
	fallback func(ctx context.Context, cause error) (T, error), options ...CallOption,
) (v T, err error) {
	pl := p.plan.Load() // p.current, which is too large to be inlined
	if pl.version != p.core.version.Load() {
		pl = p.replan()
	}
	ctx = pl.firstContext(ctx)
	if callee := call; pl.writes {
		call = func(ctx context.Context) (T, error) { return attemptWrite(ctx, p, callee) }
	}
	how := firstAttempt
	err = ctx.Err()
	if x := pl.fast; x != nil && err == nil && (x.timeout == nil || kindOf[T](p) == streams.Data) {
		if x.onlySlot && fallback == nil && x.bulkhead.slots.TryAcquire() {
			defer x.bulkhead.slots.Release()
			if v, err = call(ctx); err != nil {
				return conclude(ctx, new(frame), p, v, fromInside(err), nil)
			}
			return v, err
		}
		var h heldPermits
		var in bool
		if in, how = x.enter(&h, options); in {
			defer func() {
				if !h.settled {
					pl.first.abort(ctx, new(frame), &h)
				}
			}()
			inner := ctx
			if x.timeout != nil {
				inner = x.timeout.begin(ctx, h.start, &h.limit)
			}
			if v, err = call(inner); err == nil {
				h.settled = true
				x.succeed(inner, &h)
				return v, nil
			}
			f := frame{options: options, calls: 1, start: h.start}
			v, err = leave(ctx, inner, &f, &pl.first, &h, firstAttempt, call, v, f.returned(p, isInt[T](), err))
			return conclude(ctx, &f, p, v, err, fallback)
		}
	}
	f := frame{options: options}
	switch {
	case pl.detached:
		return v, p.errDetached()
	case err != nil && !p.runsLate(ctx, &f):
		return v, err
	case pl.faulty:
		ctx = p.beginFaults(ctx, &f, pl, fallback != nil)
	}
	v, err = run(ctx, &f, &pl.first, how, call)
	return conclude(ctx, &f, p, v, err, fallback)
}

func (p *Pipeline) errDetached() error {
	return fmt.Errorf("resil: pipeline %q runs its call on other goroutines; use resil.DoDetached", p.name)
}

// DoDetached is [DoWithFallback] for any pipeline, including one that hedges, abandons or has a
// thread pool. There call runs on other goroutines, perhaps on several at once and perhaps after
// DoDetached has returned, so it must hand back its results only by returning them. A panic in it
// is raised again on the caller's goroutine, or logged if the caller has left.
func DoDetached[T any](
	ctx context.Context, p *Pipeline, call func(context.Context) (T, error),
	fallback func(ctx context.Context, cause error) (T, error), options ...CallOption,
) (T, error) {
	if !p.current().detached {
		return DoWithFallback(ctx, p, call, fallback, options...)
	}
	own := slices.Clone(options)
	if p.holdsStream(ctx, isInt[T]()) {
		own = append(own, streamInUse)
	}
	return doOnSegments(ctx, p, call, fallback, own)
}

// doOnSegments is a function of its own because its frame is allocated, whichever way the call goes.
func doOnSegments[T any](
	ctx context.Context, p *Pipeline, call func(context.Context) (T, error), fallback func(context.Context, error) (T, error), options []CallOption,
) (v T, err error) {
	f := frame{options: options}
	if err = ctx.Err(); err != nil && !p.runsLate(ctx, &f) {
		return v, err
	}
	pl := p.current()
	// Only this goroutine can tell whether it is a pool's worker, and that takes a walk up its stack. A
	// call that needs no worker itself asks only if it has no real context, which would have told.
	if p.members[KindThreadPool].group != nil || ctx.Done() == nil {
		ctx = pool.Enclosed(ctx)
	}
	ctx = pl.firstContext(ctx)
	if pl.faulty {
		ctx = p.beginFaults(ctx, &f, pl, fallback != nil)
	}
	if callee := call; pl.writes {
		call = func(ctx context.Context) (T, error) { return attemptWrite(ctx, p, callee) }
	}
	v, err = runSegment(ctx, &f, p, &pl.segment, call)
	return conclude(ctx, &f, p, v, err, fallback)
}
