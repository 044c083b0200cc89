package limiter_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/limiter"
)

func TestHandOverFollowsThePeriods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limiter.Limiter
		c := clock.New()
		want := func(when string, want limiter.Spent) {
			t.Helper()
			if got := l.HandOver(c.Now()); got != want {
				t.Errorf("%s: got %+v, want %+v", when, got, want)
			}
		}
		l.Init(&limiter.Rate{Limit: 10, Period: time.Minute}, c.Now())
		l.Reserve(c, 4, 0)
		time.Sleep(time.Minute)
		want("after the period", limiter.Spent{})
		l.Reserve(c, 25, time.Hour)
		time.Sleep(time.Minute)
		want("with a debt", limiter.Spent{Used: 10, Reserved: 5})
		time.Sleep(time.Minute)
		want("once that is paid", limiter.Spent{})

		l.TakeOver(limiter.Remainder{Balance: 3, Lasts: time.Second, Uncounted: 1}, c.Now())
		l.Reserve(c, 2, 0)
		l.Configure(&limiter.Rate{Limit: 100, Period: time.Minute}, c.Now())
		want("after a store's count and a new limit", limiter.Spent{Used: 3})
		time.Sleep(time.Second)
		if balance := l.Status(c.Now()).Balance; balance != 100 {
			t.Errorf("the balance is %d after the store's period", balance)
		}
	})
}
