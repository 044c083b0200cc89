package resilredis

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed limiter.lua
	limiterSource string
	limiterScript = redis.NewScript(limiterSource)
)

const (
	// A replica takes at most as many spare permits as it would use in spareSpan at its recent pace.
	// All replicas together take at most one part in spareParts of the limit.
	spareSpan  = 100 * time.Millisecond
	spareParts = 100
)

var errDataLost = errors.New("the server has lost its data")

// A request is a call that needs Redis. A request for no permits only reports what the limiter
// remembers.
type request struct {
	permits int64
	latest  time.Duration // the last instant at which the permits are of use
	done    chan struct{}

	// Guarded by the limiter's mu.
	answer    answer
	abandoned bool
}

// A draw is one run of the limiter's script. A limiter has one draw under way at a time, which
// carries all the requests that queued during the one before.
type draw struct {
	limiter  *sharedLimiter
	requests []*request
	sent     time.Duration
	reported unreported
	turn     turn
}

// enqueue adds a request to the limiter's next draw.
func (l *sharedLimiter) enqueue(s *shard, n int64, latest time.Duration) *request {
	r := &request{permits: n, latest: latest, done: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	st := l.ownState()
	if !st.scheduled {
		st.scheduled = s.schedule(l)
	}
	if st.scheduled {
		st.requests = append(st.requests, r)
	} else {
		l.respond(r, answer{decision: undecided})
	}
	return r
}

// respond answers a request. l.mu is held.
func (l *sharedLimiter) respond(r *request, a answer) {
	if r.abandoned && a.decision == granted {
		l.addSpare(a.grant)
	}
	r.answer = a
	close(r.done)
}

func (l *sharedLimiter) await(ctx context.Context, r *request) (answer, error) {
	select {
	case <-r.done:
		return r.answer, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.abandoned = true; r.answer.decision == granted {
		l.addSpare(r.answer.grant)
		l.markRecent()
	}
	return answer{}, ctx.Err()
}

// takeBatch answers the queued requests that it can without Redis, and returns the rest as a draw
// with the script's arguments. While the shard's queue is crowded it refuses requests that are long
// overdue, so that the queue cannot grow without end.
func (l *sharedLimiter) takeBatch(mode mode, crowded bool) (draw, []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.limiters().clock.Now()
	st := l.ownState()
	d := draw{limiter: l, sent: now, turn: st.turn}
	var calls []any
	for _, r := range st.requests {
		if r.permits > 0 {
			a, ok := answer{decision: undecided}, true
			if !r.abandoned && mode != alone && !st.turn.handedOver() {
				a, ok = l.answerLocally(r.permits, now, r.latest)
			}
			if !ok && crowded && now-r.latest > l.limiters().backgroundTimeout() {
				a, ok = refusal(now, 0), true
			}
			if ok {
				l.respond(r, a)
				continue
			}
		}
		d.requests = append(d.requests, r)
		calls = append(calls, r.permits, int64(toMicros(max(r.latest-now, 0))))
	}
	st.requests = nil
	if st.scheduled = len(d.requests) > 0; !st.scheduled {
		l.markRecent()
		return d, nil
	}
	if l.serverTime(now) < st.local.unreported.until {
		d.reported = st.local.unreported
	}
	spare := l.spareWanted(now, d.requests[0].permits)
	if n := l.reservedAt(l.serverTime(now)); n > 0 { // Their calls are waiting already, so they go first.
		d.requests = slices.Insert(d.requests, 0, &request{permits: n, done: make(chan struct{})})
		calls = append([]any{n, int64(toMicros(never))}, calls...)
	}
	return d, append([]any{
		l.rate().limit, int64(l.rate().period),
		int64(l.born), int64(st.lastSeen.start), int64(st.lastSeen.end), st.lastSeen.limit, st.lastSeen.used,
		d.reported.permits, spare,
	}, calls...)
}

// spareWanted returns how many spare permits to ask for, for calls that weigh n. It at most doubles
// from one draw to the next, so that a short burst leaves few unused. l.mu is held.
func (l *sharedLimiter) spareWanted(now time.Duration, n int64) int64 {
	if n == 0 {
		return 0
	}
	st := l.ownState()
	pace := float64(st.givenSinceDraw) * min(float64(spareSpan)/float64(max(now-st.lastDraw, 1)), 2)
	size := int64(min(pace, float64(l.rate().limit/spareParts/l.limiters().replicas.Load())))
	st.givenSinceDraw, st.lastDraw = 0, now
	return size - size%n
}

// leaveUndecided leaves the calls of a draw that failed to the local share.
func (d draw) leaveUndecided() {
	d.limiter.mu.Lock()
	defer d.limiter.mu.Unlock()
	d.respondUndecided()
}

// respondUndecided has the draw's calls start over. The limiter's mu is held.
func (d draw) respondUndecided() {
	for _, r := range d.requests {
		d.limiter.respond(r, answer{decision: undecided})
	}
}

// applyReply answers the draw's requests from the reply of the script, which limiter.lua describes.
func (d draw) applyReply(s *shard, reply []int64) error {
	const head = 8
	lost := len(reply) == head && reply[6] == 1
	if !lost && len(reply) != head+2*len(d.requests) {
		return fmt.Errorf("the limiter's script gave %d numbers for %d calls", len(reply), len(d.requests))
	}
	if lost {
		s.loseData()
	}
	l := d.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	st := l.ownState()
	now, serverNow := l.limiters().clock.Now(), micros(reply[0])
	l.born, st.lastSeen = micros(reply[1]), ledger{micros(reply[2]), micros(reply[3]), reply[4], reply[5]}
	st.offset, st.slack = serverNow-toMicros(now), toMicros(now-d.sent)+1
	if d.turn != st.turn {
		d.respondUndecided()
		return nil
	}
	if st.local.unreported.until == d.reported.until {
		st.local.unreported.permits -= d.reported.permits
	}
	if !lost {
		st.local.carried, st.local.reserved = ledger{}, 0
	}
	// The server read its clock at some instant between d.sent and now.
	grantOf := func(start, end micros, permits int64) grant {
		return grant{start, now + (start - serverNow).duration(), d.sent + (end - serverNow).duration(), permits}
	}
	l.addSpare(grantOf(st.lastSeen.start, st.lastSeen.end, reply[7]))
	for i, r := range d.requests {
		switch {
		case r.permits == 0:
			l.respond(r, answer{})
		case lost:
			l.respond(r, answer{decision: undecided})
		case reply[head+2*i+1] == 0:
			_, wait := st.lastSeen.take(r.permits, serverNow, l.rate())
			l.respond(r, refusal(now, wait))
		default:
			st.givenSinceDraw += r.permits
			l.respond(r, answer{granted, grantOf(micros(reply[head+2*i]), micros(reply[head+2*i+1]), r.permits)})
		}
	}
	return nil
}
