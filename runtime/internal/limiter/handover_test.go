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

		l.TakeOver(limiter.Remainder{}, c.Now())
		l.Reserve(c, 25, time.Hour)
		time.Sleep(time.Minute)
		want("with a debt", limiter.Spent{Used: 10, Reserved: 5, Balance: -5, Drawn: true})
		want("a second time", limiter.Spent{})

		l.TakeOver(limiter.Remainder{Balance: 3, Lasts: time.Second, Uncounted: 1}, c.Now())
		l.Reserve(c, 2, 0)
		l.Configure(&limiter.Rate{Limit: 100, Period: time.Minute}, c.Now())
		want("after a store's count and a new limit", limiter.Spent{Used: 3, Balance: 1, Drawn: true})

		l.TakeOver(limiter.Remainder{Balance: 1, Lasts: time.Second}, c.Now())
		time.Sleep(time.Second)
		if balance := l.Status(c.Now()).Balance; balance != 100 {
			t.Errorf("the balance is %d after the store's period", balance)
		}
	})
}

func TestNothingIsGivenAfterHandOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limiter.Limiter
		c := clock.New()
		l.Init(&limiter.Rate{Limit: 10, Period: time.Minute}, c.Now())
		earlier, _ := l.Reserve(c, 4, 0)
		l.HandOver(c.Now())
		for name, change := range map[string]func(){
			"a cancellation": func() { l.Cancel(earlier) },
			"a new limit":    func() { l.Configure(&limiter.Rate{Limit: 20, Period: time.Minute}, c.Now()) },
			"a new period":   func() { time.Sleep(time.Minute) },
		} {
			change()
			if r, ok := l.Reserve(c, 1, time.Hour); ok || r.Wait != limiter.HandedOver || l.Take(c.Now(), 1) {
				t.Errorf("after %s: got %+v, %v", name, r, ok)
			}
		}
	})
}
