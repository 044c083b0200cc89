package resilredis_test

import (
	"errors"
	"fmt"
	"net"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/internal/redistest"
	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis"
)

func TestNewRefusesBadInput(t *testing.T) {
	client := connect(t, "127.0.0.1:"+redistest.FreePort(t))
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	for _, test := range []struct {
		client redis.UniversalClient
		option resilredis.Option
		want   string
	}{
		{nil, resilredis.Option{}, "the client is nil"},
		{(*redis.Client)(nil), resilredis.Option{}, "the client is nil"},
		{ring, resilredis.Option{}, "a Ring does not carry messages"},
		{client, resilredis.WithPrefix(""), `the prefix ""`},
		{client, resilredis.WithPrefix("{slot}"), `the prefix "{slot}"`},
		{client, resilredis.WithTimeout(0), "the timeout is 0s"},
	} {
		if _, err := resilredis.New(test.client, test.option); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		}
	}
	if _, err := resil.NewRegistry(resil.WithStore((*resilredis.Store)(nil))); err == nil {
		t.Error("a registry took a nil store")
	}
}

func TestCloseEndsTheGoroutines(t *testing.T) {
	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("down=", down), func(t *testing.T) {
			running := func() bool {
				var stacks strings.Builder
				check(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
				return strings.Contains(stacks.String(), "runtime/resilredis.")
			}
			server := redistest.Start(t)
			r := newReplica(t, server.Addr)
			equal(t, "goroutines of an unused store", running(), false)
			rl, cb := r.limiter("limitForPeriod=40", onePeriod, noWait, "localShare=10"), r.breaker()
			if down {
				server.Kill()
				awaitLoss(t, r)
			}
			eventually(t, "the store has goroutines", running)
			check(t, r.store.Close())
			check(t, r.store.Close())
			eventually(t, "they have ended", func() bool { return !running() })

			equal(t, "calls after Close", admitted(t, rl, 100), 4)
			finish(t, cb, errBackend)
			equal(t, "the breaker after Close", cb.State(), resil.StateOpen)
			check(t, call(t.Context(), r.pipeline("new", resil.UseCircuitBreaker("store=redis"))))
		})
	}
}

func TestSharedCallsAllocateNothing(t *testing.T) {
	r := newReplica(t, redistest.Start(t).Addr)
	p, err := r.Pipeline("api", resil.UseCircuitBreaker("store=redis"), resil.UseRateLimiter("store=redis", "limitForPeriod=1000000000"))
	check(t, err)
	run := func() {
		if err := call(t.Context(), p); err != nil {
			t.Error(err)
		}
	}
	// The average is rounded down, which hides the few round trips.
	equal(t, "allocations", testing.AllocsPerRun(50_000, run), 0)
}

func TestLeastPermissions(t *testing.T) {
	server := start(t)
	user := strings.Fields("ACL SETUSER app on nopass ~resil:* &resil:* +ping +subscribe +publish +eval +evalsha +time " +
		"+hget +hmget +hgetall +hset +hdel +zadd +zcard +zscore +zrangebyscore +zrem +zremrangebyscore +pexpire +pexpireat")
	var command []any
	for _, word := range user {
		command = append(command, word)
	}
	check(t, connect(t, server.Addr).Do(t.Context(), command...).Err())
	var replicas []*replica
	for range 2 {
		client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "app", Password: "unused"})
		t.Cleanup(func() { client.Close() })
		replicas = append(replicas, replicaOn(t, client))
	}
	exercise(t, replicas[0], replicas[1])
}

// exercise shares limiters and breakers of many keys between two replicas, without a loss.
func exercise(t *testing.T, a, b *replica) {
	t.Helper()
	limiter := resil.UseRateLimiter("store=redis", "key=k", "limitForPeriod=1", onePeriod, noWait)
	inA, inB := a.pipeline("api", limiter), b.pipeline("api", limiter)
	for i := range 20 {
		name := fmt.Sprint("{slot}", i)
		check(t, call(t.Context(), inA, resil.Key("k", name)))
		if err := call(t.Context(), inB, resil.Key("k", name)); !errors.Is(err, resil.ErrRateLimited) {
			t.Errorf("a second call for %s: %v", name, err)
		}
		var breakers []*resil.CircuitBreaker
		for _, r := range []*replica{a, b} {
			r.pipeline(name, resil.UseCircuitBreaker("store=redis", "consecutiveFailures=1"))
			cb, err := r.CircuitBreaker(name)
			check(t, err)
			breakers = append(breakers, cb)
		}
		finish(t, breakers[0].ForKey(name), errBackend)
		awaitState(t, resil.StateOpen, breakers[1].ForKey(name))
		check(t, breakers[1].TransitionTo(resil.StateForcedOpen))
		awaitState(t, resil.StateForcedOpen, breakers[0], breakers[0].ForKey(name))
	}
	equal(t, "calls of a burst over many slots", burst(t.Context(), t, 300, a.oncePerKey(), b.oncePerKey()), 300)
	for _, r := range []*replica{a, b} {
		if cause := r.cause.Load(); cause != nil {
			t.Errorf("the store was lost: %v", *cause)
		}
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	const nodes, slots = 3, 16384
	var addrs []string
	var clients []*redis.Client
	for i := range nodes {
		bus := redistest.FreePort(t)
		addr := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", bus).Addr
		addrs, clients = append(addrs, addr), append(clients, connect(t, addr))
		check(t, clients[i].ClusterAddSlotsRange(t.Context(), i*slots/nodes, (i+1)*slots/nodes-1).Err())
		host, port, err := net.SplitHostPort(addr)
		check(t, err)
		for _, earlier := range clients[:i] {
			check(t, earlier.Do(t.Context(), "CLUSTER", "MEET", host, port, bus).Err())
		}
	}
	for _, client := range clients {
		eventually(t, "the cluster has formed", func() bool {
			time.Sleep(50 * time.Millisecond)
			return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	join := func() *replica {
		client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
		t.Cleanup(func() { client.Close() })
		return replicaOn(t, client)
	}
	exercise(t, join(), join())
	for i, client := range clients {
		if len(client.Keys(t.Context(), "resil:v1:limiter:*").Val()) == 0 {
			t.Errorf("node %d has no limiter, so the braces in the keys chose their slot", i)
		}
	}
}
