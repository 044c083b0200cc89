package alarm_test

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/alarm"
	"github.com/resilgen/resilgen/runtime/internal/clock"
)

type ringFunc func()

func (f ringFunc) Ring() { f() }

func TestEachAlarmRingsOnceAtItsInstantUnlessCleared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, random := clock.New(), rand.New(rand.NewPCG(1, 2))
		q := alarm.NewQueue(c)
		var callers sync.WaitGroup
		for range 2000 {
			// Some calls overlap, and between others the queue runs empty. A call never ties with its alarm.
			start, wait, takes := random.Int64N(20_000), random.Int64N(100), random.Int64N(100)
			callers.Go(func() {
				time.Sleep(time.Duration(start) * time.Millisecond)
				var a alarm.Alarm
				var rings atomic.Int32
				at := c.Now() + time.Duration(wait)*time.Millisecond
				q.SetShared(&a, ringFunc(func() {
					if rings.Add(1); c.Now() != at {
						t.Errorf("an alarm for %v rang at %v", at, c.Now())
					}
				}), at)
				time.Sleep(time.Duration(takes)*time.Millisecond + 1)
				stopped := q.Clear(&a)
				time.Sleep(time.Second)
				if got := rings.Load(); got > 1 || (got == 1) != (takes >= wait) || stopped != (got == 0) {
					t.Errorf("an alarm for %d ms that was cleared after %d ms rang %d times", wait, takes, got)
				}
			})
		}
		callers.Wait()
		if others := q.SetShared(new(alarm.Alarm), ringFunc(func() {}), 0); others != 0 {
			t.Errorf("%d alarms are left", others)
		}
	})
}

// A program's default registry is made once, and its tests then use it on both kinds of clock.
func TestOneQueueServesRealTimeAndEveryBubble(t *testing.T) {
	use := func(q *alarm.Queue) {
		var a alarm.Alarm
		rang, now := make(chan struct{}), q.Clock().Now()
		q.Set(&a, ringFunc(func() { close(rang) }), now+time.Millisecond, now)
		<-rang
		q.Clear(&a)
	}
	madeOutside, madeInside := alarm.NewQueue(clock.New()), (*alarm.Queue)(nil)
	synctest.Test(t, func(*testing.T) { madeInside = alarm.NewQueue(clock.New()) })
	for _, q := range []*alarm.Queue{madeOutside, madeInside, madeOutside, madeInside} {
		use(q)
		synctest.Test(t, func(*testing.T) { use(q) })
	}
}
