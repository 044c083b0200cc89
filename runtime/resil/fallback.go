package resil

import (
	"cmp"
	"context"
)

// fallbackID names the totals of a fallback, which has no settings and so no definition.
type fallbackID struct{ name, scope string }

func (id fallbackID) compare(other fallbackID) int {
	return cmp.Or(cmp.Compare(id.name, other.name), cmp.Compare(id.scope, other.scope))
}

// conclude follows a call whose last attempt ended with v and cause.
func conclude[T any](
	ctx context.Context, f *frame, p *Pipeline, v T, cause error, fallback func(context.Context, error) (T, error),
) (T, error) {
	if cause == nil {
		return v, nil
	}
	if fallback == nil && !p.core.events.watched() {
		return v, cause
	}
	p.report(ctx, Trouble{Type: TroubleAttempt, Err: cause})
	if fallback == nil && p.members[KindCache].group != nil {
		return v, cause // After a failed load it is the cache that answers the caller.
	}
	return fallBack(ctx, f, p, v, cause, fallback)
}

// fallBack gives the caller v and cause, or the fallback's result if one is due.
func fallBack[T any](
	ctx context.Context, f *frame, p *Pipeline, v T, cause error, fallback func(context.Context, error) (T, error),
) (T, error) {
	p.noteFallback(fallback != nil)
	outcome := Trouble{Type: TroubleError, Err: cause}
	if p.isTrouble(ctx, cause) {
		defer func() { p.tell(ctx, outcome) }()
	}
	if cause == nil || fallback == nil || cancelled(ctx) || !p.fallsBackOn(cause) || movedData(p, v) {
		return v, cause
	}
	again := repeater{pipe: p}
	if !again.mayPassAgain(ctx, f) {
		return v, cause
	}
	if v = discard(f, p, v, nil); !again.rewind(ctx, f, kindOf[T](p)) {
		return v, cause
	}
	p.emitFallback(ctx, EventFallback, cause)
	v, err := fallback(ctx, cause)
	if err != nil {
		p.countFallbacks().failed.Count()
		p.emitFallback(ctx, EventError, err)
		outcome = Trouble{Type: TroubleFallbackError, Err: err}
		return v, because(err, cause)
	}
	p.countFallbacks().successful.Count()
	p.emitFallback(ctx, EventSuccess, nil)
	outcome.Type = TroubleFallback
	return v, nil
}

// fallsBackOn reports whether a fallback is due after cause.
func (p *Pipeline) fallsBackOn(cause error) bool {
	if p.fallbackOn != nil {
		return p.claims(p.fallbackOn, cause)
	}
	return !p.isAnswer(cause)
}

func (p *Pipeline) emitFallback(ctx context.Context, t EventType, err error) {
	if events := &p.core.events; events.wants(t) {
		events.publish(ctx, Event{Type: t, Kind: KindFallback, Name: p.name, Scope: p.scope.name, Err: err})
	}
}

// countFallbacks returns the totals of the pipeline's fallback, which appear when it first runs.
func (p *Pipeline) countFallbacks() *totals {
	if t := p.fallbackTotals.Load(); t != nil {
		return t
	}
	s := p.scope
	s.fallbacksMu.Lock()
	defer s.fallbacksMu.Unlock()
	if s.fallbacks[p.name] == nil {
		s.fallbacks[p.name] = new(totals)
	}
	p.fallbackTotals.Store(s.fallbacks[p.name])
	return s.fallbacks[p.name]
}

// fallbackTotals returns the totals of the fallbacks that have run, in every scope.
func (c *core) fallbackTotals() map[fallbackID]*totals {
	all := map[fallbackID]*totals{}
	for _, s := range c.scopes.all() {
		s.fallbacksMu.Lock()
		for name, t := range s.fallbacks {
			all[fallbackID{name, s.name}] = t
		}
		s.fallbacksMu.Unlock()
	}
	return all
}
