package resilhttp_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
)

func newRegistry(tb testing.TB) *resil.Registry {
	tb.Helper()
	reg, err := resil.NewRegistry()
	if err != nil {
		tb.Fatal(err)
	}
	return reg
}

func newPipeline(tb testing.TB, reg *resil.Registry, name string, policies ...resil.Policy) *resil.Pipeline {
	tb.Helper()
	p, err := reg.Pipeline(name, policies...)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newTransport(tb testing.TB, next roundTripFunc, policies ...resil.Policy) http.RoundTripper {
	return resilhttp.NewTransport(next, newPipeline(tb, newRegistry(tb), "p", policies...))
}

// spiedBody counts the times that it is closed.
type spiedBody struct {
	io.Reader
	closed *atomic.Int32
}

func (b spiedBody) Close() error {
	b.closed.Add(1)
	return nil
}

// send returns the status and the body, or 0 and the error.
func send(rt http.RoundTripper, method, url string, body io.Reader, header ...string) (int, string, error) {
	req, err := http.NewRequest(method, url, body)
	if err != nil {
		return 0, "", err
	}
	for _, name := range header {
		req.Header.Set(name, "1")
	}
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

// echoServer answers with the status in its path and the request's body.
func echoServer(tb testing.TB) (server *httptest.Server, requests, connections *atomic.Int32) {
	requests, connections = new(atomic.Int32), new(atomic.Int32)
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(map[string]int{"/200": 200, "/404": 404, "/503": 503}[r.URL.Path])
		_, _ = io.WriteString(w, "got "+string(body))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	tb.Cleanup(server.Close)
	return server, requests, connections
}

func TestTransportRepeatsOnlyWhatIsSafeAndReturnsTheLastResponse(t *testing.T) {
	server, requests, _ := echoServer(t)
	p := newPipeline(t, newRegistry(t), "p", resil.UseRetry("waitDuration=0"), resil.UseTimeout("timeoutDuration=1h"))
	standard := resilhttp.NewTransport(server.Client().Transport, p)
	bold := resilhttp.NewTransport(server.Client().Transport, p, resilhttp.RepeatWhen(func(*http.Request) bool { return true }))
	for name, c := range map[string]struct {
		rt           http.RoundTripper
		method, path string
		header       []string
		oneShot      bool
		status       int
		requests     int32
	}{
		"success":         {standard, "PUT", "/200", nil, false, 200, 1},
		"business error":  {standard, "PUT", "/404", nil, false, 404, 1},
		"idempotent":      {standard, "PUT", "/503", nil, false, 503, 3},
		"no GetBody":      {standard, "PUT", "/503", nil, true, 503, 1},
		"POST":            {standard, "POST", "/503", nil, false, 503, 1},
		"PATCH":           {standard, "PATCH", "/503", nil, false, 503, 1},
		"Idempotency-Key": {standard, "POST", "/503", []string{"Idempotency-Key"}, false, 503, 3},
		"told to":         {bold, "POST", "/503", nil, false, 503, 3},
	} {
		var body io.Reader = strings.NewReader("it")
		if c.oneShot {
			body = io.MultiReader(body)
		}
		status, text, err := send(c.rt, c.method, server.URL+c.path, body, c.header...)
		if n := requests.Swap(0); err != nil || status != c.status || text != "got it" || n != c.requests {
			t.Errorf("%s: status %d, body %q, error %v after %d requests", name, status, text, err, n)
		}
	}
}

func TestTransportHasABreakerForEachHost(t *testing.T) {
	rt := newTransport(t, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil
	}, resil.UseCircuitBreaker("key=host", "consecutiveFailures=1"))
	for _, c := range []struct {
		url  string
		want error
	}{
		{"https://a.test/", nil}, {"https://A.test:443/x", resil.ErrCircuitOpen}, {"https://a.test:80/", nil}, {"https://b.test/", nil},
	} {
		body := spiedBody{strings.NewReader(""), new(atomic.Int32)}
		if _, _, err := send(rt, "POST", c.url, body); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.url, err, c.want)
		} else if err != nil && body.closed.Load() != 1 {
			t.Errorf("%s: the refused request's body was closed %d times", c.url, body.closed.Load())
		}
	}
}

func TestTransportDoesNotBlameTheBackendForABrokenUpload(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		defer server.Close()
		reg := newRegistry(t)
		rt := resilhttp.NewTransport(server.Client().Transport, newPipeline(t, reg, "p", resil.UseCircuitBreaker("consecutiveFailures=1")))

		_, _, err := send(rt, "POST", server.URL, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errSecret)))
		if state := reg.Snapshots()[0].Breaker.State; !errors.Is(err, errSecret) || state != resil.StateClosed {
			t.Errorf("HTTP/2 %t, a broken upload: %s after %v", http2, state, err)
		}
		_, _, err = send(rt, "POST", server.URL, io.MultiReader(strings.NewReader("whole")))
		if state := reg.Snapshots()[0].Breaker.State; state != resil.StateOpen {
			t.Errorf("HTTP/2 %t, a broken backend: %s after %v", http2, state, err)
		}
	}
}

