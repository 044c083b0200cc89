package rolling_test

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/rolling"
)

func TestCounterMatchesAList(t *testing.T) {
	const span, tenth = 10 * time.Second, time.Second
	random := rand.New(rand.NewPCG(1, 1))
	var c rolling.Counter
	var events []time.Duration
	var now time.Duration
	for range 5000 {
		now += time.Duration(random.ExpFloat64() * float64(time.Millisecond<<random.IntN(13)))
		if random.IntN(4) > 0 {
			c.Add(now, span)
			events = append(events, now)
		}
		for len(events) > 0 && now/tenth-events[0]/tenth >= 10 {
			events = events[1:]
		}
		if got := c.Sum(now, span); got != int64(len(events)) {
			t.Fatalf("at %v the sum is %d, want %d", now, got, len(events))
		}
	}
}

// A caller's clock reading can be a moment older than another's that has already been counted.
func TestCounterIncludesTheBucketJustAhead(t *testing.T) {
	var c rolling.Counter
	c.Add(5*time.Second, 10*time.Second)
	if got := c.Sum(5*time.Second-1, 10*time.Second); got != 1 {
		t.Errorf("the sum is %d", got)
	}
}

func TestBudgetIsNotOverspentByConcurrentCallers(t *testing.T) {
	allowance := &rolling.Allowance{Share: 0.1, Floor: 3, Span: time.Minute}
	var b rolling.Budget
	for range 500 {
		b.Earn(allowance, 0)
	}
	spent := make(chan bool, 400)
	var callers sync.WaitGroup
	for range cap(spent) {
		callers.Go(func() {
			if b.Spend(allowance, 0) {
				spent <- true
			}
		})
	}
	callers.Wait()
	if len(spent) != 50 {
		t.Errorf("%d attempts were paid for, want 50", len(spent))
	}
}
