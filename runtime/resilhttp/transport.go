package resilhttp

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/resilgen/resilgen/runtime/internal/fault"
	"github.com/resilgen/resilgen/runtime/internal/sending"
	"github.com/resilgen/resilgen/runtime/resil"
)

// Transport is an http.RoundTripper that takes every request through a pipeline.
//
// Policies see each status as [Check] classifies it, but the caller gets what any RoundTripper
// gives: a response whatever its status, or an error if there is no response, as when a policy
// refuses the last attempt. Responses that a retry or a hedge discards are closed. A timeout bounds
// the wait for the header, and leaves the body readable. A request that net/http will not send, or
// whose own body cannot be read, is not retried and is neutral to a breaker.
type Transport struct {
	next       http.RoundTripper
	pipeline   *resil.Pipeline
	keys       []RequestKey
	repeatable func(*http.Request) bool
}

// TransportOption configures [NewTransport].
type TransportOption interface{ applyTo(*Transport) }

type repeatRule func(*http.Request) bool

func (r repeatRule) applyTo(t *Transport) { t.repeatable = r }

// RepeatWhen replaces [Idempotent] as the rule for which requests may be retried or hedged.
func RepeatWhen(safe func(*http.Request) bool) TransportOption { return repeatRule(safe) }

// Idempotent reports whether sending req twice does no more than sending it once: its method is
// GET, HEAD, OPTIONS, TRACE, PUT or DELETE, or it has the header Idempotency-Key or X-Idempotency-Key,
// which may be set to nil so as not to be sent.
func Idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return hasIdempotencyKey(req.Header)
}

// hasIdempotencyKey takes a key with no values for one, as net/http does: it marks the request and
// is not sent. An empty value is a key that someone forgot to fill in.
func hasIdempotencyKey(h http.Header) bool {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := h[name]; ok && (len(values) == 0 || values[0] != "") {
			return true
		}
	}
	return false
}

// NewTransport returns a transport that sends requests through p to next, or to
// http.DefaultTransport if next is nil. Each policy that says "key=host" has an instance for each
// host. Only [Idempotent] requests are sent more than once, and only if they have no body or a GetBody.
func NewTransport(next http.RoundTripper, p *resil.Pipeline, options ...TransportOption) *Transport {
	if next == nil {
		next = http.DefaultTransport
	}
	t := &Transport{next: next, pipeline: p, repeatable: Idempotent}
	for _, option := range options {
		option.applyTo(t)
	}
	t.keys = append(t.keys, KeyFrom("host", host)) // Last, since the first key of a name wins.
	return t
}

// host spells equal hosts alike.
func host(req *http.Request) string {
	if req.URL == nil {
		return ""
	}
	defaultPort := ":80"
	if req.URL.Scheme == "https" {
		defaultPort = ":443"
	}
	return strings.ToLower(strings.TrimSuffix(req.URL.Host, defaultPort))
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := &exchange{next: t.next, replay: Replay{request: req}, trace: sending.Trace{Context: req.Context()}}
	defer x.replay.Finish()
	options := append(make([]resil.CallOption, 0, 4), x.replay.option(t.repeatable))
	resp, err := resil.DoDetached(&x.trace, t.pipeline, x.attempt, nil, appendKeys(options, t.keys, req)...)
	x.delivered.Store(true)
	if resp != nil {
		return resp, nil
	}
	if req.Response != nil && resil.NeverSent(err) { // This request follows a redirect, so one before it was sent.
		reading := fault.Read(err)
		reading.Unsent = false
		err = fault.With(err, reading)
	}
	return nil, err
}

// An exchange is what the attempts of one request share.
type exchange struct {
	next      http.RoundTripper
	replay    Replay
	delivered atomic.Bool
	// net/http itself sends some requests again when their connection breaks, so a failure to dial
	// does not prove that nothing was sent.
	trace sending.Trace
}

// attempt returns a bad status as both a response and an error. The pipeline closes the response if
// it tries again, and otherwise hands it back.
func (x *exchange) attempt(ctx context.Context) (*http.Response, error) {
	req, err := x.replay.Request(ctx)
	if err != nil {
		return nil, err
	}
	upload := watchUpload(req)
	resp, err := x.next.RoundTrip(req)
	if err != nil {
		return nil, x.explain(err, upload)
	}
	if resp == nil {
		return nil, nil
	}
	err = Check(resp)
	if err != nil && resp.ProtoMajor == 1 && resp.Body != nil && resp.ContentLength != 0 && resp.ContentLength < longestDrain {
		resp.Body = &drainingBody{resp.Body, &x.delivered}
	}
	return resp, err
}

// explain returns the error of an attempt, marked if the transport knows more than the error says.
func (x *exchange) explain(err error, upload *upload) error {
	reading := fault.ReadRoundTrip(err)
	if upload.caused(err) {
		reading = fault.Reading{Class: fault.Invalid}
	}
	if reading.Unsent = reading.Unsent && !x.trace.MaybeSent(); reading == fault.Read(err) {
		return err
	}
	return fault.With(err, reading)
}

// CloseIdleConnections passes on the call that http.Client makes.
func (t *Transport) CloseIdleConnections() {
	if next, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}
