package actuator_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

var errSecret = errors.New("password=hunter2")

func call(p *resil.Pipeline, key string, err error) {
	_, _ = resil.Do(context.Background(), p, func(context.Context) (int, error) { return 0, err }, resil.Key("user", key))
}

func expectBody(t *testing.T, h http.Handler, path string, status int, want string) {
	t.Helper()
	if w := get(h, path); w.Code != status || strings.TrimSpace(w.Body.String()) != want {
		t.Errorf("%s: status %d, body\n%swant %d,\n%s", path, w.Code, w.Body, status, want)
	}
}

func TestHandlerUnderAnyPrefix(t *testing.T) {
	reg := newRegistry(t)
	newPipeline(t, reg, "health", resil.UseRetry())
	newPipeline(t, reg, "a/b", resil.UseRetry())
	h := resilhttp.Handler(reg)
	for _, prefix := range []string{"", "/ops", "/a/b/c", "/health", "/retryevents", "/circuitbreakers"} {
		for how, mounted := range map[string]http.Handler{
			"plain": h, "stripped": http.StripPrefix(prefix, h), "stripped with the slash": http.StripPrefix(prefix+"/", h),
		} {
			mux := http.NewServeMux()
			mux.Handle(prefix+"/", mounted)
			for path, want := range map[string]string{
				"/": "<!doctype", "/health": `{"status":"UP"`, "/health/": `{"status":"UP"`, "/retries?x=/": `{"retries"`,
				"/retryevents/health": `{"retryEvents"`, "/retryevents/a%2Fb/retry": `{"retryEvents"`,
				"/nope": `{"status":404`, "/retries/x": `{"status":404`, "/retryevents/x": `{"status":404`, "/retryevents/health/x": `{"status":404`,
			} {
				if got := get(mux, prefix+path).Body.String(); !strings.HasPrefix(got, want) {
					t.Errorf("%s, %s: got %.60q, want %s", prefix+path, how, got, want)
				}
			}
		}
	}
	expectBody(t, h, "/behind/another/router/retries", 200, `{"retries":["a/b","health"]}`)
}

func TestActuatorShapes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg := newRegistry(t)
		h := resilhttp.Handler(reg)
		p := newPipeline(t, reg, "x", resil.UseRetry("maxAttempts=2", "waitDuration=1s"), resil.UseTimeout(), resil.UseBulkhead(),
			resil.UseCircuitBreaker("slidingWindowSize=3"), resil.UseRateLimiter("limitForPeriod=9"))
		defer runtime.KeepAlive(newPipeline(t, reg.Scope("eu"), "y", resil.UseBulkhead("type=threadpool"))) // or its scope may be freed
		const d = `"failureRateThreshold":"50.0%","slowCallRateThreshold":"100.0%",`
		expectBody(t, h, "/circuitbreakers", 200, `{"circuitBreakers":{"x":{"failureRate":"-1.0%","slowCallRate":"-1.0%",`+d+
			`"bufferedCalls":0,"failedCalls":0,"slowCalls":0,"slowFailedCalls":0,"notPermittedCalls":0,"state":"CLOSED"}}}`)
		call(p, "", nil)
		call(p, "", errSecret)
		call(p, "", nil)
		const at0, at1 = `"creationTime":"2000-01-01T00:00:00Z"`, `"creationTime":"2000-01-01T00:00:01Z"`
		for path, want := range map[string]string{
			"/circuitbreakers/x": `{"circuitBreakers":{"x":{"failureRate":"66.666664%","slowCallRate":"0.0%",` + d +
				`"bufferedCalls":3,"failedCalls":2,"slowCalls":0,"slowFailedCalls":0,"notPermittedCalls":1,"state":"OPEN"}}}`,
			"/retries": `{"retries":["x"]}`, "/ratelimiters": `{"rateLimiters":["x"]}`, "/timelimiters": `{"timeLimiters":["x"]}`,
			"/bulkheads": `{"bulkheads":["x","y@eu"]}`, "/caches": `{"caches":[]}`, "/bulkheadevents": `{"bulkheadEvents":[]}`,
			"/circuitbreakerevents/x/state_transition": `{"circuitBreakerEvents":[{"circuitBreakerName":"x","type":"STATE_TRANSITION",` + at1 + `,"stateTransition":"CLOSED_TO_OPEN"}]}`,
			"/circuitbreakerevents/x/ERROR": `{"circuitBreakerEvents":[{"circuitBreakerName":"x","type":"ERROR",` + at0 + `,"errorMessage":"*errors.errorString","durationInMs":0},` +
				`{"circuitBreakerName":"x","type":"ERROR",` + at1 + `,"errorMessage":"*errors.errorString","durationInMs":0}]}`,
			"/retryevents/x/RETRY": `{"retryEvents":[{"retryName":"x","type":"RETRY",` + at0 + `,"errorMessage":"*errors.errorString","numberOfAttempts":1}]}`,
		} {
			expectBody(t, h, path, 200, want)
		}
	})
}

