package resil

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/runtime/internal/alarm"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
)

type timeoutSpec struct {
	each  time.Duration
	total time.Duration // 0 if there is no limit over all attempts
}

func newTimeoutSpec(v settings.Values) timeoutSpec {
	return timeoutSpec{v.Duration("timeoutDuration"), v.Duration("totalTimeout")}
}

func (s timeoutSpec) create(id identity) instance {
	t := &timeLimiter{alarms: alarm.NewQueue(id.clock), identity: id}
	s.update(t)
	return t
}

func (s timeoutSpec) update(in instance) {
	t := in.(*timeLimiter)
	t.length.Store(int64(s.each))
	var total *timeLimiter
	if s.total > 0 {
		total = &timeLimiter{overAll: true, alarms: t.alarms, identity: t.identity}
		total.length.Store(int64(s.total))
	}
	t.total.Store(total)
}

type timeLimiter struct {
	length atomic.Int64
	// total is the limit that totalTimeout puts over all attempts, or nil.
	total atomic.Pointer[timeLimiter]
	// overAll marks such a limit. It counts and announces only the calls that it ends, since the limit
	// of each attempt has done so for the rest.
	overAll bool
	alarms  *alarm.Queue
	identity
}

// totalLimit returns the limit over all of a call's attempts, or nil.
func (p *Pipeline) totalLimit() *timeLimiter {
	if m := &p.members[KindTimeout]; m.group != nil && m.enabled() {
		return m.group.base.(*timeLimiter).total.Load()
	}
	return nil
}

// longestAttempt returns the most time that the pipeline's own timeout leaves an attempt.
func (p *Pipeline) longestAttempt() time.Duration {
	longest := deadline.Never
	if m := &p.members[KindTimeout]; m.group != nil && m.enabled() {
		longest = time.Duration(m.group.base.(*timeLimiter).length.Load())
	}
	if total := p.totalLimit(); total != nil {
		longest = min(longest, time.Duration(total.length.Load()))
	}
	return longest
}

func (*timeLimiter) worth() keyed.Worth { return keyed.Blank }

func (*timeLimiter) addTo(*Snapshot) {}

// A timeLimit is the context that bounds one call. It is lazy if the result is plain data, and
// otherwise liftable, so that it can outlive the call.
type timeLimit struct {
	lazy     *deadline.Lazy
	liftable *deadline.Liftable
	at       time.Duration
	result   streams.Kind
}

func (t *timeLimit) set() bool { return t.lazy != nil || t.liftable != nil }

func (t *timeLimit) cancel() {
	if t.lazy != nil {
		t.lazy.Cancel()
	} else {
		t.liftable.Cancel()
	}
	t.lazy, t.liftable = nil, nil
}

// begin starts a limit whose result is filled in, and returns its context. The maker of a stream is
// not shown the deadline: it might pass it on to a server, which would then cut the stream short.
func (t *timeLimiter) begin(ctx context.Context, now time.Duration, limit *timeLimit) context.Context {
	limit.at = now + time.Duration(t.length.Load())
	if limit.result == streams.Data {
		limit.lazy = deadline.NewLazy(ctx, t.clock, limit.at)
		return limit.lazy
	}
	limit.liftable = deadline.NewLiftable(ctx, t.alarms, limit.at, !limit.result.IsStream())
	return limit.liftable
}

// endTimeLimit follows a call under a timeout. A late success stands, unless it is a stream that
// saw its context end: returning that would hand over a body cut short with a nil error.
func endTimeLimit[T any](ctx context.Context, f *frame, l *layer, limit *timeLimit, v T, err error) (T, error) {
	t, intact := l.timeout, true
	if limit.liftable == nil {
		limit.cancel()
	} else {
		v, intact = keepAlive(f, l.pipe, limit.liftable, v, err)
		limit.liftable = nil
	}
	if !intact {
		v = discard(f, l.pipe, v, nil)
	}
	switch {
	case err == nil && intact:
		t.succeed(ctx)
	case intact && (f.time.now(t.clock) < limit.at || cancelled(ctx) || l.pipe.isAnswer(err)):
		t.fail(ctx, err)
	default:
		f.origin = fromCallee // Time spent waiting for a slot counts too.
		err = t.expire(ctx, err)
	}
	return v, err
}

func (t *timeLimiter) succeed(ctx context.Context) {
	if !t.overAll {
		t.totals.successful.Count()
		t.note(ctx, EventSuccess)
	}
}

func (t *timeLimiter) fail(ctx context.Context, err error) {
	if !t.overAll {
		t.totals.failed.Count()
		t.emit(ctx, Event{Type: EventError, Err: err})
	}
}

// expire returns ErrTimeout in place of the error of a call that ran out of time.
func (t *timeLimiter) expire(ctx context.Context, err error) error {
	t.totals.timedOut.Add(1)
	t.note(ctx, EventTimeout)
	if refused, ok := err.(*causedError); ok && errors.Is(refused.err, ErrBulkheadFull) && refused.cause == context.DeadlineExceeded { //nolint:errorlint // Exactly what refuseSlot makes.
		return t.group.refusal
	}
	return because(t.group.refusal, err)
}
