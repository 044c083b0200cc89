// Package latency remembers how long a backend has lately needed to answer, and so tells a backend
// that is too slow from a caller who is impatient.
package latency

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	size = 32
	// gap is the least time between two samples, which keeps a busy caller from writing here often.
	gap = 10 * time.Millisecond
	// assumed is what a backend that has never answered is taken to need.
	assumed = 5 * time.Millisecond
	// trial is how long after the first call a history may still lack the answers of patient callers.
	trial = 10 * time.Second
	// fewPatient is the number of such answers below which all may have been quick by chance.
	fewPatient = 8
	// silence is the number of reports of timeouts, with no answer between them, that shows a hang.
	// Each policy of a call makes one.
	silence = 300
)

// History is a sample of the last answers' times. It does not fade while no answers come, since
// that is just when it is asked. It is safe for concurrent use, and its zero value is empty.
//
// Only a call that is quicker than its deadline is answered. If most callers are impatient, most
// answers are their lucky ones, which make any deadline look long enough. So while calls run out of
// time, the answers to callers who are more patient than those are also sampled apart.
type History struct {
	next    atomic.Int64 // the instant from which another sample is wanted
	settled atomic.Bool
	answers sample

	mu sync.Mutex
	// timeouts is nil unless calls have lately run out of time. Only that may be read without mu.
	timeouts atomic.Pointer[timeouts]
	// mostPatient is about the longest that the caller of an answer would have waited, and
	// mostPatientAnswers counts the answers to such callers, up to fewPatient.
	mostPatient        time.Duration
	mostPatientAnswers uint32
	trialEnd           time.Duration // 0 before the first call
	// awaited is the patience of the most patient caller who has come during the trial. It counts
	// until the instant awaitedUntil.
	awaited, awaitedUntil time.Duration
}

// timeouts describes the calls that have lately run out of time.
type timeouts struct {
	had     time.Duration // about the longest time that one of them had
	patient sample        // answers to callers who are more patient than that
	// inARow counts the reports since the last answer, but for those that all answers excuse.
	inARow       int
	answersSince int // since the last report
}

// morePatient reports whether a caller who allows a is clearly more patient than one who allows b.
func morePatient(a, b time.Duration) bool { return a-b > b/2 }

// Due reports whether Add would keep an answer that came at the instant now.
func (h *History) Due(now time.Duration) bool { return int64(now) >= h.next.Load() }

// Add offers the time of an answer that came at the instant now, when its caller had so much left.
func (h *History) Add(now, took, left time.Duration) {
	if next := h.next.Load(); int64(now) < next || !h.next.CompareAndSwap(next, int64(now+gap)) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	allowed := took + min(left, math.MaxInt64-took)
	h.answers.add(took)
	if morePatient(allowed, h.mostPatient) {
		h.mostPatient, h.mostPatientAnswers = allowed, 0
	}
	if !morePatient(h.mostPatient, allowed) {
		h.mostPatientAnswers = min(h.mostPatientAnswers+1, fewPatient)
	}
	if t := h.timeouts.Load(); t != nil {
		if morePatient(allowed, t.had) {
			t.patient.add(took)
		}
		if t.inARow, t.answersSince = 0, t.answersSince+1; t.answersSince == size {
			h.timeouts.Store(nil)
		}
	}
	h.settled.Store(h.timeouts.Load() == nil || now >= h.trialEnd)
}

// Empty reports whether there has been no answer.
func (h *History) Empty() bool { return h.answers.len() == 0 }

// Settled reports whether the history has no use for Begin and Failed.
func (h *History) Settled() bool { return h.settled.Load() }

// Begin notes a call that starts at the instant now, and whose caller will wait for so long.
func (h *History) Begin(now, allowed time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.trialEnd == 0 {
		h.trialEnd = now + trial
	}
	h.await(now, allowed, min(now+min(allowed, trial), h.trialEnd))
}

func (h *History) await(now, allowed, until time.Duration) {
	switch {
	case now >= h.awaitedUntil || morePatient(allowed, h.awaited):
		h.awaited, h.awaitedUntil = allowed, until
	case !morePatient(h.awaited, allowed):
		h.awaitedUntil = max(h.awaitedUntil, until)
	}
}

// HasTimeouts reports whether the history has a use for Refused.
func (h *History) HasTimeouts() bool { return h.timeouts.Load() != nil }

// Refused notes a call that an open breaker or a lowered limit kept from the backend. If less patient
// callers were the cause, the trial starts again, or they would keep it so before a patient one had a turn.
func (h *History) Refused(now, allowed time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	unheardOf := morePatient(allowed, h.mostPatient) || h.mostPatientAnswers < fewPatient
	if t := h.timeouts.Load(); t != nil && unheardOf && morePatient(allowed, t.had) {
		h.trialEnd = now + trial
		h.await(now, allowed, h.trialEnd)
	}
}

// Failed notes a call that failed in time, and so is no longer awaited.
func (h *History) Failed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.awaitedUntil = 0
}

// Blame says why a call ran out of time.
type Blame uint8

// The reasons.
const (
	Backend Blame = iota
	// Unknown is for a backend so new that no caller with more patience has tried it.
	Unknown
	Caller
)

// TimedOut notes a call that ran out of time at the instant now, and says why.
func (h *History) TimedOut(now, had time.Duration) Blame {
	if had <= assumed && h.Empty() {
		return Caller
	}
	tooShort := !h.answers.enough(had)
	h.mu.Lock()
	defer h.mu.Unlock()
	t, onTrial := h.timeouts.Load(), now < h.trialEnd
	if t == nil {
		if t = new(timeouts); tooShort || !onTrial {
			t.patient.copy(&h.answers) // Hardly a call ran out of time, so these are a fair sample.
		}
		h.timeouts.Store(t)
	}
	t.had, t.answersSince = max(had, t.had-t.had/64), 0
	h.settled.Store(!onTrial && !h.Empty())
	if tooShort {
		return Caller
	}
	t.inARow++
	h.next.Store(0) // Patient callers may be too rare to be met once in a gap.

	switch hung := t.inARow > silence; {
	case !hung && !t.patient.enough(had):
		return Caller
	case !onTrial:
		return Backend
	case morePatient(h.mostPatient, had):
		if !hung && h.mostPatientAnswers < min(fewPatient, h.answers.len()) {
			return Caller // The answers are a few that may be quick by chance, and the rest are lucky.
		}
		return Backend
	case now < h.awaitedUntil && morePatient(h.awaited, had):
		return Caller // Whether the backend is well will show in that call.
	}
	return Unknown
}

// A sample holds the last few times. It has one writer at a time, and any number of readers.
type sample struct {
	count  atomic.Uint32
	micros [size]atomic.Uint32
}

func (s *sample) add(took time.Duration) {
	n := s.count.Load()
	s.micros[n%size].Store(uint32(min(took.Microseconds(), math.MaxUint32)))
	if n++; n == 2*size {
		n = size
	}
	s.count.Store(n)
}

func (s *sample) copy(from *sample) {
	for i := range s.micros {
		s.micros[i].Store(from.micros[i].Load())
	}
	s.count.Store(from.count.Load())
}

func (s *sample) len() uint32 { return min(s.count.Load(), size) }

// enough reports whether d was enough for at least nine in ten. A few slow ones are left out, or
// one outlier would excuse a backend that then hangs.
func (s *sample) enough(d time.Duration) bool {
	n, slower := s.len(), uint32(0)
	for i := range n {
		if time.Duration(s.micros[i].Load())*time.Microsecond >= d {
			slower++
		}
	}
	return slower*10 <= n
}