func TestSecretsAndSuccessesAreServedOnlyWhenAsked(t *testing.T) {
	reg := newRegistry(t)
	closed, open := resilhttp.Handler(reg), resilhttp.Handler(reg, resilhttp.WithKeys(), resilhttp.WithErrorMessages(), resilhttp.WithSuccessEvents())
	p := newPipeline(t, reg, "x", resil.UseCircuitBreaker("key=user", "consecutiveFailures=1"))
	call(p, "alice", nil)
	call(p, "alice", errSecret)
	for path, parts := range map[string][]string{
		"/circuitbreakerevents": {"alice", "hunter2", "SUCCESS"}, "/status.json": {"hunter2"},
		"/instance.json?open=circuitbreaker//x": {"alice"},
	} {
		for _, part := range parts {
			if a, b := get(closed, path).Body.String(), get(open, path).Body.String(); strings.Contains(a, part) || !strings.Contains(b, part) {
				t.Errorf("%s, %s:\nby default %swhen asked %s", path, part, a, b)
			}
		}
	}
}

func TestEventBuffersHaveTheirConfiguredSizes(t *testing.T) {
	reg := newRegistry(t)
	h := resilhttp.Handler(reg)
	for _, size := range []int{3, 100, 250} {
		name := strconv.Itoa(size)
		p := newPipeline(t, reg, name, resil.UseCircuitBreaker("consecutiveFailures=1", "waitDurationInOpenState=1h", "eventConsumerBufferSize="+name))
		for range 1000 {
			call(p, "", errSecret)
		}
		if got := strings.Count(get(h, "/circuitbreakerevents/"+name).Body.String(), "NOT_PERMITTED"); got != size {
			t.Errorf("kept %d events, want %d", got, size)
		}
	}
	for subscribed, want := range map[string]int{"false": 0, "true": 1} {
		p := newPipeline(t, reg, subscribed, resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod=24h", "timeoutDuration=0", "subscribeForEvents="+subscribed))
		call(p, "", nil)
		call(p, "", nil)
		if got := strings.Count(get(h, "/ratelimiterevents/"+subscribed).Body.String(), "FAILED_ACQUIRE"); got != want {
			t.Errorf("subscribeForEvents=%s: %d events", subscribed, got)
		}
	}
}

func TestHandlerMakesNoCallAllocate(t *testing.T) {
	for _, options := range [][]resilhttp.HandlerOption{nil, {resilhttp.WithSuccessEvents()}} {
		reg := newRegistry(t)
		h := resilhttp.Handler(reg, options...)
		healthy := newPipeline(t, reg, "healthy", resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseRateLimiter("limitForPeriod=1000000"), resil.UseBulkhead())
		refusing := newPipeline(t, reg, "refusing", resil.UseCircuitBreaker("initialState=OPEN", "waitDurationInOpenState=1h"))
		calls := func() {
			call(healthy, "", nil)
			call(refusing, "", nil)
		}
		// The average is rounded down, which hides what the timers of other tests' handlers allocate meanwhile.
		if allocs := testing.AllocsPerRun(10_000, calls); allocs != 0 {
			t.Errorf("%d options: %v allocations", len(options), allocs)
		}
		if kept := strings.Contains(get(h, "/bulkheadevents").Body.String(), "CALL_PERMITTED"); kept != (options != nil) {
			t.Errorf("%d options: healthy events kept: %t", len(options), kept)
		}
	}
}

func TestBreakerHealth(t *testing.T) {
	const registered, mayFail = "registerHealthIndicator=true", "allowHealthIndicatorToFail=true"
	for _, c := range []struct {
		settings []string
		code     int
		want     string
	}{
		{[]string{"initialState=OPEN", mayFail}, 200, `"UP","components":{"circuitBreakers":{"status":"UNKNOWN"},"rateLimiters":{"status":"UNKNOWN"}}}`},
		{[]string{registered}, 200, `{"status":"UP","details":{"x":{"status":"UP","details":{"failureRate"`},
		{[]string{registered, "initialState=OPEN"}, 200, `{"status":"UNKNOWN","details":{"x":{"status":"CIRCUIT_OPEN"`},
		{[]string{registered, "initialState=OPEN", mayFail}, 503, `"DOWN","components":{"circuitBreakers":{"status":"DOWN","details":{"x":{"status":"DOWN"`},
		{[]string{registered, "initialState=HALF_OPEN", mayFail}, 200, `"x":{"status":"CIRCUIT_HALF_OPEN"`},
		{[]string{registered, "initialState=FORCED_OPEN", mayFail}, 200, `"x":{"status":"UNKNOWN"`},
	} {
		reg := newRegistry(t)
		newPipeline(t, reg, "x", resil.UseCircuitBreaker(c.settings...))
		if w := get(resilhttp.Handler(reg), "/health"); w.Code != c.code || !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%v: status %d, body %s", c.settings, w.Code, w.Body)
		}
	}

	reg := newRegistry(t)
	p := newPipeline(t, reg, "x", resil.UseCircuitBreaker(registered, mayFail, "key=user", "consecutiveFailures=1"))
	call(p, "alice", errSecret)
	call(p, "bob", nil)
	expectStatus(t, resilhttp.Handler(reg), "/health", 200)
	call(p, "bob", errSecret)
	expectStatus(t, resilhttp.Handler(reg), "/health", 503)
}

