package resil

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/backoff"
	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/latency"
	"github.com/resilgen/resilgen/runtime/internal/window"
)

type breakerSpec struct {
	config         breaker.Config
	slowAfter      time.Duration
	record, ignore errorList
	result         configuredResult
	shared         bool
}

func newBreakerSpec(v settings.Values, code code) *breakerSpec {
	s := &breakerSpec{
		config: breaker.Config{
			FailureRate:   float32(v.Float("failureRateThreshold")),
			SlowRate:      float32(v.Float("slowCallRateThreshold")),
			Timed:         v.Text("slidingWindowType") == "TIME_BASED",
			Size:          v.Int("slidingWindowSize"),
			Minimum:       v.Int("minimumNumberOfCalls"),
			Probes:        v.Int("permittedNumberOfCallsInHalfOpenState"),
			Consecutive:   v.Int("consecutiveFailures"),
			Wait:          backoff.From(v, "waitDurationInOpenState", "exponentialMaxWaitDurationInOpenState"),
			AutoHalfOpen:  v.Bool("automaticTransitionFromOpenToHalfOpenEnabled"),
			MaxHalfOpen:   v.Duration("maxWaitDurationInHalfOpenState"),
			AfterHalfOpen: breaker.State(v.Int("transitionToStateAfterWaitDuration")),
			Initial:       breaker.State(v.Int("initialState")),
		},
		slowAfter: v.Duration("slowCallDurationThreshold"),
		record:    code.errors("recordErrors", "recordFailurePredicate"),
		ignore:    code.errors("ignoreErrors", "ignoreExceptionPredicate"),
		result:    newConfiguredResult(v, code, "recordResultPredicate"),
		shared:    isShared(v),
	}
	if rule := code.one("tripWhen").trip; rule != nil {
		s.config.Trip = func(c window.Counts, consecutive int64) bool { return rule(newCounts(c, consecutive)) }
	}
	return s
}

func (s *breakerSpec) create(id identity) instance {
	cb := &CircuitBreaker{identity: id}
	cb.spec.Store(s)
	initial := s.config.Initial
	if id.perKey {
		if forced := id.group.base.(*CircuitBreaker).State(); forced.manual() || State(initial).manual() {
			initial = breaker.State(forced)
		}
	}
	cb.machine.Init(&s.config, initial, id.clock, (*breakerObserver)(cb))
	cb.share(s)
	return cb
}

func (s *breakerSpec) update(in instance) {
	cb := in.(*CircuitBreaker)
	cb.spec.Store(s)
	cb.machine.Configure(&s.config)
	cb.share(s)
}

// unlisted is the judgement of a pipeline without a circuit breaker.
var unlisted breakerSpec

// breakerSpec returns the settings by which the pipeline's breaker judges calls.
func (p *Pipeline) breakerSpec() *breakerSpec {
	if g := p.members[KindCircuitBreaker].group; g != nil {
		return g.base.(*CircuitBreaker).spec.Load()
	}
	return &unlisted
}

// CircuitBreaker refuses calls to a backend that keeps failing, and probes for its recovery.
type CircuitBreaker struct {
	machine breaker.Breaker
	spec    atomic.Pointer[breakerSpec]
	identity
	shared   link[share.Breaker]
	history  latency.History
	refusals timedRefusals
	// longestTried is the most time that a failed call has run out of, or that a call which closed the breaker had.
	longestTried atomic.Int64
	// alone stands, in reports of trouble, for the calls that use Acquire. Only a base has one.
	alone atomic.Pointer[Pipeline]
}

// CircuitBreaker returns the breaker with the given name, creating it from the settings if need be.
func (r *Registry) CircuitBreaker(name string) (*CircuitBreaker, error) {
	return instanceOf[*CircuitBreaker](r, settings.CircuitBreaker, name)
}

// ForKey returns the breaker that serves one value of key=. Do not keep it: an idle one may be evicted.
func (cb *CircuitBreaker) ForKey(key string) *CircuitBreaker {
	// This takes extra room, so that a key can be set by hand while all the others are open.
	g, key := cb.group, storedKey(key)
	if held := g.pin(key, 2); held.entry != nil {
		defer held.release()
		return held.entry.Value.(*CircuitBreaker)
	}
	unused := g.newEntry(key).Value.(*CircuitBreaker)
	unused.retire()
	return unused
}

// State returns the current state. An open breaker whose wait is over stays open until a call comes.
func (cb *CircuitBreaker) State() State { return State(cb.machine.State()) }

// Metrics reads the state and the window.
func (cb *CircuitBreaker) Metrics() BreakerMetrics {
	var s Snapshot
	cb.addTo(&s)
	return s.Breaker
}

