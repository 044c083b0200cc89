package resil_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var (
	errUnwell = errors.New("unwell")
	errAbsent = errors.New("absent")

	namedUnwell = resil.WithError("unwell", errUnwell)
	namedAbsent = resil.WithError("absent", errAbsent)
)

// A rig is a registry with one pipeline, whose instances are all called "p".
type rig struct {
	*testing.T
	reg *resil.Registry
	p   *resil.Pipeline
}

func newRig(t *testing.T, policies ...resil.Policy) *rig {
	t.Helper()
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	return rigOn(t, reg, policies...)
}

func rigOn(t *testing.T, reg *resil.Registry, policies ...resil.Policy) *rig {
	t.Helper()
	p, err := reg.Pipeline("p", policies...)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t, reg, p}
}

// onFakeClock runs a subtest in a bubble, which also fails it if a goroutine is left behind.
func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// eachWayToRun runs a test on the caller's goroutine, and in both ways that leave it.
func eachWayToRun(t *testing.T, test func(t *testing.T, with func(...resil.Policy) *rig)) {
	t.Helper()
	for name, extra := range map[string][]resil.Policy{
		"inline":    {resil.UseBulkhead()},
		"timed":     {resil.UseBulkhead(), resil.UseTimeout("timeoutDuration=1h")},
		"abandoned": {resil.UseBulkhead(), resil.UseTimeout("timeoutDuration=1h", "abandon=true")},
		"pooled":    {resil.UseBulkhead("type=threadpool", "coreThreadPoolSize=25")},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			test(t, func(policies ...resil.Policy) *rig { return newRig(t, slices.Concat(policies, extra)...) })
		})
	}
}

type callee = func(context.Context) (int, error)

func returning(err error) callee {
	return func(context.Context) (int, error) { return 1, err }
}

// taking ignores its context.
func taking(d time.Duration, err error) callee {
	return func(context.Context) (int, error) {
		time.Sleep(d)
		return 1, err
	}
}

func untilDone(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

// counting adds one to n for each call.
func counting(n *int, call callee) callee {
	return func(ctx context.Context) (int, error) {
		*n++
		return call(ctx)
	}
}

func (r *rig) doIn(ctx context.Context, call callee, options ...resil.CallOption) error {
	_, err := resil.DoDetached(ctx, r.p, call, nil, options...)
	return err
}

func (r *rig) do(call callee, options ...resil.CallOption) error {
	return r.doIn(r.Context(), call, options...)
}

// play makes a call for each letter, which succeeds for "s" and fails for "f", and requires that
// none is refused.
func (r *rig) play(outcomes string, options ...resil.CallOption) {
	r.Helper()
	for _, outcome := range outcomes {
		want := map[rune]error{'s': nil, 'f': errUnwell}[outcome]
		r.wantErr(r.do(returning(want), options...), want)
	}
}

// A heldCall is a call in flight, whose callee ignores its context and waits to be told its result.
type heldCall struct {
	entered chan struct{}
	result  chan error
	ended   chan error
}

// hold starts a call, and returns when it can go no further.
func (r *rig) hold(options ...resil.CallOption) *heldCall { return r.holdIn(r.Context(), options...) }

func (r *rig) holdIn(ctx context.Context, options ...resil.CallOption) *heldCall {
	h := &heldCall{make(chan struct{}, 1), make(chan error, 1), make(chan error, 1)}
	r.Cleanup(func() { close(h.result) })
	go func() {
		h.ended <- r.doIn(ctx, func(context.Context) (int, error) {
			h.entered <- struct{}{}
			return 1, <-h.result
		}, options...)
	}()
	synctest.Wait()
	return h
}

func (h *heldCall) running() bool { return len(h.entered) > 0 }

// finish lets the callee return err, and returns what the caller got.
func (h *heldCall) finish(err error) error {
	h.result <- err
	defer synctest.Wait()
	return <-h.ended
}

func (r *rig) deadlineIn(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), d)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) cancelledIn(d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(r.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

func (r *rig) breaker() *resil.CircuitBreaker {
	r.Helper()
	cb, err := r.reg.CircuitBreaker("p")
	r.wantErr(err, nil)
	return cb
}

func (r *rig) snapshot(kinds ...resil.Kind) *resil.Snapshot {
	r.Helper()
	for _, s := range r.reg.Snapshots() {
		if slices.Contains(kinds, s.Kind) && s.Name == "p" && s.Scope == "" {
			return &s
		}
	}
	r.Fatalf("no snapshot of %v", kinds)
	return nil
}

func (r *rig) slots() resil.BulkheadMetrics {
	r.Helper()
	return r.snapshot(resil.KindBulkhead, resil.KindThreadPool).Bulkhead
}

func (r *rig) reload(policies ...resil.Policy) {
	r.Helper()
	cfg, err := resil.NewConfig(policies...)
	r.wantErr(err, nil)
	r.wantErr(r.reg.Reload(cfg), nil)
}

// wantErr requires that err matches each target. A nil target asks for no error.
func (r *rig) wantErr(err error, targets ...error) {
	r.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			r.Fatalf("error %v, want %v", err, target)
		}
	}
}

func (r *rig) wantState(want resil.State) {
	r.Helper()
	wantSame(r.T, "state", r.breaker().State(), want)
}

// wantVerdicts checks how the calls that the breaker admitted have ended.
func (r *rig) wantVerdicts(successful, failed, neutral uint64) {
	r.Helper()
	totals := r.snapshot(resil.KindCircuitBreaker).Totals
	wantSame(r.T, "successful, failed and neutral calls",
		[3]uint64{totals.Successful.Count, totals.Failed.Count, totals.Ignored.Count}, [3]uint64{successful, failed, neutral})
}

// wantAfter requires that a call takes exactly d, and returns an error that matches the targets.
func (r *rig) wantAfter(d time.Duration, call func() error, targets ...error) {
	r.Helper()
	start := time.Now()
	r.wantErr(call(), targets...)
	wantSame(r.T, "time taken", time.Since(start), d)
}

func wantSame[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantMention(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("error %v, want one that mentions %q", err, word)
		}
	}
}

// A transcript gathers lines from any goroutine.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (tr *transcript) Write(line []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.lines = append(tr.lines, string(line))
	return len(line), nil
}

// take returns the lines since it was last called.
func (tr *transcript) take() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	text := strings.Join(tr.lines, ", ")
	tr.lines = nil
	return text
}

func (r *rig) events(types ...resil.EventType) *transcript {
	tr := new(transcript)
	r.reg.Subscribe(func(_ context.Context, e resil.Event) {
		if e.Type == resil.EventStateTransition {
			fmt.Fprintf(tr, "%v>%v", e.From, e.To)
		} else {
			fmt.Fprintf(tr, "%v %v", e.Kind, e.Type)
		}
	}, types...)
	return tr
}

func captureLog(t *testing.T) *transcript {
	tr, old := new(transcript), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(tr, nil)))
	t.Cleanup(func() { slog.SetDefault(old) })
	return tr
}

// twitchy is a breaker that opens for 10s at one failure, and lets one probe decide.
func twitchy(pairs ...string) resil.Policy {
	return resil.UseCircuitBreaker(append(pairs,
		"slidingWindowSize=1", "permittedNumberOfCallsInHalfOpenState=1", "waitDurationInOpenState=10s")...)
}

// pastOpenWait is the first instant at which a twitchy breaker admits a probe.
const pastOpenWait = 10*time.Second + 1
