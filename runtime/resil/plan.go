package resil

import (
	"github.com/resilgen/resilgen/internal/settings"
)

// A plan is a pipeline's policies laid out for running, in the order that one configuration gives.
//
// Policies that follow each other in the default order share a layer; another order just takes more
// layers. Policies that hand the call to another goroutine cut the chain into segments. Only
// [DoDetached] crosses from one segment to the next, because a closure that can reach a go statement
// is allocated even when it does not.
type plan struct {
	version uint32    // see core.version
	fast    *fastPath // nil if the plan has none
	// repeats says that there is a retry or a hedge.
	repeats bool
	// writes says that some policy acts on NeverSent, so that each attempt goes through attemptWrite.
	writes bool
	// detached says that only DoDetached can run the pipeline. It is so even while the policy that
	// needs other goroutines is switched off, so that a reload cannot break a call that worked.
	detached bool
	// faulty says that attempts may be made to go wrong: by a rehearsal, or else by faults.
	faulty bool
	faults *InjectedFaults
	segment
}

type segment struct {
	first   layer // empty if the segment is only its handoff
	handoff handoff
	// inSlot says that a bulkhead of either kind stands outside the handoff, and timed that a timeout does.
	inSlot, timed bool
	rest          *segment // nil after the last, whose handoff is noHandoff
	// onlyCallee says that the segment follows a handoff, and that no policy is left for it.
	onlyCallee bool
}

// retries reports whether the segment or one after it has a retry.
func (s *segment) retries() bool {
	for ; s != nil; s = s.rest {
		for l := &s.first; l != nil; l = l.inner {
			if l.retry != nil {
				return true
			}
		}
	}
	return false
}

// A handoff is the way in which a policy passes the rest of the chain to other goroutines.
type handoff uint8

const (
	noHandoff handoff = iota
	toHedge
	toAbandon
	toPool
)

// A layer's policies are nil where absent, and run in the order of the fields.
type layer struct {
	pipe     *Pipeline
	retry    *retrier
	throttle *throttle
	breaker  *CircuitBreaker
	limiter  *RateLimiter
	timeout  *timeLimiter
	bulkhead *Bulkhead
	inner    *layer
	// handsOver marks the last layer before another goroutine: what it calls is not the callee yet.
	handsOver bool
	// keyed lists the policies above that each call replaces with its key's instance.
	keyed []*member
}

// watchesHealth reports whether some policy of the layer learns from how calls end.
func (l *layer) watchesHealth() bool {
	return l.breaker != nil || l.throttle != nil || l.bulkhead != nil && l.bulkhead.finder.Load() != nil
}

// unplanned is the plan of a pipeline that has had no call. It is out of date in every registry.
var unplanned plan

// current returns the plan for the settings in force.
func (p *Pipeline) current() *plan {
	if pl := p.plan.Load(); pl.version == p.core.version.Load() {
		return pl
	}
	return p.replan()
}

func (p *Pipeline) replan() *plan {
	pl := &plan{version: p.core.version.Load(), detached: p.abandons, writes: p.actsOnNeverSent()}
	p.scope.use()
	seg := &pl.segment
	open := &seg.first // the layer that later policies may join
	open.pipe = p
	if open.timeout = p.totalLimit(); open.timeout != nil {
		open.inner = &layer{pipe: p}
		open = open.inner
	}
	var last settings.Policy
	inSlot, timed, fast := false, false, p.core.events.wanted.Load()&healthyEvents == 0
	cut := func(h handoff) {
		open.handsOver = true
		seg.handoff, seg.inSlot, seg.timed, seg.rest = h, inSlot, timed, &segment{onlyCallee: true}
		seg = seg.rest
		open, last = &seg.first, 0
		open.pipe = p
	}
	for _, policy := range p.core.config.Load().Order(p.order) {
		m, kind := &p.members[policy], &kinds[policy]
		if m.group == nil || kind.standsApart {
			continue
		}
		pl.detached = pl.detached || kind.handoff != noHandoff
		if !m.enabled() {
			continue
		}
		seg.onlyCallee = false
		// A limiter finds its keys itself.
		pinned := m.key != "" && policy != settings.RateLimiter
		fast = fast && !pinned && kind.fast != nil && kind.fast(p, m.group.base)
		pl.repeats = pl.repeats || policy == settings.Retry || policy == settings.Hedge
		if kind.handoff != noHandoff {
			cut(kind.handoff)
		} else {
			if policy < last {
				open.inner = &layer{pipe: p}
				open = open.inner
			}
			last, timed = policy, timed || policy == settings.TimeLimiter
			*open = kind.join(*open, m.group.base)
			if pinned {
				open.keyed = append(open.keyed, m)
			}
			if policy == settings.TimeLimiter && p.abandons {
				cut(toAbandon)
			}
		}
		inSlot = inSlot || policy.Directive() == settings.Bulkhead.Directive()
	}
	if p.core.allowsFaults {
		pl.faults = faultsOf(p.core.config.Load(), p.name)
	}
	pl.faulty = pl.faults != nil || p.core.rehearsal != nil
	if fast && !pl.faulty && !pl.detached && pl.first.inner == nil {
		pl.fast = newFastPath(&pl.first)
	}
	p.plan.Store(pl)
	return pl
}
