package resilredis_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func (r *replica) reloadLimiter(settings ...string) {
	r.tb.Helper()
	cfg, err := resil.NewConfig(resil.UseRateLimiter(append(settings, "name=api")...))
	check(r.tb, err)
	check(r.tb, r.Reload(cfg))
}

// passed makes n calls with the key "a", and returns how many were let through.
func passed(tb testing.TB, p *resil.Pipeline, n int) (count int) {
	for range n {
		if call(tb.Context(), p, resil.Key("k", "a")) == nil {
			count++
		}
	}
	return count
}

// withAndWithoutKeys runs a test whose limiter has the given settings, and in one of two runs a key.
func withAndWithoutKeys(t *testing.T, test func(t *testing.T, limiter resil.Policy), settings ...string) {
	t.Run("one limit", func(t *testing.T) { test(t, resil.UseRateLimiter(settings...)) })
	t.Run("keys", func(t *testing.T) { test(t, resil.UseRateLimiter(append(settings, "key=k")...)) })
}

func TestSwitchingTheStoreNeitherGivesNorTakesPermits(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
		server := start(t)
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 1))
			r := newReplica(t, server.Addr)
			p, err := r.Scope(fmt.Sprint(seed)).Pipeline("api", limiter)
			check(t, err)
			total := 0
			for range 12 {
				r.reloadLimiter([]string{"store=local", "store=redis"}[random.IntN(2)])
				total += passed(t, p, 1+random.IntN(3))
			}
			equal(t, fmt.Sprint("calls with seed ", seed), total+passed(t, p, 30), 30)
		}
	}, "limitForPeriod=30", onePeriod, noWait)
}

func TestWhatEachReplicaSpentAloneIsAddedUp(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
		server := start(t)
		for range 3 {
			r := newReplica(t, server.Addr)
			passed(t, r.pipeline("api", limiter), 2)
			r.reloadLimiter("store=redis", "limitForPeriod=15")
		}
		client := connect(t, server.Addr)
		eventually(t, "all have reported without a further call", func() bool {
			keys := client.Keys(t.Context(), "resil:v1:limiter:*").Val()
			return len(keys) == 1 && client.HGet(t.Context(), keys[0], "used").Val() == "6"
		})
		r := newReplica(t, server.Addr)
		p := r.pipeline("api", limiter)
		r.reloadLimiter("store=redis", "limitForPeriod=15")
		equal(t, "calls in another replica", passed(t, p, 15), 9)
	}, "limitForPeriod=5", onePeriod, noWait)
}

func TestSwitchingTheStoreWhileRedisIsAway(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
		link := newProxy(t, start(t).Addr)
		link.setDown(true)
		r := newReplica(t, link.addr)
		p := r.pipeline("api", limiter)
		passed(t, p, 4)
		r.reloadLimiter("store=redis", "localShare=50")
		equal(t, "calls on half of what is left", passed(t, p, 10), 3)
		r.reloadLimiter("store=local")
		equal(t, "a local call", passed(t, p, 1), 1)
		r.reloadLimiter("store=redis")
		eventually(t, "the new link has lost the store", func() bool { return r.Snapshots()[0].StoreError != nil })
		link.setDown(false)
		eventually(t, "the store is back", func() bool { return r.recovered.Load() > 0 })
		equal(t, "calls once Redis is back", passed(t, p, 10), 2)
	}, "limitForPeriod=10", onePeriod, noWait)
}

func TestAWaitingCallKeepsItsPermitThroughASwitch(t *testing.T) {
	r := newReplica(t, start(t).Addr)
	p := r.pipeline("api", resil.UseRateLimiter("limitForPeriod=1", onePeriod, "timeoutDuration=240000h"))
	rl, err := r.RateLimiter("api")
	check(t, err)
	check(t, call(t.Context(), p))
	go func() { _ = call(t.Context(), p) }()
	eventually(t, "the call waits", func() bool { return rl.Metrics().WaitingCalls == 1 })
	r.reloadLimiter("store=redis")
	eventually(t, "Redis has counted it", func() bool { return rl.Metrics().AvailablePermits == -1 })
	shared := rl.Metrics()
	r.reloadLimiter("store=local")
	local := rl.Metrics()
	equal(t, "the local balance", local.AvailablePermits, -1)
	equal(t, "the period ends as it would have in Redis", (shared.NextWait-local.NextWait).Abs() < time.Minute, true)
}

func TestSpentKeysGetNothingDuringASwitch(t *testing.T) {
	const keys = 3000
	r := newReplica(t, start(t).Addr)
	p := r.pipeline("api", resil.UseRateLimiter("key=k", "limitForPeriod=1", onePeriod, noWait))
	var total atomic.Int64
	round := func() {
		forEachKey(0, keys, 50, func(key int) {
			if call(t.Context(), p, longKey(key)) == nil {
				total.Add(1)
			}
		})
	}
	round()
	for _, store := range []string{"store=redis", "store=local", "store=redis"} {
		var callers sync.WaitGroup
		callers.Go(round)
		r.reloadLimiter(store)
		callers.Wait()
		round()
		equal(t, "calls up to "+store, total.Load(), keys)
	}
}

