package resilredis

import (
	"context"
	_ "embed" // for the script
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
)

var (
	//go:embed heartbeat.lua
	heartbeatSource string
	heartbeatScript = redis.NewScript(heartbeatSource)
)

const (
	heartbeatEvery = time.Second
	heartbeatLasts = 10 * time.Second
	// rejoinTime is how long a replica waits for the others to find Redis again. It exceeds the
	// second for which go-redis stops dialling a server that has refused it.
	rejoinTime = 2 * time.Second
	// A heartbeat to a lost shard that has no answer after silenceStep shows that the outage goes on.
	silenceStep = 50 * time.Millisecond
)

// A mode says where the permits of a shard's limiters come from.
type mode uint8

const (
	sharing mode = iota // from Redis
	alone               // from the local share
	// In rejoining, Redis is back, but its counts may lack what other replicas remember or have used
	// alone. Permits come from Redis, and may have to fit in the local share as well.
	rejoining
)

// health is the state of a shard. It is replaced, never changed.
type health struct {
	mode   mode
	cause  error
	closed bool

	// The rest describes the outage, which lasts until the mode is sharing again.
	outage int64 // its number
	// length is how long the shard is known to have been away. It grows only while round trips
	// fail or hang, so the time that it takes to notice a recovery is not counted.
	length                       time.Duration
	lostAt, failedAt, rejoinedAt time.Duration
	dataLost                     bool
	// dataInDoubt says that the outage began before the first heartbeat, which could have shown a loss.
	dataInDoubt bool
	// failed holds the limiters whose round trip began the outage. A server can answer heartbeats and
	// still fail those, so the shard is back only once they succeed.
	failed []*sharedLimiter
}

// A shard is a single server, or the part of a cluster that one primary serves. Its limiters have
// one health, so that an outage is found, and waited for, once.
type shard struct {
	limiters     *limiters
	heartbeatKey string
	queue        sendQueue
	wake         signal
	// peerRestoredAt is when another replica last said that it was still reporting its counts.
	peerRestoredAt atomic.Int64
	// reportDue says that limiters have taken over local counts. It is set only on the main shard, which reports for all.
	reportDue atomic.Bool

	mu     sync.Mutex // orders the changes of health
	health atomic.Pointer[health]

	// Only supervise uses these. They describe the last heartbeat that succeeded.
	heartbeatSent  time.Duration
	heartbeatScore int64 // 0 if there was none
}

func newShard(ls *limiters, heartbeatKey string) *shard {
	s := &shard{limiters: ls, heartbeatKey: heartbeatKey, wake: newSignal()}
	s.health.Store(new(health))
	return s
}

// change replaces the health with an edited copy, unless edit returns false.
func (s *shard) change(edit func(h *health, now time.Duration) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, now := s.health.Load(), s.limiters.clock.Now()
	h := *old
	if old.closed || !edit(&h, now) {
		return
	}
	if old.mode == sharing {
		h.outage, h.lostAt = s.limiters.outages.Add(1), now
		defer s.wake.send()
	}
	s.health.Store(&h)
}

// lose puts the shard's limiters on their local share, after a round trip has taken so long to fail.
func (s *shard) lose(cause error, took time.Duration, failed []*sharedLimiter) {
	s.change(func(h *health, now time.Duration) bool {
		if h.mode == alone {
			took = now - h.failedAt
		} else {
			h.mode, h.cause, h.failed = alone, cause, failed
		}
		h.length, h.failedAt = h.length+took, now
		return true
	})
}

// countSilence adds to the length of the outage, step by step, until stop is called.
func (s *shard) countSilence() (stop func()) {
	ls := s.limiters
	ctx, stop := context.WithCancel(ls.ctx)
	ls.spawn(func() {
		for share.Sleep(ctx, silenceStep) == nil {
			s.change(func(h *health, now time.Duration) bool {
				h.length, h.failedAt = h.length+now-h.failedAt, now
				return ctx.Err() == nil
			})
		}
	})
	return stop
}

// loseData notes that the shard has forgotten counts. If it was sharing, it goes on as if it had
// just come back.
func (s *shard) loseData() {
	s.change(func(h *health, now time.Duration) bool {
		if h.mode == sharing {
			h.mode, h.cause, h.rejoinedAt = rejoining, errDataLost, now
		}
		isNews := !h.dataLost
		h.dataLost = true
		return isNews
	})
}

// recover moves on to the next better mode, unless something has gone wrong since from was read.
func (s *shard) recover(from *health) {
	s.change(func(h *health, now time.Duration) bool {
		if h.mode == alone {
			h.mode, h.rejoinedAt, h.failed = rejoining, now, nil
		} else {
			*h = health{}
		}
		return s.health.Load() == from
	})
}

func (s *shard) close() {
	s.change(func(h *health, now time.Duration) bool {
		h.mode, h.closed, h.failedAt = alone, true, now
		return true
	})
}

