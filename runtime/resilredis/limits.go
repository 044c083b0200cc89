package resilredis

import (
	"crypto/rand"
	_ "embed" // for the script
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/share"
)

var (
	//go:embed heartbeat.lua
	heartbeatSource string
	heartbeatScript = redis.NewScript(heartbeatSource)
)

const (
	beatEvery = time.Second
	beatLasts = 10 * time.Second
	// grace is how long a replica waits for the others to find Redis again. It exceeds the second
	// for which go-redis stops dialling a server that has refused it.
	grace = 2 * time.Second
	// assumedReplicas stands in until Redis has been reached once.
	assumedReplicas = 4
)

// A mode says what a call needs in order to pass a limiter.
type mode uint8

const (
	sharing mode = iota // a permit from Redis
	alone               // a permit of the local share
	// rejoining needs both. Redis is back, but its count may lack what other replicas remember or
	// have used alone, and some may still be alone.
	rejoining
)

// health is the state of a store's limiters. It is replaced, never changed.
type health struct {
	mode mode
	// outage counts the times that sharing has stopped.
	outage int
	cause  error
	// suspects are the limiters whose flights failed, perhaps on one shard of many.
	suspects []*sharedLimiter
}

// limits watches over all the limiters of a store, so that an outage is found, and waited for, once.
type limits struct {
	*conn
	name     string
	health   atomic.Pointer[health]
	replicas atomic.Int64
	wake     bell
	started  sync.Once
	line     line

	// For the supervisor alone.
	counted bool          // a beat has succeeded
	beaten  time.Duration // when the last such beat was sent

	mu      sync.Mutex // also orders the changes of health
	members map[*sharedLimiter]struct{}
	watched map[*sharedLimiter]struct{} // the members that want to hear of outages
	closed  bool
}

func newLimits(c *conn) *limits {
	ls := &limits{
		conn: c, name: rand.Text(), wake: newBell(),
		members: map[*sharedLimiter]struct{}{}, watched: map[*sharedLimiter]struct{}{},
	}
	ls.health.Store(new(health))
	ls.replicas.Store(assumedReplicas)
	return ls
}

func (ls *limits) join(in share.Instance, r share.Rate) *sharedLimiter {
	l := &sharedLimiter{limits: ls, keys: []string{ls.keys.limiter(in)}, watcher: watcher{health: in.Health}}
	l.offset = micros(time.Now().UnixMicro()) - toMicros(ls.clock.Now()) // until the server has told its time
	l.Configure(r)
	ls.mu.Lock()
	ls.members[l] = struct{}{}
	if in.Health != nil {
		ls.watched[l] = struct{}{}
	}
	ls.mu.Unlock()
	ls.started.Do(func() { ls.spawn(ls.supervise) })
	return l
}

func (ls *limits) leave(l *sharedLimiter) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.members, l)
	delete(ls.watched, l)
}

func (ls *limits) list(set map[*sharedLimiter]struct{}) []*sharedLimiter {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(set))
}

// change replaces the health with an edited copy, unless edit returns false.
func (ls *limits) change(edit func(*health) bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	old := ls.health.Load()
	h := *old
	if ls.closed || !edit(&h) {
		return
	}
	if old.mode == sharing {
		h.outage++
		ls.wake.ring()
	}
	ls.health.Store(&h)
}

// lose puts every limiter on its local share.
func (ls *limits) lose(cause error, suspects []*sharedLimiter) {
	ls.change(func(h *health) bool {
		was := h.mode
		h.mode, h.cause, h.suspects = alone, cause, suspects
		return was != alone
	})
}

// rejoin treats a Redis that answers, but has forgotten, like one that has just come back.
func (ls *limits) rejoin(cause error) {
	ls.change(func(h *health) bool {
		was := h.mode
		h.mode, h.cause = rejoining, cause
		return was == sharing
	})
}

// advance moves on to a better mode, unless something has gone wrong since from was read.
func (ls *limits) advance(from *health, to mode) {
	ls.change(func(h *health) bool {
		h.mode, h.suspects = to, nil
		if to == sharing {
			h.cause = nil
		}
		return ls.health.Load() == from
	})
}

func (ls *limits) close() {
	ls.change(func(h *health) bool {
		h.mode, ls.closed = alone, true
		return true
	})
}

// supervise beats, announces losses and recoveries, and leads the limiters back to sharing.
func (ls *limits) supervise() {
	var reported *health // the stay in rejoining for which the limiters have reported
	var graceEnds time.Duration
	for ls.ctx.Err() == nil {
		h := ls.announce()
		pause := retryEvery
		switch err := ls.beat(h); {
		case err != nil:
			ls.lose(err, nil)
		case h.mode == sharing:
			pause = beatEvery
		case h.mode == alone:
			if report(h.suspects) {
				ls.advance(h, rejoining)
				continue
			}
		case h != reported:
			ls.reportAll(h)
			reported, graceEnds = h, ls.clock.Now()+grace
		case ls.clock.Now() >= graceEnds:
			ls.advance(h, sharing)
			continue
		}
		ls.wake.wait(ls.ctx, pause)
	}
}

func (ls *limits) announce() *health {
	ls.mu.Lock()
	h, closed := ls.health.Load(), ls.closed
	ls.mu.Unlock()
	if !closed {
		for _, l := range ls.list(ls.watched) {
			l.watcher.update(h.cause)
		}
	}
	return h
}

// beat tells Redis that this replica lives, and learns how many do.
func (ls *limits) beat(h *health) error {
	within := ls.patience()
	if h.mode == alone {
		within = ls.timeout // Redis is not back until it is quick enough for calls.
	}
	sent := ls.clock.Now()
	input := run{[]string{ls.keys.replicas()}, []any{ls.name, beatLasts.Milliseconds(), ls.keys.channel()}}
	reply, err := ls.eval(ls.ctx, within, heartbeatScript, input)[0].Int64Slice()
	if err != nil {
		return err
	}
	if len(reply) != 2 || reply[0] < 1 {
		return fmt.Errorf("the heartbeat's script gave %v", reply)
	}
	count, forgotten := reply[0], ls.counted && reply[1] == 1
	if forgotten && ls.clock.Now()-ls.beaten < beatLasts { // Or else this replica was too late.
		ls.rejoin(errDataLost)
	}
	if ls.counted && (forgotten || h.mode != sharing) {
		count = max(count, ls.replicas.Load()) // The others may not be back yet.
	}
	ls.replicas.Store(count)
	ls.counted, ls.beaten = true, sent
	return nil
}

// reportAll has each limiter tell Redis what it remembers, a batch at a time.
func (ls *limits) reportAll(h *health) {
	members := slices.DeleteFunc(ls.list(ls.members), func(l *sharedLimiter) bool { return !l.remembers() })
	for some := range slices.Chunk(members, batch) {
		if ls.health.Load() != h {
			return
		}
		report(some)
	}
}

// report has the limiters report to Redis, and says whether all succeeded.
func report(limiters []*sharedLimiter) bool {
	var requests []*request
	for _, l := range limiters {
		requests = append(requests, l.report())
	}
	ok := true
	for _, r := range requests {
		<-r.done
		ok = ok && r.answer.verdict != undecided
	}
	return ok
}
