package resilredis

import (
	"math"
	"sync"
	"time"
)

const (
	// recentLimiters is how many limiters keep a state of their own after they were last busy. It
	// holds their pace, without which a busy one would never ask for spare permits.
	recentLimiters = 2048
	// mostSharedStates bounds the table of shared states. Those that it forgets last while they are in use.
	mostSharedStates = 1024
	// finestStep is how finely a shared state can know the server's clock. The step doubles until at most
	// mostSteps span a reply's round trip, or replies that are slow by varying amounts would each need a state.
	finestStep micros = 1000
	mostSteps  micros = 8
)

// A state is all of a limiter that is not particular to its key, while the limiter is quiet. Periods
// start at the same instants for all keys, so quiet limiters have few states among them. A shared
// state never changes, and has nothing but its outlook.
type state struct {
	outlook
	own bool

	recent    bool       // the limiter is in quietLimiters.recent
	scheduled bool       // the limiter is in a send queue, or has a draw under way
	waiting   int        // calls that sleep
	requests  []*request // those that wait for the next draw
	spare     []grant    // permits that Redis has counted and no call has used, sorted by period

	givenSinceDraw int64
	lastDraw       time.Duration
}

// An outlook is the part of a state that can be shared: a limiter's settings, what Redis last said,
// and what the limiter has given out alone.
type outlook struct {
	family
	terms
	lastSeen ledger // in a shared state, without its count
	// The server's clock is between offset and offset+slack ahead of the store's.
	offset, slack micros
	// spareWhileQuiet is the spare permits of lastSeen's period in a shared state, and otherwise 0.
	spareWhileQuiet int64
	local           localShare // zero until an outage or a change of store needs it
	turn            turn
}

// spareGrants returns the spare permits of a state of either kind.
func (st *state) spareGrants() []grant {
	if st.spareWhileQuiet == 0 {
		return st.spare
	}
	start, end := st.lastSeen.start, st.lastSeen.end
	return []grant{{start, (start - st.offset).duration(), (end - st.offset - st.slack).duration(), st.spareWhileQuiet}}
}

// state returns the limiter's state, for reading.
func (l *sharedLimiter) state() *state { return l.current.Load() }

// ownState returns the limiter's state, for changing. l.mu is held.
func (l *sharedLimiter) ownState() *state {
	st := l.state()
	if !st.own {
		st = &state{outlook: st.outlook, own: true, spare: st.spareGrants()}
		st.lastSeen.used, st.spareWhileQuiet = int64(l.usedWhileQuiet), 0
		l.current.Store(st)
	}
	return st
}

// lastSeen returns the ledger that Redis last gave. l.mu is held.
func (l *sharedLimiter) lastSeen() ledger {
	st := l.state()
	seen := st.lastSeen
	if !st.own {
		seen.used = int64(l.usedWhileQuiet)
	}
	return seen
}

// quietLimiters takes back the states that limiters no longer need for themselves.
type quietLimiters struct {
	mu     sync.Mutex       // taken after a limiter's
	recent []*sharedLimiter // oldest first

	statesMu sync.Mutex
	states   map[outlook]*state
}

// stateFor returns the shared state with the given outlook, whose bounds on the server's clock it
// widens to whole steps.
func (q *quietLimiters) stateFor(o outlook) *state {
	latest, step := o.offset+o.slack, finestStep
	for step < o.slack/mostSteps {
		step *= 2
	}
	o.offset -= (o.offset%step + step) % step
	o.slack = (latest - o.offset + step - 1) / step * step
	q.statesMu.Lock()
	defer q.statesMu.Unlock()
	st := q.states[o]
	if st == nil {
		if q.states == nil || len(q.states) == mostSharedStates {
			q.states = map[outlook]*state{}
		}
		st = &state{outlook: o}
		q.states[o] = st
	}
	return st
}

// markRecent follows a limiter's work. It counts the limiter among the recent ones, and has the oldest
// of those give up their states. l.mu is held.
func (l *sharedLimiter) markRecent() {
	st := l.ownState()
	if st.recent {
		return
	}
	q := &l.limiters().quiet
	q.mu.Lock()
	defer q.mu.Unlock()
	st.recent, q.recent = true, append(q.recent, l)
	for tries := 2; tries > 0 && len(q.recent) > recentLimiters; tries-- {
		oldest := q.recent[0]
		q.recent[0], q.recent = nil, q.recent[1:]
		if !oldest.mu.TryLock() { // To wait would take the locks in the wrong order.
			q.recent = append(q.recent, oldest)
			continue
		}
		oldest.giveUpState()
		oldest.mu.Unlock()
	}
}

// giveUpState has a limiter that is no longer recent share a state, unless it still needs its own.
// l.mu is held.
func (l *sharedLimiter) giveUpState() {
	l.addSpare(grant{}) // which drops those that have lapsed
	st := l.state()
	st.recent = false
	if st.scheduled || st.waiting > 0 || st.lastSeen.used > math.MaxUint32 {
		return
	}
	o := st.outlook
	for _, spare := range st.spare {
		if spare.period != o.lastSeen.start {
			return
		}
		o.spareWhileQuiet = spare.permits
	}
	l.usedWhileQuiet, o.lastSeen.used = uint32(o.lastSeen.used), 0
	l.current.Store(o.limiters.quiet.stateFor(o))
}
