package resil

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/adaptive"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/latency"
	"github.com/resilgen/resilgen/runtime/internal/semaphore"
)

// BulkheadMetrics is how full a bulkhead is. Over several keys it is that of the fullest.
type BulkheadMetrics struct {
	// MaxConcurrentCalls is the limit in force, which for a thread pool is its maximum size.
	MaxConcurrentCalls int
	ActiveCalls        int
	WaitingCalls       int
	// The rest is for a thread pool.
	QueueCapacity, CoreSize, Workers int
}

func (s *Snapshot) addBulkhead(m BulkheadMetrics) {
	if s.parts == 0 || m.ActiveCalls+m.WaitingCalls > s.Bulkhead.ActiveCalls+s.Bulkhead.WaitingCalls {
		s.Bulkhead = m
	}
}

type bulkheadSpec struct {
	limit   int64
	maxWait time.Duration
	// bounds is nil unless the limit adapts.
	bounds *adaptive.Bounds
}

func newBulkheadSpec(v settings.Values) *bulkheadSpec {
	s := &bulkheadSpec{limit: v.Int("maxConcurrentCalls"), maxWait: v.Duration("maxWaitDuration")}
	if v.Text("type") == "adaptive" {
		s.bounds = &adaptive.Bounds{Min: v.Int("minLimit"), Max: v.Int("maxLimit")}
	}
	return s
}

func (s *bulkheadSpec) create(id identity) instance {
	b := &Bulkhead{identity: id}
	s.update(b)
	return b
}

func (s *bulkheadSpec) update(in instance) {
	b := in.(*Bulkhead)
	b.spec.Store(s)
	switch finder := b.finder.Load(); {
	case s.bounds == nil, s.limit == 0 && finder == nil:
		b.slots.SetLimit(s.limit)
	case finder == nil:
		b.finder.Store(adaptive.New(&b.slots, s.limit, *s.bounds))
	default:
		finder.Bound(*s.bounds)
	}
}

// Bulkhead bounds the calls in flight.
type Bulkhead struct {
	slots  semaphore.Semaphore
	finder atomic.Pointer[adaptive.Finder] // nil unless the limit adapts
	spec   atomic.Pointer[bulkheadSpec]
	identity
}

// Bulkhead returns the bulkhead with the given name, creating it from the settings if need be.
// Thread pools have names of their own, and show in [Registry.Snapshots].
func (r *Registry) Bulkhead(name string) (*Bulkhead, error) {
	return instanceOf[*Bulkhead](r, settings.Bulkhead, name)
}

// Metrics reads how full the bulkhead is.
func (b *Bulkhead) Metrics() BulkheadMetrics {
	m := BulkheadMetrics{ActiveCalls: int(b.slots.InUse()), WaitingCalls: b.slots.Waiting()}
	if !b.shut() {
		m.MaxConcurrentCalls = int(b.slots.Limit())
	}
	return m
}

// shut reports whether maxConcurrentCalls is 0, which holds whatever limit has been found since.
func (b *Bulkhead) shut() bool { return b.spec.Load().limit == 0 }

// enter takes a slot, waiting for one if it may. The result is for leave.
func (b *Bulkhead) enter(ctx context.Context, f *frame, l *layer) (call adaptive.Call, err error) {
	finder := b.finder.Load()
	if finder != nil && (b.shut() || f.role == extraAttempt && !finder.HasSpare() || !finder.Admits(priorityOf(ctx), timeLeft(ctx, l.history()))) {
		return call, b.refuse(ctx, f, EventCallRejected)
	}
	if !b.slots.TryAcquire() {
		maxWait := f.patience(b.spec.Load().maxWait)
		if maxWait > 0 {
			f.time.passed()
		}
		if maxWait == 0 || b.shut() || !b.await(ctx, maxWait) {
			return call, b.refuseSlot(ctx, f)
		}
	}
	b.note(ctx, EventCallPermitted)
	if finder == nil {
		return call, nil
	}
	return finder.Begin(f.time.now(b.clock)), nil
}

// timeLeft tells an adaptive limit how patient a caller is. That matters only while calls run out of
// time, and otherwise the clock is not read.
func timeLeft(ctx context.Context, history *latency.History) time.Duration {
	if !history.HasTimeouts() {
		return deadline.Never
	}
	return deadline.Remaining(ctx)
}

func (b *Bulkhead) await(ctx context.Context, maxWait time.Duration) bool {
	ctx, stop := b.group.core.drain.watch(ctx)
	defer stop()
	return b.slots.Acquire(ctx, maxWait)
}

// refuseSlot returns the error of a call that got no slot. A caller who cancelled was not refused.
func (id *identity) refuseSlot(ctx context.Context, f *frame) error {
	if cancelled(ctx) {
		f.origin = fromLimit
		return ctx.Err()
	}
	return because(id.refuse(ctx, f, EventCallRejected), ctx.Err())
}

// leave returns a slot, and tells an adaptive limit how the call went.
func (b *Bulkhead) leave(ctx context.Context, f *frame, call adaptive.Call, l *layer, err error, badResult bool) {
	b.slots.Release()
	b.note(ctx, EventCallFinished)
	finder := b.finder.Load()
	if finder == nil || badResult {
		return
	}
	history := l.history()
	ending, verdict := adaptive.Answered, succeeded
	if err != nil {
		verdict = l.pipe.judge(ctx, f, history, err, nil, nil)
	}
	// An error that is an answer counts as one. Of the failures, only one that ran out of time says
	// anything about load.
	switch {
	case verdict == succeeded:
	case verdict == failed && ctx.Err() != nil:
		if ending = adaptive.Overdue; l.pipe.mayBeImpatient(ctx, f, history) {
			ending = adaptive.Impatient
		}
	case f.blame == latency.Caller:
		ending = adaptive.Impatient
	default:
		return
	}
	if limit, changed := finder.Observe(call, f.time.now(b.clock), ending, timeLeft(ctx, history)); changed {
		b.emit(ctx, Event{Type: EventLimitChanged, Limit: int(limit)})
	}
}

func (b *Bulkhead) lend() (release func()) {
	b.slots.Force()
	return b.keptUntil(b.slots.Release)
}

func (b *Bulkhead) overLimit() bool { return b.slots.InUse() > b.slots.Limit() }

func (b *Bulkhead) worth() keyed.Worth {
	if b.finder.Load() != nil {
		return keyed.Used
	}
	return keyed.Blank
}

func (b *Bulkhead) addTo(s *Snapshot) { s.addBulkhead(b.Metrics()) }
