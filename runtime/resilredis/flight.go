package resilredis

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed limiter.lua
	limiterSource string
	limiterScript = redis.NewScript(limiterSource)
)

const (
	// A lease holds at most what the replica would use in leaseSpan at its recent pace, and the
	// leases of all replicas together at most one part in leaseParts of the limit.
	leaseSpan  = 100 * time.Millisecond
	leaseParts = 100
)

var errDataLost = errors.New("the server has lost its data")

// A request is a call that needs Redis. A limiter has one flight at a time, which carries all the
// requests that queued during the one before. A request for no permits only reports to Redis.
type request struct {
	permits int64
	latest  time.Duration
	done    chan struct{}

	// Guarded by the limiter's mu.
	answer    answer
	abandoned bool
}

// enqueue adds a request to the next flight. l.mu is held.
func (l *sharedLimiter) enqueue(n int64, latest time.Duration) *request {
	r := &request{permits: n, latest: latest, done: make(chan struct{})}
	if !l.flying {
		l.flying = l.limits.lineUp(l)
	}
	if l.flying {
		l.queue = append(l.queue, r)
	} else {
		l.settle(r, answer{verdict: undecided})
	}
	return r
}

// settle answers a request. l.mu is held.
func (l *sharedLimiter) settle(r *request, a answer) {
	if r.abandoned && a.verdict == granted {
		l.keep(a.lease)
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
	if r.abandoned = true; r.answer.verdict == granted {
		l.keep(r.answer.lease)
	}
	return answer{}, ctx.Err()
}

// report queues a request that tells Redis what the limiter remembers and owes.
func (l *sharedLimiter) report() *request {
	now := l.limits.clock.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.enqueue(0, now)
}

// remembers reports whether the limiter knows anything about a period that is not over.
func (l *sharedLimiter) remembers() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.heard.end, l.owedUntil) > l.serverTime(l.limits.clock.Now())
}

// A flight is one run of the script.
type flight struct {
	limiter   *sharedLimiter
	requests  []*request
	sent      time.Duration
	owed      int64
	owedUntil micros
}

// board empties the queue into a flight, but for the requests that no longer need one. While the
// line is crowded it refuses those that are long overdue, so that the line cannot grow without end.
func (l *sharedLimiter) board(crowded bool) (flight, []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, mode := l.limits.clock.Now(), l.limits.health.Load().mode
	f := flight{limiter: l, sent: now, owedUntil: l.owedUntil}
	var calls []any
	for _, r := range l.queue {
		if r.permits > 0 {
			a, ok := answer{verdict: undecided}, true
			if !r.abandoned && mode != alone {
				a, ok = l.decide(r.permits, now, r.latest)
			}
			if !ok && crowded && now-r.latest > l.limits.patience() {
				a, ok = refusal(now, 0), true
			}
			if ok {
				l.settle(r, a)
				continue
			}
		}
		f.requests = append(f.requests, r)
		calls = append(calls, r.permits, int64(toMicros(max(r.latest-now, 0))))
	}
	l.queue = nil
	if l.flying = len(f.requests) > 0; !l.flying {
		return f, nil
	}
	if l.serverTime(now) < l.owedUntil {
		f.owed = l.owed
	}
	return f, append([]any{
		l.rate.limit, int64(l.rate.period),
		int64(l.born), int64(l.heard.start), int64(l.heard.end), l.heard.limit, l.heard.used,
		f.owed, l.leaseSize(now, f.requests[0].permits),
	}, calls...)
}

// leaseSize returns how many permits to lease for calls that weigh n. It at most doubles from one
// flight to the next, so that a short burst leaves little behind. l.mu is held.
func (l *sharedLimiter) leaseSize(now time.Duration, n int64) int64 {
	if n == 0 {
		return 0
	}
	pace := float64(l.served) * min(float64(leaseSpan)/float64(max(now-l.flown, 1)), 2)
	size := int64(min(pace, float64(l.rate.limit/leaseParts/l.limits.replicas.Load())))
	l.served, l.flown = 0, now
	return size - size%n
}

// abort leaves the calls of a flight that failed to the local share.
func (l *sharedLimiter) abort(f flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range f.requests {
		l.settle(r, answer{verdict: undecided})
	}
}

// land takes in the reply to a flight.
func (l *sharedLimiter) land(f flight, reply []int64) error {
	const head = 8
	lost := len(reply) == head && reply[6] == 1
	if !lost && len(reply) != head+2*len(f.requests) {
		return fmt.Errorf("the limiter's script gave %d numbers for %d calls", len(reply), len(f.requests))
	}
	if lost {
		l.limits.rejoin(errDataLost)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now, serverNow := l.limits.clock.Now(), micros(reply[0])
	l.born, l.heard = micros(reply[1]), ledger{micros(reply[2]), micros(reply[3]), reply[4], reply[5]}
	l.offset, l.slack = serverNow-toMicros(now), toMicros(now-f.sent)+1
	if l.owedUntil == f.owedUntil {
		l.owed -= f.owed
	}
	// The server read its clock at some instant between f.sent and now.
	leaseOf := func(start, end micros, permits int64) lease {
		return lease{start, now + (start - serverNow).duration(), f.sent + (end - serverNow).duration(), permits}
	}
	l.keep(leaseOf(l.heard.start, l.heard.end, reply[7]))
	for i, r := range f.requests {
		switch {
		case r.permits == 0:
			l.settle(r, answer{})
		case lost:
			l.settle(r, answer{verdict: undecided})
		case reply[head+2*i+1] == 0:
			_, wait := l.heard.take(r.permits, serverNow, l.rate)
			l.settle(r, refusal(now, wait))
		default:
			l.served += r.permits
			l.settle(r, answer{granted, leaseOf(micros(reply[head+2*i]), micros(reply[head+2*i+1]), r.permits)})
		}
	}
	return nil
}
