package resil

import "github.com/resilgen/resilgen/internal/settings"

// A resultMatcher is a resultFunc of some type.
type resultMatcher interface{ matchBoxed(any) bool }

type resultFunc[T any] func(T) bool

func (match resultFunc[T]) matchBoxed(result any) bool {
	typed, ok := result.(T)
	return ok && match(typed)
}

// matchResult boxes the result only where the predicate is for another type than T, such as one of
// several results or an interface that T implements.
func matchResult[T any](p *Pipeline, m resultMatcher, v T) bool {
	if match, ok := m.(resultFunc[T]); ok {
		return match(v)
	}
	boxed := v
	return m.matchBoxed(shapeOf[T](p).First(&boxed))
}

// breakerPredicate returns what picks out the results that count as failures, or nil.
func (p *Pipeline) breakerPredicate() resultMatcher {
	return p.breakerSpec().result.or(&p.members[KindCircuitBreaker])
}

// retryPredicate returns what picks out the results that are retried, or nil.
func (p *Pipeline) retryPredicate() resultMatcher {
	m := &p.members[KindRetry]
	if m.group == nil {
		return nil
	}
	return m.group.base.(*retrier).spec.Load().result.or(m)
}

// failedResult reports whether the pipeline's breaker would count v as a failure.
func failedResult[T any](p *Pipeline, v T) bool {
	m := p.breakerPredicate()
	return m != nil && matchResult(p, m, v)
}

// unwantedResult reports whether the pipeline would count v as a failure, or retry it.
func unwantedResult[T any](p *Pipeline, v T) bool {
	m := p.retryPredicate()
	return m != nil && matchResult(p, m, v) || failedResult(p, v)
}

// configuredResult is an instance's result predicate, which comes from a name.
type configuredResult struct {
	matcher resultMatcher
	// overrides says that the configuration gave it at a level stronger than an annotation.
	overrides bool
}

func newConfiguredResult(values settings.Values, code code, key string) configuredResult {
	return configuredResult{code.one(key).result, values[key].Layer > settings.FromAnnotation}
}

// or chooses between the instance's predicate and a method's own.
func (c configuredResult) or(m *member) resultMatcher {
	if m.result == nil || c.overrides {
		return c.matcher
	}
	return m.result
}
