package resilredis

import (
	"slices"
	"sync"
)

// A store's limiters have at most lanes round trips under way, each for at most batch of them.
// That is a few milliseconds of work for Redis, so a burst waits here and cannot make Redis slow.
const (
	lanes = 4
	batch = 128
)

// A line is the limiters that wait for a round trip, oldest first.
type line struct {
	mu      sync.Mutex // taken after a limiter's
	waiting []*sharedLimiter
	busy    int // lanes
}

// lineUp has a lane take care of the limiter's requests, unless the store is closed.
func (ls *limits) lineUp(l *sharedLimiter) bool {
	q := &ls.line
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy < lanes {
		if !ls.spawn(ls.serve) {
			return false
		}
		q.busy++
	}
	q.waiting = append(q.waiting, l)
	return true
}

// next puts the limiters of a lane's last round trip back, as they may have new requests, and
// returns those of its next one and whether more are left. If there are none, the lane is free.
func (q *line) next(flown []flight) (limiters []*sharedLimiter, crowded bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, f := range flown {
		q.waiting = append(q.waiting, f.limiter)
	}
	n := min(len(q.waiting), batch)
	limiters, q.waiting = q.waiting[:n], q.waiting[n:]
	if n == 0 {
		q.waiting = nil
		q.busy--
	}
	return limiters, len(q.waiting) > 0
}

// serve is a lane: it makes round trips until the line is empty.
func (ls *limits) serve() {
	var flights []flight
	for {
		limiters, crowded := ls.line.next(flights)
		if len(limiters) == 0 {
			return
		}
		flights = flights[:0]
		var runs []run
		for _, l := range limiters {
			if f, args := l.board(crowded); len(f.requests) > 0 {
				flights, runs = append(flights, f), append(runs, run{l.keys, args})
			}
		}
		if len(runs) > 0 {
			ls.fly(flights, runs)
		}
	}
}

// fly makes one round trip, and answers all its requests.
func (ls *limits) fly(flights []flight, runs []run) {
	var cause error
	var suspects []*sharedLimiter
	for i, cmd := range ls.eval(ls.ctx, ls.timeout, limiterScript, runs...) {
		f := flights[i]
		reply, err := cmd.Int64Slice()
		if err == nil {
			err = f.limiter.land(f, reply)
		}
		if err != nil {
			cause, suspects = err, append(suspects, f.limiter)
		}
	}
	if cause == nil {
		return
	}
	ls.lose(cause, suspects) // First, or the calls would ask again.
	for _, f := range flights {
		if slices.Contains(suspects, f.limiter) {
			f.limiter.abort(f)
		}
	}
}