// TransitionTo moves the breaker by hand; moving to the current state restarts it. As in
// Resilience4j it refuses to go from CLOSED to HALF_OPEN, and from METRICS_ONLY to OPEN or HALF_OPEN.
// On the breaker that the registry returns, it moves those of all keys too.
func (cb *CircuitBreaker) TransitionTo(state State) error {
	if from, ok := cb.machine.Transition(breaker.State(state)); !ok {
		return cb.group.def.id.errorf("cannot go from %s to %s", from, state)
	}
	cb.eachKey(func(key *CircuitBreaker) { key.machine.Follow(breaker.State(state), false) })
	return nil
}

// Reset closes the breaker and empties its window. On the breaker that the registry returns, it
// resets those of all keys too.
func (cb *CircuitBreaker) Reset() {
	cb.machine.Reset()
	cb.eachKey(func(key *CircuitBreaker) { key.machine.Follow(breaker.Closed, true) })
}

func (cb *CircuitBreaker) eachKey(visit func(*CircuitBreaker)) {
	if !cb.perKey {
		for _, e := range cb.group.byKey.Entries() {
			visit(e.Value.(*CircuitBreaker))
		}
	}
}

func (cb *CircuitBreaker) admit(ctx context.Context, f *frame) (breaker.Permit, error) {
	permit, ok := cb.machine.Admit()
	if ok {
		return permit, nil
	}
	f.origin = fromBreaker
	if cb.perKey {
		cb.totals.refused.Add(1) // The base's refusals are read from its machine, which counts them anyway.
	}
	if cb.events.wants(EventNotPermitted) && State(permit.State()) != StateForcedOpen {
		cb.emit(ctx, Event{Type: EventNotPermitted})
	}
	if permit.State() == breaker.Open {
		return permit, cb.refusals.until(&cb.identity, permit.LiftsAt())
	}
	return permit, cb.group.refusal
}

// try raises longestTried to d, and reports whether it was less.
func (cb *CircuitBreaker) try(d time.Duration) bool {
	for longest := cb.longestTried.Load(); longest < int64(d); longest = cb.longestTried.Load() {
		if cb.longestTried.CompareAndSwap(longest, int64(d)) {
			return true
		}
	}
	return false
}

var verdictEvents = [...]EventType{succeeded: EventSuccess, failed: EventError, neutral: EventIgnoredError, doubted: EventError}

// finish ends an admitted call. Its event comes before that of any transition it causes.
func (cb *CircuitBreaker) finish(ctx context.Context, permit breaker.Permit, start, end time.Duration, outcome verdict, err error) {
	if State(permit.State()) == StateDisabled {
		return
	}
	took := end - start
	if t := verdictEvents[outcome]; cb.events.wants(t) {
		cb.emit(ctx, Event{Type: t, Duration: took, Err: err})
	}
	switch slow := took > cb.spec.Load().slowAfter; outcome {
	case succeeded:
		cb.totals.successful.Add(took)
		cb.machine.Succeed(permit, end, slow)
	case failed:
		cb.totals.failed.Add(took)
		cb.machine.Record(permit, end, true, slow)
	case doubted:
		cb.totals.failed.Add(took)
		cb.machine.RecordDoubtful(permit, end, slow)
	case neutral:
		cb.totals.ignored.Add(took)
		cb.machine.Release(permit)
	}
}

// breakerObserver keeps Changed out of CircuitBreaker's exported methods.
type breakerObserver CircuitBreaker

func (o *breakerObserver) Changed(c breaker.Change) {
	o.group.scope.use()
	o.announce(c)
}

// announce turns a change of a breaker's machine into events.
func (id *identity) announce(c breaker.Change) {
	ctx := context.Background()
	if c.FailureRate {
		id.note(ctx, EventFailureRateExceeded)
	}
	if c.TooSlow {
		id.note(ctx, EventSlowCallRateExceeded)
	}
	if c.From != c.To {
		id.emit(ctx, Event{Type: EventStateTransition, From: State(c.From), To: State(c.To)})
	}
	if c.Reset {
		id.note(ctx, EventReset)
	}
}

func (cb *CircuitBreaker) retire() {
	cb.machine.Retire()
	cb.shared.close()
}

func (cb *CircuitBreaker) worth() keyed.Worth {
	status := cb.machine.Status()
	anew := State(cb.spec.Load().config.Initial) // the state in which the breaker would come back
	if cb.perKey {
		anew = cb.group.base.(*CircuitBreaker).State()
	}
	switch state := State(status.State); {
	case state.manual() || anew.manual():
		if state != anew {
			return keyed.Fixed
		}
	case state == StateOpen && status.OpenFor >= 0:
		return keyed.Busy
	case state != StateClosed:
		return keyed.Spent
	case !status.Clean():
		return keyed.Used
	}
	return keyed.Blank
}

func (cb *CircuitBreaker) addTo(s *Snapshot) {
	if !cb.perKey {
		s.Totals.Refused += uint64(cb.machine.Refused())
	}
	s.addBreaker(cb.machine.Status())
}
