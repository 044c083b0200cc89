package resilredis

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
)

// assumedReplicas stands in for the number of replicas until Redis has been reached once.
const assumedReplicas = 4

// limiters holds all the limiters of a store, and the shards on which their counts live.
type limiters struct {
	*core
	replicaName string
	replicas    atomic.Int64 // how many were last seen under the prefix
	outages     atomic.Int64 // numbers the outages of all shards

	// main is the only shard of a single server. In a cluster it counts the replicas, and stands in
	// for the shard of a key while that is unknown.
	main    *shard
	started sync.Once

	mu        sync.RWMutex
	members   []*sharedLimiter
	listeners map[*sharedLimiter]*healthListener // for the members that want to hear of outages
	shards    []*shard
	byPrimary map[string]*shard // by the primary's address
	closed    bool

	quiet quietLimiters

	announcing sync.Mutex // held while listeners are called
}

func newLimiters(c *core) *limiters {
	ls := &limiters{
		core: c, replicaName: rand.Text(),
		listeners: map[*sharedLimiter]*healthListener{}, byPrimary: map[string]*shard{},
	}
	ls.replicas.Store(assumedReplicas)
	ls.main = newShard(ls, c.keys.replicas())
	ls.shards = []*shard{ls.main}
	return ls
}

func (ls *limiters) join(in share.Instance, r share.Rate) *sharedLimiter {
	l := &sharedLimiter{key: in.Key}
	l.current.Store(&state{own: true, outlook: outlook{
		family: family{ls, in.Name, in.Scope, in.PerKey}, terms: termsOf(r),
		offset: micros(time.Now().UnixMicro()) - toMicros(ls.clock.Now()), // until the server has told its time
	}})
	l.mu.Lock()
	l.markRecent()
	l.mu.Unlock()
	ls.mu.Lock()
	l.place, ls.members = int32(len(ls.members)), append(ls.members, l)
	if in.Health != nil {
		ls.listeners[l] = &healthListener{notify: in.Health}
	}
	ls.mu.Unlock()
	ls.started.Do(func() { ls.spawn(ls.main.supervise) })
	return l
}

func (ls *limiters) leave(l *sharedLimiter) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.place < 0 {
		return
	}
	last := len(ls.members) - 1
	ls.members[l.place], ls.members[last].place = ls.members[last], l.place
	ls.members[last], l.place = nil, -1
	if ls.members = ls.members[:last]; last < cap(ls.members)/4 {
		ls.members = slices.Clone(ls.members) // There may have been a million.
	}
	delete(ls.listeners, l)
}

func (ls *limiters) allMembers() []*sharedLimiter {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return slices.Clone(ls.members)
}

func (ls *limiters) allShards() []*shard {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return ls.shards // It is only ever appended to.
}

// shardOf returns the shard of a cluster that holds a key. It never waits for the network.
func (ls *limiters) shardOf(key string) *shard {
	primary := ls.cluster.primaryOf(key)
	if primary == nil {
		// The key's primary has failed, and so has that of its shard's heartbeat key.
		for _, s := range ls.allShards()[1:] {
			if ls.cluster.primaryOf(s.heartbeatKey) == nil {
				return s
			}
		}
		return ls.main
	}
	ls.mu.RLock()
	s := ls.byPrimary[primary.Options().Addr]
	ls.mu.RUnlock()
	if s != nil && ls.cluster.primaryOf(s.heartbeatKey) == primary {
		return s
	}
	return ls.findShard(primary)
}

// findShard returns the shard that a primary serves, and starts to supervise it if it is new.
//
// A shard is known by the first of the numbered heartbeat keys that lives on it. Every replica
// finds the same key, and the key stays with the shard through a failover.
func (ls *limiters) findShard(primary *redis.Client) *shard {
	const mostTries = 1 << 18 // enough to hit each of a cluster's 16,384 slots
	for number := range mostTries {
		key := ls.keys.shardHeartbeat(number)
		if ls.cluster.primaryOf(key) != primary {
			continue
		}
		ls.mu.Lock()
		defer ls.mu.Unlock()
		i := slices.IndexFunc(ls.shards, func(s *shard) bool { return s.heartbeatKey == key })
		if i < 0 {
			if ls.closed {
				break
			}
			i, ls.shards = len(ls.shards), append(ls.shards, newShard(ls, key))
			ls.spawn(ls.shards[i].supervise)
		}
		ls.byPrimary[primary.Options().Addr] = ls.shards[i]
		return ls.shards[i]
	}
	return ls.main
}

// announce tells the listeners whether any shard is lost.
func (ls *limiters) announce() {
	ls.announcing.Lock()
	defer ls.announcing.Unlock()
	var cause error
	for _, s := range ls.allShards() {
		if h := s.health.Load(); cause == nil {
			cause = h.cause
		}
	}
	ls.mu.RLock()
	listeners, closed := slices.Collect(maps.Values(ls.listeners)), ls.closed
	ls.mu.RUnlock()
	if closed {
		return
	}
	for _, listener := range listeners {
		listener.update(cause)
	}
}

// checkShards has every shard send a heartbeat at once.
func (ls *limiters) checkShards() {
	for _, s := range ls.allShards() {
		s.wake.send()
	}
}

// onMessage acts on a message from the store's channel, if it concerns the limiters.
func (ls *limiters) onMessage(payload string) {
	if payload == ls.main.heartbeatKey {
		ls.main.wake.send() // A replica has joined.
	}
	for _, s := range ls.allShards() {
		if payload == s.restoringMessage() {
			s.peerRestoredAt.Store(int64(ls.clock.Now()))
		}
	}
}

// close leaves every limiter on its local share for good.
func (ls *limiters) close() {
	ls.mu.Lock()
	ls.closed = true
	ls.mu.Unlock()
	for _, s := range ls.allShards() {
		s.close()
	}
}
