package resil_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func timelessLogOptions() *slog.HandlerOptions {
	return &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}
}

func ExampleRegistry_Log() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, timelessLogOptions()))
	reg, _ := resil.NewRegistry()

	stop := reg.Log(logger)
	defer stop()

	orders, _ := reg.Pipeline("orders", resil.UseCircuitBreaker("consecutiveFailures=1"))
	for range 1000 {
		_, _ = resil.Do(context.Background(), orders, func(context.Context) (int, error) {
			return 0, fmt.Errorf("GET /orders?token=secret: %w", context.DeadlineExceeded)
		})
	}
	// Output:
	// level=WARN msg="resil: call failed" policy=circuitbreaker name=orders cause="context deadline exceeded"
	// level=WARN msg="resil: state changed" policy=circuitbreaker name=orders from=CLOSED to=OPEN
	// level=WARN msg="resil: call refused" policy=circuitbreaker name=orders
	// level=WARN msg="resil: call refused" policy=circuitbreaker name=orders count=998
}

// loggedPipeline is a pipeline whose registry logs into lines.
type loggedPipeline struct {
	reg      *resil.Registry
	pipeline *resil.Pipeline
	stop     func()

	mu    sync.Mutex
	lines []string
}

func newLoggedPipeline(t *testing.T, details []resil.LogDetail, policies ...resil.Policy) *loggedPipeline {
	t.Helper()
	l := new(loggedPipeline)
	var err error
	if l.reg, err = resil.NewRegistry(); err != nil {
		t.Fatal(err)
	}
	if l.pipeline, err = l.reg.Pipeline("p", policies...); err != nil {
		t.Fatal(err)
	}
	l.stop = l.reg.Log(slog.New(slog.NewTextHandler(l, timelessLogOptions())), details...)
	t.Cleanup(l.stop)
	return l
}

func (l *loggedPipeline) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, strings.TrimSpace(string(line)))
	return len(line), nil
}

func (l *loggedPipeline) call(key string, err error) {
	_, _ = resil.Do(context.Background(), l.pipeline, func(context.Context) (int, error) { return 0, err }, resil.Key("user", key))
}

// take returns, and forgets, the lines so far that contain part.
func (l *loggedPipeline) take(part string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := slices.DeleteFunc(l.lines, func(line string) bool { return !strings.Contains(line, part) })
	l.lines = nil
	return lines
}

func TestLogIsQuietAndFreeForHealthyCalls(t *testing.T) {
	errAbsent := errors.New("absent")
	guards := []resil.Policy{
		resil.UseRetry(), resil.UseCircuitBreaker(), resil.UseRateLimiter("limitForPeriod=1000000"), resil.UseBulkhead(),
		resil.Ignore(resil.WithError("absent", errAbsent)),
	}
	l := newLoggedPipeline(t, nil, guards...)
	if allocs := testing.AllocsPerRun(100, func() { l.call("", nil) }); allocs != 0 {
		t.Errorf("a healthy call allocates %v times", allocs)
	}
	timed := newLoggedPipeline(t, nil, append(guards, resil.UseTimeout("timeoutDuration=1h"))...)
	timed.call("", nil)
	timed.call("", errAbsent)
	if lines := append(l.take(""), timed.take("")...); len(lines) > 0 {
		t.Errorf("logged %q", lines)
	}
}

func TestLogCountsAFloodInOneLineAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const refused = `level=WARN msg="resil: call refused" policy=ratelimiter name=p`
		l := newLoggedPipeline(t, nil, resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod=1h", "timeoutDuration=0"))
		step := func(calls int, wait time.Duration, want ...string) {
			t.Helper()
			var callers sync.WaitGroup
			for range calls {
				callers.Go(func() { l.call("", nil) })
			}
			callers.Wait()
			time.Sleep(wait)
			synctest.Wait()
			if got := l.take(""); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		step(1, 0)
		step(2000, 9*time.Second, refused)
		step(1, time.Second, refused+" count=2000")
		step(500, 10*time.Second, refused+" count=500")
		step(0, time.Minute)
		step(3, 0, refused)
		l.stop()
		step(10, time.Minute, refused+" count=2")
	})
}

func TestLogBoundsTransitionsOverManyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoggedPipeline(t, nil, resil.UseCircuitBreaker("key=user", "consecutiveFailures=1"))
		for i := range 1000 {
			l.call(strconv.Itoa(i), errors.New("down"))
		}
		l.stop()
		if lines := l.take("state changed"); len(lines) != 21 || !strings.HasSuffix(lines[20], "to=OPEN count=980") {
			t.Errorf("got %d lines: %q", len(lines), lines)
		}
	})
}

func TestLogCountsFailedProbesAndTellsOfRecoveryAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoggedPipeline(t, nil, resil.UseCircuitBreaker("preset=protect"))
		for range 650 {
			l.call("", errUnwell)
			time.Sleep(100 * time.Millisecond)
		}
		if lines := l.take("state changed"); len(lines) > 14 || !strings.HasSuffix(lines[0], "from=CLOSED to=OPEN") {
			t.Errorf("got %d lines: %q", len(lines), lines)
		}
		time.Sleep(2 * time.Second)
		l.call("", nil)
		if lines := l.take("state changed"); len(lines) != 1 || !strings.Contains(lines[0], "to=CLOSED count=") {
			t.Errorf("at the recovery, got %q", lines)
		}
		time.Sleep(time.Minute)
		wantSame(t, "later lines", len(l.take("state changed")), 0)
	})
}

func TestLogShowsSecretsOnlyWhenAsked(t *testing.T) {
	const start = `level=WARN msg="resil: call failed" policy=circuitbreaker name=p`
	for want, details := range map[string][]resil.LogDetail{
		start + ` cause=*errors.errorString`:                              nil,
		start + ` key=alice cause=*errors.errorString`:                    {resil.LogKeys},
		start + ` cause=*errors.errorString error="pw\nsecret"`:           {resil.LogErrorMessages},
		start + ` key=alice cause=*errors.errorString error="pw\nsecret"`: {resil.LogKeys, resil.LogErrorMessages},
	} {
		l := newLoggedPipeline(t, details, resil.UseCircuitBreaker("key=user"))
		l.call("alice", errors.New("pw\nsecret"))
		if got := l.take(""); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLogTellsABalancersOwnErrorsFromFailedCalls(t *testing.T) {
	l := newLoggedPipeline(t, nil)
	balancer, err := resil.NewBalancer(resil.NewBuilder(l.reg, ""), "b", resil.UseBalancer(), resil.StaticResolver("up:1", "down:1"),
		func(address string) (string, error) {
			if address == "down:1" {
				return "", syscall.ECONNREFUSED
			}
			return address, nil
		})
	if err != nil {
		t.Fatal(err)
	}
	defer balancer.Close()
	want := `level=WARN msg="resil: resolving, dialling or closing failed" policy=balancer name=b key=down:1 cause=`
	if got := l.take("failed"); len(got) != 1 || !strings.HasPrefix(got[0], want) {
		t.Errorf("got %q", got)
	}
}

type causeWithStatus int

func (causeWithStatus) Error() string     { return "secret" }
func (c causeWithStatus) StatusCode() int { return int(c) }

func TestEventCauseHoldsNoText(t *testing.T) {
	viaURL := func(err error) error { return &url.Error{Op: "Get", URL: "http://secret", Err: err} }
	for want, err := range map[string]error{
		"":                           nil,
		"circuit open":               errors.Join(errors.New("secret"), resil.ErrCircuitOpen),
		"timed out":                  viaURL(resil.ErrTimeout),
		"status 503":                 fmt.Errorf("secret: %w", causeWithStatus(503)),
		syscall.ECONNREFUSED.Error(): viaURL(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}),
		"*net.DNSError":              viaURL(&net.DNSError{Name: "secret"}),
		"*net.AddrError":             fmt.Errorf("%w: %w", errors.New("secret"), errors.Join(viaURL(&net.AddrError{}), &net.ParseError{})),
		"*errors.errorString":        errors.Join(errors.New("secret"), errors.New("secret")),
	} {
		if got := (resil.Event{Err: err}).Cause(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
