package shapes

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var errDown = errors.New("down")

// backend implements every interface. It logs its calls, and answers them from a script.
type backend struct {
	name   string
	quiet  bool
	mu     sync.Mutex
	calls  []string
	script map[string][]error // the errors of a method's next calls
}

func failing(method string, errs ...error) *backend {
	return &backend{script: map[string][]error{method: errs}}
}

func (b *backend) call(method string, notes ...string) (err error) {
	if b.quiet {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls = append(append(b.calls, method), notes...)
	if errs := b.script[method]; len(errs) > 0 {
		err, b.script[method] = errs[0], errs[1:]
	}
	return err
}

func (b *backend) expect(t *testing.T, calls ...string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.calls, calls) {
		t.Errorf("the backend saw %q, want %q", b.calls, calls)
	}
	b.calls = nil
}

func (b *backend) Name() string                                     { return b.name }
func (b *backend) Ping() error                                      { return b.call("Ping") }
func (b *backend) Get(_ context.Context, id string) (string, error) { return id, b.call("Get") }
func (b *backend) Replica(context.Context, string) (string, error) {
	return "replica", b.call("Replica")
}
func (b *backend) Count(context.Context) (int, error)         { return 1, b.call("Count") }
func (b *backend) Bounded(context.Context) error              { return errors.Join(errDown, b.call("Bounded")) }
func (b *backend) Send(context.Context, *url.URL) error       { return b.call("Send") }
func (b *backend) Spare() (int, string, error)                { return 2, "spare", b.call("Spare") }
func (b *backend) Pooled(ctx context.Context) (string, error) { return tenant(ctx), b.call("Pooled") }
func (b *backend) Ask(context.Context) (string, error)        { return b.name, b.call("Ask") }
func (b *backend) Once(context.Context) (string, error)       { return b.name, b.call("Once") }

func (b *backend) Stale(_ context.Context, id string, cause error) (string, error) {
	return id + " after " + cause.Error(), b.call("Stale")
}

func (b *backend) Page(_ context.Context, after int) (string, int, error) {
	return "first", after + 1, b.call("Page")
}

func (b *backend) Poll(context.Context) (string, error) { return b.name, b.call("Poll") }

func (b *backend) Put(_ context.Context, body io.ReadSeeker) (string, error) {
	text, _ := io.ReadAll(body)
	return string(text), b.call("Put", string(text))
}

func (b *backend) Hang() (int, string, error) {
	time.Sleep(time.Minute)
	return 1, "late", nil
}

// Hedged hangs on the calls that the script fails.
func (b *backend) Hedged(ctx context.Context) (string, error) {
	if b.call("Hedged") != nil {
		<-ctx.Done()
	}
	return "hedged", ctx.Err()
}

func (b *backend) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	text, _ := io.ReadAll(req.Body)
	if _, ok := req.Context().Deadline(); !ok && req.Context().Done() == nil {
		return nil, errors.New("the request cannot be stopped")
	}
	if err := b.call("RoundTrip", string(text), tenant(req.Context())); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (b *backend) List(ctx context.Context, shelf string) ([]string, int, error) {
	return []string{tenant(ctx), shelf}, 2, b.call("List")
}

func (b *backend) Empty(context.Context, string) ([]string, int, error) {
	return nil, -1, b.call("Empty")
}

func registry(t *testing.T) *resil.Registry {
	t.Helper()
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	return reg
}

// must passes on a value that came without an error.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func as(name string) context.Context {
	return context.WithValue(context.Background(), tenantKey{}, name)
}
