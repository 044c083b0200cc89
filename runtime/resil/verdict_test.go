package resil_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// needing honours its context.
func needing(d time.Duration, err error) callee {
	return func(ctx context.Context) (int, error) {
		select {
		case <-time.After(d):
			return 1, err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// within makes n calls, each with a deadline of d.
func (r *rig) within(d time.Duration, n int, call callee, options ...resil.CallOption) {
	for range n {
		ctx, cancel := context.WithTimeout(r.Context(), d)
		_, _ = resil.Do(ctx, r.p, call, options...)
		cancel()
	}
}

func TestImpatientCallersShutNobodyOut(t *testing.T) {
	const ms = time.Millisecond
	breaker := resil.UseCircuitBreaker("consecutiveFailures=5")
	for name, policies := range map[string][]resil.Policy{
		"fast path":    {breaker},
		"general path": {breaker, resil.UseThrottle(), resil.UseTimeout("timeoutDuration=1h")},
	} {
		for answerName, answer := range map[string]error{"successes": nil, "answers": sql.ErrNoRows} {
			onFakeClock(t, name+" after "+answerName, func(t *testing.T) {
				r := newRig(t, policies...)
				r.within(ms, 100, needing(100*ms, answer))
				r.within(time.Minute, 50, needing(100*ms, answer))
				r.within(90*ms, 5000, needing(100*ms, answer))
				r.wantVerdicts(50, 0, 5100)

				r.within(time.Minute, 1, needing(30*time.Second, answer))
				r.within(110*ms, 5, untilDone)
				r.wantState(resil.StateOpen)
			})
		}
	}
	onFakeClock(t, "a backend that hangs from the start", func(t *testing.T) {
		r := newRig(t, breaker)
		r.within(20*ms, 5, untilDone)
		r.wantState(resil.StateOpen)
	})
	for name, test := range map[string]struct {
		policies   []resil.Policy
		deadline   time.Duration
		opensAfter int
	}{
		"an ordinary deadline":       {nil, 100 * ms, 100},
		"a short deadline":           {nil, 50 * ms, 100},
		"a short timeout outside":    {[]resil.Policy{resil.UseTimeout("timeoutDuration=2ms"), resil.Order("timeout")}, time.Hour, 100},
		"a short limit on all tries": {[]resil.Policy{resil.UseTimeout("timeoutDuration=2ms", "totalTimeout=2ms")}, time.Hour, 100},
	} {
		onFakeClock(t, "a hang from the start, under "+name, func(t *testing.T) {
			r := newRig(t, append(test.policies, resil.UseCircuitBreaker())...)
			r.within(test.deadline, test.opensAfter-1, untilDone)
			r.wantState(resil.StateClosed)
			r.within(test.deadline, 1, untilDone)
			r.wantState(resil.StateOpen)
		})
	}
	onFakeClock(t, "a hang from the start, when calls come with more or less of their time left", func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker())
		r.within(20*ms, 50, untilDone)
		r.within(50*ms, 50, untilDone)
		r.wantState(resil.StateOpen)
	})
	onFakeClock(t, "a wait for a permit is not the backend's time", func(t *testing.T) {
		r := newRig(t, breaker, resil.UseRateLimiter("limitForPeriod=1"))
		r.within(time.Minute, 1, needing(100*ms, nil))
		r.within(950*ms, 1, needing(100*ms, nil))
		r.wantVerdicts(1, 0, 1)
	})
	onFakeClock(t, "each key has its own times", func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker("consecutiveFailures=5", "key=host"))
		far, near := resil.Key("host", "far"), resil.Key("host", "near")
		r.within(time.Minute, 20, needing(2*time.Second, nil), far)
		r.within(time.Minute, 20, needing(10*ms, nil), near)
		r.within(time.Second, 5, untilDone, far)
		r.within(time.Second, 5, untilDone, near)
		wantSame(t, "far", r.breaker().ForKey("far").State(), resil.StateClosed)
		wantSame(t, "near", r.breaker().ForKey("near").State(), resil.StateOpen)
	})
	onFakeClock(t, "each method has its own times, and a new one its breaker's", func(t *testing.T) {
		report := newRig(t, breaker)
		report.within(time.Minute, 20, needing(2*time.Second, nil))
		rigOn(t, report.reg, breaker).within(time.Second, 5, untilDone)
		get := rigOn(t, report.reg, breaker)
		get.within(time.Minute, 200, needing(10*ms, nil))
		report.within(time.Second, 5, untilDone)
		report.wantVerdicts(220, 0, 10)
		get.within(time.Second, 5, untilDone)
		get.wantState(resil.StateOpen)
	})
}

func TestANewBreakerThatImpatientCallersOpenedGivesWayToAPatientOne(t *testing.T) {
	const ms = time.Millisecond
	opened := func(t *testing.T, call callee) *rig {
		r := newRig(t, resil.UseCircuitBreaker("consecutiveFailures=5"))
		r.within(20*ms, 5, call)
		r.wantState(resil.StateOpen)
		return r
	}
	onFakeClock(t, "a slow backend", func(t *testing.T) {
		slow := needing(100*ms, nil)
		r := opened(t, slow)
		r.within(time.Second, 1, slow)
		r.within(20*ms, 100, slow)
		r.wantState(resil.StateClosed)
		r.wantVerdicts(1, 5, 100)
	})
	onFakeClock(t, "a hang, once", func(t *testing.T) {
		r := opened(t, untilDone)
		r.within(time.Second, 1, untilDone)
		r.within(20*ms, 4, untilDone)
		r.within(time.Second, 10, untilDone)
		r.wantState(resil.StateOpen)
		r.wantVerdicts(0, 10, 0)
	})
	onFakeClock(t, "not to a call that could hang for ever", func(t *testing.T) {
		r := opened(t, untilDone)
		_, err := resil.Do(r.Context(), r.p, needing(0, nil))
		wantSame(t, "refused", errors.Is(err, resil.ErrCircuitOpen), true)
	})
	for name, open := range map[string]func(*testing.T) *rig{
		"errors": func(t *testing.T) *rig { return opened(t, needing(0, io.ErrUnexpectedEOF)) },
		"hand": func(t *testing.T) *rig {
			r := opened(t, untilDone)
			wantSame(t, "error", r.breaker().TransitionTo(resil.StateOpen), nil)
			return r
		},
	} {
		onFakeClock(t, "not if it was opened by "+name, func(t *testing.T) {
			r := open(t)
			r.within(time.Second, 1, needing(0, nil))
			r.wantState(resil.StateOpen)
		})
	}
}
