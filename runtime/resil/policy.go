package resil

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/suggest"
)

// Policy is one part of a [Pipeline]: the Go form of one annotation. It is a description, and may
// be used for any number of pipelines. A mistake in it is reported when a pipeline is built.
//
// Settings are written "key=value", as in an annotation. A policy without "name=" uses the
// instance that has the pipeline's name.
type Policy struct {
	role   role
	policy settings.Policy
	values settings.Values
	code   map[string]Named
	errors []Named
	order  []settings.Policy
	// owner and implied are the package and the instance name of an inherited policy.
	owner, implied string
	known          knownTypes
	err            error
}

type role uint8

const (
	roleNone role = iota
	roleGuard
	roleIgnore
	roleOrder
	roleAsFallback
	roleFallbackOn
	roleStreamMethod
	roleNoStreamMethod
)

// UseCircuitBreaker stops calling a backend that keeps failing.
func UseCircuitBreaker(pairs ...string) Policy { return use(settings.CircuitBreaker, pairs) }

// UseRetry repeats a call that failed.
func UseRetry(pairs ...string) Policy { return use(settings.Retry, pairs) }

// UseRateLimiter bounds the calls in each period.
func UseRateLimiter(pairs ...string) Policy { return use(settings.RateLimiter, pairs) }

// UseTimeout bounds how long a call takes. With "abandon=true" it needs [DoDetached].
func UseTimeout(pairs ...string) Policy { return use(settings.TimeLimiter, pairs) }

// UseBulkhead bounds the calls in flight. With "type=threadpool" it needs [DoDetached].
//
// A pooled call into the same pool runs on its caller's worker, and one into a pool that is waiting
// for this one gets an extra worker or is refused. That holds for calls on the worker's goroutine,
// and for any that have its context.
//
// A worker can also wait for a queued call through a goroutine that does not have its context. So a
// queue may stand still only for maxStallDuration. The pool then grows to its maximum. If it is
// there already, it refuses the calls that have no deadline, queued or new, until a worker comes
// free. The error matches [ErrBulkheadFull] and [ErrPoolStalled], and [EventCallRejected] carries it.
//
// By default that time is never less than ten times the pool's longest call so far. Otherwise it is:
//
//   - a minute or two, if each worker is blocked while a goroutine that it started waits in a queue that
//     cannot move. To find that out, a pool that stands still takes a dump of all goroutines after a
//     minute, and again each time the wait has doubled;
//   - for any other queue, whose calls may just be long, 6 hours in a new pool, 3 after one call has
//     ended, 2 after two, and so on down to 10 minutes. A pool for one key is new again after it has been idle.
func UseBulkhead(pairs ...string) Policy {
	for _, pair := range pairs {
		if key, value, _ := strings.Cut(settings.Fold(pair), "="); strings.TrimSpace(key) == "type" && strings.TrimSpace(value) == "threadpool" {
			return use(settings.ThreadPool, pairs)
		}
	}
	return use(settings.Bulkhead, pairs)
}

// UseHedge starts another attempt when one is slow. It needs [DoDetached].
//
// Without a budget, it holds back while the backend is overloaded. That begins when about ten calls
// in close succession lose their hedges, and fail or take 1.5 times as long as usual; or when no
// call ends for a second, and for that long. The usual time is what about nine calls in ten kept to
// at the best of the last two to four minutes.
//
// One call in twenty may then hedge, or one a second if that is more, not counting hedges that win.
// The others get [EventBudgetExhausted], and ask again each second for as long as they last. That
// ends after 50 calls that took the usual time or were won by a hedge, or after up to 3,200 if the
// overload keeps returning. At most 100 calls a second count toward the beginning and the end.
func UseHedge(pairs ...string) Policy { return use(settings.Hedge, pairs) }

// UseThrottle sheds calls as the backend rejects more of them.
func UseThrottle(pairs ...string) Policy { return use(settings.Throttle, pairs) }

// UseCache gives the settings of the caches that [NewCache] makes from the pipeline.
func UseCache(pairs ...string) Policy { return use(settings.Cache, pairs) }

// UseBalancer gives the settings for [NewBalancer].
func UseBalancer(pairs ...string) Policy { return use(settings.Balancer, pairs) }

