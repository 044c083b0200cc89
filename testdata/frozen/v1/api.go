// Package shapes has a method for each shape of generated code, and tests of what each does.
package shapes

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// ErrMissing is a business error.
var ErrMissing = errors.New("missing")

var errFlaky = errors.New("flaky")

func isFlaky(err error) bool                    { return errors.Is(err, errFlaky) }
func isEmpty(s string) bool                     { return s == "" }
func hourly(int, error) time.Duration           { return time.Hour }
func atOnce(resil.Counts) bool                  { return true }
func guess(context.Context, error) (int, error) { return -1, nil }

type tenantKey struct{}

func tenant(ctx context.Context) string {
	name, _ := ctx.Value(tenantKey{}).(string)
	return name
}

// Pinger is embedded in Store.
type Pinger interface {
	//resil:circuitbreaker tripWhen=atOnce
	Ping() error
}

// Store has the shapes of Do and DoWithFallback.
//
//resil:ignore=ErrMissing
type Store interface {
	Pinger
	//resil:retry
	//resil:circuitbreaker name=store consecutiveFailures=3
	//resil:ratelimit limitForPeriod=1000000
	//resil:bulkhead
	//resil:fallback=Replica
	Get(ctx context.Context, id string) (string, error)
	//resil:retry maxAttempts=2
	//resil:fallback=Stale
	Replica(ctx context.Context, id string) (string, error)
	Stale(ctx context.Context, id string, cause error) (string, error)
	//resil:retry
	//resil:throttle
	Page(ctx context.Context, after int) (first string, total int, err error)
	//resil:fallback func=guess
	Count(ctx context.Context) (int, error)
	//resil:retry retryErrors=isFlaky,*io/fs.PathError,io.EOF resultPredicate=isEmpty intervalBiFunction=hourly
	Poll(ctx context.Context) (string, error)
	//resil:circuitbreaker key=to.Host consecutiveFailures=1
	Send(ctx context.Context, to *url.URL) error
	//resil:retry
	Put(ctx context.Context, body io.ReadSeeker) (string, error)
	//resil:retry maxAttempts=10 waitDuration=400ms
	//resil:timeout timeoutDuration=1s
	//resil:order=timeout
	Bounded(ctx context.Context) error
	Name() string
}

// Detached has the shapes of DoDetached.
type Detached interface {
	//resil:timeout abandon=true
	//resil:fallback=Spare
	Hang() (int, string, error)
	Spare() (int, string, error)
	//resil:bulkhead type=threadpool
	Pooled(ctx context.Context) (string, error)
	//resil:hedge delay=10ms
	Hedged(ctx context.Context) (string, error)
}

// Transport replays requests.
//
//resil:retry
//resil:timeout
//resil:circuitbreaker name=transport
type Transport interface {
	http.RoundTripper
}

// Catalog is cached.
type Catalog[T any] interface {
	//resil:cache ttl=1m scope=tenant clone=slices.Clone
	//resil:retry maxAttempts=2
	//resil:fallback=Empty
	List(ctx context.Context, shelf string) (items []T, total int, err error)
	Empty(ctx context.Context, shelf string) ([]T, int, error)
}

// Fleet is balanced.
//
//resil:balance
type Fleet interface {
	//resil:retry maxAttempts=2
	Ask(ctx context.Context) (string, error)
	Once(ctx context.Context) (string, error)
	Name() string
}

// Spares is balanced, and falls back to a method with no directives.
//
//resil:balance
type Spares interface {
	//resil:fallback=Spare
	Part(ctx context.Context) (string, error)
	Spare(ctx context.Context) (string, error)
}

// Prober may leave attempts running, and the request stays the caller's.
type Prober interface {
	//resil:hedge
	Probe(req *http.Request) (int, error)
}
