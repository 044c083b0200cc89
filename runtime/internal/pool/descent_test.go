package pool

import (
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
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
x/pool.(*Job).await(0x1)
x/pool.digitOne(0x0, 0x1)
created by x.fanOut in goroutine 8
	render.go:2 +0x1

goroutine 10 [select]:
x/pool.(*Job).await(0x1)
x/pool.(*Job).awaitAsOutsider(...)
created by x.ended in goroutine 3
`

func TestADumpShowsTheWorkersAboveEachWaiter(t *testing.T) {
	got := waitersIn(family)
	slices.SortFunc(got, func(a, b waiter) int { return len(a.workers) - len(b.workers) })
	if want := []waiter{{isOutsider: true}, {workers: []uint{1, 2}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzWaitersIn(f *testing.F) {
	f.Add(family)
	f.Add("goroutine 1 [select]:\nx/pool.(*Job).await()\ncreated by x in goroutine 1")
	f.Fuzz(func(t *testing.T, dump string) {
		for _, w := range waitersIn(dump) {
			if slices.Contains(w.workers, 0) {
				t.Error("0 is no worker's number")
			}
		}
	})
}

func BenchmarkLookAt10000Goroutines(b *testing.B) {
	ended := make(chan struct{})
	defer close(ended)
	for range 10_000 {
		go func() { <-ended }()
	}
	p := New(Config{}, nil)
	for b.Loop() {
		p.lookForDescendants()
	}
}
