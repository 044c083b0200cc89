package resil_test

// These tests are of policies that meet each other.

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// net/http can still be reading a body for a moment after it has returned the response.
func TestReaderIsRewoundAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, body := newRig(t, resil.UseRetry("waitDuration=50ms")), &lockedReader{Reader: strings.NewReader("whole")}
		var sent []byte
		attempts := 0
		r.wantErr(r.do(func(context.Context) (n int, err error) {
			if attempts++; attempts == 1 {
				time.AfterFunc(time.Millisecond, func() { _, _ = body.Read(make([]byte, 2)) })
				return 0, errUnwell
			}
			sent, err = io.ReadAll(body)
			return 0, err
		}, resil.Rewind(body)), nil)
		wantSame(t, "sent", string(sent), "whole")
	})
}

type lockedReader struct {
	sync.Mutex
	*strings.Reader
}

func (r *lockedReader) Read(p []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.Reader.Read(p)
}

func (r *lockedReader) Seek(offset int64, whence int) (int64, error) {
	r.Lock()
	defer r.Unlock()
	return r.Reader.Seek(offset, whence)
}

func TestHedgedAttemptsThatRunOutOfTimeAreFailures(t *testing.T) {
	for name, also := range map[string][]resil.Policy{"caller": nil, "timeout": {resil.UseTimeout(), resil.Order("timeout")}} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, append(also, resil.UseHedge("budget=1000%"), resil.UseCircuitBreaker())...)
			for range 40 {
				r.wantErr(r.doIn(r.deadlineIn(2*time.Second), untilDone), context.DeadlineExceeded)
				synctest.Wait()
			}
			r.wantVerdicts(0, 80, 0)
		})
	}
}

// slowToTell is a context whose children hear of its end a moment after its own waiters do, as those
// of any context may.
type slowToTell struct{ context.Context }

func (slowToTell) Value(any) any { return nil }

func (c slowToTell) AfterFunc(tell func()) func() bool {
	return context.AfterFunc(c.Context, func() { time.AfterFunc(time.Millisecond, tell) })
}

func TestALeavingCallerDoesNotHideAMissedDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseHedge(), resil.UseCircuitBreaker())
		r.wantErr(r.doIn(slowToTell{r.deadlineIn(2 * time.Second)}, untilDone), context.DeadlineExceeded)
		time.Sleep(time.Second)
		r.wantVerdicts(0, 2, 0)
	})
}

func TestHedgeTakesNoPermitOrSlotThatItWouldWaitFor(t *testing.T) {
	for name, limit := range map[string]resil.Policy{
		"limiter":   resil.UseRateLimiter("limitForPeriod=1"),
		"semaphore": resil.UseBulkhead("maxConcurrentCalls=1", "maxWaitDuration=1h"),
		"pool":      threadPool("maxThreadPoolSize=1"),
	} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, resil.UseHedge(), limit)
			held := r.hold()
			time.Sleep(500 * time.Millisecond)
			for _, s := range r.reg.Snapshots() {
				wantSame(t, "waiting", s.Limiter.WaitingCalls+s.Bulkhead.WaitingCalls, 0)
			}
			r.wantErr(held.finish(nil), nil)
		})
	}
}

type handle struct{ closes atomic.Int32 }

func (h *handle) Close() error {
	h.closes.Add(1)
	return nil
}

func TestHedgeLeavesOpenWhatTheWinnerHoldsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := new(handle)
		_, err := resil.DoDetached(t.Context(), newRig(t, resil.UseHedge()).p, func(context.Context) (*handle, error) {
			time.Sleep(time.Second)
			return shared, nil
		}, nil)
		time.Sleep(time.Minute)
		if err != nil || shared.closes.Load() != 0 {
			t.Errorf("got %v and %d closes", err, shared.closes.Load())
		}
	})
}

