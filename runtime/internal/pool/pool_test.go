package pool_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/pool"
)

func patiently(ctx context.Context) (context.Context, func()) { return ctx, func() {} }

type testPool struct {
	*pool.Pool
	clock *clock.Clock
}

func newPool(config pool.Config) testPool {
	c := clock.New()
	return testPool{pool.New(config, c), c}
}

// begin returns nil if the call is not admitted.
func (p testPool) begin(ctx context.Context) *pool.Job {
	job, _ := p.Begin(ctx, p.clock.Now(), patiently)
	return job
}

// executor admits calls as Java's ThreadPoolExecutor does when idle workers end at once.
type executor struct {
	pool.Config
	running int
	queue   []int
	started []int
}

func (e *executor) submit(call int) {
	switch {
	case e.running >= e.Core && len(e.queue) < e.Queue:
		e.queue = append(e.queue, call)
	case e.running < e.Max:
		e.running++
		e.started = append(e.started, call)
	}
}

func (e *executor) finish() {
	if len(e.queue) == 0 {
		e.running--
		return
	}
	e.started, e.queue = append(e.started, e.queue[0]), e.queue[1:]
}

func TestPoolMatchesJavasExecutor(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			e := executor{Config: pool.Config{Core: 1 + r.IntN(3), Queue: r.IntN(4)}}
			e.Max = e.Core + r.IntN(3)
			p, starts, cancels := newPool(e.Config), make(chan int, 100), map[int]context.CancelFunc{}
			var started []int
			jobs := make(chan *pool.Job, 100)
			for call := range 100 {
				switch roll := r.IntN(10); {
				case roll < 4 && e.running > 0:
					e.finish()
					(<-jobs).End()
				case roll == 4 && len(e.queue) > 0:
					i := r.IntN(len(e.queue))
					cancels[e.queue[i]]()
					e.queue = slices.Delete(e.queue, i, i+1)
				default:
					e.submit(call)
					ctx, cancel := context.WithCancel(t.Context())
					cancels[call] = cancel
					go func() {
						if job := p.begin(ctx); job != nil {
							jobs <- job
							starts <- call
						}
					}()
				}
				synctest.Wait()
				if len(starts) > 0 {
					started = append(started, <-starts)
				}
				if got := p.Status(); got.Busy != e.running || got.Queued != len(e.queue) || !slices.Equal(started, e.started) {
					t.Fatalf("seed %d, step %d: %+v having started %v, want %+v", seed, call, got, started, e)
				}
			}
		})
	}
}

func TestIdleWorkerSparesACallTheQueueUntilItRetires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := pool.Config{Core: 1, Max: 2, KeepAlive: time.Minute}
		p := newPool(config)
		p.begin(t.Context())
		job := p.begin(t.Context())
		config.Queue = 1
		p.Configure(config)
		for _, idle := range []time.Duration{time.Minute - 1, time.Minute} {
			job.End()
			time.Sleep(idle)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			if job = p.begin(ctx); (job != nil) != (idle < time.Minute) {
				t.Errorf("after %v idle, got a worker: %v", idle, job != nil)
			}
			cancel()
		}
	})
}

func TestRacingCancellationsLoseNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(pool.Config{Core: 1, Max: 3, Queue: 4, KeepAlive: 1})
		var callers sync.WaitGroup
		for caller := range uint64(8) {
			callers.Go(func() {
				r := rand.New(rand.NewPCG(caller, 0))
				for range 500 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+r.IntN(3)))
					job := p.begin(ctx)
					cancel()
					if status := p.Status(); status.Workers > 3 || status.Queued > 4 {
						t.Errorf("over the limit: %+v", status)
					}
					if time.Sleep(time.Duration(r.IntN(3))); job != nil {
						job.End()
					}
				}
			})
		}
		callers.Wait()
		if got := p.Status(); got.Busy != 0 || got.Queued != 0 {
			t.Errorf("at rest: %+v", got)
		}
	})
}

func TestQueuedCallGetsTheWorkerThatAbandonedWorkGivesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(pool.Config{Core: 1, Max: 1, Queue: 1})
		time.AfterFunc(time.Second, p.Force())
		start := time.Now()
		if job := p.begin(t.Context()); job == nil || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", job, time.Since(start))
		}
	})
}

// Each call makes up to three more, at once and into any pool, and waits for most of them. With
// odd seeds some of those lack its context, so that only the rule about stalls can end their wait.
func TestNestedCallsEndAndLoseNoWorker(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			pools := make([]testPool, 1+r.IntN(3))
			for i := range pools {
				core := 1 + r.IntN(2)
				pools[i] = newPool(pool.Config{Core: core, Max: core + r.IntN(2), Queue: 1000})
			}
			var all sync.WaitGroup
			losesContexts := seed%2 == 1
			var call func(ctx context.Context, seed uint64, depth int)
			call = func(ctx context.Context, seed uint64, depth int) {
				r := rand.New(rand.NewPCG(seed, 1))
				p := pools[r.IntN(len(pools))]
				job := p.begin(ctx)
				if job == nil {
					if len(pools) == 1 && !losesContexts {
						t.Error("a pool with room in its queue refused a call")
					}
					return
				}
				defer job.End()
				if s := p.Status(); s.Busy > s.Max {
					t.Errorf("over the limit: %+v", s)
				}
				time.Sleep(time.Duration(r.IntN(3)))
				pool.Work(job, func() {
					var awaited sync.WaitGroup
					for range r.IntN(1 + depth) {
						seed, inner := r.Uint64(), context.Context(job)
						if losesContexts && r.IntN(2) == 0 {
							inner = t.Context()
						}
						[]*sync.WaitGroup{&all, &awaited, &awaited}[r.IntN(3)].Go(func() { call(inner, seed, depth-1) })
					}
					awaited.Wait()
				})
			}
			for range 8 {
				seed := r.Uint64()
				all.Go(func() { call(t.Context(), seed, 3) })
			}
			start := time.Now()
			if all.Wait(); time.Since(start) >= time.Hour {
				t.Errorf("seed %d: the calls took %v", seed, time.Since(start))
			}
			for _, p := range pools {
				if s := p.Status(); s.Busy != 0 || s.Queued != 0 {
					t.Errorf("seed %d, at rest: %+v", seed, s)
				}
			}
		})
	}
}

func TestNestedCallsTakeTurnsOnOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(pool.Config{Core: 1, Max: 1, Queue: 5})
		outer, start := p.begin(t.Context()), time.Now()
		var nested sync.WaitGroup
		for range 4 {
			nested.Go(func() {
				defer p.begin(outer).End()
				time.Sleep(time.Second)
			})
		}
		synctest.Wait()
		outer.End()
		p.begin(t.Context())
		if took := time.Since(start); took != 4*time.Second {
			t.Errorf("the worker came free after %v", took)
		}
		nested.Wait()
	})
}