func TestACallThatWaitsForRedisDuringASwitchIsCounted(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
		r, draws, release := heldReplica(t)
		p := r.pipeline("api", limiter)
		first := make(chan int)
		go func() { first <- passed(t, p, 1) }()
		eventually(t, "the call has asked", func() bool { return draws.begun.Load() > 0 })
		r.reloadLimiter("store=local")
		release()
		equal(t, "calls", <-first+passed(t, p, 10), 3)
	}, "limitForPeriod=3", "store=redis", onePeriod, noWait)
}

// overtaken runs a function when a limiter, which has found its account, asks how long the call may wait.
type overtaken struct {
	context.Context //nolint:containedctx // It is one.
	meanwhile       func()
}

func (c overtaken) Deadline() (time.Time, bool) {
	c.meanwhile()
	return c.Context.Deadline()
}

func TestACallThatASwitchOvertakesAsksAgain(t *testing.T) {
	for from, to := range map[string]string{"store=local": "store=redis", "store=redis": "store=local"} {
		for spent := 2; spent <= 3; spent++ {
			t.Run(fmt.Sprint(from, ", ", spent, " spent"), func(t *testing.T) {
				withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
					r := newReplica(t, start(t).Addr)
					r.Subscribe(func(context.Context, resil.Event) {}, resil.EventSuccessfulAcquire) // No call takes the quick way.
					r.reloadLimiter(from)
					p, total := r.pipeline("api", limiter), 0
					ctx := overtaken{t.Context(), sync.OnceFunc(func() {
						r.reloadLimiter(to)
						total = passed(t, p, spent)
					})}
					equal(t, "the call passed", call(ctx, p, resil.Key("k", "a")) == nil, spent < 3)
					equal(t, "calls meanwhile", total, spent)
					equal(t, "later calls", passed(t, p, 3), 0)
				}, "limitForPeriod=3", onePeriod, "timeoutDuration=1ms")
			})
		}
	}
}

// heldReplica returns a replica whose draws wait until release is called.
func heldReplica(t *testing.T) (r *replica, draws *scripts, release func()) {
	client, released := connect(t, start(t).Addr), make(chan struct{})
	draws = countScripts(client, "resil:v1:limiter:")
	draws.before = func() { <-released }
	r, release = replicaOn(t, client), sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return r, draws, release
}

func TestAGrantIsNoGoodAfterASwitchAndBack(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
		r, draws, release := heldReplica(t)
		p := r.pipeline("api", limiter)
		first := make(chan int)
		go func() { first <- passed(t, p, 1) }()
		eventually(t, "the call has asked", func() bool { return draws.begun.Load() > 0 })
		r.reloadLimiter("store=local")
		local := passed(t, p, 10)
		r.reloadLimiter("store=redis")
		release()
		equal(t, "calls", <-first+local+passed(t, p, 10), 3)
	}, "limitForPeriod=3", "store=redis", onePeriod, noWait)
}

func TestACallThatAsksRedisForALaterPeriodDuringASwitchIsCounted(t *testing.T) {
	r, draws, release := heldReplica(t)
	rl := r.limiter("limitForPeriod=2", onePeriod, "timeoutDuration=480000h")
	go func() { _ = rl.Acquire(t.Context(), 3) }()
	eventually(t, "the call has asked", func() bool { return draws.begun.Load() > 0 })
	r.reloadLimiter("store=local")
	release()
	eventually(t, "the call waits for a local permit", func() bool { return rl.Metrics().WaitingCalls == 1 })
	equal(t, "the balance", rl.Metrics().AvailablePermits, -1)
}

func TestALinkThatHasNotHeardFromRedisKeepsTheCount(t *testing.T) {
	withAndWithoutKeys(t, func(t *testing.T, limiter resil.Policy) {
		link := newProxy(t, start(t).Addr)
		r := newReplica(t, link.addr)
		p := r.pipeline("api", limiter)
		equal(t, "shared calls", passed(t, p, 6), 6)
		r.reloadLimiter("store=local")
		link.setDown(true)
		r.reloadLimiter("store=redis", "localShare=50")
		equal(t, "calls on half of what is left", passed(t, p, 10), 2)
		r.reloadLimiter("store=local")
		equal(t, "local calls", passed(t, p, 10), 2)
	}, "limitForPeriod=10", "store=redis", onePeriod, noWait)
}

func TestRedisCountsAReservationOnceItIsBack(t *testing.T) {
	link := newProxy(t, start(t).Addr)
	link.setDown(true)
	r := newReplica(t, link.addr)
	r.pipeline("api", resil.UseRateLimiter("limitForPeriod=2", onePeriod, "timeoutDuration=480000h"))
	rl, err := r.RateLimiter("api")
	check(t, err)
	go func() { _ = rl.Acquire(t.Context(), 3) }()
	eventually(t, "the call waits", func() bool { return rl.Metrics().WaitingCalls == 1 })
	r.reloadLimiter("store=redis")
	awaitLoss(t, r)
	link.setDown(false)
	awaitRecovery(t, r)
	equal(t, "the balance", rl.Metrics().AvailablePermits, -1)
}
