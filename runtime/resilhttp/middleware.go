package resilhttp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Middleware returns server middleware that takes every request through p. It answers a rate
// limiter's refusal with 429, and any other refusal with 503.
//
// The handler runs on the request's goroutine and at most once, whatever retry p has. A 5xx that it
// writes, or a panic, is a failure; a 4xx is neutral, so that no client can open the breaker for
// the others. A timeout ends the request's context, and answers 503 if the handler then returns
// with nothing written. It is an error if p hedges, abandons or has a thread pool, since a
// ResponseWriter cannot be shared or outlive its request.
func Middleware(p *resil.Pipeline, keys ...RequestKey) (func(http.Handler) http.Handler, error) {
	// A call whose context has ended touches no policy, but still learns whether Do can run p.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := resil.Do(ended, p, func(context.Context) (struct{}, error) { return struct{}{}, nil })
	if !errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("resilhttp: middleware cannot hedge, abandon or use a thread pool: %w", err)
	}
	return func(next http.Handler) http.Handler { return &guard{next, p, keys} }, nil
}

type guard struct {
	next     http.Handler
	pipeline *resil.Pipeline
	keys     []RequestKey
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	watched := &watchedWriter{ResponseWriter: w}
	options := appendKeys(append(make([]resil.CallOption, 0, 4), once), g.keys, r)
	_, err := resil.Do(r.Context(), g.pipeline, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, g.serve(ctx, watched, r)
	}, options...)
	if err != nil && watched.status == 0 {
		refuse(w, r, err)
	}
}

// serve runs the handler and returns what its answer says of the server.
func (g *guard) serve(ctx context.Context, w *watchedWriter, r *http.Request) error {
	inner := r.WithContext(ctx)
	// The server removes the temporary files of the form that it finds on its own request, and
	// outer middleware reads the pattern there.
	defer func() { r.MultipartForm, r.Pattern = inner.MultipartForm, inner.Pattern }()
	g.next.ServeHTTP(w, inner)
	switch {
	case w.status == 0:
		return ctx.Err()
	case w.status >= http.StatusInternalServerError:
		return &StatusError{code: w.status}
	case w.status >= http.StatusBadRequest:
		return clientFault{&StatusError{code: w.status}}
	}
	return nil
}

// clientFault is a 4xx as its own server sees it, where even 408 and 429 are no failure.
type clientFault struct{ status *StatusError }

func (f clientFault) Error() string { return f.status.Error() }
func (f clientFault) Unwrap() error { return f.status }
func (clientFault) Business() bool  { return true }

// refuse answers for a handler that did not. The client is told no instance's name.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, resil.ErrRateLimited):
		status = http.StatusTooManyRequests
	case errors.Is(err, resil.ErrCircuitOpen), errors.Is(err, resil.ErrBulkheadFull), errors.Is(err, resil.ErrThrottled),
		errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
	default:
		status = http.StatusInternalServerError
		slog.ErrorContext(r.Context(), "resilhttp: the middleware's pipeline cannot run", "error", err)
	}
	// The handler may have prepared these for an answer that it never gave.
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Del("Etag")
	w.Header().Del("Last-Modified")
	http.Error(w, http.StatusText(status), status)
}

// watchedWriter notes the status of an answer, and keeps the abilities of the writer inside it.
type watchedWriter struct {
	http.ResponseWriter
	status int // 0 until the answer has begun
}

func (w *watchedWriter) begin(status int) {
	if w.status == 0 {
		w.status = status
	}
}

func (w *watchedWriter) WriteHeader(status int) {
	w.ResponseWriter.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.begin(status)
	}
}

func (w *watchedWriter) Write(b []byte) (int, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriter.Write(b)
}

// ReadFrom keeps the server's sendfile within reach of io.Copy.
func (w *watchedWriter) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begin(http.StatusOK)
	}
	return n, err
}

func (w *watchedWriter) Flush() { _ = w.FlushError() }

func (w *watchedWriter) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if !errors.Is(err, http.ErrNotSupported) {
		w.begin(http.StatusOK)
	}
	return err
}

func (w *watchedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffers, err
}

func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
