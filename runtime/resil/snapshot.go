package resil

import (
	"cmp"
	"maps"
	"slices"

	"github.com/resilgen/resilgen/internal/settings"
)

// Snapshot is one named instance at one instant, for metrics and status pages. For an instance
// grouped by key it covers all the keys: counts are added up, and the state is the worst.
type Snapshot struct {
	Kind        Kind
	Name, Scope string
	// Key is set only in the snapshots that PerKey returns.
	Key string
	// Keyed says that the instance is grouped by key, and Keys how many it holds now. A
	// balancer is keyed by address, and has Breaker filled in: an ejected address is StateOpen.
	Keyed  bool
	Keys   int
	Totals Totals

	// Each of these is filled in for its own Kind; Bulkhead is for both kinds of bulkhead.
	Breaker  BreakerMetrics
	Limiter  LimiterMetrics
	Bulkhead BulkheadMetrics
	// RejectionRate is the percentage of calls that a throttle is shedding.
	RejectionRate float64

	parts  int // instances added so far
	source instance
	group  *group
	spec   *spec
}

// Snapshots returns every instance of every scope, sorted by kind, name and scope.
func (r *Registry) Snapshots() []Snapshot {
	c := r.orDefault().core
	now := c.clock.Now()
	c.mu.Lock()
	groups := make([]*group, 0, len(c.defined))
	for _, d := range c.defined {
		groups = slices.AppendSeq(groups, maps.Values(d.groups))
	}
	c.mu.Unlock()
	c.fallbacksMu.Lock()
	fallbacks := maps.Clone(c.fallbacks)
	c.fallbacksMu.Unlock()

	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.def.id.policy, b.def.id.policy), cmp.Compare(a.def.id.name, b.def.id.name), cmp.Compare(a.scope, b.scope))
	})
	all := make([]Snapshot, len(groups), len(groups)+len(fallbacks))
	for i, g := range groups {
		s := &all[i]
		*s = g.blankSnapshot()
		s.Totals = g.totals.read(s.Kind, now)
		s.add(g.base)
		for _, e := range g.byKey.Entries() {
			s.add(e.Value)
			s.Keys++
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(fallbacks), fallbackID.compare) {
		all = append(all, Snapshot{Kind: KindFallback, Name: id.name, Scope: id.scope, Totals: fallbacks[id].read(KindFallback, now)})
	}
	return all
}

func (g *group) blankSnapshot() Snapshot {
	return Snapshot{
		Kind: Kind(g.def.id.policy), Name: g.def.id.name, Scope: g.scope, Keyed: g.keyed.Load(),
		source: g.base, group: g, spec: g.def.spec.Load(),
	}
}

func (s *Snapshot) add(in instance) {
	in.addTo(s)
	s.parts++
}

// PerKey reads the instance's keys one by one, sorted by key. Their Totals are zero.
func (s *Snapshot) PerKey() []Snapshot {
	if s.group == nil {
		return nil
	}
	if balancer, ok := s.group.base.(*balancerPolicy); ok {
		return balancer.perAddress()
	}
	entries := s.group.byKey.Entries()
	all := make([]Snapshot, len(entries))
	for i, e := range entries {
		all[i] = s.group.blankSnapshot()
		all[i].Key, all[i].source = e.Key, e.Value
		all[i].add(e.Value)
	}
	slices.SortFunc(all, func(a, b Snapshot) int { return cmp.Compare(a.Key, b.Key) })
	return all
}

// CircuitBreaker returns the breaker that the snapshot is of, or nil for another kind.
func (s *Snapshot) CircuitBreaker() *CircuitBreaker {
	cb, _ := s.source.(*CircuitBreaker)
	return cb
}

// Setting returns the value in force for one of the instance's settings, as a file would spell
// it, or "" if it has none.
func (s *Snapshot) Setting(key string) string {
	if s.spec == nil {
		return ""
	}
	if setting := settings.Policy(s.Kind).Lookup(key); setting != nil {
		return s.spec.values.Text(setting.Key)
	}
	return ""
}

// Tags returns the extra metric labels that the configuration gives to instances of this kind.
func (s *Snapshot) Tags() map[string]string {
	if s.spec == nil {
		return nil
	}
	return maps.Clone(s.spec.tags)
}