func TestFailedResultIsNoSuccessToAnyPolicy(t *testing.T) {
	judging := resil.UseCircuitBreaker("initialState=METRICS_ONLY").
		Set("recordResultPredicate", resil.WithResultFunc("5xx", func(status int) bool { return status >= 500 }))
	answer := func(status int) callee { return func(context.Context) (int, error) { return status, nil } }

	onFakeClock(t, "cache", func(t *testing.T) {
		cache := cacheOf[string, int](newRig(t, resil.UseCache("staleIfError=5m"), judging), nil)
		for _, step := range []struct{ backend, want int }{{503, 503}, {200, 200}, {503, 200}, {201, 201}} {
			got, _ := cache.Do(t.Context(), "a", answer(step.backend), nil)
			wantSame(t, "status", got, step.want)
			if step.backend == 200 {
				time.Sleep(2 * time.Minute)
			}
		}
	})
	onFakeClock(t, "hedge", func(t *testing.T) {
		var attempts atomic.Int32
		got, _ := resil.DoDetached(t.Context(), newRig(t, resil.UseHedge(), judging).p, func(context.Context) (int, error) {
			if attempts.Add(1) == 1 {
				time.Sleep(time.Second)
				return 200, nil
			}
			return 503, nil
		}, nil)
		wantSame(t, "status", got, 200)
	})
	onFakeClock(t, "throttle", func(t *testing.T) {
		r := newRig(t, resil.UseThrottle(), judging)
		for range 1000 {
			if errors.Is(r.do(answer(503)), resil.ErrThrottled) {
				return
			}
		}
		t.Error("nothing was shed")
	})
}

func TestLateFallbackAnswersFromAnotherGoroutine(t *testing.T) {
	for name, policy := range map[string]resil.Policy{"abandon": resil.UseTimeout("abandon=true"), "pool": threadPool(), "hedge": resil.UseHedge()} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, policy, resil.AsFallback())
			r.wantErr(r.doIn(r.deadlineIn(0), taking(time.Millisecond, nil)), nil)
			if name == "abandon" {
				r.wantErr(r.doIn(r.deadlineIn(0), taking(time.Minute, nil)), resil.ErrTimeout)
				time.Sleep(time.Minute)
			}
		})
	}
}

func TestLateFallbackInAPoolKeepsItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool(), resil.UseTimeout("timeoutDuration=1s"), resil.AsFallback())
		r.wantAfter(time.Second, func() error { return r.doIn(r.deadlineIn(0), taking(time.Minute, nil)) }, resil.ErrTimeout)
		time.Sleep(time.Minute)
	})
}

func TestFailingKeysLeaveStaleAnswersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := ownCache[int, int](t, nil, "maxEntries=100", "staleIfError=5m")
		for key := range 100 {
			_, _ = cache.Do(t.Context(), key, returning(nil), nil)
		}
		time.Sleep(2 * time.Minute)
		answered := 0
		for key := 3000; key >= 0; key-- {
			if _, err := cache.Do(t.Context(), key, returning(errUnwell), nil); err == nil {
				answered++
			}
		}
		wantSame(t, "stale answers", answered, 100)
	})
}

func TestSteeringOneKeyOfAFullTable(t *testing.T) {
	r := newRig(t, resil.UseCircuitBreaker("key=k", "maxKeys=2", "consecutiveFailures=1"))
	r.play("f", resil.Key("k", "a"))
	r.play("f", resil.Key("k", "b"))
	cb := r.breaker()
	for _, key := range []string{"c", "d", "e"} {
		r.wantErr(cb.ForKey(key).TransitionTo(resil.StateForcedOpen), nil)
	}
	wantSame(t, "a key, a forced key and the base", [3]resil.State{cb.ForKey("a").State(), cb.ForKey("c").State(), cb.State()},
		[3]resil.State{resil.StateOpen, resil.StateForcedOpen, resil.StateClosed})

	r.wantErr(cb.TransitionTo(resil.StateForcedOpen), nil)
	cb.ForKey("a").Reset()
	for i := range 1000 {
		r.wantErr(r.do(returning(nil), resil.Key("k", strconv.Itoa(i))), resil.ErrCircuitOpen)
	}
	wantSame(t, "the key closed by hand", cb.ForKey("a").State(), resil.StateClosed)
}

func TestClosedBalancerIsNeitherRetriedNorAFailure(t *testing.T) {
	r := newRig(t, resil.UseRetry("waitDuration=1h"), resil.UseCircuitBreaker())
	balancer, err := resil.NewBalancer(resil.NewBuilder(r.reg, ""), "p", resil.UseBalancer(), resil.StaticResolver("a"),
		func(address string) (string, error) { return address, nil })
	r.wantErr(errors.Join(err, balancer.Close()), nil)
	route := balancer.Route(r.p)
	r.wantErr(r.do(func(ctx context.Context) (int, error) {
		return resil.Balance(ctx, &route, func(context.Context, string) (int, error) { return 0, nil })
	}), resil.ErrBalancerClosed)
	r.wantVerdicts(0, 0, 1)
}
