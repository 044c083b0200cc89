package resilhttp

import (
	"encoding/json"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/resilgen/resilgen/runtime/resil"
)

// HandlerOption configures [Handler].
type HandlerOption func(*handlerOptions)

type handlerOptions struct {
	authorize                      func(*http.Request) bool
	keys, errorMessages, successes bool
}

// WithAuthorizer lets the requests for which allow returns true force a breaker open, disable it or
// close it. Without it none may. A browser's cross-site request is refused before allow is asked.
func WithAuthorizer(allow func(*http.Request) bool) HandlerOption {
	return func(o *handlerOptions) { o.authorize = allow }
}

// WithKeys serves the values of key=, which are arguments of calls and may be private.
func WithKeys() HandlerOption { return func(o *handlerOptions) { o.keys = true } }

// WithErrorMessages serves the text of errors, which often holds URLs, queries and backends'
// answers. Without it an error is described by [resil.Event.Cause].
func WithErrorMessages() HandlerOption { return func(o *handlerOptions) { o.errorMessages = true } }

// WithSuccessEvents keeps and streams the events of healthy calls too, as Actuator does. Each such
// event then costs its call a clock reading and its instance's lock.
func WithSuccessEvents() HandlerOption { return func(o *handlerOptions) { o.successes = true } }

// Handler serves the registry to operators, in the JSON shapes of Resilience4j's Actuator
// endpoints. Mount it under any prefix, with or without http.StripPrefix:
//
//	GET  /                                a live status page
//	GET  /health                          200, or 503 while an instance that may fail it is refusing
//	GET  /circuitbreakers[/name]          states and windows
//	POST /circuitbreakers/name            {"updateState":"FORCE_OPEN"}, DISABLE or CLOSE
//	GET  /retries, /ratelimiters, ...     the names of each kind
//	GET  /retryevents[/name[/type]], ...  recent events of each kind
//	GET  /streamcircuitbreakerevents[/name[/type]], /hystrixstreamcircuitbreakerevents[...]
//
// It asks no one who reads it for credentials. It keeps events from the moment it is made, at no
// cost to healthy calls, and runs no goroutine. A nil reg means [resil.Default].
func Handler(reg *resil.Registry, options ...HandlerOption) http.Handler {
	var o handlerOptions
	for _, option := range options {
		option(&o)
	}
	h := &handler{handlerOptions: o, reg: reg, history: newHistory(reg, o)}
	// The subscription refers to the history only, so it can end with the handler.
	unsubscribe := reg.Subscribe(h.history.record, o.eventTypes()...)
	runtime.AddCleanup(h, func(unsubscribe func()) { unsubscribe() }, unsubscribe)
	return h
}

type handler struct {
	handlerOptions
	reg       *resil.Registry
	history   *history
	streams   atomic.Int32
	shutdowns sync.Map // *http.Server to a channel that is closed when it shuts down
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	target, args := route(r)
	switch {
	case target == nil:
		writeError(w, http.StatusNotFound, "there is no such endpoint; the address of the status page ends in a slash")
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		target.get(h, w, r, args)
	case target.post == nil || len(args) == 0:
		w.Header().Set("Allow", "GET, HEAD")
		writeError(w, http.StatusMethodNotAllowed, "this endpoint can only be read")
	case r.Method == http.MethodPost:
		target.post(h, w, r, args)
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		writeError(w, http.StatusMethodNotAllowed, "this endpoint takes GET or POST")
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has left.
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, struct {
		Status  int    `json:"status"`
		Error   string `json:"error"`
		Message string `json:"message"`
	}{status, http.StatusText(status), message})
}
