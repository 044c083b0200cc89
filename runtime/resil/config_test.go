package resil_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

func (r *rig) reloadYAML(text string) error {
	r.Helper()
	cfg, err := resilyaml.Parse([]byte(text))
	r.wantErr(err, nil)
	return r.reg.Reload(cfg)
}

func TestReloadOverridesAnnotationsUntilItIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRetry("maxAttempts=2", "waitDuration=1s"), resil.UseTimeout("timeoutDuration=1m"))
		r.reload(resil.UseRetry("name=p", "maxAttempts=3"), resil.UseTimeout("name=p", "timeoutDuration=1h"))
		r.wantAfter(3*time.Hour+2*time.Second, func() error { return r.do(untilDone) }, resil.ErrTimeout)
		r.wantErr(r.reg.Reload(nil), nil)
		r.wantAfter(2*time.Minute+time.Second, func() error { return r.do(untilDone) }, resil.ErrTimeout)
	})
}

func TestReloadKeepsTheBreaker(t *testing.T) {
	onFakeClock(t, "its window", func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker("slidingWindowSize=10"))
		r.play("ffssfs")
		r.reload(resil.UseCircuitBreaker("name=p", "slidingWindowSize=4"))
		wantSame(t, "counts", r.breaker().Metrics().Counts, resil.Counts{BufferedCalls: 4, FailedCalls: 1})
		r.reload(resil.UseCircuitBreaker("name=p", "slidingWindowSize=4", "failureRateThreshold=25"))
		r.play("s")
		r.wantState(resil.StateOpen)
	})
	onFakeClock(t, "its open wait", func(t *testing.T) {
		r := newRig(t, twitchy())
		r.play("f")
		time.Sleep(time.Second)
		r.reload(resil.UseCircuitBreaker("name=p", "initialState=CLOSED", "slidingWindowType=TIME_BASED", "automaticTransitionFromOpenToHalfOpenEnabled=true"))
		r.stateLasts(9*time.Second, resil.StateHalfOpen)
	})
	onFakeClock(t, "its probes", func(t *testing.T) {
		r := newRig(t, twitchy("initialState=HALF_OPEN"))
		probe := r.hold()
		r.reload(resil.UseCircuitBreaker("name=p", "slidingWindowSize=50"))
		r.wantErr(r.ping(), resil.ErrCircuitOpen)
		r.wantErr(probe.finish(nil), nil)
		r.wantState(resil.StateClosed)
	})
	onFakeClock(t, "its calls in flight", func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker())
		call := r.hold()
		r.reload(resil.UseCircuitBreaker("name=p", "consecutiveFailures=1"))
		r.wantErr(call.finish(errUnwell), errUnwell)
		r.wantState(resil.StateOpen)
	})
	onFakeClock(t, "a state set by hand", func(t *testing.T) {
		r := newRig(t, resil.UseCircuitBreaker("initialState=DISABLED"))
		r.wantErr(r.breaker().TransitionTo(resil.StateForcedOpen), nil)
		r.reload(resil.UseCircuitBreaker("name=p", "initialState=FORCED_OPEN"))
		r.reload()
		r.wantState(resil.StateForcedOpen)
	})
}

func TestReloadKeepsTheLimitersBalance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRateLimiter("limitForPeriod=2", "timeoutDuration=0"))
		r.play("ss")
		time.Sleep(time.Second / 2)
		for _, limit := range []string{"2", "9", "3"} {
			r.reload(resil.UseRateLimiter("name=p", "limitForPeriod="+limit))
			r.wantErr(r.ping(), resil.ErrRateLimited)
		}
		time.Sleep(time.Second / 2)
		r.play("sss")
		r.wantErr(r.ping(), resil.ErrRateLimited)
	})
}

