package pool

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Job is one call's hold on a worker. It is also the call's context, by which a call made from
// inside it is recognised. Such a call must not queue for a worker that cannot come free before it
// has ended itself.
type Job struct {
	context.Context //nolint:containedctx // A Job is a context.

	pool  *Pool
	outer *Job          // the job, of any pool, from inside which this call was made
	start time.Duration // when it got its worker

	// The rest is guarded by pool.mu.
	lender *Job  // the job whose worker this one runs on, or nil if it has its own
	next   *line // the nested calls that wait for the worker, or nil
	ended  bool
	lent   bool // a nested call has the worker
}

type jobKey struct{}

// jobOf returns the innermost job that ctx is inside, or nil.
func jobOf(ctx context.Context) *Job {
	j, _ := ctx.Value(jobKey{}).(*Job)
	return j
}

// Value implements context.Context.
func (j *Job) Value(key any) any {
	if key == (jobKey{}) {
		return j
	}
	return j.Context.Value(key)
}

// AfterFunc spares package context a goroutine for each child of a context that is not its own.
func (j *Job) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(j.Context, f) }

// Wait returns the context that bounds a call's wait in a queue, and a function for when the wait is over.
type Wait func(context.Context) (context.Context, func())

// Outcome is how a call's request for a worker ended.
type Outcome uint8

// The outcomes.
const (
	// Refused says that the pool was full, or that the wait's context ended.
	Refused Outcome = iota
	// Stalled says that the call has no deadline, and that its queue has stood still for too long.
	Stalled
	Admitted
)

// Begin takes a worker for a call made at the instant now, after a wait in the queue if need be, unless
// wait is nil. The job is nil unless the call is admitted.
//
// A call from inside a job of this pool runs on that job's worker, which is waiting for it. If the job
// makes several at once, the others take free workers, or turns.
func (p *Pool) Begin(ctx context.Context, now time.Duration, wait Wait) (*Job, Outcome) {
	j := &Job{Context: ctx, pool: p, outer: jobOf(ctx), start: now}
	p.mu.Lock()
	outcome := j.admit(wait)
	p.mu.Unlock()
	if outcome != Admitted {
		return nil, outcome
	}
	return j, Admitted
}

// admit finds j a worker. pool.mu is held.
func (j *Job) admit(wait Wait) Outcome {
	p := j.pool
	switch host := j.enclosing(); {
	case host != nil && !host.lent:
		j.lender, host.lent = host, true
		return Admitted
	case p.take(host != nil || p.queue.Len() >= p.config.Queue):
		return Admitted
	case wait == nil:
		return Refused
	case host != nil:
		return j.awaitTurn(host, wait)
	default:
		return p.await(j, &p.queue, wait)
	}
}

// enclosing returns the nearest job of j's pool that j was made inside and that still runs, or nil.
// pool.mu is held.
func (j *Job) enclosing() *Job {
	for outer := j.outer; outer != nil; outer = outer.outer {
		if outer.pool == j.pool && !outer.ended {
			return outer
		}
	}
	return nil
}

// awaitTurn waits for the worker of the job that j was made inside, or for any that comes free.
// pool.mu is held.
func (j *Job) awaitTurn(host *Job, wait Wait) Outcome {
	if host.next == nil {
		host.next = new(line)
		j.pool.turns = append(j.pool.turns, host.next)
	}
	j.lender = host
	return j.pool.await(j, host.next, wait)
}

// await has j wait in l for a worker, unless l is full or has stalled, or pools would then wait for each
// other in a circle. p.mu is held, and is released meanwhile. [awaitedPools] reads p from a dump.
func (p *Pool) await(j *Job, l *line, wait Wait) Outcome {
	if l.Len() >= p.config.Queue {
		return Refused
	}
	if j.outer != nil {
		if !j.announceWait() {
			if p.take(true) {
				return Admitted
			}
			return Refused
		}
		defer j.withdrawWait()
	}
	var giveUp <-chan time.Time
	if _, ends := j.Deadline(); !ends {
		if l.stalled {
			return Stalled
		}
		w := p.startWatching(l)
		defer l.stopWatching(w)
		giveUp = w.giveUp
	}
	ticket := l.Join()
	p.mu.Unlock()
	ctx, stop := wait(j.Context)
	granted := l.Wait(ctx, &p.mu, ticket, giveUp)
	callerLeft, waitEnded := j.Err() != nil, ctx.Err() != nil
	stop()
	p.mu.Lock()
	switch {
	case !granted && waitEnded:
		return Refused
	case !granted:
		return Stalled
	case l.ownWorkers > 0:
		l.ownWorkers--
		j.lender = nil
	}
	if j.start = p.clock.Now(); callerLeft {
		j.passOn(j.start)
		return Refused
	}
	return Admitted
}

// End follows the call's work. The worker comes free once the calls nested in it have ended too.
func (j *Job) End() {
	p := j.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	if p.deadlocked.Swap(false) { // Another pool's refusal may have ended it.
		p.history.lastStall = now
	}
	p.history.add(j.start, now)
	j.passOn(now)
}

// passOn ends j, and gives its worker to whoever is next. pool.mu is held.
func (j *Job) passOn(now time.Duration) {
	p := j.pool
	for j.ended = true; j.ended && !j.lent; j = j.lender {
		switch host := j.lender; {
		case host == nil:
			p.release(now)
			return
		case host.next != nil && host.next.Len() > 0:
			p.grant(host.next)
			return
		default:
			if host.next != nil {
				i := slices.Index(p.turns, host.next)
				p.turns = slices.Delete(p.turns, i, i+1)
			}
			host.lent, host.next = false, nil
		}
	}
}

// waitsMu guards Pool.waitsFor in every pool. It is taken after a pool's own lock.
var waitsMu sync.Mutex

// announceWait notes that the pools of the jobs around j wait for j's pool. It fails if that pool
// waits for one of them, since all their workers could then be waiting for each other.
func (j *Job) announceWait() bool {
	waitsMu.Lock()
	defer waitsMu.Unlock()
	awaited := map[*Pool]bool{}
	j.pool.findAwaited(awaited)
	for outer := j.outer; outer != nil; outer = outer.outer {
		if awaited[outer.pool] {
			return false
		}
	}
	j.countWait(1)
	return true
}

func (j *Job) withdrawWait() {
	waitsMu.Lock()
	defer waitsMu.Unlock()
	j.countWait(-1)
}

func (j *Job) countWait(change int) {
	for outer := j.outer; outer != nil; outer = outer.outer {
		if waiter := outer.pool; waiter != j.pool {
			if waiter.waitsFor == nil {
				waiter.waitsFor = map[*Pool]int{}
			}
			if waiter.waitsFor[j.pool] += change; waiter.waitsFor[j.pool] == 0 {
				delete(waiter.waitsFor, j.pool)
			}
		}
	}
}

// findAwaited adds the pools that p waits for, directly or through others. waitsMu is held.
func (p *Pool) findAwaited(found map[*Pool]bool) {
	for other := range p.waitsFor {
		if !found[other] {
			found[other] = true
			other.findAwaited(found)
		}
	}
}
