package resil

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/runtime/internal/balance"
	"github.com/resilgen/resilgen/runtime/internal/fault"
	"github.com/resilgen/resilgen/runtime/internal/latency"
)

// ErrBalancerClosed is the error of a call through a balancer that has been closed.
var ErrBalancerClosed = errBalancerClosed

var errBalancerClosed = balance.ErrClosed

// Balancer spreads calls over the instances of a service, each of which has a client of type X.
// An instance that fails or turns slow is ejected, and probed back later. If all are ejected,
// calls go to them anyway. A Balancer is safe for concurrent use, and runs no goroutine while idle.
type Balancer[X any] struct {
	pool   *balance.Pool[X]
	policy *balancerPolicy
	// bare stands for the pipeline of the methods that have no policies.
	bare Pipeline
}

// NewBalancer asks the resolver for addresses and dials them, all at once. It fails if that gives
// no instance. The policy comes from [UseBalancer], and name serves if it has no "name=".
//
// A call that finds the list older than refreshInterval starts a refresh and goes on. After a pause
// of two intervals it waits for the refresh, for at most resolveTimeout or half of its own time. An
// ejection brings a refresh forward. If one fails, the last good list stays, and the next comes after
// a second, doubling up to refreshInterval. A dial that fails is tried again at the next refresh.
//
// A client whose address has left the list is closed, if it has a method Close() error or Close(),
// when its last call returns. If it has ever returned more than plain data, such as a stream, it
// stays open for drainTime after that. An address that comes back meanwhile gets that client again.
// With a refreshInterval under 7.5s and no drainTime, a list that is replaced more than eight times in a minute
// ends that time early for the older clients whose results were pointers that the program has dropped. Under
// a second, it also does for those that returned a channel, or a handle that is no pointer.
func NewBalancer[X any](b *Builder, name string, policy Policy, resolver Resolver, dial func(address string) (X, error)) (*Balancer[X], error) {
	switch {
	case policy.role != roleGuard || policy.policy != settings.Balancer:
		return nil, fmt.Errorf("resil: balancer %q: the policy must come from resil.UseBalancer", name)
	case resolver == nil:
		return nil, fmt.Errorf("resil: balancer %q: the resolver is nil", name)
	case dial == nil:
		return nil, fmt.Errorf("resil: balancer %q: the dial function is nil", name)
	}
	groups, err := b.reg.declare(b.pkgPath, name, []Policy{policy})
	if err != nil {
		return nil, fmt.Errorf("resil: %w", err)
	}
	groups[0].keyed.Store(true)
	bp := groups[0].base.(*balancerPolicy)
	balancer := &Balancer[X]{policy: bp, bare: Pipeline{clock: bp.clock}}
	checkedDial := func(address string) (X, error) {
		next, err := dial(address)
		if err == nil {
			b.Wraps(next)
		}
		return next, err
	}
	bp.join(func(config *balance.Config) addressPool {
		source := balance.Source[X]{Resolve: resolver, Dial: checkedDial, Interruptible: b.reg.core.drain.watch}
		balancer.pool = balance.New(source, config, bp.clock, bp)
		return balancer.pool
	})
	if err := balancer.pool.Start(); err != nil {
		return nil, errors.Join(bp.wrap(err), balancer.Close())
	}
	return balancer, nil
}

// Any returns the client of an instance that is not ejected, for a call that reports no error.
// Do not keep it: it is closed drainTime after its address leaves the list.
func (b *Balancer[X]) Any() X { return b.pool.Any() }

// Close closes every client, without waiting for calls in flight, and returns their errors. Later
// calls fail with [ErrBalancerClosed]. Closing again does nothing.
func (b *Balancer[X]) Close() error {
	b.policy.leave(b.pool)
	return b.policy.wrap(b.pool.Close())
}

// Route is the way of one call through a balancer. It remembers the instances that the call has
// tried, so that a retry or a hedge goes to another. Overlapping attempts may share it, by pointer.
type Route[X any] struct {
	balancer *Balancer[X]
	pipe     *Pipeline
	history  balance.History
}

// Route begins a call. Its attempts are judged as p's circuit breaker would judge them, by what
// their errors mean and by the breaker's error lists and result predicate. p may be nil.
func (b *Balancer[X]) Route(p *Pipeline) Route[X] {
	if p == nil {
		p = &b.bare
	}
	return Route[X]{balancer: b, pipe: p}
}