// supervise sends heartbeats, announces losses and recoveries, and leads the shard back to sharing.
func (s *shard) supervise() {
	ls := s.limiters
	var reported *health // the health under which the limiters last reported
	var reportedAt time.Duration
	for ls.ctx.Err() == nil {
		ls.announce()
		before := s.health.Load()
		reached := s.heartbeat(false)
		pause := retryEvery
		switch h := s.health.Load(); {
		case h.mode != before.mode:
			continue
		case !reached:
		case h.mode == sharing:
			if pause = heartbeatEvery; s.reportDue.Swap(false) {
				s.reportAll(h)
			}
		case h.mode == alone:
			if report(h.failed) {
				s.recover(h)
				continue
			}
		case h != reported:
			s.reportAll(h)
			reported, reportedAt = h, ls.clock.Now()
		case ls.clock.Now()-max(reportedAt, time.Duration(s.peerRestoredAt.Load())) >= rejoinTime:
			s.recover(h)
			continue
		}
		s.wake.wait(ls.ctx, pause)
	}
}

// heartbeat tells the shard that this replica lives, and reports whether the shard answered. The
// answer shows whether it has lost data, and the main shard's gives the number of replicas.
func (s *shard) heartbeat(restoring bool) bool {
	ls, h, sent := s.limiters, s.health.Load(), s.limiters.clock.Now()
	reply, ok := s.sendHeartbeat(s.heartbeatScore, restoring)
	missing := ok && reply.lastScore < s.heartbeatScore
	if missing {
		// A heartbeat that is missing may just have lapsed. After an outage there is no telling.
		if h.mode != sharing || ls.clock.Now()-s.heartbeatSent < heartbeatLasts {
			s.loseData()
		}
		sent = ls.clock.Now()
		reply, ok = s.sendHeartbeat(0, restoring)
	}
	if !ok {
		return false
	}
	if s.heartbeatScore == 0 {
		s.change(func(h *health, _ time.Duration) bool {
			h.dataInDoubt = true
			return h.mode != sharing
		})
	}
	if s == ls.main {
		if s.heartbeatScore != 0 && (missing || h.mode != sharing) {
			reply.replicas = max(reply.replicas, ls.replicas.Load()) // The others may not be back yet.
		}
		ls.replicas.Store(reply.replicas)
	}
	s.heartbeatSent, s.heartbeatScore = sent, reply.score
	return true
}

// heartbeatReply is described in heartbeat.lua.
type heartbeatReply struct{ replicas, lastScore, score int64 }

// sendHeartbeat makes one round trip, and loses the shard if that fails.
func (s *shard) sendHeartbeat(lastScore int64, restoring bool) (heartbeatReply, bool) {
	ls := s.limiters
	timeout := ls.backgroundTimeout()
	if s.health.Load().mode == alone {
		timeout = ls.timeout // Redis is not back until it is quick enough for calls.
		defer s.countSilence()()
	}
	input := scriptInput{[]string{s.heartbeatKey}, []any{ls.replicaName, heartbeatLasts.Milliseconds(), ls.keys.channel(), lastScore}}
	if restoring {
		input.args = append(input.args, s.restoringMessage())
	}
	sent := ls.clock.Now()
	reply, err := ls.eval(ls.ctx, timeout, heartbeatScript, input)[0].Int64Slice()
	if err == nil && (len(reply) != 3 || reply[0] < 1) {
		err = fmt.Errorf("the heartbeat's script gave %v", reply)
	}
	if err != nil {
		s.lose(err, min(ls.clock.Now()-sent, timeout), nil)
		return heartbeatReply{}, false
	}
	return heartbeatReply{reply[0], reply[1], reply[2]}, true
}

// restoringMessage is what a replica publishes while it reports its counts to the shard.
func (s *shard) restoringMessage() string { return s.heartbeatKey + ":restoring" }

// reportAll has the shard's limiters report the permits that they used alone, and after a loss of
// data also the counts that they last saw. With very many keys that outlasts rejoinTime, so it
// asks the other replicas to wait.
func (s *shard) reportAll(h *health) {
	ls := s.limiters
	due := slices.DeleteFunc(ls.allMembers(), func(l *sharedLimiter) bool {
		hasCount, hasUnreported := l.remembers()
		if hasUnreported && s == ls.main { // It may have stood in for the key's shard.
			return false
		}
		hasNews := hasUnreported || hasCount && (h.dataLost || h.dataInDoubt)
		return !hasNews || l.shard() != s
	})
	askedAt := ls.clock.Now()
	for some := range slices.Chunk(due, maxRoundTrips*maxBatch/2) { // The other half is for calls.
		if s.health.Load() != h {
			return
		}
		if now := ls.clock.Now(); now-askedAt >= retryEvery {
			s.heartbeat(true)
			askedAt = now
		}
		report(some)
	}
}

// report has the limiters report to Redis, and says whether all succeeded.
func report(limiters []*sharedLimiter) bool {
	var requests []*request
	for _, l := range limiters {
		requests = append(requests, l.enqueue(l.shard(), 0, 0))
	}
	ok := true
	for _, r := range requests {
		<-r.done
		ok = ok && r.answer.decision != undecided
	}
	return ok
}
