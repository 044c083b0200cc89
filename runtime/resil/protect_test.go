package resil_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestOnlyIfNeverSentWinsOverListsAndPredicates(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	lost := errors.New("lost")
	for _, c := range []struct {
		err  error
		want int
	}{{refused, 3}, {lost, 1}, {nil, 1}} {
		reg, err := resil.NewRegistry()
		if err != nil {
			t.Fatal(err)
		}
		p, err := reg.Pipeline("write", resil.UseRetry("onlyIf=neverSent", "waitDuration=0").
			Set("retryErrors", resil.WithErrorFunc("any", func(error) bool { return true })).
			Set("resultPredicate", resil.WithResultFunc("all", func(int) bool { return true })))
		if err != nil {
			t.Fatal(err)
		}
		calls := 0
		_, err = resil.Do(t.Context(), p, func(context.Context) (int, error) { calls++; return 0, c.err })
		if calls != c.want || !errors.Is(err, c.err) {
			t.Errorf("after %v: %d calls and %v, want %d", c.err, calls, err, c.want)
		}
	}
}

func TestAnInnerCallThatCannotConnectDoesNotRepeatTheOuterWrite(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	write := resil.UseRetry("onlyIf=refused", "waitDuration=0")
	for name, c := range map[string]struct{ outer, inner resil.Policy }{
		"a write inside":    {resil.UseCircuitBreaker(), resil.UseRetry("onlyIf=neverSent", "waitDuration=0")},
		"a bulkhead inside": {resil.UseTimeout("timeoutDuration=1h"), resil.UseBulkhead()},
		"other goroutines":  {resil.UseTimeout("abandon=true", "timeoutDuration=1h"), resil.UseHedge()},
	} {
		reg, _ := resil.NewRegistry()
		order, err := reg.Pipeline("order", write, c.outer)
		email, emailErr := reg.Pipeline("email", c.inner)
		if err != nil || emailErr != nil {
			t.Fatal(err, emailErr)
		}
		charges := 0
		_, err = resil.DoDetached(t.Context(), order, func(ctx context.Context) (int, error) {
			charges++
			_, err := resil.DoDetached(ctx, email, func(context.Context) (int, error) { return 0, refused }, nil)
			if !resil.NeverSent(err) {
				t.Errorf("%s: the inner call counts as sent", name)
			}
			return 0, err
		}, nil)
		if charges != 1 || !errors.Is(err, refused) || resil.NeverSent(err) {
			t.Errorf("%s: %d charges and %v", name, charges, err)
		}
	}
}

func TestAWriteIsNotRepeatedOnceARequestHasGoneOut(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	var charges atomic.Int32
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if charges.Add(1); r.URL.Path == "/redirect" {
			http.Redirect(w, r, gone.URL, http.StatusSeeOther)
		}
	}))
	defer payments.Close()

	for name, c := range map[string]struct {
		urls              []string
		attempts, charges int32
	}{
		"the first request cannot connect": {[]string{gone.URL, payments.URL}, 3, 0},
		"the second cannot":                {[]string{payments.URL, gone.URL}, 1, 1},
		"a redirect cannot":                {[]string{payments.URL + "/redirect"}, 1, 1},
	} {
		unsent := resil.WithErrorFunc("unsent", resil.NeverSent)
		for how, policies := range map[string][]resil.Policy{
			"neverSent":   {resil.UseRetry("onlyIf=neverSent", "waitDuration=0")},
			"retryErrors": {resil.UseRetry("waitDuration=0").Set("retryErrors", unsent)},
			"a fallback":  {resil.FallbackOn(unsent)},
		} {
			charges.Store(0)
			var attempts int32
			err := newRig(t, append(policies, resil.UseTimeout("timeoutDuration=1h"))...).do(func(ctx context.Context) (int, error) {
				attempts++
				for _, url := range c.urls {
					req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
					resp, err := payments.Client().Do(req)
					if err != nil {
						return 0, fmt.Errorf("order: %w", err)
					}
					resp.Body.Close()
				}
				return 0, nil
			})
			if attempts != c.attempts && how != "a fallback" || charges.Load() != c.charges || err == nil || resil.NeverSent(err) != (c.charges == 0) {
				t.Errorf("%s, under %s: %d attempts, %d charges and %v, of which NeverSent says %v", name, how, attempts, charges.Load(), err, resil.NeverSent(err))
			}
		}
	}
}

