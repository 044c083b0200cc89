package balance

import (
	"context"
	"errors"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

// ErrClosed is the error of a pick from a closed pool.
var ErrClosed = errors.New("closed")

const (
	numBits = bits.UintSize
	// draws is how many random pairs are tried before a tier is searched in order.
	draws = 8
)

// History records the attempts of one call, which may overlap. Its zero value is a call with none.
// It holds only word-sized atomic integers, because anything else would move it to the heap.
type History struct {
	// tried has the bit of each instance used. Past numBits instances bits are shared, so a call
	// also passes over some that it has not used.
	tried    atomic.Uintptr
	latest   atomic.Uintptr // the bit of the last instance, from the second attempt on
	resting  atomic.Uintptr // the bits of the instances that the call is to leave alone; see Pool.Rest
	attempts atomic.Uint32
	winner   atomic.Uint32 // the attempt that answered, if that was not the first
}

// Pick begins an attempt. It prefers, in this order: an instance that the call has not used; one
// that it has, the last of them last; and, if all are ejected, one that has not just failed. Among
// equals it prefers the earlier tier. It fails with ErrClosed, or with the error of a context that
// ends while it waits for a refresh.
func (p *Pool[X]) Pick(ctx context.Context, history *History) (Attempt[X], error) {
	now, err := p.refreshIfDue(ctx)
	if err != nil {
		return Attempt[X]{}, err
	}
	s := search[X]{now: now, history: history}
	number := history.attempts.Add(1)
	for !p.closed.Load() {
		in, permit := p.choose(&s, number)
		if in.enter(now) {
			if number > 1 {
				history.latest.Store(in.bit.Load())
			}
			return Attempt[X]{in, permit, now, number}, nil
		}
		in.breaker.Release(permit)
	}
	return Attempt[X]{}, ErrClosed
}

// Rest is for an attempt whose instance has asked for a wait. Under Priority the instances are
// different providers or regions, and one does not speak for another. So if the call has another to
// go to, Rest keeps the call away from this one, and reports that it need not wait.
func (p *Pool[X]) Rest(in *Instance[X], history *History) bool {
	if p.config.Load().Strategy != Priority {
		return false
	}
	// The bit is set first, so that two overlapping attempts cannot each rely on the other's instance.
	bit := in.bit.Load()
	resting := history.resting.Or(bit) | bit
	for _, tier := range p.tiers(Priority) {
		for _, other := range tier {
			if resting&other.bit.Load() == 0 && other.breaker.State() == breaker.Closed {
				return true
			}
		}
	}
	history.resting.And(^bit)
	return false
}

// A search is the state of one pick.
type search[X any] struct {
	tier    []*Instance[X] // the one being searched
	history *History
	now     time.Duration
}

func (p *Pool[X]) choose(s *search[X], number uint32) (*Instance[X], breaker.Permit) {
	strategy := p.config.Load().Strategy
	// Later attempts take no turn, which would leave first attempts unevenly spread.
	takesTurn := number == 1 && strategy == RoundRobin
	var turn uint64
	if takesTurn {
		turn = p.turn.Add(1)
	}
	tiers := p.tiers(strategy)
	for _, s.tier = range tiers {
		n := len(s.tier)
		if !takesTurn && n > 1 {
			for range min(draws, n-1) * 2 {
				in := s.lighterOfTwo()
				if permit, ok := s.take(in); ok {
					return in, permit
				}
			}
			turn = rand.Uint64()
		}
		start := int(turn % uint64(n))
		for skipped := range n {
			in := s.at(start + skipped)
			if permit, ok := s.take(in); ok {
				if skipped > 0 && takesTurn {
					p.turn.Add(uint64(skipped)) // Otherwise this one would get the turns of those before it too.
				}
				return in, permit
			}
		}
	}
	if in, permit := s.reuse(tiers); in != nil {
		return in, permit
	}
	return s.bestEjected(tiers), breaker.Permit{}
}

// at returns the instance at a position below twice the tier's length.
func (s *search[X]) at(i int) *Instance[X] {
	if i >= len(s.tier) {
		i -= len(s.tier)
	}
	return s.tier[i]
}

func (s *search[X]) lighterOfTwo() *Instance[X] {
	i := rand.IntN(len(s.tier))
	a, b := s.tier[i], s.at(i+1+rand.IntN(len(s.tier)-1))
	if b.load() < a.load() {
		return b
	}
	return a
}

// take claims an instance that the call has not used and that is not ejected.
func (s *search[X]) take(in *Instance[X]) (breaker.Permit, bool) {
	bit := in.bit.Load()
	if s.history.tried.Load()&bit != 0 {
		return breaker.Permit{}, false
	}
	permit, ok := in.admit(s.now)
	if ok && s.history.tried.Or(bit)&bit != 0 { // A hedge of the same call was quicker.
		in.breaker.Release(permit)
		return breaker.Permit{}, false
	}
	return permit, ok
}

// reuse returns an instance that the call has used and that is not ejected, or nil if there is none.
func (s *search[X]) reuse(tiers [][]*Instance[X]) (*Instance[X], breaker.Permit) {
	tried, latest := s.history.tried.Load(), s.history.latest.Load()
	for _, candidates := range [...]uintptr{tried &^ latest, latest} {
		if candidates &^= s.history.resting.Load(); candidates == 0 {
			continue
		}
		for _, s.tier = range tiers {
			start := rand.IntN(len(s.tier))
			for i := range s.tier {
				if in := s.at(start + i); candidates&in.bit.Load() != 0 {
					if permit, ok := in.admit(s.now); ok {
						return in, permit
					}
				}
			}
		}
	}
	return nil, breaker.Permit{}
}

// bestEjected picks an instance although all are ejected. Ejecting them all must not turn a
// service that is merely slow, or has just come back, into one that is down; whether to stop
// calling is for the method's own circuit breaker to say.
func (s *search[X]) bestEjected(tiers [][]*Instance[X]) (best *Instance[X]) {
	tried, latest, resting := s.history.tried.Load(), s.history.latest.Load(), s.history.resting.Load()
	var lowest, ties int
	for i, tier := range tiers {
		for _, in := range tier {
			// Each drawback outweighs all those after it, and the tier comes last.
			cost, bit := 0, in.bit.Load()
			for _, drawback := range [...]bool{resting&bit != 0, tried&bit != 0, latest&bit != 0, int64(s.now) < in.avoidUntil.Load()} {
				if cost *= 2; drawback {
					cost++
				}
			}
			cost = cost*len(tiers) + i
			if best == nil || cost < lowest {
				lowest, ties = cost, 0
			}
			if cost == lowest {
				if ties++; rand.IntN(ties) == 0 {
					best = in
				}
			}
		}
	}
	s.history.tried.Or(best.bit.Load())
	return best
}

// Any returns a client for a call whose end and outcome are not reported, so the client will need
// the whole drain time. It is not an ejected one unless all are.
func (p *Pool[X]) Any() X {
	_, _ = p.refreshIfDue(context.Background()) // That context never ends.
	for {
		in := anyHealthy(p.tiers(p.config.Load().Strategy))
		if calls := in.calls.Load(); calls&removed == 0 && (calls&needsFullDrain != 0 || in.calls.CompareAndSwap(calls, calls|drainFlags)) {
			return in.Client
		}
	}
}

// anyHealthy returns an instance of the first tier that has one that is not ejected, or else any of
// the first tier.
func anyHealthy[X any](tiers [][]*Instance[X]) *Instance[X] {
	for _, tier := range tiers {
		s, start := search[X]{tier: tier}, rand.IntN(len(tier))
		for i := range tier {
			if in := s.at(start + i); in.breaker.State() == breaker.Closed {
				return in
			}
		}
	}
	return tiers[0][rand.IntN(len(tiers[0]))]
}
