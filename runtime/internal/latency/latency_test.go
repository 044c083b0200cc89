package latency

import (
	"testing"
	"time"
)

const ms = time.Millisecond

// A timeline is a history with its clock.
type timeline struct {
	History
	t   *testing.T
	now time.Duration
}

func (h *timeline) answer(n int, took, allowed time.Duration) {
	for range n {
		h.now += gap
		h.Add(h.now, took, allowed-took)
	}
}

func (h *timeline) want(when string, had time.Duration, want Blame) {
	h.t.Helper()
	if got := h.TimedOut(h.now, had); got != want {
		h.t.Errorf("%s: the blame for a timeout after %v is %d, want %d", when, had, got, want)
	}
}

func TestBlameFollowsTheLastAnswers(t *testing.T) {
	h := timeline{t: t}
	want := func(when string, tooShort, enough time.Duration) {
		t.Helper()
		h.want(when, tooShort, Caller)
		h.want(when, enough, Backend)
	}
	want("with no answers", assumed, assumed+1)
	h.answer(1, 100*ms, time.Hour)
	h.want("while more answers to patient callers are to be expected", 101*ms, Caller)
	h.now += trial
	want("after one", 100*ms, 101*ms)
	h.answer(200, 100*ms, time.Hour)
	h.answer(3, time.Minute, time.Hour)
	want("after a few outliers", 100*ms, 101*ms)
	h.answer(1, time.Minute, time.Hour)
	want("once they are more than a tenth", 100*ms, time.Second)
	for range 2 {
		h.now += usualEvery
		h.answer(1, time.Minute, time.Hour)
	}
	want("once that has become usual", time.Second, 2*time.Minute)
	h.answer(size, ms, time.Hour)
	want("after the backend sped up", ms, 2*ms)

	h.answer(1, ms, time.Hour)
	for range 1000 {
		h.Add(h.now+gap-1, time.Hour, 0)
	}
	want("after answers that came too soon to be sampled", ms, 2*ms)
}

func TestLuckyAnswersDoNotMakeADeadlineLongEnough(t *testing.T) {
	h := timeline{t: t}
	h.answer(size, 100*ms, time.Second)
	for range 1000 {
		h.want("among lucky answers", 90*ms, Caller)
		h.answer(1, 70*ms, 90*ms)
	}
	h.want("for a patient caller", time.Second, Backend)
	for range silence {
		h.TimedOut(h.now, 90*ms)
	}
	h.want("once the lucky answers have stopped too", 90*ms, Backend)
}

func TestHangShowsInCallersWhoWereOftenAnswered(t *testing.T) {
	h := timeline{t: t}
	for range size / 2 {
		h.answer(1, 50*ms, time.Second)
		h.answer(1, 150*ms, time.Second)
	}
	for range 10 * silence {
		h.want("for a caller who never was", 10*ms, Caller)
	}
	for range 2 * mostMissed {
		h.want("at first", 100*ms, Caller)
	}
	h.want("when too many answers have been missed", 100*ms, Backend)
	h.want("for a caller who never was answered", 10*ms, Caller)
}

func TestCallersWhoAreAlikeAreNotImpatient(t *testing.T) {
	h := timeline{t: t}
	h.answer(size, 10*ms, 100*ms)
	for range 1000 {
		h.want("when half of the calls have slowed", 95*ms, Backend)
		h.answer(1, 90*ms, 100*ms)
	}
}

func TestTrialWaitsForAPatientCaller(t *testing.T) {
	h := timeline{t: t}
	h.Begin(h.now, 20*ms)
	h.want("with no other caller", 20*ms, Unknown)
	h.Begin(h.now, time.Hour)
	h.want("while a patient call is under way", 20*ms, Caller)
	h.Failed()
	h.want("after it has failed", 20*ms, Unknown)

	h.now += trial
	h.Begin(h.now, time.Hour)
	h.want("after the trial", 20*ms, Backend)
	h.Refused(h.now, 20*ms)
	h.want("after a caller like the others was refused", 20*ms, Backend)
	h.Refused(h.now, time.Second)
	h.want("after a patient caller was refused", 20*ms, Caller)
	h.want("for that caller", time.Second, Unknown)
}
