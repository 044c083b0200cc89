package resil

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/alarm"
	"github.com/resilgen/resilgen/runtime/internal/fault"
	"github.com/resilgen/resilgen/runtime/internal/quantile"
	"github.com/resilgen/resilgen/runtime/internal/restraint"
)

type hedgeSpec struct {
	delay     time.Duration
	quantile  float64 // 0 for a fixed delay
	attempts  int
	allowance allowance
}

func newHedgeSpec(v settings.Values) *hedgeSpec {
	return &hedgeSpec{v.Duration("delay"), v.Float("quantile"), int(v.Int("maxAttempts")), newAllowance(v)}
}

func (s *hedgeSpec) create(id identity) instance {
	h := &hedger{alarms: alarm.NewQueue(id.clock), budgeted: budgeted{identity: id}}
	s.update(h)
	return h
}

func (s *hedgeSpec) update(in instance) {
	h := in.(*hedger)
	if s.quantile > 0 && h.latencies.Load() == nil {
		h.latencies.Store(new(quantile.Estimator))
	}
	h.spec.Store(s)
	h.allow(&s.allowance)
}

type hedger struct {
	spec      atomic.Pointer[hedgeSpec]
	latencies atomic.Pointer[quantile.Estimator] // set before a spec with a quantile is
	alarms    *alarm.Queue
	gate      restraint.Gate // in place of a budget, if none is set
	budgeted
}

func (h *hedger) delay(spec *hedgeSpec) time.Duration {
	if spec.quantile > 0 {
		if estimate, ok := h.latencies.Load().Estimate(); ok {
			return estimate
		}
	}
	return spec.delay
}

// passesGate reports whether the backend has room for a hedge. A budget, if there is one, has said so.
func (h *hedger) passesGate(now time.Duration) bool {
	return h.allowance.Load() != nil || h.gate.Allow(now)
}

// runHedged runs the rest of the chain, and again beside it each time the delay passes. The first
// success or answer wins. A failure waits for the attempts still running, and starts none: repeating
// after a failure is the retry's job.
//
// Even the first attempt has a goroutine of its own. On the caller's, one that ignored its context
// would keep the caller from a hedge that had won.
func runHedged[T any](ctx context.Context, f *frame, p *Pipeline, rest *segment, call func(context.Context) (T, error)) (v T, err error) {
	in, held, err := p.members[settings.Hedge].pin(ctx, f)
	if err != nil {
		return v, err
	}
	if in == nil {
		return runSegment(ctx, f, p, rest, call)
	}
	defer held.release()
	h := in.(*hedger)
	spec, began := h.spec.Load(), f.time.now(h.clock)
	var watch restraint.Call
	if !h.earn(f) {
		watch = h.gate.Begin(began)
	}
	if rest.retries() {
		ctx, f.sharesNumbers = shareNumbers(ctx), true
	}
	race := newHedgeRace(h.alarms, rest, call, spec.attempts, began)
	defer race.end(ctx)
	race.add(ctx, f)

	delay := h.delay(spec)
	race.wakeAt(began+delay, began)
	var outcome restraint.Outcome
	defer func() {
		if watch.Wants(outcome.Due) {
			now := f.time.now(h.clock)
			outcome.Took, outcome.Hedges = now-began, race.last.number-1
			h.gate.End(watch, outcome, now)
		}
	}()
	again, heldBack := repeater{p, &h.identity}, false
	for running := 1; running > 0; {
		var a *attempt[T]
		select {
		case a = <-race.ended:
			f.time.passed()
		case <-ctx.Done():
			f.time.passed()
			h.totals.failed.Count()
			outcome.Failed = !cancelled(ctx)
			return v, because(race.callerError(ctx), race.bestError())
		}
		if a != nil {
			if running--; race.consider(a, f) {
				running, outcome.Answered, outcome.HedgeWon = 0, a.returned, a.returned && a.number > 1
			} else if a.frame.origin == fromCallee {
				outcome.Failed = !cancelled(ctx)
			}
			continue
		}
		outcome.Due = true // The alarm has rung.
		switch now := f.time.now(h.clock); {
		case race.last.number == spec.attempts, race.notBefore == fault.Never:
		case now < race.notBefore:
			race.wakeAt(race.notBefore, now)
		case ctx.Err() != nil || !again.mayPassAgain(ctx, f) || !h.spend(ctx, f):
		case !h.passesGate(now):
			if !heldBack {
				h.refuse(ctx)
			}
			// The attempts so far may hang, and then only a hedge can end the call.
			heldBack = true
			race.wakeAt(now+restraint.Pause, now)
		case (f.budget == nil || f.budget.spend(ctx, f)) && again.rewind(ctx, f, kindOf[T](p)):
			heldBack = false
			race.add(ctx, f)
			running++
			h.totals.more.Add(1)
			h.emit(ctx, Event{Type: EventHedge, Attempt: race.last.number})
			race.wakeAt(now+delay, now)
		}
	}
	h.finish(ctx, f, spec, began, race.best.number, race.best.returned && race.best.err == nil)
	return race.deliver(f)
}

// finish counts a call that the given attempt, from 1, decided.
func (h *hedger) finish(ctx context.Context, f *frame, spec *hedgeSpec, began time.Duration, attempt int, success bool) {
	switch {
	case !success:
		h.totals.failed.Count()
		return
	case attempt == 1:
		h.totals.successful.Count()
	default:
		h.totals.recovered.Add(1)
		h.emit(ctx, Event{Type: EventSuccess, Attempt: attempt})
	}
	if spec.quantile > 0 {
		// When a hedge wins, this is less than the first attempt would have taken, but it is past the
		// delay as that would be, which is all that the quantile depends on.
		h.latencies.Load().Observe(f.time.now(h.clock)-began, spec.quantile)
	}
}
