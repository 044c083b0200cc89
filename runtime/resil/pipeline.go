package resil

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/runtime/internal/clock"
	"github.com/resilgen/resilgen/runtime/internal/latency"
	"github.com/resilgen/resilgen/runtime/internal/live"
)

// Pipeline is a chain of policies, built once and used for any number of calls; see [Do].
type Pipeline struct {
	plan  atomic.Pointer[plan]
	core  *core
	clock *clock.Clock
	name  string
	scope *scope

	members    [settings.NumPolicies]member
	order      []settings.Policy
	ignored    errorList
	fallbackOn errorList // nil unless FallbackOn was given
	asFallback bool
	permits    int64
	abandons   bool
	// result is "live" or "plain" where a policy overrides what the result's type says.
	result string
	// See isStreamMethod.
	streamMethod, namedAsStream bool
	endsAtEOF                   atomic.Bool

	shape          atomic.Pointer[live.Shape] // of the last result type
	fallbackTotals atomic.Pointer[totals]
	history        latency.History
	// unknownCallee says that the callee may make more than one request; see [Policy.ForTypesIn].
	unknownCallee atomic.Bool
}

// A member is a pipeline's use of one policy. Its group is nil if there is none.
type member struct {
	group *group
	key   string // the name of the call's key, if grouped by key
	// result is the method's own result predicate.
	result resultMatcher
	// replaySafe says that the policy may repeat a request that is not idempotent.
	replaySafe bool
	// onlyIf, unless it is "", lets the retry repeat only an attempt that cannot have reached the backend.
	onlyIf string
}

// Pipeline builds a pipeline. The order of the policies does not matter; see [Order]. Those
// without "name=" use the instances called name.
func (r *Registry) Pipeline(name string, policies ...Policy) (*Pipeline, error) {
	b := NewBuilder(r, "")
	p := b.Pipeline(name, policies...)
	if err := b.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

func (b *Builder) build(name string, policies []Policy) (*Pipeline, error) {
	c := b.reg.core
	p := &Pipeline{core: c, clock: c.clock, name: name, scope: b.reg.scope, permits: 1}
	p.namedAsStream = b.pkgPath != "" && streams.IsCountingMethod(methodName(name))
	var guards []Policy
	var errs []error
	for _, policy := range policies {
		if policy.role == roleGuard {
			errs = append(errs, p.admit(policy, guards))
			guards = append(guards, policy)
		} else {
			errs = append(errs, p.adjust(policy))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("pipeline %q: %w", name, err)
	}
	groups, err := b.reg.declare(b.pkgPath, name, guards)
	if err != nil {
		return nil, err
	}
	for i, g := range groups {
		m := &p.members[guards[i].policy]
		m.group = g
		g.noteUse(m.key != "")
		b.used = append(b.used, g.def)
		if known := guards[i].known; known.packages != nil {
			b.known[p] = known
		}
	}
	p.plan.Store(&unplanned)
	p.core.noteBuilt(name)
	return p, nil
}

// admit takes from a policy the settings that belong to the method rather than to the instance.
func (p *Pipeline) admit(policy Policy, earlier []Policy) error {
	directive, v := policy.policy.Directive(), policy.values
	if slices.ContainsFunc(earlier, func(other Policy) bool { return other.policy.Directive() == directive }) {
		return fmt.Errorf("%s is given twice", directive)
	}
	if _, given := v[settings.EnabledKey]; given {
		return fmt.Errorf("%s belongs to a configuration, not to a pipeline; give it to resil.NewConfig", settings.EnabledKey)
	}
	m := &p.members[policy.policy]
	switch policy.policy {
	case settings.Balancer:
		return errors.New("UseBalancer is for NewBalancer, not for a pipeline")
	case settings.Cache:
		for _, key := range []string{"key", "scope", "clone", "readOnly"} {
			if v.Text(key) != "" {
				return fmt.Errorf("the cache's %s shapes generated code; by hand, give NewCache and Cache.Do the clone function and the whole key", key)
			}
		}
	case settings.Retry:
		m.onlyIf = v.Text(settings.OnlyIfKey)
	case settings.RateLimiter:
		p.permits = max(v.Int("permits"), 1)
	case settings.TimeLimiter:
		p.abandons = v.Bool("abandon")
	default:
	}
	if v.Text("clone") != "" {
		return fmt.Errorf("the %s's clone shapes generated code; by hand, use resil.CopiesOf", directive)
	}
	m.key, m.replaySafe = v.Text("key"), v.Text("replay") == "safe"
	if n, ok := policy.code[v.Text("resultPredicate")+v.Text("recordResultPredicate")]; ok {
		if err := n.check(settings.Result); err != nil {
			return err
		}
		m.result = n.result
	}
	if result := v.Text("result"); result != "" {
		if p.result != "" && p.result != result {
			return errors.New("one policy says result=live and another result=plain")
		}
		p.result = result
	}
	return nil
}

// adjust applies a Policy that names no instance.
func (p *Pipeline) adjust(policy Policy) error {
	switch policy.role {
	case roleIgnore:
		p.ignored = append(p.ignored, policy.errors...)
	case roleFallbackOn:
		p.fallbackOn = append(p.fallbackOn, policy.errors...)
	case roleStreamMethod:
		p.streamMethod = true
		p.endsAtEOF.Store(true)
	case roleNoStreamMethod:
		p.namedAsStream = false
	case roleOrder:
		if p.order != nil {
			return errors.New("order is given twice")
		}
		p.order = policy.order
	case roleAsFallback:
		p.asFallback = true
	default:
		return errors.New("a zero Policy is not a policy")
	}
	return policy.err
}
