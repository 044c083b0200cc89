package resilredis_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis"
)

const (
	breakerKey = "resil:v1:breaker:{api:}"
	longWait   = "waitDurationInOpenState=1h"
)

func finish(tb testing.TB, cb *resil.CircuitBreaker, err error) {
	tb.Helper()
	var permit *resil.Permit
	eventually(tb, "the breaker admits a call", func() bool { permit, _ = cb.Acquire(); return permit != nil })
	permit.Done(err)
}

func awaitState(tb testing.TB, want resil.State, breakers ...*resil.CircuitBreaker) {
	tb.Helper()
	for i, cb := range breakers {
		eventually(tb, fmt.Sprintf("breaker %d is %v", i, want), func() bool { return cb.State() == want })
	}
}

// pause puts two moves further apart than the replicas' readings of the server's clock can be.
func pause() { time.Sleep(500 * time.Millisecond) }

// settle returns once each breaker has sent its moves and heard those of the others. It passes a
// forced key from each to all, behind whatever was under way.
func settle(tb testing.TB, breakers ...*resil.CircuitBreaker) {
	tb.Helper()
	for _, from := range breakers {
		key := rand.Text()
		check(tb, from.ForKey(key).TransitionTo(resil.StateMetricsOnly))
		for _, to := range breakers {
			awaitState(tb, resil.StateMetricsOnly, to.ForKey(key))
		}
	}
}

func TestOpeningAndRecoverySpread(t *testing.T) {
	server := start(t)
	a := newReplica(t, server.Addr).breaker("waitDurationInOpenState=3s")
	b := newReplica(t, server.Addr).breaker(longWait)
	settle(t, a, b)
	finish(t, a, errBackend)
	awaitState(t, resil.StateOpen, b)
	finish(t, b, nil) // The opening lasts as long as its maker said.
	awaitState(t, resil.StateClosed, a)
}

func TestAdoptedMovesDoNotEcho(t *testing.T) {
	server := start(t)
	client := connect(t, server.Addr)
	a, other := newReplica(t, server.Addr).breaker(longWait), newReplica(t, server.Addr)
	b := other.breaker(longWait)
	transitions := other.Stream(10, resil.EventStateTransition)
	finish(t, a, errBackend)
	awaitState(t, resil.StateOpen, b)
	if _, err := b.Acquire(); !errors.Is(err, resil.ErrCircuitOpen) {
		t.Errorf("a call to the adopted opening: %v", err)
	}
	stored := client.HGet(t.Context(), breakerKey, "base").Val()
	settle(t, a, b)
	equal(t, "the record", client.HGet(t.Context(), breakerKey, "base").Val(), stored)
	transitions.Close()
	n := 0
	for e := range transitions.Events() {
		if e.Key == "" {
			n++
		}
	}
	equal(t, "transitions", n, 1)
}

func TestMovesByHandSpreadToEveryKey(t *testing.T) {
	server := start(t)
	a, b := newReplica(t, server.Addr).breaker(longWait), newReplica(t, server.Addr).breaker(longWait)
	settle(t, a, b)
	key := b.ForKey("host")
	for _, state := range []resil.State{
		resil.StateForcedOpen, resil.StateDisabled, resil.StateOpen, resil.StateHalfOpen, resil.StateMetricsOnly, resil.StateClosed,
	} {
		check(t, a.TransitionTo(state))
		awaitState(t, state, b, key, a)
	}
	finish(t, key, errBackend)
	awaitState(t, resil.StateOpen, a.ForKey("host"))
	equal(t, "the breaker without a key", a.State(), resil.StateClosed)
	a.Reset()
	awaitState(t, resil.StateClosed, key)
}

func TestLateReplicaFindsTheState(t *testing.T) {
	server := start(t)
	a := newReplica(t, server.Addr).breaker(longWait)
	finish(t, a, errBackend)
	finish(t, a.ForKey("bad host"), errBackend)
	check(t, a.ForKey("{held}").TransitionTo(resil.StateForcedOpen))

	late := newReplica(t, server.Addr).breaker(longWait)
	settle(t, a, late)
	equal(t, "the late replica", late.State(), resil.StateOpen)
	equal(t, "a key from its first call", late.ForKey("bad host").State(), resil.StateOpen)
	equal(t, "a forced key", late.ForKey("{held}").State(), resil.StateForcedOpen)
	equal(t, "another key", late.ForKey("good host").State(), resil.StateClosed)
	equal(t, "the first replica", a.State(), resil.StateOpen)
}

