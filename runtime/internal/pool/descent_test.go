package pool

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

func TestADumpShowsAWorkersNumber(t *testing.T) {
	for _, number := range []uint{0, 1, 2, 5, 6, 1000, 1 << 20} {
		var working sync.WaitGroup
		working.Go(func() {
			callThroughDigits(number, func() {
				stack := make([]byte, 1<<16)
				if got := numberIn(string(stack[:runtime.Stack(stack, false)])); got != number {
					t.Errorf("read %d as %d", number, got)
				}
			})
		})
		working.Wait()
	}
}

const family = `goroutine 7 [chan receive]:
x/pool.digitOne(0x0, 0x1)
x/pool.digitZero(0x1, 0x1)
created by x.begin in goroutine 1
	begin.go:1 +0x1

goroutine 8 [sync.WaitGroup.Wait, 1 minutes]:
x.fanOut()
created by x.render in goroutine 7
	render.go:1 +0x1

goroutine 9 gp=0x1 m=nil [select]:
x/pool.(*Pool).await(0xa, 0x2)
x/pool.digitOne(0x0, 0x1)
created by x.fanOut in goroutine 8
	render.go:2 +0x1

goroutine 10 [select]:
x/pool.(*Pool).await(0xb, 0x2)
created by x.ended in goroutine 3

goroutine 11 [IO wait]:
x/pool.digitOne(0x0, 0x1)
x/pool.digitOne(0x1, 0x1)

goroutine 12 [select]:
x/pool.(*Pool).await(0xc, 0x2)
created by x.download in goroutine 11
`

func TestADumpShowsThePoolsThatEachBlockedWorkerAwaits(t *testing.T) {
	if got, want := awaitedPools(family), map[uint][]string{1: {"0xa"}, 2: {"0xa"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzAwaitedPools(f *testing.F) {
	f.Add(family)
	f.Add("goroutine 1 [select]:\nx/pool.(*Pool).await()\ncreated by x in goroutine 1")
	f.Fuzz(func(t *testing.T, dump string) {
		if awaitedPools(dump)[0] != nil {
			t.Error("0 is no worker's number")
		}
	})
}

func TestManyPoolsThatStandStillShareAFewDumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const minutes = 60
		before := dumps.Load()
		patiently := func(ctx context.Context) (context.Context, func()) { return ctx, func() {} }
		var calls sync.WaitGroup
		for range 200 {
			p := New(Config{Core: 1, Max: 1, Queue: 1}, clock.New())
			for range 2 {
				calls.Go(func() {
					job, outcome := p.Begin(t.Context(), p.clock.Now(), patiently)
					if outcome != Admitted {
						t.Errorf("got outcome %d", outcome)
						return
					}
					Work(job, func() { <-time.After(minutes * time.Minute) })
					job.End()
				})
			}
			time.Sleep(time.Second / 4)
		}
		calls.Wait()
		if taken := dumps.Load() - before; taken == 0 || taken > 12 {
			t.Errorf("%d dumps in %d minutes", taken, minutes)
		}
	})
}

func BenchmarkLookAt10000Goroutines(b *testing.B) {
	ended := make(chan struct{})
	defer close(ended)
	for range 10_000 {
		go func() { <-ended }()
	}
	for b.Loop() {
		findDeadlocks(dumps.Load())
	}
}
