package clock_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

func TestWholeSecondsAreTheWallClocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(5300 * time.Millisecond)
		c := clock.New()
		time.Sleep(time.Second)
		if now := c.Now(); now != 1300*time.Millisecond || !c.Time(now).Equal(time.Now()) || !c.Monotonic(now).Equal(time.Now()) {
			t.Errorf("the instant is %v, which it takes for %v at %v", now, c.Time(now), time.Now())
		}
	})
}

func TestInstantsConvertOnTheRealClock(t *testing.T) {
	c := clock.New()
	before := time.Now()
	inAnHour := c.Time(c.Now() + time.Hour)
	if inAnHour.Sub(before) < time.Hour || time.Until(inAnHour) > time.Hour {
		t.Errorf("an hour after %v is %v", before, inAnHour)
	}
}

func TestSleepEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, test := range []struct {
			d, took time.Duration
			err     error
		}{
			{-time.Second, 0, nil},
			{time.Second, time.Second, nil},
			{1<<63 - 1, 59 * time.Second, context.DeadlineExceeded},
			{0, 0, context.DeadlineExceeded},
		} {
			start := time.Now()
			if err := clock.Sleep(ctx, test.d); !errors.Is(err, test.err) || time.Since(start) != test.took {
				t.Errorf("Sleep(%v) = %v after %v, want %v after %v", test.d, err, time.Since(start), test.err, test.took)
			}
		}
	})
}