func TestTransportKeepsAnUpgradedConnectionWritable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, buffered, 4)
	}))
	defer server.Close()
	req, _ := http.NewRequest(http.MethodGet, server.URL, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := newTransport(t, server.Client().Transport.RoundTrip, resil.UseTimeout("timeoutDuration=1h")).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	_, _ = io.WriteString(resp.Body.(io.Writer), "ping")
	if echo, err := io.ReadAll(resp.Body); string(echo) != "ping" || err != nil {
		t.Errorf("got %q, %v", echo, err)
	}
}

func TestTransportHonoursRetryAfterAndClosesWhatItDiscards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var closed atomic.Int32
		began := time.Now()
		status, text, err := send(newTransport(t, func(*http.Request) (*http.Response, error) {
			return &http.Response{
				StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"7"}},
				Body: spiedBody{strings.NewReader("later"), &closed}, ContentLength: -1,
			}, nil
		}, resil.UseRetry()), "GET", "http://a.test/", nil)
		if took := time.Since(began); status != 429 || text != "later" || err != nil || took != 14*time.Second || closed.Load() != 3 {
			t.Errorf("status %d, body %q, error %v after %v, with %d closed", status, text, err, took, closed.Load())
		}
	})
}

func TestTransportHedgesOnlyIdempotentRequests(t *testing.T) {
	for method, want := range map[string]int32{"GET": 2, "POST": 1} {
		synctest.Test(t, func(t *testing.T) {
			var sent, closed atomic.Int32
			status, _, err := send(newTransport(t, func(*http.Request) (*http.Response, error) {
				sent.Add(1)
				time.Sleep(time.Second)
				return &http.Response{StatusCode: http.StatusOK, Body: spiedBody{strings.NewReader(""), &closed}}, nil
			}, resil.UseHedge()), method, "http://a.test/", nil)
			time.Sleep(time.Minute)
			if status != 200 || err != nil || sent.Load() != want || closed.Load() != want {
				t.Errorf("%s: status %d, error %v, %d sent, %d closed", method, status, err, sent.Load(), closed.Load())
			}
		})
	}
}

func TestTransportTimeoutBoundsOnlyTheHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newTransport(t, func(req *http.Request) (*http.Response, error) {
			ctx := req.Context()
			if req.URL.Path == "/hang" {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			r, w := io.Pipe()
			time.AfterFunc(time.Hour, func() { w.CloseWithError(ctx.Err()) })
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: r, ContentLength: -1}, nil
		}, resil.UseTimeout())
		if _, _, err := send(rt, "GET", "http://a.test/hang", nil); !errors.Is(err, resil.ErrTimeout) {
			t.Errorf("got %v, want a timeout", err)
		}
		if status, _, err := send(rt, "GET", "http://a.test/trickle", nil); status != 503 || err != nil {
			t.Errorf("status %d, error %v", status, err)
		}
	})
}

func TestTransportDrainsADiscardedBodyButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		short := strings.NewReader("busy")
		stalled, _ := io.Pipe()
		last, _ := io.Pipe()
		bodies := []io.ReadCloser{io.NopCloser(short), stalled, last}
		rt := newTransport(t, func(*http.Request) (*http.Response, error) {
			body := bodies[0]
			bodies = bodies[1:]
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: body, ContentLength: -1, ProtoMajor: 1}, nil
		}, resil.UseRetry("waitDuration=0"))
		began := time.Now()
		resp, err := rt.RoundTrip(httptest.NewRequest(http.MethodGet, "http://a.test/", nil))
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close() // The caller's own Close waits for nothing.
		if took := time.Since(began); short.Len() != 0 || took != 10*time.Millisecond {
			t.Errorf("%d bytes unread after %v", short.Len(), took)
		}
	})
}

func BenchmarkTransport(b *testing.B) {
	server, _, connections := echoServer(b)
	fake := roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	guarded := func(next http.RoundTripper) http.RoundTripper {
		return resilhttp.NewTransport(next, newPipeline(b, newRegistry(b), "p", resil.UseRetry("waitDuration=0"),
			resil.UseCircuitBreaker("key=host", "initialState=METRICS_ONLY"), resil.UseBulkhead("key=host")))
	}
	for _, c := range []struct {
		name, path string
		rt         http.RoundTripper
	}{
		{"fake/bare", "/200", fake},
		{"fake/guarded", "/200", guarded(fake)},
		{"loopback/bare", "/200", server.Client().Transport},
		{"loopback/guarded", "/200", guarded(server.Client().Transport)},
		{"loopback/three-503s", "/503", guarded(server.Client().Transport)},
	} {
		b.Run(c.name, func(b *testing.B) {
			req, _ := http.NewRequest(http.MethodGet, server.URL+c.path, nil)
			req.Header.Set("Accept", "application/json")
			connections.Store(0)
			b.ReportAllocs()
			for b.Loop() {
				resp, err := c.rt.RoundTrip(req)
				if err != nil {
					b.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
			}
			b.ReportMetric(float64(connections.Load())/float64(b.N), "conns/op")
		})
	}
}