func TestAnOpenBreakerIsDownOnlyUntilItWouldAdmitAProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg := newRegistry(t)
		newPipeline(t, reg, "x", resil.UseCircuitBreaker("initialState=OPEN", "registerHealthIndicator=true", "allowHealthIndicatorToFail=true"))
		h := resilhttp.Handler(reg)
		time.Sleep(59 * time.Second)
		expectStatus(t, h, "/health", 503)
		time.Sleep(2 * time.Second)
		expectStatus(t, h, "/health", 200)
	})
}

func TestProbesAndComponents(t *testing.T) {
	reg := newRegistry(t)
	newPipeline(t, reg, "x", resil.UseCircuitBreaker("initialState=OPEN", "registerHealthIndicator=true", "allowHealthIndicatorToFail=true"))
	h := resilhttp.Handler(reg)
	for _, probe := range []string{"liveness", "readiness", "readiness/", "livenessState", "ping"} {
		expectBody(t, h, "/actuator/health/"+probe, 200, `{"status":"UP"}`)
	}
	expectBody(t, h, "/health/rateLimiters", 200, `{"status":"UNKNOWN"}`)
	if w := get(h, "/health/circuitBreakers"); w.Code != 503 || !strings.HasPrefix(w.Body.String(), `{"status":"DOWN","details":{"x":{"status":"DOWN"`) {
		t.Errorf("status %d, body %s", w.Code, w.Body)
	}
	expectStatus(t, h, "/health/db/", 404)

	cfg, err := resilyaml.Parse([]byte("management.health.circuitbreakers.enabled: false"))
	if err = errors.Join(err, reg.Reload(cfg)); err != nil {
		t.Fatal(err)
	}
	expectBody(t, h, "/health", 200, `{"status":"UP","components":{"rateLimiters":{"status":"UNKNOWN"}}}`)
	expectStatus(t, h, "/health/circuitBreakers", 404)

	reg.Drain()
	expectBody(t, h, "/health/readiness", 503, `{"status":"OUT_OF_SERVICE"}`)
	expectStatus(t, h, "/health/liveness", 200)
}

