package pool

import (
	"time"

	"github.com/resilgen/resilgen/runtime/internal/queue"
)

// A worker may wait for a queued call in ways that nothing reveals, such as through a channel to a
// goroutine that was running already. So every wait without a deadline is bounded by progress: a line
// that stands still for far longer than the pool's jobs take has stalled, and such waits in it end.
//
// A long job looks just like a deadlock. Refusing a call that would have been served is the worse
// mistake, so the time is generous while little is known of the jobs, unless every worker has been
// seen to wait for a queue that cannot move.
const (
	// firstPatience is divided by one more than the number of jobs that have ended, down to laterPatience.
	firstPatience = 6 * time.Hour
	laterPatience = 10 * time.Minute
	// leastPatience is for a pool that has been seen to be deadlocked.
	leastPatience = time.Minute
	// longestJobs is how many times as long as the longest job so far a line may stand still.
	longestJobs = 10
)

// jobHistory is what a pool knows of how long its jobs take.
type jobHistory struct {
	ended     int64
	longest   time.Duration
	lastStall time.Duration
}

// add leaves out a job's time before the last stall, or each deadlock would make the next one last longer.
func (h *jobHistory) add(start, end time.Duration) {
	h.ended++
	h.longest = max(h.longest, end-max(start, h.lastStall))
}

// patience returns how long a line may stand still. p.mu is held.
func (p *Pool) patience() time.Duration {
	if p.config.MaxStall > 0 {
		return p.config.MaxStall
	}
	return max(firstPatience/time.Duration(1+p.history.ended), laterPatience, p.usualPatience())
}

func (p *Pool) usualPatience() time.Duration {
	return max(leastPatience, longestJobs*p.history.longest)
}

// A line is the calls that wait for any of a pool's workers, or for that of one job. Pool.mu guards it.
type line struct {
	queue.Queue
	// stalled lasts until a call gets a worker. Meanwhile no call without a deadline joins, so that a
	// worker that tries again, or makes many calls, does not wait anew each time.
	stalled bool
	watch   *stallWatch // nil unless calls without a deadline are waiting
	// ownWorkers is how many of the calls that have been granted a turn, and have yet to wake, got one
	// of the pool's workers instead. They are alike, so it does not matter which takes which.
	ownWorkers int
}

// A stallWatch is shared by the calls without a deadline in one line.
type stallWatch struct {
	calls   int
	movedAt time.Duration
	timer   *time.Timer
	giveUp  chan time.Time // closed when the line stalls

	dumps       uint64        // how many there had been at the last check
	lookedAfter time.Duration // how long the line had stood still at the last look for a deadlock, in whole minutes
}

// grant gives a worker to the first call in l. p.mu is held.
func (p *Pool) grant(l *line) {
	l.Grant()
	if l.stalled = false; l.watch != nil {
		l.watch.movedAt, l.watch.lookedAfter = p.clock.Now(), 0
	}
}

// startWatching counts in a call that is about to wait in l. p.mu is held.
func (p *Pool) startWatching(l *line) *stallWatch {
	if l.watch == nil {
		w := &stallWatch{movedAt: p.clock.Now(), dumps: dumps.Load(), giveUp: make(chan time.Time)}
		w.timer = time.AfterFunc(min(p.patience(), leastPatience), func() { p.checkProgress(l, w) })
		l.watch = w
	}
	l.watch.calls++
	return l.watch
}

// stopWatching counts that call out again. The last one leaves no timer behind.
func (l *line) stopWatching(w *stallWatch) {
	if w.calls--; w.calls == 0 && l.watch == w {
		w.timer.Stop()
		l.watch = nil
	}
}

// checkProgress ends the waits in l if it has stood still for too long, unless extra workers can set
// it moving. It runs at least once in leastPatience, since the patience changes.
func (p *Pool) checkProgress(l *line, w *stallWatch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.watch != w {
		return
	}
	now := p.clock.Now()
	still := now - w.movedAt
	stalled := still >= p.patience()
	// The time between looks doubles, or a queue behind long jobs would stop the program every minute.
	if !stalled && l == &p.queue && p.config.MaxStall == 0 && still >= max(p.usualPatience(), 2*w.lookedAfter) {
		findDeadlocks(w.dumps)
		stalled, w.lookedAfter = p.deadlocked.Load(), still.Truncate(leastPatience)
	}
	if w.dumps = dumps.Load(); stalled {
		p.history.lastStall = now
		if l != &p.queue || !p.serveQueue(true) {
			l.stalled, l.watch = true, nil
			close(w.giveUp)
			return
		}
	}
	w.timer.Reset(min(p.patience()-(now-w.movedAt), leastPatience))
}
