package resil_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestCallIntoItsOwnPoolRunsOnTheCallersWorker(t *testing.T) {
	for name, also := range map[string][]resil.Policy{"alone": nil, "timed": {resil.UseTimeout("timeoutDuration=1h")}, "hedged": {resil.UseHedge("delay=1h")}} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, append(also, threadPool("maxThreadPoolSize=2", "coreThreadPoolSize=2"))...)
			var nest func(depth int) callee
			nest = func(depth int) callee {
				return func(ctx context.Context) (int, error) {
					if time.Sleep(time.Second); depth == 0 {
						return 0, nil
					}
					return 0, r.doIn(ctx, nest(depth-1))
				}
			}
			errs := make([]error, 4)
			r.wantAfter(6*time.Second, func() error {
				var callers sync.WaitGroup
				for i := range errs {
					callers.Go(func() { errs[i] = r.do(nest(2)) })
				}
				callers.Wait()
				return errors.Join(errs...)
			}, nil)
			synctest.Wait()
			wantSame(t, "active calls", r.slots().ActiveCalls, 0)
		})
	}
}

func TestNestedCallWithoutItsContextRunsOnTheCallersWorker(t *testing.T) {
	const workers = 9 // enough for numbers of several digits
	for name, also := range map[string][]resil.Policy{
		"alone": nil, "timed": {resil.UseTimeout("timeoutDuration=1h")}, "hedged": {resil.UseHedge("delay=1h")},
		"hedged inside": {resil.UseHedge("delay=1h"), resil.Order("bulkhead")},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, append(also, threadPool("maxThreadPoolSize=9", "coreThreadPoolSize=9"))...)
			unpooled := r.another("q", resil.UseHedge("delay=1h"))
			var nest func(outer context.Context, depth int) callee
			nest = func(outer context.Context, depth int) callee {
				return func(ctx context.Context) (int, error) {
					switch time.Sleep(time.Second); depth {
					case 4:
						return 0, r.doIn(context.Background(), nest(ctx, 3))
					case 3:
						return 0, r.doIn(outer, nest(ctx, 2)) // the context of the job around this one
					case 2:
						return 0, unpooled.doIn(context.Background(), nest(ctx, 1))
					case 1:
						return 0, underFrames(300, func() error { return r.doIn(t.Context(), nest(ctx, 0)) })
					}
					return 0, nil
				}
			}
			errs := make([]error, 2*workers)
			r.wantAfter(10*time.Second, func() error {
				var callers sync.WaitGroup
				for i := range errs {
					callers.Go(func() { errs[i] = r.do(nest(t.Context(), 4)) })
				}
				callers.Wait()
				return errors.Join(errs...)
			}, nil)
			synctest.Wait()
			wantSame(t, "active calls", r.slots().ActiveCalls, 0)
		})
	}
}

func underFrames(n int, call func() error) error {
	if n == 0 {
		return call()
	}
	return underFrames(n-1, call)
}

func TestWorkerWithoutItsContextQueuesInAnotherPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newRig(t, threadPool("maxThreadPoolSize=1"))
		b := a.another("q", threadPool("maxThreadPoolSize=1"))
		go func() { _ = b.do(taking(time.Hour, nil)) }()
		synctest.Wait()
		a.wantAfter(time.Hour, func() error {
			return a.do(func(context.Context) (int, error) { return 0, b.doIn(context.Background(), returning(nil)) })
		}, nil)
	})
}

func TestPoolsThatCallEachOtherRefuseOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newRig(t, threadPool("maxThreadPoolSize=1"))
		b := a.another("q", threadPool("maxThreadPoolSize=1"))
		through := func(other *rig, after time.Duration) callee {
			return func(ctx context.Context) (int, error) {
				if time.Sleep(after); other == a {
					ctx = context.Background()
				}
				return 0, other.doIn(ctx, returning(nil))
			}
		}
		first := make(chan error)
		go func() { first <- a.do(through(b, time.Second)) }()
		b.wantErr(b.do(through(a, 2*time.Second)), resil.ErrBulkheadFull)
		a.wantErr(<-first, nil)
	})
}

