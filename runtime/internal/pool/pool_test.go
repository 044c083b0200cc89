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
			p, starts, cancels := pool.New(e.Config, clock.New()), make(chan int, 100), map[int]context.CancelFunc{}
			var started []int
			for call := range 100 {
				switch roll := r.IntN(10); {
				case roll < 4 && e.running > 0:
					e.finish()
					p.Release()
				case roll == 4 && len(e.queue) > 0:
					i := r.IntN(len(e.queue))
					cancels[e.queue[i]]()
					e.queue = slices.Delete(e.queue, i, i+1)
				default:
					e.submit(call)
					ctx, cancel := context.WithCancel(t.Context())
					cancels[call] = cancel
					go func() {
						if p.Acquire(ctx) {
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
		p := pool.New(config, clock.New())
		p.Acquire(t.Context())
		p.Acquire(t.Context())
		config.Queue = 1
		p.Configure(config)
		for _, idle := range []time.Duration{time.Minute - 1, time.Minute} {
			p.Release()
			time.Sleep(idle)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			if got := p.Acquire(ctx); got != (idle < time.Minute) {
				t.Errorf("after %v idle, got a worker: %v", idle, got)
			}
			cancel()
		}
	})
}

func TestRacingCancellationsLoseNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Core: 1, Max: 3, Queue: 4, KeepAlive: 1}, clock.New())
		var callers sync.WaitGroup
		for caller := range uint64(8) {
			callers.Go(func() {
				r := rand.New(rand.NewPCG(caller, 0))
				for range 500 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+r.IntN(3)))
					got := p.Acquire(ctx)
					cancel()
					if status := p.Status(); status.Workers > 3 || status.Queued > 4 {
						t.Errorf("over the limit: %+v", status)
					}
					if time.Sleep(time.Duration(r.IntN(3))); got {
						p.Release()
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
