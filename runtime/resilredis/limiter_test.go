package resilredis_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis"
	"github.com/resilgen/resilgen/runtime/resilredis/redistest"
)

const apiKey = "resil:v1:limiter:{api:}"

func TestLowLimitIsExactWhoeverAsks(t *testing.T) {
	server := start(t)
	a := newReplica(t, server.Addr).limiter("limitForPeriod=90", onePeriod, noWait)
	b := newReplica(t, server.Addr).limiter("limitForPeriod=90", onePeriod, noWait)
	equal(t, "a burst in one replica", admitted(t, a, 40), 40)
	equal(t, "its balance", a.Metrics().AvailablePermits, 50)
	equal(t, "the rest in another", admitted(t, b, 1000), 50)
	equal(t, "the first again", admitted(t, a, 1000), 0)
	if m := a.Metrics(); m.AvailablePermits != 0 || m.Limit != 90 || m.NextWait <= 0 {
		t.Errorf("a spent limiter's metrics are %+v", m)
	}
}

func TestLateFallbackGetsASharedPermit(t *testing.T) {
	p, err := newReplica(t, start(t).Addr).Pipeline("api", resil.AsFallback(), resil.UseRateLimiter("limitForPeriod=2", onePeriod, "store=redis"))
	check(t, err)
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	check(t, call(late, p))
	check(t, call(t.Context(), p))
	equal(t, "refused past the limit", errors.Is(call(late, p), resil.ErrRateLimited), true)
}

func TestHighLimitTakesSparePermitsAndStrandsFew(t *testing.T) {
	const limit = 100_000
	server := start(t)
	client := connect(t, server.Addr)
	trips := countScripts(client, apiKey)
	busy := replicaOn(t, client).limiter(fmt.Sprint("limitForPeriod=", limit), onePeriod, noWait)
	idle := newReplica(t, server.Addr).limiter(fmt.Sprint("limitForPeriod=", limit), onePeriod, noWait)

	var total atomic.Int64
	total.Add(int64(admitted(t, idle, 5000)))
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { total.Add(int64(admitted(t, busy, limit))) })
	}
	callers.Wait()
	if n := total.Load(); n > limit || n < limit*99/100 {
		t.Errorf("%d calls passed, want 99%% to 100%% of %d", n, limit)
	}
	spent := trips.begun.Load()
	if spent > limit/20 {
		t.Errorf("%d round trips for %d calls", spent, limit)
	}
	for range 1000 {
		equal(t, "calls past the limit", admitted(t, busy, 1), 0)
	}
	equal(t, "round trips for refusals", trips.begun.Load()-spent, 0)
	equal(t, "the total with the idle replica's spare permits", total.Load()+int64(admitted(t, idle, limit)), limit)
}

func TestSparePermitsLapseWithTheirPeriod(t *testing.T) {
	server := start(t)
	client := connect(t, server.Addr)
	trips := countScripts(client, apiKey)
	rl := replicaOn(t, client).limiter("limitForPeriod=1000000", "limitRefreshPeriod=200ms", noWait)
	admitted(t, rl, 3000)
	end, err := client.HGet(t.Context(), apiKey, "end").Int64()
	check(t, err)
	eventually(t, "the period is over", func() bool { return client.Time(t.Context()).Val().UnixMicro() > end })
	before := trips.begun.Load()
	admitted(t, rl, 1)
	equal(t, "round trips for the first call of a period", trips.begun.Load()-before, 1)
}

func TestWeightedPermits(t *testing.T) {
	server := start(t)
	a := newReplica(t, server.Addr).limiter("limitForPeriod=10", onePeriod, noWait)
	b := newReplica(t, server.Addr).limiter("limitForPeriod=10", onePeriod, noWait)
	check(t, a.Acquire(t.Context(), 7))
	for _, n := range []int64{4, 11, 1e15} {
		if err := b.Acquire(t.Context(), n); !errors.Is(err, resil.ErrRateLimited) {
			t.Errorf("%d permits of the 3 left: %v", n, err)
		}
	}
	equal(t, "permits after the refusals", admitted(t, a, 10), 3)
}

