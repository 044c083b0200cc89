package counter_test

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/counter"
)

func TestStripedMatchesALockedSum(t *testing.T) {
	var striped counter.Striped
	var mu sync.Mutex
	var want counter.Reading
	var adders sync.WaitGroup
	for seed := range uint64(4) {
		adders.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			for range 5000 {
				var d time.Duration
				switch r.IntN(3) {
				case 0:
					striped.Count()
				case 1:
					d = time.Duration(r.IntN(1 << 20))
					striped.Add(d)
				default:
					d = time.Duration(r.IntN(1<<20)) * time.Microsecond
					striped.Add(d)
				}
				mu.Lock()
				want = counter.Reading{Count: want.Count + 1, Seconds: want.Seconds + d.Seconds(), Longest: max(want.Longest, d)}
				if got := striped.Read(0).Count; got < want.Count {
					t.Errorf("read %d after %d calls", got, want.Count)
				}
				mu.Unlock()
			}
		})
	}
	adders.Wait()
	if got := striped.Read(0); got.Count != want.Count || got.Longest != want.Longest || math.Abs(got.Seconds-want.Seconds) > 2e-6 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestUnreadStripeDoesNotOverflow(t *testing.T) {
	const calls, longestPacked = 1<<20 + 1000, 1<<20 - 1
	var striped counter.Striped
	for range calls {
		striped.Add(longestPacked)
	}
	if got := striped.Read(0); got.Count != calls || math.Abs(got.Seconds-calls*longestPacked/1e9) > 2e-6 {
		t.Errorf("got %+v", got)
	}
}

func TestCenturiesAddUp(t *testing.T) {
	const century = 36500 * 24 * time.Hour
	var timer counter.Timer
	for range 100 {
		timer.Add(century)
	}
	if got := timer.Read(0).Seconds; got != 100*century.Seconds() {
		t.Errorf("got %v seconds", got)
	}
}

func TestLongestIsForgottenAfterAMinuteOrTwo(t *testing.T) {
	var timer counter.Timer
	timer.Add(time.Hour)
	for _, test := range []struct{ now, want time.Duration }{
		{59 * time.Second, time.Hour}, {time.Minute, time.Hour}, {119 * time.Second, time.Hour}, {2 * time.Minute, time.Second},
	} {
		timer.Add(time.Second)
		if got := timer.Read(test.now).Longest; got != test.want {
			t.Errorf("at %v the longest is %v, want %v", test.now, got, test.want)
		}
	}
}