func TestRetryEventsCountAttemptsAsResilience4jDoes(t *testing.T) {
	for _, options := range [][]resilhttp.HandlerOption{nil, {resilhttp.WithSuccessEvents()}} {
		reg := newRegistry(t)
		h := resilhttp.Handler(reg, options...)
		p := newPipeline(t, reg, "x", resil.UseRetry("maxAttempts=2", "waitDuration=0"))
		for _, errs := range [][]error{{errSecret, nil}, {fs.ErrNotExist}, {errSecret, errSecret}} {
			_, _ = resil.Do(t.Context(), p, func(context.Context) (_ int, err error) {
				err, errs = errs[0], errs[1:]
				return 0, err
			})
		}
		got := ""
		for _, event := range regexp.MustCompile(`"type":"(\w+)"[^}]*"numberOfAttempts":(\d)`).FindAllStringSubmatch(get(h, "/retryevents").Body.String(), -1) {
			got += event[1] + " " + event[2] + ", "
		}
		if want := "RETRY 1, SUCCESS 1, IGNORED_ERROR 0, RETRY 1, ERROR 2, "; got != want {
			t.Errorf("%d options: got %s, want %s", len(options), got, want)
		}
	}
}

func TestLimiterHealth(t *testing.T) {
	for mayFail, last := range map[string]string{"false": "RATE_LIMITED", "true": "DOWN"} {
		synctest.Test(t, func(t *testing.T) {
			reg := newRegistry(t)
			p := newPipeline(t, reg, "x", resil.UseRateLimiter("limitForPeriod=1", "timeoutDuration=2500ms", "registerHealthIndicator=true", "allowHealthIndicatorToFail="+mayFail))
			for waiting, status := range []string{"UP", "UNKNOWN", last} {
				go call(p, "", nil)
				synctest.Wait()
				want := `"x":{"status":"` + status + `","details":{"availablePermissions":` + strconv.Itoa(-waiting) + `,"numberOfWaitingThreads":` + strconv.Itoa(waiting)
				if got := get(resilhttp.Handler(reg), "/health").Body.String(); !strings.Contains(got, want) {
					t.Errorf("got %swant %s", got, want)
				}
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestSteering(t *testing.T) {
	const force = `{"updateState":"FORCE_OPEN"}`
	reg := newRegistry(t)
	cb, _ := reg.Scope("eu").CircuitBreaker("x")
	h := resilhttp.Handler(reg.Scope("other"), resilhttp.WithAuthorizer(func(r *http.Request) bool { return r.Header.Get("Token") == "ok" }))
	for _, c := range []struct {
		h                     http.Handler
		request, body, header string
		status                int
		state                 resil.State
	}{
		{resilhttp.Handler(reg), "POST x@eu", force, "", 403, resil.StateClosed},
		{h, "POST x@eu", force, "Token=no", 403, resil.StateClosed},
		{h, "POST unknown", force, "Token=no", 403, resil.StateClosed},
		{h, "POST x@eu", force, "Sec-Fetch-Site=cross-site", 403, resil.StateClosed},
		{h, "POST x@eu", force, "Origin=http://other.test", 403, resil.StateClosed},
		{h, "POST x@eu", force, "Content-Type=text/plain", 415, resil.StateClosed},
		{h, "POST x@eu", `{"updateState":"OPEN"}`, "", 400, resil.StateClosed},
		{h, "POST x@eu", strings.Repeat(" ", 5000) + force, "", 400, resil.StateClosed},
		{h, "POST x", force, "", 404, resil.StateClosed},
		{h, "PUT x@eu", force, "", 405, resil.StateClosed},
		{h, "GET x@eu", force, "", 200, resil.StateClosed},
		{h, "POST x@eu", force, "Sec-Fetch-Site=same-origin", 200, resil.StateForcedOpen},
		{h, "POST x@eu", `{"updateState":"disable"}`, "", 200, resil.StateDisabled},
		{h, "POST x@eu", `{"updateState":"CLOSE"}`, "", 200, resil.StateClosed},
	} {
		method, name, _ := strings.Cut(c.request, " ")
		req, w := httptest.NewRequest(method, "/circuitbreakers/"+name, strings.NewReader(c.body)), httptest.NewRecorder()
		req.Header = http.Header{"Token": {"ok"}, "Content-Type": {"application/json; charset=utf-8"}}
		if name, value, ok := strings.Cut(c.header, "="); ok {
			req.Header.Set(name, value)
		}
		if c.h.ServeHTTP(w, req); w.Code != c.status || cb.State() != c.state {
			t.Errorf("%s with %s: status %d, state %s, body %s", c.request, c.header, w.Code, cb.State(), w.Body)
		}
	}
	if n := len(reg.Snapshots()); n != 1 {
		t.Errorf("steering left %d instances", n)
	}
}

func TestSteeringMovesOnlyTheBreakerNamed(t *testing.T) {
	reg := newRegistry(t)
	mux := http.NewServeMux()
	mux.Handle("/ops/", resilhttp.Handler(reg, resilhttp.WithAuthorizer(func(*http.Request) bool { return true })))
	query := ""
	steer := func(name string, want int, state resil.State, breakers ...*resil.CircuitBreaker) {
		t.Helper()
		w := httptest.NewRecorder()
		req := httptest.NewRequest(http.MethodPost, "/ops/circuitbreakers/"+url.PathEscape(name)+query, strings.NewReader(`{"updateState":"DISABLE"}`))
		req.Header.Set("Content-Type", "application/json")
		mux.ServeHTTP(w, req)
		for _, cb := range breakers {
			if w.Code != want || cb.State() != state {
				t.Errorf("%q: status %d, state %s", name, w.Code, cb.State())
			}
		}
	}
	for _, name := range []string{"a b", "a+b", "/a//b/", "a/../b", "100%", "a?b#c", "é", "health", "user@host"} {
		cb, _ := reg.CircuitBreaker(name)
		steer(name, 200, resil.StateDisabled, cb)
	}
	nested, _ := reg.Scope("eu").Scope("west").CircuitBreaker("x")
	steer("x@eu/west", 200, resil.StateDisabled, nested)
	scoped, _ := reg.Scope("eu").CircuitBreaker("x")
	lookalike, _ := reg.CircuitBreaker("x@eu")
	steer("x@eu", 409, resil.StateClosed, scoped, lookalike)
	query = "?scope="
	steer("x@eu", 200, resil.StateDisabled, lookalike)
	steer("x@eu/west", 404, resil.StateClosed, scoped)
	query = "?scope=eu"
	steer("x", 200, resil.StateDisabled, scoped)
}

func BenchmarkHandlerWith10000Instances(b *testing.B) {
	reg := newRegistry(b)
	h := resilhttp.Handler(reg)
	for i := range 2500 {
		p := newPipeline(b, reg, "pkg.Service.Method"+strconv.Itoa(i), resil.UseRetry("waitDuration=0"), resil.UseBulkhead(),
			resil.UseCircuitBreaker("registerHealthIndicator=true"), resil.UseRateLimiter("limitForPeriod=100"))
		call(p, "", errSecret)
	}
	for _, path := range []string{"health", "circuitbreakers", "retries", "circuitbreakerevents", "status.json"} {
		b.Run(path, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if w := get(h, "/"+path); w.Code != http.StatusOK {
					b.Fatal(w.Code)
				}
			}
		})
	}
}