func TestOnlyIfNeverSentTakesTheCalleeToMakeOneRequest(t *testing.T) {
	r := newRig(t, resil.UseRetry("onlyIf=neverSent", "waitDuration=0"), resil.UseTimeout("timeoutDuration=1h"))
	attempts := 0
	err := r.do(counting(&attempts, func(ctx context.Context) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return resil.Do(ctx, newRig(t, resil.UseBulkhead()).p, returning(errNoConnection))
	}))
	if attempts != 3 || !resil.NeverSent(err) {
		t.Errorf("%d attempts and %v, of which NeverSent says %v", attempts, err, resil.NeverSent(err))
	}
}

func TestAWriteIsRepeatedOnlyIfFailingToConnectWasAllThatItDid(t *testing.T) {
	up, gone := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(nil)
	defer up.Close()
	gone.Close()
	type step = func(context.Context) error
	dial := func(d net.Dialer, s *httptest.Server) step {
		return func(ctx context.Context) error {
			conn, err := d.DialContext(ctx, "tcp", s.Listener.Addr().String())
			if err == nil {
				conn.Close()
			}
			return err
		}
	}
	post := func(client *http.Client, s *httptest.Server) step {
		return func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, nil)
			resp, err := client.Do(req)
			if err == nil {
				resp.Body.Close()
			}
			return err
		}
	}
	under := func(derive func(context.Context) context.Context, s step) step {
		return func(ctx context.Context) error { return s(derive(ctx)) }
	}
	type key struct{}
	valued := func(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, 1) }
	traced := func(ctx context.Context) context.Context {
		return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectStart: func(_, _ string) {}})
	}
	lookUp := func(ctx context.Context) error {
		httptrace.ContextClientTrace(ctx).ConnectDone("udp", "127.0.0.1:53", nil)
		return nil
	}
	fail, write := dial(net.Dialer{}, gone), resil.UseRetry("onlyIf=neverSent", "waitDuration=0")
	refused := fail(t.Context())

	for name, c := range map[string]struct {
		steps    []step
		attempts int
	}{
		"the error alone":         {[]step{func(context.Context) error { return refused }}, 3},
		"a dialer":                {[]step{fail}, 3},
		"a dialer with a timeout": {[]step{dial(net.Dialer{Timeout: time.Minute}, gone)}, 3},
		"a client":                {[]step{under(valued, post(new(http.Client), gone))}, 3},
		"a client with a timeout": {[]step{post(&http.Client{Timeout: time.Minute}, gone)}, 3},
		"two dials that fail":     {[]step{fail, fail}, 3},
		"a lookup of the host":    {[]step{fail, lookUp, fail}, 3},
		"a connection":            {[]step{dial(net.Dialer{}, up), fail}, 1},
		"a traced request":        {[]step{under(traced, post(up.Client(), up)), fail}, 1},
	} {
		for _, other := range []resil.Policy{resil.UseBulkhead(), resil.UseTimeout("timeoutDuration=1h"), resil.UseTimeout("timeoutDuration=1h", "abandon=true")} {
			// The caller's own hooks must not displace those of the write.
			for _, ctx := range []context.Context{t.Context(), traced(t.Context())} {
				attempts := 0
				_, err := resil.DoDetached(ctx, newRig(t, write, other).p, func(ctx context.Context) (_ int, err error) {
					attempts++
					for _, step := range c.steps {
						err = errors.Join(err, step(ctx))
					}
					return 0, err
				}, nil)
				if attempts != c.attempts || err == nil || resil.NeverSent(err) != (c.attempts > 1) {
					t.Errorf("%s: %d attempts and %v, of which NeverSent says %v", name, attempts, err, resil.NeverSent(err))
				}
			}
		}
	}
}

