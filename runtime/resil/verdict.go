package resil

import (
	"context"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/fault"
	"github.com/resilgen/resilgen/runtime/internal/latency"
)

// verdict is what a call says about the backend's health.
type verdict uint8

const (
	succeeded verdict = iota
	failed
	neutral
	// doubted is, to a breaker, a failure that may have been the caller's impatience.
	doubted
)

// judge says what an attempt's error tells a policy that watches the backend's health, and whose
// own error lists are record and ignore. ctx is the context with which the attempt came to it.
func (p *Pipeline) judge(ctx context.Context, f *frame, history *latency.History, err error, record, ignore errorList) verdict {
	if f.origin != fromCallee || f.role == lateFallback || cancelled(ctx) {
		return neutral
	}
	overdue := isOverdue(ctx)
	v := p.weigh(err, record, ignore, overdue)
	switch {
	case v == failed && overdue:
		had := p.timeHad(ctx, f)
		f.blame = history.TimedOut(f.time.now(p.clock), had)
		if f.blame == latency.Caller && history.Empty() && p.isLongest(had) {
			f.blame = latency.Backend
		}
		if f.blame == latency.Caller {
			return neutral // The caller was impatient: a healthy backend would not have answered either.
		}
	case v != succeeded && !overdue && !history.Settled():
		history.Failed()
	}
	return v
}

// isOverdue allows for a socket's deadline, which can fire a moment before the context's own timer does.
func isOverdue(ctx context.Context) bool {
	end, bounded := ctx.Deadline()
	return ctx.Err() != nil || bounded && time.Until(end) <= 0
}

// timeHad returns how long an attempt had before it ran out of time.
func (p *Pipeline) timeHad(ctx context.Context, f *frame) time.Duration {
	had := f.time.now(p.clock) - f.start
	if end, bounded := ctx.Deadline(); bounded {
		return min(had, end.Sub(p.clock.Monotonic(f.start)))
	}
	return had
}

// isLongest reports whether the pipeline's own timeout lets no attempt have clearly more time than had.
func (p *Pipeline) isLongest(had time.Duration) bool {
	return !latency.MorePatient(p.longestAttempt(), had)
}

// mayBeImpatient reports whether an attempt that was judged a failure had a short deadline, and a backend so
// new that more patient callers may yet come. Only an adaptive limit can afford to wait for them. To a breaker
// or a balancer, that would hide a backend that hangs from the start, so a breaker opens and may reconsider.
func (p *Pipeline) mayBeImpatient(ctx context.Context, f *frame, history *latency.History) bool {
	const ordinaryDeadline = 100 * time.Millisecond
	had := p.timeHad(ctx, f)
	return had < ordinaryDeadline && !p.isLongest(had) && (f.blame == latency.Unknown || history.TooNewFor(had))
}

// doubt returns the breaker's verdict on an attempt that was judged a failure.
func (l *layer) doubt(ctx context.Context, f *frame) verdict {
	if !isOverdue(ctx) {
		return failed
	}
	had, history := l.pipe.timeHad(ctx, f), l.history()
	l.breaker.try(had)
	if l.pipe.mayBeImpatient(ctx, f, history) && !history.UsuallyEnough(had) {
		return doubted
	}
	return failed
}

// reconsider closes a breaker that impatient callers may have opened, for the first caller who can tell
// whether they did. A call without any limit cannot: in a hang it would never end.
func (l *layer) reconsider(ctx context.Context, f *frame, refused breaker.Permit) {
	cb, allowed := l.breaker, min(deadline.Remaining(ctx), l.pipe.longestAttempt())
	if allowed < deadline.Never && latency.MorePatient(allowed, time.Duration(cb.longestTried.Load())) && cb.try(allowed) {
		l.history().RestartTrial(f.time.now(l.pipe.clock))
		cb.machine.Overrule(refused)
	}
}

// weigh is the part of judge that only the error decides. Where there is a record list, an error
// outside it is a success, unless the call outlasted its deadline.
func (p *Pipeline) weigh(err error, record, ignore errorList, overdue bool) verdict {
	switch {
	case ignore.has(err):
		return neutral
	case p.claims(record, err):
		return failed
	}
	switch class := p.read(err).Class; {
	case class == fault.Invalid:
		return neutral
	case class == fault.Answer, class == fault.Contention, len(record) > 0 && !overdue:
		return succeeded
	}
	return failed
}

// historyUnder returns the times against which to measure a caller's deadline. A method's own are
// the best guide, unless it goes to a different backend for each key or has only just been built.
func (p *Pipeline) historyUnder(cb *CircuitBreaker) *latency.History {
	if cb != nil && (cb.perKey || p.history.Empty()) {
		return &cb.history
	}
	return &p.history
}

func (l *layer) history() *latency.History { return l.pipe.historyUnder(l.breaker) }

// noteBegin notes an attempt that starts at the instant now. ctx is the attempt's, and cb may be nil.
func (p *Pipeline) noteBegin(ctx context.Context, f *frame, cb *CircuitBreaker, now time.Duration) {
	f.start, f.blame = now, latency.Backend
	history := p.historyUnder(cb)
	if history.Settled() && p.history.Settled() {
		return
	}
	allowed := deadline.Remaining(ctx)
	if p.history.Begin(now, allowed); history != &p.history {
		history.Begin(now, allowed)
	}
}

// noteRefusal notes a call that a policy refused because of the backend's health. cb may be nil.
func (p *Pipeline) noteRefusal(ctx context.Context, f *frame, cb *CircuitBreaker) {
	if history := p.historyUnder(cb); history.HasTimeouts() {
		history.Refused(f.time.now(p.clock), deadline.Remaining(ctx))
	}
}

// noteAnswer adds an answer that came at the instant now to both histories. ctx is the attempt's, and
// cb may be nil.
func (p *Pipeline) noteAnswer(ctx context.Context, cb *CircuitBreaker, now, took time.Duration) {
	left := deadline.Remaining(ctx)
	p.history.Add(now, took, left)
	if cb != nil {
		cb.history.Add(now, took, left)
	}
}