func TestReloadKeepsSlotsInUse(t *testing.T) {
	for name, sized := range map[string]func(n string) resil.Policy{
		"semaphore": func(n string) resil.Policy {
			return resil.UseBulkhead("name=p", "maxConcurrentCalls="+n, "maxWaitDuration=1h")
		},
		"pool": func(n string) resil.Policy {
			return threadPool("name=p", "coreThreadPoolSize="+n, "maxThreadPoolSize="+n)
		},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			r := newRig(t, sized("2"))
			calls := []*heldCall{r.hold(), r.hold(), r.hold(), r.hold(), r.hold()}
			r.reload(sized("1"))
			r.wantErr(calls[0].finish(nil), nil)
			wantRunning(t, calls, "[0 1]")
			r.wantErr(calls[1].finish(nil), nil)
			wantRunning(t, calls, "[0 1 2]")
			r.reload(sized("2"))
			synctest.Wait()
			wantRunning(t, calls, "[0 1 2 3]")
		})
	}
}

func TestBadReloadChangesNothing(t *testing.T) {
	const good = "resil:\n retry.instances.p.maxAttempts: 1\n retry.retryAspectOrder: 2147483647\n "
	for mention, bad := range map[string]string{
		"com.acme.Unknown":     "circuitbreaker.instances.unused.ignoreExceptions: [com.acme.Unknown]",
		"missing":              "timelimiter.instances.p.baseConfig: missing",
		"enableRandomizedWait": "circuitbreaker.instances.p.enableRandomizedWait: true",
	} {
		onFakeClock(t, mention, func(t *testing.T) {
			r := newRig(t, resil.UseRetry(), resil.UseCircuitBreaker("enableExponentialBackoff=true"))
			r.reload(resil.UseRetry("name=p", "maxAttempts=2"), resil.UseRetry("name=later", "maxAttempts=4"))
			cfg, err := resilyaml.Parse([]byte(good + bad))
			if err == nil {
				err = r.reg.Reload(cfg)
			}
			wantMention(t, err, mention)
			r.play("f")
			r.wantVerdicts(0, 2, 0)
			wantSame(t, "waits of a later pipeline", len(rigOn(t, r.reg, resil.UseRetry("name=later")).pauses(errUnwell)), 3)
		})
	}
}

func TestReloadCannotTakeAwayALimitInUse(t *testing.T) {
	r := newRig(t)
	r.reload(resil.UseRateLimiter("name=p", "limitForPeriod=7"))
	limiter := r.limiter()
	wantMention(t, r.reg.Reload(nil), "limitForPeriod", `"p"`)
	wantSame(t, "limit", limiter.Metrics().Limit, 7)
}

func TestReloadReachesScopesAndKeys(t *testing.T) {
	r := newRig(t, resil.UseCircuitBreaker("key=host"))
	replica := rigOn(t, r.reg.Scope("replica"), resil.UseCircuitBreaker("key=host"))
	replica.play("f", resil.Key("host", "old"))
	r.reload(resil.UseCircuitBreaker("name=p", "consecutiveFailures=2"))
	replica.play("f", resil.Key("host", "old"))
	replica.play("ff", resil.Key("host", "new"))
	for _, host := range []string{"old", "new"} {
		wantSame(t, host, replica.breaker().ForKey(host).State(), resil.StateOpen)
	}
}