func TestFreshStartClosesNobody(t *testing.T) {
	server := start(t)
	a := newReplica(t, server.Addr).breaker(longWait)
	finish(t, a, errBackend)
	client := connect(t, server.Addr)
	eventually(t, "the opening is stored", func() bool { return client.HExists(t.Context(), breakerKey, "base").Val() })

	// This replica recovers from an opening of its own before it has heard of the real one.
	link := newProxy(t, server.Addr)
	link.setDown(true)
	fresh := newReplica(t, link.addr).breaker(longWait, "initialState=HALF_OPEN")
	finish(t, fresh, nil)
	equal(t, "the fresh replica alone", fresh.State(), resil.StateClosed)
	link.setDown(false)
	awaitState(t, resil.StateOpen, fresh)
	settle(t, fresh, a)
	equal(t, "the first replica", a.State(), resil.StateOpen)
}

func TestInitialStateOutlastsAnOldReset(t *testing.T) {
	server := start(t)
	a, witness := newReplica(t, server.Addr).breaker(longWait), newReplica(t, server.Addr).breaker(longWait)
	a.Reset()
	settle(t, a, witness)
	client := connect(t, server.Addr)
	// The reset is moved well before the next replica's start.
	old := client.Time(t.Context()).Val().UnixMicro() - 3600e6
	check(t, client.HSet(t.Context(), breakerKey, "all", fmt.Sprintf("CLOSED %d %d 0", old, old)).Err())
	disabled := newReplica(t, server.Addr).breaker(longWait, "initialState=DISABLED")
	settle(t, a, disabled)
	equal(t, "after an old reset", disabled.State(), resil.StateDisabled)
	check(t, a.TransitionTo(resil.StateClosed))
	awaitState(t, resil.StateClosed, disabled)
}

// TestReplicaReturnsFromAPartition has the replica that is cut off act first, and then the other.
func TestReplicaReturnsFromAPartition(t *testing.T) {
	type act func(*testing.T, *resil.CircuitBreaker)
	fail := func(t *testing.T, cb *resil.CircuitBreaker) { finish(t, cb, errBackend) }
	force := func(t *testing.T, cb *resil.CircuitBreaker) { check(t, cb.TransitionTo(resil.StateForcedOpen)) }
	reset := func(_ *testing.T, cb *resil.CircuitBreaker) { cb.Reset() }
	nothing := func(*testing.T, *resil.CircuitBreaker) {}
	both := func(first, then act) act {
		return func(t *testing.T, cb *resil.CircuitBreaker) { first(t, cb); then(t, cb) }
	}
	for name, test := range map[string]struct {
		before, cutOff, connected act
		want                      resil.State
	}{
		"its opening arrives":                {nothing, fail, nothing, resil.StateOpen},
		"its opening yields to a reset":      {nothing, fail, reset, resil.StateClosed},
		"its opening yields to a force":      {nothing, fail, force, resil.StateForcedOpen},
		"its reset yields to an opening":     {nothing, reset, fail, resil.StateOpen},
		"its force beats an opening":         {nothing, force, fail, resil.StateForcedOpen},
		"its force yields to a reset":        {nothing, force, both(reset, fail), resil.StateOpen},
		"it missed the end of a force":       {force, nothing, reset, resil.StateClosed},
		"it missed that and then an opening": {force, nothing, both(reset, fail), resil.StateOpen},
		"it ended a force and then opened":   {force, both(reset, fail), nothing, resil.StateOpen},
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			link := newProxy(t, server.Addr)
			away := newReplica(t, link.addr)
			a, b := away.breaker(longWait), newReplica(t, server.Addr).breaker(longWait)
			test.before(t, b)
			settle(t, b, a)
			link.setDown(true)
			awaitLoss(t, away)
			test.cutOff(t, a)
			pause()
			test.connected(t, b)
			link.setDown(false)
			awaitRecovery(t, away)
			awaitState(t, test.want, a, b)
			settle(t, a, b)
			equal(t, "the replica that was away", a.State(), test.want)
			equal(t, "the other", b.State(), test.want)
		})
	}
}

func TestForcedStateOutlivesItsKey(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *redis.Client, func()){
		"restart": func(_ *testing.T, _ *redis.Client, restart func()) { restart() },
		"expiry": func(t *testing.T, client *redis.Client, _ func()) {
			check(t, client.Del(t.Context(), breakerKey, breakerKey+":log").Err())
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			a, b := newReplica(t, server.Addr).breaker(longWait), newReplica(t, server.Addr).breaker(longWait)
			check(t, a.TransitionTo(resil.StateForcedOpen))
			check(t, a.ForKey("spared").TransitionTo(resil.StateClosed))
			settle(t, a, b)
			lose(t, connect(t, server.Addr), server.Restart)

			late := newReplica(t, server.Addr).breaker(longWait)
			awaitState(t, resil.StateForcedOpen, late, a, b, late.ForKey("other"))
			awaitState(t, resil.StateClosed, late.ForKey("spared"))
		})
	}
}