// onAnotherGoroutine runs work where nothing shows who waits for it.
func onAnotherGoroutine(work func() error) error {
	done := make(chan error)
	go func() { done <- work() }()
	return <-done
}

// deadlock makes a call that waits for another, which the pool cannot know to be nested.
func (r *rig) deadlock() error {
	return r.do(func(context.Context) (int, error) {
		return 0, onAnotherGoroutine(func() error { return r.do(returning(nil)) })
	})
}

func TestStalledPoolRefusesItsQueue(t *testing.T) {
	quick := func(n int) []time.Duration { return slices.Repeat([]time.Duration{time.Second}, n) }
	for name, test := range map[string]struct {
		setting string
		earlier []time.Duration
		after   time.Duration
	}{
		"a new pool":       {"0", nil, time.Minute},
		"a few quick jobs": {"0", quick(5), time.Minute},
		"one long job":     {"0", append(quick(50), time.Hour), 10 * time.Hour},
		"a stated time":    {"3s", []time.Duration{time.Hour}, 3 * time.Second},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, threadPool("maxThreadPoolSize=1", "maxStallDuration="+test.setting))
			for _, length := range test.earlier {
				r.wantErr(r.do(taking(length, nil)), nil)
			}
			var event resil.Event
			r.reg.Subscribe(func(_ context.Context, e resil.Event) { event = e }, resil.EventCallRejected)
			r.wantAfter(test.after, r.deadlock, resil.ErrBulkheadFull, resil.ErrPoolStalled)
			wantMention(t, event.Err, `"p"`, "stalled", "maxStallDuration")
			wantSame(t, "cause", event.Cause(), resil.ErrPoolStalled.Error())
			wantSame(t, "never sent", resil.NeverSent(event.Err), true)
			r.wantErr(r.do(returning(nil)), nil)

			start := time.Now()
			if r.wantErr(r.deadlock(), resil.ErrPoolStalled); time.Since(start) > test.after {
				t.Errorf("the next deadlock lasted %v", time.Since(start))
			}
		})
	}
}

func TestDeadlockThroughStartedGoroutinesEndsWithinMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := func(r *rig, call func() error) error {
			return r.do(func(context.Context) (int, error) {
				return 0, onAnotherGoroutine(func() error { return onAnotherGoroutine(call) })
			})
		}
		var pools sync.WaitGroup
		for i := range 20 {
			outer, inner := newRig(t, threadPool("maxThreadPoolSize=1")), newRig(t, threadPool("maxThreadPoolSize=1"))
			back := func() error { return outer.do(returning(nil)) }
			through := func() error { return from(inner, back) }
			if i%2 == 0 { // The second pool's own worker calls back.
				through = func() error { return inner.do(func(context.Context) (int, error) { return 0, back() }) }
			}
			pools.Go(func() {
				start := time.Now()
				err := from(outer, through)
				if !errors.Is(err, resil.ErrPoolStalled) || time.Since(start) > 2*time.Minute {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
			})
			time.Sleep(7 * time.Second)
		}
		pools.Wait()
	})
}