func TestNamedErrorsServeAConfiguration(t *testing.T) {
	cfg, err := resil.NewConfig(resil.UseCircuitBreaker("name=p", "ignoreErrors=com.acme.Absent"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = resil.NewRegistry(resil.WithConfig(cfg))
	wantMention(t, err, "com.acme.Absent", "WithError")
	_, err = resil.NewRegistry(resil.WithConfig(cfg), resil.WithResultFunc("com.acme.Absent", func(int) bool { return true }))
	wantMention(t, err, "com.acme.Absent", "not an error")
	_, err = resil.NewRegistry(namedAbsent, namedAbsent)
	wantMention(t, err, "absent", "twice")
	_, err = resil.NewRegistry(resil.WithError("unset", nil))
	wantMention(t, err, "unset", "nil")

	reg, err := resil.NewRegistry(resil.WithConfig(cfg), resil.WithError("com.acme.Absent", errAbsent))
	if err != nil {
		t.Fatal(err)
	}
	r := rigOn(t, reg, resil.UseCircuitBreaker().Set("ignoreErrors", namedUnwell))
	r.wantErr(r.do(returning(errAbsent)), errAbsent)
	r.play("ff") // The configuration's list replaces the annotation's.
	r.wantVerdicts(0, 2, 1)
}

func TestNewConfigRefusesWhatWouldHaveNoEffect(t *testing.T) {
	for mention, policies := range map[string][]resil.Policy{
		"name=":       {resil.UseRetry("maxAttempts=2")},
		"twice":       {resil.UseRetry("name=a"), resil.UseRetry("name=a")},
		"no code":     {resil.UseRetry("name=a").Set("retryErrors", namedUnwell)},
		"abandon":     {resil.UseTimeout("name=a", "abandon=true")},
		"type":        {resil.UseBulkhead("name=a", "type=adaptive")},
		"maxAttempts": {resil.UseRetry("name=a", "maxAttempts=0")},
	} {
		_, err := resil.NewConfig(policies...)
		wantMention(t, err, mention)
	}
}

func TestOrder(t *testing.T) {
	const (
		in       = "ratelimiter SUCCESSFUL_ACQUIRE, bulkhead CALL_PERMITTED, "
		out      = "bulkhead CALL_FINISHED, timelimiter ERROR, circuitbreaker ERROR, "
		standard = in + out + "retry RETRY, " + in + out + "retry ERROR"
	)
	tests := []struct {
		name, yaml string
		order      resil.Policy
		want       string
	}{
		{"default", "", resil.Order(), standard},
		{"breaker outermost", "", resil.Order("circuitbreaker"),
			in + "bulkhead CALL_FINISHED, timelimiter ERROR, retry RETRY, " + in + "bulkhead CALL_FINISHED, timelimiter ERROR, retry ERROR, circuitbreaker ERROR"},
		{"reversed", "", resil.Order("bulkhead", "timeout", "ratelimit", "circuitbreaker"),
			"bulkhead CALL_PERMITTED, ratelimiter SUCCESSFUL_ACQUIRE, retry RETRY, retry ERROR, circuitbreaker ERROR, timelimiter ERROR, bulkhead CALL_FINISHED"},
		{"reloaded", "resil.retry.retryAspectOrder: 2147483647", resil.Order(), in + "retry RETRY, retry ERROR, " + out[:len(out)-2]},
		{"the pipeline's order wins", "resil.retry.retryAspectOrder: 2147483647", resil.Order("retry"), standard},
	}
	for _, test := range tests {
		onFakeClock(t, test.name, func(t *testing.T) {
			r := newRig(t, resil.UseBulkhead(), resil.UseCircuitBreaker(), test.order, resil.UseTimeout(),
				resil.UseRetry("maxAttempts=2"), resil.UseRateLimiter("limitForPeriod=9"))
			r.play("s")
			r.wantErr(r.reloadYAML(test.yaml), nil)
			events := r.events()
			_, err := resil.Do(t.Context(), r.p, returning(errUnwell))
			r.wantErr(err, errUnwell)
			wantSame(t, "events", events.take(), test.want)
		})
	}
}

func TestOrderChangesUnderACallInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, attempts := newRig(t, resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseBulkhead()), 0
		r.wantErr(r.do(counting(&attempts, func(context.Context) (int, error) {
			r.wantErr(r.reloadYAML(fmt.Sprint("resil.circuitbreaker.circuitBreakerAspectOrder: ", attempts)), nil)
			return 0, errUnwell
		})), errUnwell)
		r.wantVerdicts(0, 3, 0)
		r.play("fs")
		r.wantVerdicts(1, 4, 0)
		wantSame(t, "active calls", r.slots().ActiveCalls, 0)
	})
}
