package balance

import (
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

const (
	numMarks = bits.UintSize
	// draws is how many random pairs are tried before the list is searched in order.
	draws = 8
)

// Trail is the attempts of one call, which may overlap. Its zero value is a call with none. It
// holds only word-sized atomic integers, because anything else would move it to the heap.
type Trail struct {
	// tried has the marks of the instances used. Past numMarks instances marks are shared, so a call
	// also passes over some that it has not used.
	tried    atomic.Uintptr
	latest   atomic.Uintptr // the mark of the last instance, from the second attempt on
	attempts atomic.Uint32
	winner   atomic.Uint32 // the attempt that answered, if that was not the first
}

// Pick begins an attempt. It prefers, in this order: an instance that the call has not used; one
// that it has, the last of them last; and, if all are ejected, one that has not just failed.
// It returns false only if the pool is closed.
func (p *Pool[X]) Pick(trail *Trail) (Attempt[X], bool) {
	s := search[X]{now: p.clock.Now(), trail: trail}
	p.refreshIfDue(s.now)
	number := trail.attempts.Add(1)
	for !p.closed.Load() {
		s.list = *p.serving.Load()
		in, permit := p.choose(&s, number)
		if in.enter(s.now) {
			if number > 1 {
				trail.latest.Store(1 << in.mark)
			}
			return Attempt[X]{in, permit, s.now, number}, true
		}
		in.breaker.Release(permit)
	}
	return Attempt[X]{}, false
}

// A search is one pick's view of the pool.
type search[X any] struct {
	list  []*Instance[X]
	trail *Trail
	now   time.Duration
}

func (p *Pool[X]) choose(s *search[X], number uint32) (*Instance[X], breaker.Permit) {
	n := len(s.list)
	var start int
	if number == 1 && !p.config.Load().LeastLoaded {
		start = int(p.turn.Add(1) % uint64(n))
	} else {
		// Later attempts take no turn, which would leave first attempts unevenly spread.
		for range min(draws, n-1) * 2 {
			in := s.lighterOfTwo()
			if permit, ok := s.take(in); ok {
				return in, permit
			}
		}
		start = rand.IntN(n)
	}
	for skipped := range n {
		in := s.at(start + skipped)
		if permit, ok := s.take(in); ok {
			if skipped > 0 && number == 1 {
				p.turn.Add(uint64(skipped)) // Otherwise this one would get the turns of those before it too.
			}
			return in, permit
		}
	}
	return s.lastResort(start)
}

// at returns the instance at a position below twice the list's length.
func (s *search[X]) at(i int) *Instance[X] {
	if i >= len(s.list) {
		i -= len(s.list)
	}
	return s.list[i]
}

func (s *search[X]) lighterOfTwo() *Instance[X] {
	i := rand.IntN(len(s.list))
	a, b := s.list[i], s.at(i+1+rand.IntN(len(s.list)-1))
	if b.load() < a.load() {
		return b
	}
	return a
}

// take claims an instance that the call has not used and that is not ejected.
func (s *search[X]) take(in *Instance[X]) (breaker.Permit, bool) {
	mark := uintptr(1) << in.mark
	if s.trail.tried.Load()&mark != 0 {
		return breaker.Permit{}, false
	}
	permit, ok := in.admit(s.now)
	if ok && s.trail.tried.Or(mark)&mark != 0 { // A hedge of the same call was quicker.
		in.breaker.Release(permit)
		return breaker.Permit{}, false
	}
	return permit, ok
}

// lastResort follows a search that found every instance used or ejected. Ejecting them all must
// not turn a service that is merely slow, or has just come back, into one that is down; whether
// to stop calling is for the method's own circuit breaker to say.
func (s *search[X]) lastResort(start int) (*Instance[X], breaker.Permit) {
	tried, latest := s.trail.tried.Load(), s.trail.latest.Load()
	for _, marks := range [...]uintptr{tried &^ latest, latest} {
		for i := 0; i < len(s.list) && marks != 0; i++ {
			if in := s.at(start + i); marks&(1<<in.mark) != 0 {
				if permit, ok := in.admit(s.now); ok {
					return in, permit
				}
			}
		}
	}
	var best *Instance[X]
	var lowest, ties int
	for _, in := range s.list {
		rank := 0
		for _, against := range [...]bool{tried&(1<<in.mark) != 0, latest&(1<<in.mark) != 0, int64(s.now) < in.shunnedUntil.Load()} {
			if rank *= 2; against {
				rank++
			}
		}
		if best == nil || rank < lowest {
			lowest, ties = rank, 0
		}
		if rank == lowest {
			if ties++; rand.IntN(ties) == 0 {
				best = in
			}
		}
	}
	s.trail.tried.Or(1 << best.mark)
	return best, breaker.Permit{}
}

// Any returns a client for a call whose end and outcome are not reported. It is not an ejected
// one unless all are.
func (p *Pool[X]) Any() X {
	p.refreshIfDue(p.clock.Now())
	for {
		s := search[X]{list: *p.serving.Load()}
		start := rand.IntN(len(s.list))
		in := s.list[start]
		for i := 1; i <= len(s.list) && in.breaker.State() != breaker.Closed; i++ {
			in = s.at(start + i)
		}
		if calls := in.calls.Load(); calls&removed == 0 && (calls&lent != 0 || in.calls.CompareAndSwap(calls, calls|lent)) {
			return in.Client
		}
	}
}
