package resil

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
)

// ErrInjected is the error of an attempt that a test or a configured fault made fail.
var ErrInjected = errors.New("injected fault")

// Fault is what is made to go wrong with one attempt.
type Fault uint8

// The faults.
const (
	// NoFault lets the attempt run.
	NoFault Fault = iota
	// FaultError fails the attempt without running the callee.
	FaultError
	// FaultHang makes the attempt last until its time is up, without running the callee.
	FaultHang
	// FaultRefusal turns the attempt away, as the pipeline's breaker, limiter, bulkhead or throttle would.
	FaultRefusal
	// FaultLostReply runs the callee, and then fails the attempt.
	FaultLostReply
)

// Rehearsal decides the faults of a registry in a test. Package resiltest implements it, and is
// what tests should use. Its methods are called from any goroutine, with the name of a pipeline.
type Rehearsal interface {
	// Built tells of a new pipeline.
	Built(name string)
	// Begin is called at the start of a call. bounded says that a timeout or a deadline would end
	// a hang. It returns the call's context, and a function that is asked before each attempt for
	// its fault, and for an error to use in place of ErrInjected or nil.
	Begin(ctx context.Context, name string, bounded bool) (context.Context, func() (Fault, error))
	// HasFallback tells of a call that has a fallback, whether or not that is needed.
	HasFallback(name string)
}

// WithRehearsal hands a registry to a test. Its retries and rate limiters then skip their waits,
// and a hang that is injected ends at once with the error that it would end with.
func WithRehearsal(r Rehearsal) Option {
	return optionFunc(func(c *core) error {
		c.rehearsal = r
		return nil
	})
}

// timeoutKey finds, in a rehearsal, the error of the innermost timeout around a call.
type timeoutKey struct{}

// beginFaults readies a call whose plan has faults, and returns its context.
func (p *Pipeline) beginFaults(ctx context.Context, f *frame, pl *plan, hasFallback bool) context.Context {
	if p.core.rehearsal == nil {
		f.nextFault = pl.faults.pick
		return ctx
	}
	p.noteFallback(hasFallback)
	if g := p.members[KindTimeout].group; g != nil && g.enabled() {
		ctx = context.WithValue(ctx, timeoutKey{}, g.refusal)
	}
	ctx, f.nextFault = p.core.rehearsal.Begin(ctx, p.name, endOfHang(ctx) != nil)
	return ctx
}

func (p *Pipeline) noteFallback(has bool) {
	if has && p.core.rehearsal != nil {
		p.core.rehearsal.HasFallback(p.name)
	}
}

// pause waits before a retry, and reports whether to go on.
func (c *core) pause(ctx context.Context, length time.Duration) bool {
	if c.rehearsal != nil {
		length = 0
	}
	return c.drain.sleep(ctx, length)
}

// endOfHang returns the error with which a hang in a rehearsal ends, or nil if nothing would end it.
func endOfHang(ctx context.Context) error {
	if timeout, ok := ctx.Value(timeoutKey{}).(error); ok {
		return timeout
	}
	if _, bounded := ctx.Deadline(); bounded {
		return context.DeadlineExceeded
	}
	return nil
}

// callWithFault stands in for the call to the callee.
func callWithFault[T any](ctx context.Context, f *frame, p *Pipeline, call func(context.Context) (T, error)) (v T, err error) {
	fault, given := f.nextFault()
	if fault == FaultRefusal {
		return v, p.injectRefusal(f)
	}
	f.calls++
	switch fault {
	case FaultError:
		err = cmp.Or(given, ErrInjected)
	case FaultHang:
		err = p.injectHang(ctx)
	default:
		if v, err = call(ctx); err == nil && fault == FaultLostReply {
			// A count of bytes that were moved is no reply, and would not be lost.
			if err = cmp.Or(given, ErrInjected); !movedData(p, v) {
				v = discard(f, p, v, nil)
			}
		}
	}
	return v, f.returned(p, isInt[T](), err)
}

func (p *Pipeline) injectHang(ctx context.Context) error {
	longest := settings.MaxDuration
	if p.core.rehearsal != nil {
		if err := endOfHang(ctx); err != nil {
			return err
		}
	} else if faults := p.current().faults; faults != nil {
		longest = faults.hangFor
	} else {
		longest = 0 // A reload has just taken the faults away.
	}
	p.core.drain.sleep(ctx, longest)
	return cmp.Or(ctx.Err(), ErrInjected)
}

// injectRefusal returns a breaker's refusal, unless only another of the pipeline's policies can refuse.
func (p *Pipeline) injectRefusal(f *frame) error {
	f.origin = fromBarrier
	if g := p.members[KindCircuitBreaker].group; g != nil {
		return g.refusal
	}
	refuses := func(m member) bool { return m.group != nil && kinds[m.group.def.id.policy].refuses }
	if i := slices.IndexFunc(p.members[:], refuses); i >= 0 {
		f.origin = fromLimit
		return p.members[i].group.refusal
	}
	return &policyError{settings.CircuitBreaker, p.name, ErrCircuitOpen}
}
