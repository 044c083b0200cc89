package resil_test

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func onHost(name string) resil.CallOption { return resil.Key("host", name) }

// flood makes one call with each of n new keys.
func (r *rig) flood(prefix string, n int, call callee) {
	for i := range n {
		_ = r.do(call, onHost(prefix+strconv.Itoa(i)))
	}
}

// refusersByKey are the policies that refuse a key's second call while its first is held, or has failed.
var refusersByKey = []struct {
	kind    resil.Kind
	use     func(...string) resil.Policy
	refusal error
}{
	{resil.KindCircuitBreaker, twitchy, resil.ErrCircuitOpen},
	{resil.KindRateLimiter, func(pairs ...string) resil.Policy {
		return resil.UseRateLimiter(append(pairs, "limitForPeriod=1", "timeoutDuration=0")...)
	}, resil.ErrRateLimited},
	{resil.KindBulkhead, func(pairs ...string) resil.Policy {
		return resil.UseBulkhead(append(pairs, "maxConcurrentCalls=1")...)
	}, resil.ErrBulkheadFull},
	{resil.KindThreadPool, func(pairs ...string) resil.Policy {
		return threadPool(append(pairs, "maxThreadPoolSize=1", "queueCapacity=0")...)
	}, resil.ErrBulkheadFull},
}

func (r *rig) exhaust(kind resil.Kind, key resil.CallOption) {
	r.Helper()
	if call := r.hold(key); kind == resil.KindCircuitBreaker || kind == resil.KindRateLimiter {
		r.wantErr(call.finish(errUnwell), errUnwell)
	}
}

func TestGroupingByKey(t *testing.T) {
	for _, test := range refusersByKey {
		onFakeClock(t, test.kind.String(), func(t *testing.T) {
			r := newRig(t, test.use("key=host"))
			r.exhaust(test.kind, onHost("a"))
			r.wantErr(r.do(returning(nil), resil.Key("user", "b"), onHost("a")), test.refusal)
			r.play("s", onHost("b"))
			r.play("s", onHost(""))
			r.another("another method", test.use("key=host")).play("s", onHost("a"))
			r.wantErr(r.another("sharing", test.use("key=url", "name=p")).do(returning(nil), resil.Key("url", "a")), test.refusal)
			wantMention(t, r.ping(), `resil.Key("host"`)
		})
	}
}

func TestFloodOfKeysResetsNothingInUse(t *testing.T) {
	for _, test := range refusersByKey {
		for _, outcome := range []error{nil, errUnwell} {
			onFakeClock(t, fmt.Sprint(test.kind, " ", outcome), func(t *testing.T) {
				r := newRig(t, test.use("key=host", "maxKeys=20"))
				r.exhaust(test.kind, onHost("victim"))
				for round := range 5 {
					r.wantErr(r.do(returning(nil), onHost("victim")), test.refusal)
					r.flood(fmt.Sprint(round, "-"), 200, returning(outcome))
					wantSame(t, "keys", r.snapshot(test.kind).Keys, 20)
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
	}
}

func TestFloodOfKeysKeepsASpentLimitThatHasNotRefusedYet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRateLimiter("key=host", "maxKeys=100", "limitForPeriod=2", "timeoutDuration=0"))
		r.play("ss", onHost("victim"))
		r.flood("", 2000, returning(nil))
		r.wantErr(r.do(returning(nil), onHost("victim")), resil.ErrRateLimited)
	})
}

func TestKeyIsKeptWhileItsCallRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, twitchy("key=host", "maxKeys=2"))
		call := r.hold(onHost("slow"))
		r.flood("", 100, returning(nil))
		r.wantErr(call.finish(errUnwell), errUnwell)
		r.wantErr(r.do(returning(nil), onHost("slow")), resil.ErrCircuitOpen)
	})
}

func TestKeysWithoutRoomShareTheBaseUntilThereIsSome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, twitchy("key=host", "maxKeys=1"))
		r.play("f", onHost("a"))
		r.play("f", onHost("b"))
		r.wantErr(r.do(returning(nil), onHost("c")), resil.ErrCircuitOpen)
		time.Sleep(pastOpenWait)
		r.play("s", onHost("c"))
		wantSame(t, "key", r.snapshot(resil.KindCircuitBreaker).PerKey()[0].Key, "c")
	})
}

func TestEvictedBreakerFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, twitchy("key=host", "maxKeys=1", "automaticTransitionFromOpenToHalfOpenEnabled=true", "maxWaitDurationInHalfOpenState=5s"))
		r.play("f", onHost("old"))
		time.Sleep(pastOpenWait)
		r.play("s", onHost("new"))
		events := r.events()
		time.Sleep(time.Minute)
		wantSame(t, "events", events.take(), "")
	})
}

func TestManualStateCoversEveryKey(t *testing.T) {
	r := newRig(t, twitchy("key=host", "maxKeys=3"))
	r.play("s", onHost("known"))
	r.wantErr(r.breaker().TransitionTo(resil.StateForcedOpen), nil)
	r.flood("", 10, returning(nil))
	for _, name := range []string{"known", "new"} {
		r.wantErr(r.do(returning(nil), onHost(name)), resil.ErrCircuitOpen)
	}
	wantSame(t, "refusals", r.snapshot(resil.KindCircuitBreaker).Totals.Refused, 12)

	r.breaker().Reset()
	r.play("s", onHost("new"))
	r.wantErr(r.breaker().ForKey("banned").TransitionTo(resil.StateForcedOpen), nil)
	r.flood("", 100, returning(nil))
	r.wantErr(r.do(returning(nil), onHost("banned")), resil.ErrCircuitOpen)
	r.play("s", onHost("new"))
}

func TestLongKeysStayApartAndSmall(t *testing.T) {
	r, long := newRig(t, twitchy("key=host")), strings.Repeat("é", 1<<16)
	r.play("f", onHost(long+"a"))
	r.play("s", onHost(long+"b"))
	r.wantErr(r.do(returning(nil), onHost(long+"a")), resil.ErrCircuitOpen)
	for _, s := range r.snapshot(resil.KindCircuitBreaker).PerKey() {
		if len(s.Key) > 256 {
			t.Errorf("a key of %d bytes is kept", len(s.Key))
		}
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryFollowsMaxKeys(t *testing.T) {
	const maxKeys, bytesPerKey = 500, 2 << 10
	before := liveHeap()
	r := newRig(t, resil.UseCircuitBreaker("key=host", fmt.Sprint("maxKeys=", maxKeys)))
	r.flood("", 40*maxKeys, func(context.Context) (int, error) { return 0, errUnwell })
	if grown := liveHeap() - before; grown > maxKeys*bytesPerKey {
		t.Errorf("the heap grew by %d bytes, want at most %d", grown, maxKeys*bytesPerKey)
	}
	wantSame(t, "keys", r.snapshot(resil.KindCircuitBreaker).Keys, maxKeys)
}

func TestRetryAttemptsStayWithTheirKey(t *testing.T) {
	r := newRig(t, resil.UseRetry("key=host", "maxKeys=1", "waitDuration=0"), resil.UseCircuitBreaker("key=host", "consecutiveFailures=3"))
	r.play("f", onHost("a"))
	r.play("sf", onHost("b"))
	r.wantErr(r.do(returning(nil), onHost("a")), resil.ErrCircuitOpen)
	r.wantVerdicts(1, 6, 0)
	wantSame(t, "keys", r.snapshot(resil.KindRetry).Keys, 1)
}
