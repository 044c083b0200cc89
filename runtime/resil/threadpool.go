package resil

import (
	"context"
	"fmt"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/pool"
)

type poolSpec pool.Config

func newPoolSpec(v settings.Values) *poolSpec {
	core, most := settings.PoolSizes(v)
	return &poolSpec{
		Core: core, Max: most, Queue: int(v.Int("queueCapacity")),
		KeepAlive: v.Duration("keepAliveDuration"), MaxStall: v.Duration("maxStallDuration"),
	}
}

func (s *poolSpec) create(id identity) instance {
	return &threadPool{workers: pool.New(pool.Config(*s), id.clock), identity: id}
}

func (s *poolSpec) update(in instance) { in.(*threadPool).workers.Configure(pool.Config(*s)) }

type threadPool struct {
	workers *pool.Pool
	identity
}

// runPooled runs the rest of the chain on one of the pool's workers. The caller leaves when its
// context ends; the worker is held until the work ends.
func runPooled[T any](ctx context.Context, f *frame, p *Pipeline, seg *segment, call func(context.Context) (T, error)) (v T, err error) {
	in, held, err := p.members[settings.ThreadPool].pin(ctx, f)
	if err != nil {
		return v, err
	}
	if in == nil {
		return runSegment(ctx, f, p, seg.rest, call)
	}
	defer held.release()
	tp := in.(*threadPool)
	var wait pool.Wait
	if f.role != extraAttempt {
		wait = p.core.drain.watch
	}
	job, outcome := tp.workers.Begin(ctx, f.time.now(tp.clock), wait)
	switch outcome {
	case pool.Refused:
		return v, tp.refuseSlot(ctx, f)
	case pool.Stalled:
		return v, tp.refuseStalled(ctx, f)
	case pool.Admitted:
	}
	tp.note(ctx, EventCallPermitted)
	// The work may outlast its caller, and the key stays for as long as either does.
	return runElsewhere(job, f, p, seg, call, worker{tp, job, tp.keep()})
}

// A worker is one call's place in a thread pool. Its zero value is that of a call outside any.
type worker struct {
	pool *threadPool
	job  *pool.Job
	key  pin
}

func (w *worker) release() {
	if w.job != nil {
		w.job.End()
		w.pool.note(w.job.Context, EventCallFinished)
		w.key.release()
	}
}

// refuseStalled is refuse, with an error and an event that say why.
func (tp *threadPool) refuseStalled(ctx context.Context, f *frame) error {
	err := &policyError{settings.ThreadPool, tp.group.def.id.name, fmt.Errorf("%w: %w", ErrBulkheadFull, ErrPoolStalled)}
	f.origin = fromLimit
	tp.totals.refused.Add(1)
	tp.emit(ctx, Event{Type: EventCallRejected, Err: err})
	return err
}

func (tp *threadPool) lend() (release func()) { return tp.keptUntil(tp.workers.Force()) }

func (tp *threadPool) overLimit() bool {
	status := tp.workers.Status()
	return status.Busy > status.Max
}

func (*threadPool) worth() keyed.Worth { return keyed.Blank }

func (tp *threadPool) addTo(s *Snapshot) {
	status := tp.workers.Status()
	s.addBulkhead(BulkheadMetrics{
		MaxConcurrentCalls: status.Max, ActiveCalls: status.Busy, WaitingCalls: status.Queued,
		QueueCapacity: status.Queue, CoreSize: status.Core, Workers: status.Workers,
	})
}
