package resil_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func wantRunning(t *testing.T, calls []*heldCall, want string) {
	t.Helper()
	var started []int
	for i, call := range calls {
		if call.running() {
			started = append(started, i)
		}
	}
	wantSame(t, "calls started", fmt.Sprint(started), want)
}

func TestBulkheadRefusesAtOnceByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseBulkhead("maxConcurrentCalls=2"))
		first, _ := r.hold(), r.hold()
		r.wantAfter(0, r.ping, resil.ErrBulkheadFull)
		b, err := r.reg.Bulkhead("p")
		r.wantErr(err, nil)
		wantSame(t, "metrics", b.Metrics(), resil.BulkheadMetrics{MaxConcurrentCalls: 2, ActiveCalls: 2})
		r.wantErr(first.finish(errUnwell), errUnwell)
		r.play("sfs")
	})
}

func TestBulkheadServesWaitersInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseBulkhead("maxConcurrentCalls=1", "maxWaitDuration=1m"))
		ctx, cancel := context.WithCancel(t.Context())
		calls := []*heldCall{r.hold(), r.hold(), r.holdIn(ctx), r.hold()}
		wantSame(t, "waiting", r.slots().WaitingCalls, 3)
		cancel()
		wantSame(t, "the cancelled waiter's error", <-calls[2].ended, context.Canceled)
		r.wantErr(calls[0].finish(nil), nil)
		calls = append(calls, r.hold())
		wantRunning(t, calls, "[0 1]")
		r.wantErr(calls[1].finish(nil), nil)
		wantRunning(t, calls, "[0 1 3]")
	})
}

func TestBulkheadWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseBulkhead("maxConcurrentCalls=1", "maxWaitDuration=1m"))
		r.hold()
		r.wantAfter(time.Minute, r.ping, resil.ErrBulkheadFull)
		r.wantAfter(time.Second, func() error { return r.doIn(r.deadlineIn(time.Second), returning(nil)) },
			resil.ErrBulkheadFull, context.DeadlineExceeded)
		wantSame(t, "metrics", r.slots(), resil.BulkheadMetrics{MaxConcurrentCalls: 1, ActiveCalls: 1})
	})
}

func threadPool(pairs ...string) resil.Policy {
	return resil.UseBulkhead(append(pairs, "type=threadpool")...)
}

func TestPoolGrowsCoreThenQueueThenMaximum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("coreThreadPoolSize=1", "maxThreadPoolSize=2", "queueCapacity=2", "keepAliveDuration=1s"))
		calls := []*heldCall{r.hold(), r.hold(), r.hold(), r.hold()}
		wantRunning(t, calls, "[0 3]")
		r.wantAfter(0, r.ping, resil.ErrBulkheadFull)
		wantSame(t, "metrics", r.slots(),
			resil.BulkheadMetrics{MaxConcurrentCalls: 2, ActiveCalls: 2, WaitingCalls: 2, QueueCapacity: 2, CoreSize: 1, Workers: 2})

		time.Sleep(time.Hour) // Queued calls have no time limit.
		r.wantErr(calls[3].finish(nil), nil)
		wantRunning(t, calls, "[0 1 3]")
		for _, call := range calls[:3] {
			r.wantErr(call.finish(nil), nil)
		}
		time.Sleep(time.Second - 1)
		wantSame(t, "workers", r.slots().Workers, 2)
		time.Sleep(time.Hour)
		wantSame(t, "workers", r.slots().Workers, 1)
	})
}

func TestPooledCallerLeavesWhileTheSlotStaysHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("maxThreadPoolSize=1", "queueCapacity=1"))
		ctx, cancel := context.WithCancel(t.Context())
		running, queued := r.holdIn(ctx), r.holdIn(ctx)
		cancel()
		r.wantErr(<-running.ended, context.Canceled)
		r.wantErr(<-queued.ended, context.Canceled)

		calls := []*heldCall{running, queued, r.hold()}
		wantRunning(t, calls, "[0]")
		running.result <- nil
		synctest.Wait()
		wantRunning(t, calls, "[0 2]")
	})
}

func TestDoRefusesAPipelineThatLeavesTheGoroutine(t *testing.T) {
	for _, policy := range []resil.Policy{threadPool(), resil.UseTimeout("abandon=true")} {
		calls := 0
		_, err := resil.Do(t.Context(), newRig(t, policy).p, counting(&calls, returning(nil)))
		wantMention(t, err, "DoDetached", `"p"`)
		wantSame(t, "calls", calls, 0)
	}
}