func use(policy settings.Policy, pairs []string) Policy {
	p := Policy{role: roleGuard, policy: policy, values: make(settings.Values, len(pairs))}
	for _, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		if !ok || strings.TrimSpace(text) == "" {
			p.fail(fmt.Errorf("%q is not of the form key=value", pair))
		} else if s := p.setting(strings.TrimSpace(key)); s != nil {
			v, err := s.Parse(text)
			p.values[s.Key] = v
			p.fail(err)
		}
	}
	return p
}

// setting finds a key that p does not have yet.
func (p *Policy) setting(key string) *settings.Setting {
	s := p.policy.Lookup(key)
	if s == nil || s.Place&settings.InAnnotation == 0 && s.Key != settings.EnabledKey {
		p.fail(fmt.Errorf("unknown setting %q%s", key, suggest.Hint(key, p.policy.Keys(settings.InAnnotation))))
		return nil
	}
	if _, twice := p.values[s.Key]; twice {
		p.fail(fmt.Errorf("%s is set twice", s.Key))
		return nil
	}
	return s
}

func (p *Policy) fail(err error) { p.err = errors.Join(p.err, err) }

// Set returns p with a setting whose value is Go code: an error list, a predicate, tripWhen or
// intervalBiFunction.
func (p Policy) Set(key string, code ...Named) Policy {
	if p.role != roleGuard {
		p.fail(fmt.Errorf("there is no setting %q here", key))
		return p
	}
	s := p.setting(key)
	if s == nil {
		return p
	}
	if !s.Type.NamesCode() {
		p.fail(fmt.Errorf(`%s takes no Go code; write it as "%s=value"`, s.Key, s.Key))
		return p
	}
	known := make(map[string]Named, len(p.code)+len(code))
	maps.Copy(known, p.code)
	names := make([]string, len(code))
	for i, n := range code {
		if slices.Contains(names[:i], n.name) {
			p.fail(fmt.Errorf("%s lists %q twice", s.Key, n.name))
		}
		known[n.name], names[i] = n, n.name
	}
	v, err := s.List(names)
	p.fail(err)
	p.code, p.values = known, maps.Clone(p.values)
	p.values[s.Key] = v
	return p
}

// Ignore lists errors that are the backend's answers, such as "not found". They are returned as they
// are: not retried, with no fallback, and as proof that the backend is healthy.
//
// An error can also declare itself one, with a method Business() bool that returns true, and those
// of common libraries are known without a word; see [Class].
func Ignore(errs ...Named) Policy { return listing(roleIgnore, errs) }

// FallbackOn makes the fallback run for these errors only, which may be answers.
func FallbackOn(errs ...Named) Policy {
	p := listing(roleFallbackOn, errs)
	if len(errs) == 0 {
		p.fail(errors.New("FallbackOn lists no error"))
	}
	return p
}

func listing(r role, errs []Named) Policy {
	p := Policy{role: r, errors: slices.Clone(errs)}
	for _, n := range errs {
		p.fail(n.check(settings.Errors))
	}
	return p
}

// StreamMethod marks the pipeline of a method that reads or writes a stream, as Read and Write do.
// Its io.EOF is an answer, and an attempt that moved some bytes is not repeated and gets no fallback.
func StreamMethod() Policy { return Policy{role: roleStreamMethod} }

// Order puts the given policies outermost, in this order, and the others after them. The names
// are those of the directives. Order("timeout") makes one time limit cover all attempts.
func Order(directives ...string) Policy {
	p := Policy{role: roleOrder}
	for _, directive := range directives {
		policy, ok := settings.ByDirective(directive)
		if !ok || !policy.Movable() || slices.Contains(p.order, policy) {
			p.fail(fmt.Errorf("order: %q is not a policy that can be moved, or is listed twice", directive))
		}
		p.order = append(p.order, policy)
	}
	return p
}

// shared returns the values that belong to the instance rather than to one method.
func (p Policy) shared() settings.Values {
	shared := maps.Clone(p.values)
	maps.DeleteFunc(shared, func(key string, v settings.Value) bool {
		s := p.policy.Lookup(key)
		_, ownCode := p.code[v.Text]
		return s.OfMethod() || s.Type == settings.Result && ownCode
	})
	return shared
}