func TestLongJobsWhoseGoroutinesQueueAreNoStall(t *testing.T) {
	const long = 5 * time.Minute
	awaitLong := func(context.Context) (int, error) {
		<-time.After(long)
		return 0, nil
	}
	onFakeClock(t, "another worker will come free", func(t *testing.T) {
		r := newRig(t, threadPool("coreThreadPoolSize=2", "maxThreadPoolSize=2"))
		go r.do(awaitLong) //nolint:errcheck // It only takes a worker.
		synctest.Wait()
		r.wantAfter(long, r.deadlock, nil)
	})
	onFakeClock(t, "the worker does not wait for its goroutine", func(t *testing.T) {
		r := newRig(t, threadPool("maxThreadPoolSize=1"))
		var started sync.WaitGroup
		r.wantErr(r.do(func(context.Context) (int, error) {
			started.Go(func() { r.wantErr(r.do(returning(nil)), nil) })
			time.Sleep(long)
			return 0, nil
		}), nil)
		started.Wait()
	})
	onFakeClock(t, "the goroutine waits behind another pool's long job", func(t *testing.T) {
		outer, inner := newRig(t, threadPool("maxThreadPoolSize=1")), newRig(t, threadPool("maxThreadPoolSize=1"))
		go inner.do(awaitLong) //nolint:errcheck // It only takes a worker.
		synctest.Wait()
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				outer.wantErr(outer.do(func(context.Context) (int, error) {
					return 0, onAnotherGoroutine(func() error { return inner.do(returning(nil)) })
				}), nil)
			})
		}
		callers.Wait()
	})
	onFakeClock(t, "the deadlock is over", func(t *testing.T) {
		r := newRig(t, threadPool("maxThreadPoolSize=1"))
		r.wantErr(r.deadlock(), resil.ErrPoolStalled)
		go r.do(awaitLong) //nolint:errcheck // It only takes a worker.
		synctest.Wait()
		r.wantAfter(long, func() error { return r.do(returning(nil)) }, nil)
	})
}

func TestLongJobsThatPassOnTheirContextAreNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer, inner := newRig(t, threadPool("maxThreadPoolSize=1")), newRig(t, threadPool("maxThreadPoolSize=1"))
		var callers sync.WaitGroup
		callers.Go(func() { inner.wantErr(inner.do(taking(time.Hour, nil)), nil) })
		synctest.Wait()
		for range 2 {
			callers.Go(func() {
				outer.wantErr(outer.do(func(ctx context.Context) (int, error) {
					return 0, onAnotherGoroutine(func() error { return inner.doIn(ctx, returning(nil)) })
				}), nil)
			})
		}
		callers.Wait()
	})
}

func TestQueueBehindAnUnknownJobWaitsLessAsJobsEnd(t *testing.T) {
	for ended, after := range map[int]time.Duration{0: 6 * time.Hour, 5: time.Hour, 400: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, threadPool("maxThreadPoolSize=1"))
			for range ended {
				r.wantErr(r.do(returning(nil)), nil)
			}
			job := r.hold()
			r.wantAfter(after, func() error { return r.do(returning(nil)) }, resil.ErrPoolStalled)
			r.wantErr(job.finish(nil), nil)
		})
	}
}

func TestStalledPoolTriesItsExtraWorkersFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("coreThreadPoolSize=1", "maxThreadPoolSize=2", "maxStallDuration=1m"))
		r.wantAfter(time.Minute, r.deadlock, nil)
	})
}

func TestWorkerWaitsForAStallOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("maxThreadPoolSize=1", "maxStallDuration=1m"))
		requests, replies := make(chan callee), make(chan error)
		defer close(requests)
		go func() {
			for call := range requests {
				replies <- r.do(call)
			}
		}()
		r.wantAfter(time.Minute, func() error {
			return r.do(func(context.Context) (_ int, err error) {
				for range 100 {
					requests <- returning(nil)
					err = <-replies
				}
				return 0, err
			})
		}, resil.ErrPoolStalled)
	})
}

func TestNestedCallsThatWaitForEachOtherEnd(t *testing.T) {
	for name, want := range map[string]error{"with no other worker": resil.ErrPoolStalled, "with one that came free": nil} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, threadPool("coreThreadPoolSize=2", "maxThreadPoolSize=2", "maxStallDuration=1m"))
			other, after := r.hold(), time.Minute
			if want == nil {
				after = time.Second
				time.AfterFunc(after, func() { _ = other.finish(nil) })
			}
			r.wantAfter(after, func() error {
				return r.do(func(outer context.Context) (int, error) {
					return 0, r.doIn(outer, func(context.Context) (int, error) {
						return 0, onAnotherGoroutine(func() error { return r.doIn(outer, returning(nil)) })
					})
				})
			}, want)
		})
	}
}

func TestNestedCallsTakeWorkersThatComeFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("coreThreadPoolSize=4", "maxThreadPoolSize=4"))
		for range 3 {
			go func() { _ = r.do(taking(time.Second, nil)) }()
		}
		synctest.Wait()
		errs := make([]error, 8)
		r.wantAfter(2*time.Minute+time.Second, func() error {
			return r.do(func(ctx context.Context) (int, error) {
				var nested sync.WaitGroup
				for i := range errs {
					nested.Go(func() { errs[i] = r.doIn(ctx, taking(time.Minute, nil)) })
				}
				nested.Wait()
				return 0, errors.Join(errs...)
			})
		}, nil)
		synctest.Wait()
		wantSame(t, "active calls", r.slots().ActiveCalls, 0)
	})
}

func TestLongJobsAreNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("maxThreadPoolSize=1"))
		var callers sync.WaitGroup
		for _, hours := range []int{5, 5, 40, 1, 100, 5} {
			callers.Go(func() {
				if err := r.do(taking(time.Duration(hours)*time.Hour, nil)); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
	})
}

func TestCallWithADeadlineWaitsOutAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, threadPool("maxThreadPoolSize=1", "maxStallDuration=1m"))
		first, patient := r.hold(), r.holdIn(r.deadlineIn(time.Hour))
		r.wantAfter(time.Minute, func() error { return r.do(returning(nil)) }, resil.ErrPoolStalled)
		r.wantErr(first.finish(nil), nil)
		next := r.hold() // The queue has moved, and so takes calls again.
		r.wantErr(errors.Join(patient.finish(nil), next.finish(nil)), nil)
	})
}

func TestSemaphoreEndsANestedWaitByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseBulkhead("maxConcurrentCalls=1", "maxWaitDuration=1s"))
		r.wantAfter(time.Second, r.deadlock, resil.ErrBulkheadFull)
	})
}

// On the real clock a call uses what an earlier one has left, which must carry nothing over.
func TestPooledCallsKeepTheirResultsApart(t *testing.T) {
	r := newRig(t, threadPool("coreThreadPoolSize=4", "queueCapacity=1000"), resil.UseRetry("maxAttempts=1"))
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 300 {
				want, leaves := 1000*caller+i, i%3 == 0
				ctx, cancel := context.WithCancel(t.Context())
				got, err := resil.DoDetached(ctx, r.p, func(context.Context) (int, error) {
					if leaves {
						cancel()
					}
					return want, nil
				}, nil)
				if cancel(); err == nil && got != want || err != nil && !leaves {
					t.Errorf("call %d returned %d, %v", want, got, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestPoolServesInsideAndOutsideBubbles(t *testing.T) {
	r := newRig(t, threadPool())
	for range 3 {
		r.wantErr(r.do(returning(nil)), nil)
		synctest.Test(t, func(t *testing.T) { r.wantErr(r.doIn(t.Context(), taking(time.Hour, nil)), nil) })
	}
}

// While any pool has work, a pooled call walks its stack to learn whether it is nested.
func BenchmarkPoolBesideOtherWork(b *testing.B) {
	reg, err := resil.NewRegistry()
	if err != nil {
		b.Fatal(err)
	}
	p, err := reg.Pipeline("p", threadPool("coreThreadPoolSize=2"))
	if err != nil {
		b.Fatal(err)
	}
	started, ctx := make(chan struct{}), b.Context()
	go func() {
		_, _ = resil.DoDetached(ctx, p, func(ctx context.Context) (int, error) { close(started); return untilDone(ctx) }, nil)
	}()
	<-started
	for b.Loop() {
		_, _ = resil.DoDetached(ctx, p, returning(nil), nil)
	}
}