func TestOnlyIfRefusedBelievesNoCallee(t *testing.T) {
	r := newRig(t, resil.UseRetry("onlyIf=refused", "waitDuration=0"), resil.UseCircuitBreaker("consecutiveFailures=2"))
	calls, refused := 0, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	for i, unsent := range []bool{false, false, true} {
		err := r.do(func(context.Context) (int, error) { calls++; return 0, refused })
		if calls != min(i+1, 2) || resil.NeverSent(err) != unsent {
			t.Errorf("call %d: %d attempts in all and %v, of which NeverSent says %v", i+1, calls, err, resil.NeverSent(err))
		}
	}
}

func TestAWriteThatCannotConnectGoesToAnotherInstance(t *testing.T) {
	r := newRig(t, resil.UseRetry("onlyIf=neverSent", "waitDuration=0"))
	dial := func(address string) (string, error) { return address, nil }
	balancer, err := resil.NewBalancer(resil.NewBuilder(r.reg, ""), "fleet", resil.UseBalancer(), resil.StaticResolver("a", "b", "c"), dial)
	r.wantErr(err, nil)
	defer balancer.Close()
	route, tried := balancer.Route(r.p), map[string]bool{}
	_ = r.do(func(ctx context.Context) (int, error) {
		return resil.Balance(ctx, &route, func(_ context.Context, address string) (int, error) {
			tried[address] = true
			return 0, errNoConnection
		})
	})
	wantSame(t, "instances tried", len(tried), 3)
}

func TestAWriteIsRepeatedOnlyForTheTypesThatWereRead(t *testing.T) {
	type (
		fake          struct{}
		fakeFunc      func()
		ResilientFake struct{}
	)
	const own = "github.com/resilgen/resilgen/runtime/resil"
	for want, nexts := range map[int][]any{
		3: {fake{}, new(fake), fakeFunc(nil), new(resil.Registry), new(http.Client), new(net.Dialer)},
		1: {nil, struct{ fake }{}, new(ResilientFake), new(httptest.Server), http.HandlerFunc(nil)},
	} {
		for _, next := range nexts {
			reg, _ := resil.NewRegistry()
			b, retry := resil.NewBuilder(reg, own), resil.UseRetry("onlyIf=neverSent", "waitDuration=0")
			checked, vouched := b.Pipeline("checked", retry.ForTypesIn("other", own)), b.Pipeline("vouched", retry)
			blind, wantBlind := b.Pipeline("blind", retry.ForTypesIn(own).NotForClients()), want
			switch next.(type) {
			case *http.Client, *net.Dialer:
				wantBlind = 1
			}
			b.Wraps(next)
			for p, want := range map[*resil.Pipeline]int{checked: want, blind: wantBlind, vouched: 3} {
				calls := 0
				if _, err := resil.Do(t.Context(), p, counting(&calls, returning(errNoConnection))); calls != want || resil.NeverSent(err) != (want > 1) {
					t.Errorf("%T: %d calls and %v, want %d", next, calls, err, want)
				}
			}
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	reg, _ := resil.NewRegistry()
	p, err := reg.Pipeline("write", resil.UseRetry("onlyIf=neverSent"), resil.UseCircuitBreaker(), resil.UseTimeout(), resil.UseBulkhead())
	if err != nil {
		b.Fatal(err)
	}
	for name, call := range map[string]func(context.Context) (int, error){
		"idle":  func(context.Context) (int, error) { return 0, nil },
		"waits": func(ctx context.Context) (int, error) { ctx.Done(); return 0, nil },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = resil.Do(context.Background(), p, call)
			}
		})
	}
}

func TestAConfigurationCannotNameThePreset(t *testing.T) {
	if _, err := resil.NewConfig(resil.UseRetry("name=a", "preset=protect")); err == nil || !strings.Contains(err.Error(), "preset belongs to a pipeline") {
		t.Errorf("got %v", err)
	}
}