func TestCallsWaitForLaterPeriods(t *testing.T) {
	const period, calls = 50 * time.Millisecond, 20
	server := start(t)
	first := time.Now().UnixNano() / int64(period)
	ended := make(chan int64, calls)
	for range 2 {
		rl := newReplica(t, server.Addr).limiter("limitForPeriod=4", "limitRefreshPeriod=50ms", "timeoutDuration=1m")
		for range calls / 2 {
			go func() {
				if err := rl.Acquire(t.Context(), 2); err != nil {
					t.Error(err)
				}
				ended <- time.Now().UnixNano() / int64(period)
			}()
		}
	}
	var periods []int64
	for range calls {
		periods = append(periods, <-ended-first)
	}
	for p := range int64(calls / 2) {
		var by int64
		for _, at := range periods {
			if at <= p {
				by++
			}
		}
		if by > 2*(p+1) {
			t.Errorf("%d calls had passed by the end of period %d, at 2 a period", by, p)
		}
	}
}

func TestWaitEndsWithTheContext(t *testing.T) {
	server := start(t)
	client := connect(t, server.Addr)
	trips := countScripts(client, apiKey)
	rl := replicaOn(t, client).limiter("limitForPeriod=1", onePeriod, "timeoutDuration=240000h")
	check(t, rl.Acquire(t.Context(), 1))

	soon, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	if err := rl.Acquire(soon, 1); !errors.Is(err, resil.ErrRateLimited) {
		t.Errorf("a wait past the deadline: %v", err)
	}
	// The second caller fits within the timeout only with the permit that the first gave up.
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- rl.Acquire(ctx, 1) }()
		eventually(t, "the call waits", func() bool { return rl.Metrics().WaitingCalls == 1 })
		equal(t, "the balance", rl.Metrics().AvailablePermits, -1)
		cancel()
		equal(t, "the error", <-result, context.Canceled)
	}
	equal(t, "round trips", trips.begun.Load(), 2)
}

func TestReplicasThatDisagreeShareOneCount(t *testing.T) {
	for name, other := range map[string][]string{
		"higher limit": {"limitForPeriod=50", onePeriod, noWait},
		"lower limit":  {"limitForPeriod=5", onePeriod, noWait},
		"other period": {"limitForPeriod=50", "limitRefreshPeriod=1s", noWait},
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			old := newReplica(t, server.Addr).limiter("limitForPeriod=20", onePeriod, noWait)
			rolled := newReplica(t, server.Addr).limiter(other...)
			equal(t, "before the rollout", admitted(t, old, 8), 8)
			equal(t, "the rest of the period", admitted(t, rolled, 1000)+admitted(t, old, 1000), 12)
		})
	}
}

func TestNamesScopesAndKeysNeverCollide(t *testing.T) {
	server := start(t)
	a, b := newReplica(t, server.Addr), newReplica(t, server.Addr)
	texts := []string{"", "a", "a:", ":a", "a%3A", "{a}", "a}:{", "a b", "a+b", "\x00\xff\r\n"}
	for _, want := range []struct {
		r   *replica
		err error
	}{{a, nil}, {b, resil.ErrRateLimited}} {
		for _, name := range []string{"a", "a:", "a:a", "}"} {
			for _, scope := range texts {
				settings := []string{"limitForPeriod=1", onePeriod, noWait, "store=redis"}
				plain, err := want.r.Scope(scope).Pipeline(name, resil.UseRateLimiter(settings...))
				check(t, err)
				keyed, err := want.r.Scope(scope).Pipeline(name, resil.UseRateLimiter(append(settings, "key=k", "maxKeys=4")...))
				check(t, err)
				if err := call(t.Context(), plain); !errors.Is(err, want.err) {
					t.Errorf("%q in %q: got %v, want %v", name, scope, err, want.err)
				}
				for _, key := range texts[:4] {
					if err := call(t.Context(), keyed, resil.Key("k", key)); !errors.Is(err, want.err) {
						t.Errorf("%q in %q for %q: got %v, want %v", name, scope, key, err, want.err)
					}
				}
			}
		}
	}
	apart := newReplica(t, server.Addr, resilredis.WithPrefix("other"))
	check(t, call(t.Context(), apart.pipeline("a", resil.UseRateLimiter("limitForPeriod=1", onePeriod, noWait, "store=redis"))))
}

