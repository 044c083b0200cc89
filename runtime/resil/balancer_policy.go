package resil

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/resilgen/resilgen/internal/backoff"
	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/balance"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
)

type balancerSpec balance.Config

var strategies = map[string]balance.Strategy{
	"ROUND_ROBIN": balance.RoundRobin, "LEAST_LOADED": balance.LeastLoaded, "PRIORITY": balance.Priority,
}

func newBalancerSpec(v settings.Values) *balancerSpec {
	return &balancerSpec{
		Strategy:        strategies[v.Text("strategy")],
		RefreshInterval: v.Duration("refreshInterval"),
		ResolveTimeout:  v.Duration("resolveTimeout"),
		DrainTime:       v.Duration("drainTime"),
		DrainsInFull:    v["drainTime"].Layer != settings.FromBuiltIn,
		SlowAfter:       v.Duration("slowCallDurationThreshold"),
		Breaker: breaker.Config{
			FailureRate: float32(v.Float("failureRateThreshold")),
			SlowRate:    float32(v.Float("slowCallRateThreshold")),
			Size:        v.Int("slidingWindowSize"),
			Minimum:     v.Int("slidingWindowSize"),
			Probes:      1,
			Consecutive: v.Int("consecutiveFailures"),
			Wait:        backoff.From(v, "waitDurationInOpenState", ""),
		},
	}
}

func (s *balancerSpec) create(id identity) instance {
	return &balancerPolicy{identity: id, config: (*balance.Config)(s), pools: map[addressPool]bool{}}
}

func (s *balancerSpec) update(in instance) {
	bp := in.(*balancerPolicy)
	bp.mu.Lock()
	defer bp.mu.Unlock()
	bp.config = (*balance.Config)(s)
	for pool := range bp.pools {
		pool.Configure(bp.config)
	}
}

// addressPool is a balance.Pool with clients of any type.
type addressPool interface {
	Configure(*balance.Config)
	Statuses() []balance.Status
}

// balancerPolicy is the settings, totals and events that the open balancers of one name share.
// They share no clients and no ejections.
type balancerPolicy struct {
	identity

	mu     sync.Mutex
	config *balance.Config
	pools  map[addressPool]bool
}

// join adds a pool that is made under the lock, so that it misses no reload.
func (bp *balancerPolicy) join(newPool func(*balance.Config) addressPool) {
	bp.mu.Lock()
	defer bp.mu.Unlock()
	bp.pools[newPool(bp.config)] = true
}

func (bp *balancerPolicy) leave(pool addressPool) {
	bp.mu.Lock()
	defer bp.mu.Unlock()
	delete(bp.pools, pool)
}

func (bp *balancerPolicy) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("resil: %w", bp.group.def.id.wrap(err))
}

func (*balancerPolicy) worth() keyed.Worth { return keyed.Blank }

// statuses returns the instances of all the pools, sorted by address.
func (bp *balancerPolicy) statuses() (all []balance.Status) {
	bp.mu.Lock()
	pools := slices.Collect(maps.Keys(bp.pools))
	bp.mu.Unlock()
	for _, pool := range pools {
		all = append(all, pool.Statuses()...)
	}
	slices.SortFunc(all, func(a, b balance.Status) int { return cmp.Compare(a.Address, b.Address) })
	return all
}

func (bp *balancerPolicy) addTo(s *Snapshot) {
	s.Breaker.FailureRate, s.Breaker.SlowCallRate = -1, -1
	address := ""
	for _, status := range bp.statuses() {
		s.addAddress(status)
		if status.Address != address {
			address = status.Address
			s.Keys++
		}
	}
}

// perAddress is PerKey for a balancer.
func (bp *balancerPolicy) perAddress() (all []Snapshot) {
	for _, status := range bp.statuses() {
		if len(all) == 0 || all[len(all)-1].Key != status.Address {
			all = append(all, bp.group.blankSnapshot())
			all[len(all)-1].Key = status.Address
		}
		all[len(all)-1].addAddress(status)
	}
	return all
}

func (s *Snapshot) addAddress(status balance.Status) {
	s.addBreaker(status.Status)
	s.parts++
}

// at returns the identity under which the events of one address are published.
func (bp *balancerPolicy) at(address string) *identity {
	id := bp.identity
	id.key = address
	return &id
}

func (bp *balancerPolicy) Added(address string) {
	bp.at(address).note(context.Background(), EventAddressAdded)
}

func (bp *balancerPolicy) Removed(address string) {
	bp.at(address).note(context.Background(), EventAddressRemoved)
}

func (bp *balancerPolicy) Changed(address string, c breaker.Change) { bp.at(address).announce(c) }

func (bp *balancerPolicy) Failed(address string, err error) {
	bp.at(address).emit(context.Background(), Event{Type: EventError, Err: err})
}
