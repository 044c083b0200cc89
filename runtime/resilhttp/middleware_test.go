package resilhttp_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
)

func guarded(t *testing.T, next http.HandlerFunc, policies ...resil.Policy) http.Handler {
	t.Helper()
	byPath := resilhttp.KeyFrom("path", func(r *http.Request) string { return r.URL.Path })
	protect, err := resilhttp.Middleware(newPipeline(t, newRegistry(t), "secretName", policies...), byPath)
	if err != nil {
		t.Fatal(err)
	}
	return protect(next)
}

func get(h http.Handler, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func expectStatuses(t *testing.T, h http.Handler, path string, want ...int) {
	t.Helper()
	for i, status := range want {
		if w := get(h, path); w.Code != status || strings.Contains(w.Body.String(), "secretName") {
			t.Errorf("request %d for %s: status %d, want %d; body %q", i+1, path, w.Code, status, w.Body)
		}
	}
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func TestMiddlewareAnswersRefusals(t *testing.T) {
	limited := guarded(t, answering(200), resil.UseRateLimiter("key=path", "limitForPeriod=1", "limitRefreshPeriod=24h", "timeoutDuration=0"))
	expectStatuses(t, limited, "/a", 200, 429)
	expectStatuses(t, limited, "/b", 200)

	breaker := resil.UseCircuitBreaker("consecutiveFailures=1")
	expectStatuses(t, guarded(t, answering(500), breaker), "/", 500, 503)
	expectStatuses(t, guarded(t, answering(429), breaker), "/", 429, 429)

	var full http.Handler
	full = guarded(t, func(http.ResponseWriter, *http.Request) { expectStatuses(t, full, "/", 503) }, resil.UseBulkhead("maxConcurrentCalls=1"))
	expectStatuses(t, full, "/", 200)
}

func TestMiddlewareRunsAHandlerOnce(t *testing.T) {
	for name, c := range map[string]struct {
		write  http.HandlerFunc
		status int
	}{
		"nothing": {func(http.ResponseWriter, *http.Request) {}, 503},
		"status":  {answering(500), 500},
		"body":    {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "x") }, 200},
		"copy": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader("x"))
		}, 200},
		"flush": {func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() }, 200},
	} {
		synctest.Test(t, func(t *testing.T) {
			runs := 0
			w := get(guarded(t, func(w http.ResponseWriter, r *http.Request) {
				runs++
				c.write(w, r)
				<-r.Context().Done()
			}, resil.UseRetry(), resil.UseTimeout()), "/")
			if refused := strings.Contains(w.Body.String(), "Unavailable"); runs != 1 || w.Code != c.status || refused != (c.status == 503) {
				t.Errorf("%s: %d runs, status %d, body %q", name, runs, w.Code, w.Body)
			}
		})
	}
}

func TestMiddlewareExcusesOnlyAnAbortWhoseClientHasLeft(t *testing.T) {
	for _, c := range []struct {
		hangUp bool
		panics error
		next   int
	}{{true, http.ErrAbortHandler, 200}, {false, http.ErrAbortHandler, 503}, {true, errSecret, 503}} {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		h := guarded(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/download" {
				if c.hangUp {
					hangUp()
				}
				panic(c.panics)
			}
		}, resil.UseCircuitBreaker("consecutiveFailures=1"), resil.UseTimeout("timeoutDuration=1h"), resil.UseRetry())
		func() {
			defer func() {
				if got := recover(); got != any(c.panics) {
					t.Errorf("%v: the server got the panic %v", c, got)
				}
			}()
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/download", nil))
		}()
		expectStatuses(t, h, "/", c.next)
	}
}

func TestMiddlewareRefusesWithNoneOfTheHandlersHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := httptest.NewRecorder()
		w.Header().Set("Vary", "Origin")
		guarded(t, func(w http.ResponseWriter, r *http.Request) {
			for _, name := range []string{"Content-Encoding", "Content-Disposition", "Set-Cookie", "Etag", "Vary"} {
				w.Header().Add(name, "x")
			}
			<-r.Context().Done()
		}, resil.UseTimeout()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		want := http.Header{
			"Vary": {"Origin"}, "Cache-Control": {"no-store"}, "Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"},
		}
		if w.Code != http.StatusServiceUnavailable || !maps.EqualFunc(w.Header(), want, slices.Equal) {
			t.Errorf("status %d, header %v", w.Code, w.Header())
		}
	})
}

func TestMiddlewareKeepsTheAbilitiesOfTheWriter(t *testing.T) {
	server := httptest.NewServer(guarded(t, func(w http.ResponseWriter, _ *http.Request) {
		control := http.NewResponseController(w)
		if err := errors.Join(control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}), control.EnableFullDuplex(), control.Flush()); err != nil {
			t.Error(err)
		}
		<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
	}, resil.UseBulkhead()))
	defer server.Close() // It waits for the handler.
	resp, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
}

func TestMiddlewareLetsAHandlerHijack(t *testing.T) {
	server := httptest.NewServer(guarded(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nraw")
	}, resil.UseBulkhead()))
	defer server.Close()
	if status, text, err := send(server.Client().Transport, "GET", server.URL, nil); status != 200 || text != "raw" || err != nil {
		t.Errorf("status %d, body %q, error %v", status, text, err)
	}
}

func TestMiddlewareLeavesTheFormForTheServerToRemove(t *testing.T) {
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b--"))
	req.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	guarded(t, func(_ http.ResponseWriter, r *http.Request) { r.FormValue("a") }, resil.UseBulkhead()).ServeHTTP(httptest.NewRecorder(), req)
	if req.MultipartForm == nil {
		t.Error("the server's request has no form")
	}
}

func TestMiddlewareRefusesPipelinesThatLeaveTheGoroutine(t *testing.T) {
	for i, policy := range []resil.Policy{resil.UseHedge(), resil.UseTimeout("abandon=true"), resil.UseBulkhead("type=threadpool")} {
		if _, err := resilhttp.Middleware(newPipeline(t, newRegistry(t), "p", policy)); err == nil {
			t.Errorf("policy %d was accepted", i)
		}
	}
}