func TestKeyIsHeldUntilItsPeriodEnds(t *testing.T) {
	simulate(t, new(standIn), defaultTimeout, func(t *testing.T, r *replica) {
		p := r.pipeline("api", resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod=1h", noWait, "store=redis", "key=k", "maxKeys=1"))
		check(t, call(t.Context(), p, resil.Key("k", "a")))
		time.Sleep(59 * time.Minute)
		equal(t, "another key passes", call(t.Context(), p, resil.Key("k", "b")) == nil, false)
		equal(t, "the first passes again", call(t.Context(), p, resil.Key("k", "a")) == nil, false)
		time.Sleep(10 * time.Minute)
		check(t, call(t.Context(), p, resil.Key("k", "b")))
	})
}

// bytesForEachKey makes one call for each of so many 36-byte keys, and returns what stays in the heap.
func bytesForEachKey(tb testing.TB, r *replica, keys int) float64 {
	p := r.oncePerKey()
	use := func(from, to int, want error) {
		var complaint sync.Once
		forEachKey(from, to, 500, func(key int) {
			if err := call(tb.Context(), p, longKey(key)); !errors.Is(err, want) {
				complaint.Do(func() { tb.Errorf("key %d: got %v, want %v", key, err, want) })
			}
		})
	}
	const early = 4000 // They pay for what does not grow with the keys, such as connections.
	use(0, early, nil)
	before := heapInUse()
	use(early, keys, nil)
	use(0, keys, resil.ErrRateLimited)
	defer runtime.KeepAlive(p)
	return (heapInUse() - before) / float64(keys-early)
}

// The test has the heap to itself, since it does not run beside others. Its number of keys fills the
// table's index about as far as a million do.
func TestAKeyTakesAtMost200Bytes(t *testing.T) {
	size := bytesForEachKey(t, newReplica(t, redistest.Start(t).Addr), 62_500)
	if t.Logf("%.0f bytes", size); size > 200 {
		t.Errorf("a key takes %.0f bytes", size)
	}
}

// BenchmarkManyKeys reports the memory that a replica holds for each key.
func BenchmarkManyKeys(b *testing.B) {
	addr := redistest.Start(b).Addr
	for round := 0; b.Loop(); round++ {
		b.ReportMetric(bytesForEachKey(b, newReplica(b, addr, resilredis.WithPrefix(fmt.Sprint("round", round))), 1_000_000), "B/key")
	}
}

func TestQuietKeysKeepTheirCountsAndFollowAReload(t *testing.T) {
	const keys = 5000 // Most of them come to share a state.
	server := start(t)
	r := newReplica(t, server.Addr)
	p := r.pipeline("api", resil.UseRateLimiter("store=redis", "key=k", "limitForPeriod=3", "localShare=100", onePeriod, noWait))
	equal(t, "one call for each key", burst(t.Context(), t, keys, p), keys)
	equal(t, "another for a fifth of them", burst(t.Context(), t, keys/5, p), keys/5)
	cfg, err := resil.NewConfig(resil.UseRateLimiter("name=api", "localShare=50"))
	check(t, err)
	check(t, r.Reload(cfg))
	server.Kill()
	awaitLoss(t, r)
	// Half of what is left, rounded down, is one permit or none.
	equal(t, "calls without Redis", burst(t.Context(), t, keys, p, p), keys-keys/5)
}

func TestReloadMovesALimiterToTheStoreAndBack(t *testing.T) {
	server := start(t)
	equal(t, "another replica's calls", admitted(t, newReplica(t, server.Addr).limiter("limitForPeriod=5", onePeriod, noWait), 3), 3)
	r := newReplica(t, server.Addr)
	p := r.pipeline("api", resil.UseRateLimiter("limitForPeriod=5", onePeriod, noWait))
	for _, step := range []struct {
		store string
		want  int
	}{{"redis", 2}, {"local", 0}} {
		cfg, err := resil.NewConfig(resil.UseRateLimiter("name=api", "store="+step.store))
		check(t, err)
		check(t, r.Reload(cfg))
		n := 0
		for n < 100 && call(t.Context(), p) == nil {
			n++
		}
		equal(t, "calls with store="+step.store, n, step.want)
	}
}

func TestDrainEndsAWaitForSharedPermits(t *testing.T) {
	r := newReplica(t, start(t).Addr)
	rl := r.limiter("limitForPeriod=1", onePeriod, "timeoutDuration=240000h")
	check(t, rl.Acquire(t.Context(), 1))
	result := make(chan error)
	go func() { result <- rl.Acquire(t.Context(), 1) }()
	eventually(t, "the call waits", func() bool { return rl.Metrics().WaitingCalls == 1 })
	r.Drain()
	if err := <-result; !errors.Is(err, resil.ErrRateLimited) {
		t.Errorf("got %v, want a refusal", err)
	}
}