// Balance makes one attempt of the route's call, on the instance that the balancer picks. It
// belongs inside the function given to [Do]. A healthy attempt that returns plain data takes no lock
// and allocates nothing.
func Balance[X, T any](ctx context.Context, route *Route[X], call func(ctx context.Context, next X) (T, error)) (v T, err error) {
	b, p := route.balancer, route.pipe
	var f frame
	if err = ctx.Err(); err != nil && !p.runsLate(ctx, &f) {
		return v, err
	}
	attempt, err := b.pool.Pick(ctx, &route.history)
	if err != nil {
		if errors.Is(err, ErrBalancerClosed) {
			err = &closedRouteError{&policyError{settings.Balancer, b.policy.group.def.id.name, err}, p}
		}
		return v, err
	}
	outcome := balance.Failed // It stays so after a panic.
	defer func() { b.policy.count(outcome, attempt.End(&route.history, outcome, f.time.now(p.clock))) }()

	p.noteBegin(ctx, &f, nil, attempt.Start)
	v, err = call(ctx, attempt.Client)
	if attempt.Closes() && kindOf[T](p) != streams.Data {
		held, shape := v, shapeOf[T](p) // so that v reaches the heap only here
		if kind := shape.KindOf(&held); kind != streams.Data || p.result != "" && err == nil {
			attempt.RequireDrain(shape.Handles(&held), kind.Declared(p.result).IsStream())
		}
	}
	if outcome = judgeInstance(ctx, &f, p, v, err); outcome == balance.Succeeded {
		if now := f.time.now(p.clock); p.history.Due(now) {
			p.noteAnswer(ctx, nil, now, now-f.start)
		}
	} else if err != nil && p != &b.bare && p.current().repeats {
		if wait := fault.Read(err).Wait; wait > 0 && wait != fault.Never && b.pool.Rest(attempt.Instance, &route.history) {
			err = &waivedWait{err}
		}
	}
	return v, err
}

// waivedWait carries an error from [Balance] to the pipeline around it, which takes the error out
// again. The wait that it asks for does not apply to the instance that the next attempt will use.
type waivedWait struct{ error }

func (e *waivedWait) Unwrap() error { return e.error }

// readAttempt is p.read for the error in hand, with only a wait that the next attempt must keep to.
func (f *frame) readAttempt(p *Pipeline, err error) fault.Reading {
	reading := p.read(err)
	if f.waitWaived {
		reading.Wait = 0
	}
	return reading
}

// closedRouteError is a closed balancer's refusal. It names the route's pipeline, so that one
// further out, whose callee passes it on, does not take it for a refusal of its own.
type closedRouteError struct {
	refusal *policyError
	pipe    *Pipeline
}

func (e *closedRouteError) Error() string { return e.refusal.Error() }
func (e *closedRouteError) Unwrap() error { return e.refusal }

// judgeInstance says what an attempt tells of the instance that it went to.
func judgeInstance[T any](ctx context.Context, f *frame, p *Pipeline, v T, err error) balance.Outcome {
	if err == nil {
		switch {
		case p.abandons && f.role != lateFallback && errors.Is(ctx.Err(), context.DeadlineExceeded):
			err = ctx.Err() // The caller has had a timeout, and will never see this answer.
		case failedResult(p, v):
			return balance.Failed
		default:
			return balance.Succeeded
		}
	}
	if p.unsent(err) {
		return balance.Cancelled
	}
	spec := p.breakerSpec()
	switch verdict := p.judge(ctx, f, &p.history, err, spec.record, spec.ignore); {
	case verdict == succeeded:
		return balance.Succeeded
	case verdict == failed:
		return balance.Failed
	case f.blame == latency.Caller:
		return balance.Impatient
	case ctx.Err() != nil:
		return balance.Cancelled
	}
	return balance.Neutral
}

func (bp *balancerPolicy) count(outcome balance.Outcome, took time.Duration) {
	switch outcome {
	case balance.Succeeded:
		bp.totals.successful.Add(took)
	case balance.Failed:
		bp.totals.failed.Add(took)
	default:
		bp.totals.ignored.Add(took)
	}
}
