package resilredis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
	"github.com/resilgen/resilgen/runtime/internal/share"
)

// breakers holds the groups of a store.
type breakers struct {
	*conn

	mu     sync.Mutex
	groups map[string]*group // by the key of their hash
	deaf   error             // why the subscription is down
}

func (bs *breakers) join(in share.Instance, changed func()) *sharedBreaker {
	key := bs.keys.breaker(in)
	bs.mu.Lock()
	defer bs.mu.Unlock()
	g := bs.groups[key]
	if g == nil {
		ctx, stop := context.WithCancel(bs.ctx)
		g = newGroup(bs, key, stop)
		bs.groups[key] = g
		defer bs.spawn(func() { g.run(ctx) })
	}
	b := &sharedBreaker{group: g, field: breakerField(in), changed: changed, watcher: watcher{health: in.Health}}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members[b.field] = append(g.members[b.field], b)
	return b
}

// changed wakes the group that is stored under key, if this replica has it.
func (bs *breakers) changed(key string) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if g := bs.groups[key]; g != nil {
		g.wake.ring()
	}
}

// hearing notes the state of the subscription. Either way, messages may have been missed.
func (bs *breakers) hearing(err error) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	bs.deaf = err
	for _, g := range bs.groups {
		g.wake.ring()
	}
}

func (bs *breakers) deafness() error {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	return bs.deaf
}

// A sharedBreaker is one breaker's place in its group. No method of it touches the network.
type sharedBreaker struct {
	group   *group
	field   string
	changed func()
	watcher watcher

	// Guarded by group.mu.
	known record // the last record that the breaker has made or adopted
	// unsent holds at most a move by hand and then the breaker's own last move. While it holds
	// any, the breaker adopts nothing: Redis decides between them and the news.
	unsent []*move
}

// A move is a breaker.Move and the instant of the store's clock at which it was made.
type move struct {
	breaker.Move
	made time.Duration
}

// Tell implements breaker.Peers.
func (b *sharedBreaker) Tell(m breaker.Move) {
	g := b.group
	g.mu.Lock()
	defer g.mu.Unlock()
	b.unsent = slices.DeleteFunc(b.unsent, func(old *move) bool { return m.ByHand || !old.ByHand })
	b.unsent = append(b.unsent, &move{m, g.clock.Now()})
	g.telling[b] = struct{}{}
	g.wake.ring()
}

// News implements breaker.Peers.
func (b *sharedBreaker) News() (breaker.Move, bool) {
	g := b.group
	g.mu.Lock()
	defer g.mu.Unlock()
	r, own := g.records[b.field]
	if !own {
		r = g.records[allField]
	}
	if len(b.unsent) > 0 || !r.after(b.known) {
		return breaker.Move{}, false
	}
	// What ended before this replica started does not overrule its initialState, but it does
	// overrule a forced state that came from the store.
	joined := toMicros(g.joined) + g.offset
	forcing := r.forced() || b.known.forced() || g.records[allField].forced()
	m := breaker.Move{To: r.state, ByHand: r.hand > b.known.hand && (forcing || r.hand > joined)}
	if r.state == breaker.Open {
		m.Wait = (r.until - g.serverTime()).duration()
	}
	b.known = r
	return m, m.ByHand || m.Wait > 0 || r.at > joined
}

// Close implements share.Breaker.
func (b *sharedBreaker) Close() {
	g := b.group
	g.breakers.mu.Lock()
	defer g.breakers.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members[b.field] = slices.DeleteFunc(g.members[b.field], func(other *sharedBreaker) bool { return other == b })
	if len(g.members[b.field]) == 0 {
		delete(g.members, b.field)
	}
	if g.failed || g.ctx.Err() != nil {
		delete(g.telling, b) // Or evicted keys would pile up.
	}
	if len(g.members) == 0 {
		delete(g.groups, g.keys[0])
		g.stop()
	}
}
