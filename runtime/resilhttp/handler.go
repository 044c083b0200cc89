package resilhttp

import (
	"net/http"
	"runtime"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp/internal/actuator"
	"github.com/resilgen/resilgen/runtime/resilhttp/internal/site"
	"github.com/resilgen/resilgen/runtime/resilhttp/internal/statuspage"
)

// HandlerOption configures [Handler].
type HandlerOption func(*handlerOptions)

type handlerOptions site.Options

// WithAuthorizer lets the requests for which allow returns true force a breaker open, disable it or
// close it. Without it none may. A browser's cross-site request is refused before allow is asked.
func WithAuthorizer(allow func(*http.Request) bool) HandlerOption {
	return func(o *handlerOptions) { o.Authorize = allow }
}

// WithKeys serves the values of key=, which are arguments of calls and may be private.
func WithKeys() HandlerOption { return func(o *handlerOptions) { o.Keys = true } }

// WithErrorMessages serves the text of errors, which often holds URLs, queries and backends'
// answers. Without it an error is described by [resil.Event.Cause].
func WithErrorMessages() HandlerOption { return func(o *handlerOptions) { o.ErrorMessages = true } }

// WithSuccessEvents keeps and streams the events of healthy calls too, as Actuator does. Each such
// event then costs its call a clock reading and its instance's lock.
func WithSuccessEvents() HandlerOption { return func(o *handlerOptions) { o.Successes = true } }

// Handler serves the registry to operators, in the JSON shapes of Resilience4j's Actuator
// endpoints. Mount it under any prefix, with or without http.StripPrefix:
//
//	GET  /                                a live status page
//	GET  /health                          200, or 503 while an instance that may fail it is refusing
//	GET  /health/liveness, /health/readiness, /health/circuitBreakers, /health/rateLimiters
//	GET  /circuitbreakers[/name]          states and windows
//	POST /circuitbreakers/name            {"updateState":"FORCE_OPEN"}, DISABLE or CLOSE
//	GET  /retries, /ratelimiters, ...     the names of each kind
//	GET  /retryevents[/name[/type]], ...  recent events of each kind
//	GET  /streamcircuitbreakerevents[/name[/type]], /hystrixstreamcircuitbreakerevents[...]
//
// Each instance keeps its last eventConsumerBufferSize events, and gives them oldest first. A
// breaker with keys shows their sum and their worst state.
//
// A slash in a name is %2F, and an instance in a scope is name@scope. If a breaker called x@eu
// exists beside x in the scope eu, write x@eu?scope= or x?scope=eu. With a router other than
// http.ServeMux, strip a prefix that holds an endpoint's name, such as /health/. The shapes of the
// page's own status.json and instance.json are not stable.
//
// At most 100 streams are open at once, and one that falls 1,024 events behind gets a "dropped" event
// with the number that it lost. The page keeps 50 ended incidents for a dependency and 5,000 in all,
// and says when it has merged or dropped some.
//
// It asks no one who reads it for credentials. It keeps incidents and events from the moment it is
// made, at no cost to healthy calls. A timer reads the registry's counters every two seconds, for as
// long as the handler is in use. A nil reg means [resil.Default].
func Handler(reg *resil.Registry, options ...HandlerOption) http.Handler {
	var o handlerOptions
	for _, option := range options {
		option(&o)
	}
	router := &site.Router{Endpoints: map[string]*site.Endpoint{}}
	// The registry does not refer to the router, so the recording can end with it.
	run := func(stop func()) { stop() }
	runtime.AddCleanup(router, run, actuator.Mount(router, reg, site.Options(o)))
	runtime.AddCleanup(router, run, statuspage.Mount(router, reg, site.Options(o)))
	return router
}
