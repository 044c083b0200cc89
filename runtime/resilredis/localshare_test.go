package resilredis_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis"
)

func TestOutageAddsOnlyWhatItsLengthEarns(t *testing.T) {
	for _, test := range []struct {
		limit, replicas int64
		period, outage  time.Duration
	}{
		{3, 10, 24 * time.Hour, time.Minute},
		{3, 10, time.Second, 10 * time.Second},
		{100, 1, time.Second, 3 * time.Second},
		{100, 4, time.Second, 700 * time.Millisecond},
		{600, 3, time.Minute, 3 * time.Minute},
		{7, 2, 5 * time.Second, 20 * time.Second},
	} {
		server := &standIn{replicas: test.replicas - 1}
		simulate(t, server, defaultTimeout, func(t *testing.T, r *replica) {
			rl := r.limiter(fmt.Sprint("limitForPeriod=", test.limit), fmt.Sprint("limitRefreshPeriod=", test.period), noWait)
			time.Sleep(test.period * 9 / 10 % time.Hour)
			server.down.Store(true)
			began, given, fullest := time.Now(), map[time.Time]int64{}, int64(0)
			for ; time.Since(began) < test.outage; time.Sleep(50 * time.Millisecond) {
				period := time.Now().Truncate(test.period)
				given[period] += int64(admitted(t, rl, 1000))
				fullest = max(fullest, given[period])
				// Every other replica may have given out as many.
				if bound := test.limit * int64(time.Since(began)) / int64(test.period); given[period]*test.replicas > bound {
					t.Fatalf("%+v: %d permits in one replica after %v, when all may add %d", test, given[period], time.Since(began), bound)
				}
			}
			switch share := max(test.limit/test.replicas, 1); {
			case test.outage > 2*test.period:
				equal(t, fmt.Sprintf("%+v: the fullest period", test), fullest, share)
			case test.limit > 3 && fullest < test.limit*int64(test.outage/2)/int64(test.period)/test.replicas:
				t.Errorf("%+v: only %d permits", test, fullest)
			}
		})
	}
}

func TestCallWaitsForRedisOrTheShare(t *testing.T) {
	for name, test := range map[string]struct {
		rate        []string
		outage      time.Duration
		want        error
		least, most time.Duration
	}{
		"a pause":            {[]string{"limitForPeriod=3", "limitRefreshPeriod=24h"}, 300 * time.Millisecond, nil, 300 * time.Millisecond, 600 * time.Millisecond},
		"a long outage":      {[]string{"limitForPeriod=3", "limitRefreshPeriod=24h"}, time.Hour, resil.ErrRateLimited, time.Second, 1100 * time.Millisecond},
		"a permit is earned": {[]string{"limitForPeriod=20", "limitRefreshPeriod=1m"}, time.Hour, nil, 3 * time.Second, 3300 * time.Millisecond},
	} {
		server := new(standIn)
		simulate(t, server, defaultTimeout, func(t *testing.T, r *replica) {
			rl := r.limiter(test.rate...)
			synctest.Wait()
			server.down.Store(true)
			defer time.AfterFunc(test.outage, func() { server.down.Store(false) }).Stop()
			began := time.Now()
			if err, took := rl.Acquire(t.Context(), 1), time.Since(began); !errors.Is(err, test.want) || took < test.least || took > test.most {
				t.Errorf("%s: got %v after %v, want %v after %v to %v", name, err, took, test.want, test.least, test.most)
			}
		})
	}
}

func TestClosedStoreGoesOnEarning(t *testing.T) {
	simulate(t, new(standIn), defaultTimeout, func(t *testing.T, r *replica) {
		rl := r.limiter("limitForPeriod=60", "limitRefreshPeriod=1m", noWait)
		synctest.Wait()
		check(t, r.store.Close())
		time.Sleep(10 * time.Second)
		equal(t, "the balance", rl.Metrics().AvailablePermits, 10)
		equal(t, "calls", admitted(t, rl, 100), 10)
	})
}

func TestPauseGivesASpentKeyNothing(t *testing.T) {
	server := start(t)
	var limiters []*resil.RateLimiter
	var replicas []*replica
	for range 5 {
		r := newReplica(t, server.Addr, resilredis.WithTimeout(time.Second))
		replicas, limiters = append(replicas, r), append(limiters, r.limiter("limitForPeriod=3", onePeriod, noWait))
	}
	eventually(t, "the limit is spent", func() bool {
		admitted(t, limiters[0], 5)
		return connect(t, server.Addr).HGet(t.Context(), apiKey, "used").Val() == "3"
	})
	resume := server.Pause()
	var callers sync.WaitGroup
	for _, rl := range limiters {
		callers.Go(func() { equal(t, "calls in the pause", admitted(t, rl, 5), 0) })
	}
	callers.Wait()
	resume()
	awaitRecovery(t, replicas[1:]...)
	for _, rl := range limiters {
		equal(t, "calls after it", admitted(t, rl, 5), 0)
	}
}

// The first replica takes longer to restore its counts than the second would wait unasked.
func TestManyKeysKeepTheirCountsThroughARestart(t *testing.T) {
	const keys = 12_000
	server := start(t)
	client := connect(t, server.Addr)
	var delay atomic.Int64 // of each round trip of the first replica's limiters
	countScripts(client, "resil:v1:limiter:").before = func() { time.Sleep(time.Duration(delay.Load())) }
	a, b := replicaOn(t, client), newReplica(t, server.Addr)
	inA, inB := a.oncePerKey(), b.oncePerKey()
	equal(t, "first calls", burst(t.Context(), t, keys, inA), keys)
	server.Kill()
	awaitLoss(t, a, b)
	delay.Store(int64(75 * time.Millisecond))
	server.Restart()
	awaitRecovery(t, b)
	equal(t, "second calls", burst(t.Context(), t, keys, inB), 0)
}
