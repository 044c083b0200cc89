package resil_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// loadMultiple offers 100 calls a second for a minute, and returns the attempts made for each.
func loadMultiple(t *testing.T, answer timedAnswer, policies ...resil.Policy) (multiple float64) {
	synctest.Test(t, func(t *testing.T) {
		p := newRig(t, policies...).p
		const offered = 6000
		var attempts atomic.Int32
		var callers sync.WaitGroup
		for range offered {
			time.Sleep(10 * time.Millisecond)
			callers.Go(func() {
				if _, err := resil.DoDetached(t.Context(), p, answering(&attempts, answer), nil); !errors.Is(err, answer.err) {
					t.Errorf("got %v, want %v", err, answer.err)
				}
			})
		}
		callers.Wait()
		multiple = float64(attempts.Load()) / offered
	})
	return multiple
}

func TestBudgetBoundsTheLoadOfAnOutage(t *testing.T) {
	down, slow := timedAnswer{time.Millisecond, errUnwell}, timedAnswer{time.Second, nil}
	tests := []struct {
		name      string
		answer    timedAnswer
		policies  []resil.Policy
		low, high float64
	}{
		{"no budget", down, []resil.Policy{resil.UseRetry()}, 3, 3},
		{"retry", down, []resil.Policy{resil.UseRetry("budget=10%")}, 1.08, 1.12},
		{"hedge", slow, []resil.Policy{resil.UseHedge("budget=10%")}, 1.08, 1.12},
		{"hedges and retries share the retry's", timedAnswer{time.Second, errUnwell}, []resil.Policy{resil.UseRetry("budget=10%"), resil.UseHedge()}, 1.08, 1.12},
	}
	for _, test := range tests {
		got := loadMultiple(t, test.answer, test.policies...)
		t.Logf("%s: %.3f attempts for each call", test.name, got)
		if got < test.low || got > test.high {
			t.Errorf("%s: want %v to %v", test.name, test.low, test.high)
		}
	}
}

func TestBudgetFloorServesLowTrafficAndRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newRig(t, resil.UseRetry("budget=10", "budgetFloor=3", "waitDuration=0"))
		p := rig.p
		exhausted := 0
		rig.reg.Subscribe(func(context.Context, resil.Event) { exhausted++ }, resil.EventBudgetExhausted)
		for i, want := range []int32{3, 2, 1, 3} {
			if i == 3 {
				time.Sleep(10 * time.Second)
			}
			var attempts atomic.Int32
			if _, err := resil.Do(t.Context(), p, answering(&attempts, timedAnswer{0, errUnwell})); !errors.Is(err, errUnwell) || attempts.Load() != want {
				t.Errorf("call %d: %d attempts and %v, want %d", i, attempts.Load(), err, want)
			}
		}
		if refused := rig.snapshot(resil.KindRetry).Totals.Refused; exhausted != 2 || refused != 2 {
			t.Errorf("%d events and %d refusals, want 2 of each", exhausted, refused)
		}
	})
}

func TestOnlyAHedgeWithoutABudgetRestrainsItself(t *testing.T) {
	for setting, want := range map[string]uint64{"maxAttempts=2": 67, "budget=1000%": 0} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, resil.UseHedge(setting))
			for _, took := range []time.Duration{50 * time.Millisecond, 300 * time.Millisecond} {
				for range 100 {
					r.wantErr(r.do(taking(took, nil)), nil)
				}
			}
			if totals := r.snapshot(resil.KindHedge).Totals; totals.Refused != want || totals.ExtraAttempts != 100-want {
				t.Errorf("%s: totals %+v, want %d of 100 hedges refused", setting, totals, want)
			}
			time.Sleep(time.Second)
		})
	}
}

func TestABurstOfHedgesThatWinIsNotRestrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseHedge())
		for range 100 {
			r.wantErr(r.do(taking(10*time.Millisecond, nil)), nil)
		}
		var callers sync.WaitGroup
		for range 5000 {
			time.Sleep(time.Millisecond)
			callers.Go(func() {
				r.wantErr(r.do(answering(new(atomic.Int32), timedAnswer{time.Hour, errUnwell}, timedAnswer{500 * time.Millisecond, nil})), nil)
			})
		}
		callers.Wait()
		wantSame(t, "hedges that won", r.snapshot(resil.KindHedge).Totals.Recovered, 5000)
	})
}