func TestBreakerNeverWaitsForRedis(t *testing.T) {
	server := start(t)
	link := newProxy(t, server.Addr)
	r := newReplica(t, link.addr)
	resume := link.hang(t)
	a := r.breaker(longWait)
	finish(t, a.ForKey("host"), nil)
	finish(t, a, errBackend)
	equal(t, "the state", a.State(), resil.StateOpen)
	equal(t, "losses, so no timeout has passed", r.lost.Load(), 0)
	resume()
	awaitState(t, resil.StateOpen, newReplica(t, server.Addr).breaker(longWait))
}

func TestCloseSendsTheLastMove(t *testing.T) {
	server := start(t)
	tool := newReplica(t, server.Addr)
	check(t, tool.breaker().TransitionTo(resil.StateForcedOpen))
	check(t, tool.store.Close())
	awaitState(t, resil.StateForcedOpen, newReplica(t, server.Addr).breaker())
}

func TestDatabasesOfOneServerStayApart(t *testing.T) {
	server := start(t)
	var breakers []*resil.CircuitBreaker
	for _, db := range []int{0, 0, 1, 1} {
		client := redis.NewClient(&redis.Options{Addr: server.Addr, DB: db})
		t.Cleanup(func() { client.Close() })
		breakers = append(breakers, replicaOn(t, client).breaker(longWait))
	}
	settle(t, breakers[2:]...)
	finish(t, breakers[0], errBackend)
	awaitState(t, resil.StateOpen, breakers[1])
	settle(t, breakers[2:]...)
	equal(t, "the other database", breakers[2].State(), resil.StateClosed)
}

func TestReloadMovesABreakerToTheStoreAndBack(t *testing.T) {
	server := start(t)
	a, witness := newReplica(t, server.Addr).breaker(longWait), newReplica(t, server.Addr).breaker(longWait)
	finish(t, a, errBackend)
	r := newReplica(t, server.Addr)
	b, err := r.CircuitBreaker("api")
	check(t, err)
	cfg, err := resil.NewConfig(resil.UseCircuitBreaker("name=api", "store=redis"))
	check(t, err)
	check(t, r.Reload(cfg))
	awaitState(t, resil.StateOpen, b)
	check(t, r.Reload(nil))
	b.Reset()
	settle(t, a, witness)
	equal(t, "the replicas that still share", a.State(), resil.StateOpen)
}

func TestBreakerReportsAHungRedis(t *testing.T) {
	server := start(t)
	link := newProxy(t, server.Addr)
	r := newReplica(t, link.addr, resilredis.WithTimeout(time.Second))
	a, b := r.breaker(longWait), newReplica(t, server.Addr).breaker(longWait)
	settle(t, a, b)
	resume := link.hang(t)
	awaitLoss(t, r)
	finish(t, b, errBackend)
	resume()
	awaitRecovery(t, r)
	awaitState(t, resil.StateOpen, a)
}

func TestSilenceIsNoLoss(t *testing.T) {
	server := start(t)
	r, client := newReplica(t, server.Addr, resilredis.WithTimeout(3*time.Second)), connect(t, server.Addr)
	r.breaker()
	eventually(t, "the subscription has pinged twice", func() bool {
		time.Sleep(100 * time.Millisecond)
		stats := client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_ping")
		return stats != "" && !strings.HasPrefix(stats, "calls=1,")
	})
	equal(t, "losses", r.lost.Load(), 0)
}

func TestRecordsAreBounded(t *testing.T) {
	const most = 10_000
	server := start(t)
	a, b := newReplica(t, server.Addr).breaker(longWait, "maxKeys=20000"), newReplica(t, server.Addr).breaker(longWait)
	for i := range most + 100 {
		finish(t, a.ForKey(fmt.Sprint(i)), errBackend)
	}
	finish(t, a, errBackend)
	settle(t, a, b)
	// Past the bound there is still room for the breaker without a key, and for settle's moves by hand.
	client := connect(t, server.Addr)
	equal(t, "records", client.ZCard(t.Context(), breakerKey+":log").Val(), most+3)
	equal(t, "the breaker without a key", b.State(), resil.StateOpen)
	equal(t, "an opening that found no room", a.ForKey(fmt.Sprint(most+99)).State(), resil.StateOpen)
	a.Reset()
	awaitState(t, resil.StateClosed, b)
	equal(t, "records after a reset", client.ZCard(t.Context(), breakerKey+":log").Val(), 1)
}
