package restraint

import "time"

const (
	// The first round is short, so that a program whose hedges overload its backend from the start has
	// a measure from before the queue.
	firstRound, fullRound = 4, 32
	// A round is remembered for one to two times memory. A backend that stays slower is then usual.
	memory = 2 * time.Minute
)

// usualTime is how long a backend takes when it is well. Calls are timed in rounds, and it is the longest call
// of the best recent round, which about nine calls in ten beat however their times are spread.
//
// A call joins a round when it starts. Were rounds made of the calls that end together, the first
// of a burst would have only its fast calls.
type usualTime struct {
	round         int // from 1
	lastJoin      time.Duration
	joined, ended int
	longest       time.Duration

	// finished counts rounds, up to 2. recent is the best since the instant turned, and older the best before.
	finished      int
	recent, older time.Duration
	turned        time.Duration
}

func (u *usualTime) get() (usual time.Duration, known bool) {
	return min(u.recent, u.older), u.finished > 0
}

func (u *usualTime) size() int {
	if u.finished == 0 {
		return firstRound
	}
	return fullRound
}

// join returns the round of a call that starts at the instant now, or 0 if the round is full.
func (u *usualTime) join(now time.Duration) int {
	if u.joined == u.size() && now-u.lastJoin < memory {
		return 0
	}
	if u.joined == 0 || u.joined == u.size() { // A round does not wait for ever for a call that hangs.
		u.round, u.joined, u.ended, u.longest = u.round+1, 0, 0, 0
	}
	u.lastJoin = now
	u.joined++
	return u.round
}

// leave gives up the place of a call that got no answer.
func (u *usualTime) leave(round int) {
	if round == u.round {
		u.joined--
	}
}

// add takes the time of a call that was answered at the instant now. troubled says that the backend is overloaded.
func (u *usualTime) add(round int, took, now time.Duration, troubled bool) {
	if round != u.round {
		return
	}
	u.longest = max(u.longest, took)
	if u.ended++; u.ended < u.size() {
		return
	}
	switch {
	case u.finished == 0, u.finished == 1 && !troubled: // The short round is a poor measure, kept only if there is no better.
		u.older, u.recent, u.turned = u.longest, u.longest, now
	case now-u.turned >= memory:
		u.older, u.recent, u.turned = u.recent, u.longest, now
	default:
		u.recent = min(u.recent, u.longest)
	}
	u.finished, u.joined = min(u.finished+1, 2), 0
}
