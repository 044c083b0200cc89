// Package latency remembers how long a backend has lately needed to answer, and so tells a backend
// that is too slow from a caller who is impatient.
package latency

import (
	"cmp"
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
	// manyCalls is the number of answers and timeouts among which even a rare patient caller would be.
	manyCalls = 1000
	// fewPatient is the number of such answers below which all may have been quick by chance.
	fewPatient = 8
	// silence is the number of reports of timeouts, with no answer between them, that shows a hang.
	// Each policy of a call makes one.
	silence = 300
	// mostMissed does the same in fewer reports, where it is known how many of those calls a healthy
	// backend would have answered.
	mostMissed = 60
	// usualEvery is how often the backend's usual time is measured. A slowdown counts against the
	// backend for one to two of these, and is then its usual pace.
	usualEvery = time.Minute
)

// History is a sample of the last answers' times. It does not fade while no answers come, since
// that is just when it is asked. It is safe for concurrent use, and its zero value is empty.
//
// Only a call that is quicker than its deadline is answered. If most callers are impatient, most
// answers are their lucky ones, which make any deadline look long enough. So while calls run out of
// time, the answers to callers who are more patient than those are also sampled apart.
//
// The answers to patient callers follow a slowdown at once, which would make all the others seem
// impatient. So the history also remembers what the backend needed a while ago.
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
	calls              uint32        // answers and reports of timeouts, up to manyCalls
	trialEnd           time.Duration // 0 before the first call
	// awaited is the patience of the most patient caller who has come during the trial. It counts
	// until the instant awaitedUntil.
	awaited, awaitedUntil time.Duration
	// usual is the time that was enough for the backend at the measurement before the last, or 0. The
	// last gave nextUsual, and another is due at the instant usualDue.
	usual, nextUsual, usualDue time.Duration
}

// timeouts describes the calls that have lately run out of time.
type timeouts struct {
	had     time.Duration // about the longest time that one of them had
	patient sample        // answers to callers who are more patient than that
	// patientUntil is the instant until which such callers count as still coming.
	patientUntil time.Duration
	// inARow counts the reports since the last answer whose deadline was enough for the last answers.
	inARow int
	// missed is how many answers the calls reported since the last one would have had, going by patient.
	missed       float64
	answersSince int // since the last report
}

func (t *timeouts) showHang() bool { return t.inARow > silence || t.missed > mostMissed }

// MorePatient reports whether a caller who allows a is clearly more patient than one who allows b.
func MorePatient(a, b time.Duration) bool { return a-b > b/2 }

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
	h.calls = min(h.calls+1, manyCalls)
	if MorePatient(allowed, h.mostPatient) {
		h.mostPatient, h.mostPatientAnswers = allowed, 0
	}
	if !MorePatient(h.mostPatient, allowed) {
		h.mostPatientAnswers = min(h.mostPatientAnswers+1, fewPatient)
	}
	if t := h.timeouts.Load(); t != nil {
		if MorePatient(allowed, t.had) {
			t.patient.add(took)
			t.patientUntil = now + trial
		}
		if now < h.awaitedUntil && MorePatient(h.awaited, allowed) {
			h.next.Store(0) // The answer that is awaited must not be passed over.
		}
		t.inARow, t.missed = 0, 0
		if t.answersSince++; t.answersSince == size {
			h.timeouts.Store(nil)
		}
	}
	h.settled.Store(h.timeouts.Load() == nil || now >= h.trialEnd)
	if now >= max(h.usualDue, h.trialEnd) {
		h.measureUsual(now)
	}
}

// measureUsual measures what the backend needs, if there are enough answers that were not just lucky.
// h.mu is held.
func (h *History) measureUsual(now time.Duration) {
	fair := &h.answers
	if t := h.timeouts.Load(); t != nil {
		fair = &t.patient
	}
	if fair.len() == size {
		needed := fair.needed()
		h.usual, h.nextUsual, h.usualDue = cmp.Or(h.nextUsual, needed), needed, now+usualEvery
	}
}

// Empty reports whether there has been no answer.
func (h *History) Empty() bool { return h.answers.len() == 0 }

// TooNewFor reports whether callers who allow more time than had may exist, although none has been answered.
func (h *History) TooNewFor(had time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls < manyCalls && !MorePatient(h.mostPatient, had)
}

// UsuallyEnough reports whether the backend is known to have answered within d before any present trouble.
func (h *History) UsuallyEnough(d time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.usual > 0 && d >= h.usual
}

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

// await waits until the given instant for a caller who allows so much time, unless a more patient one
// is awaited. h.mu is held.
func (h *History) await(now, allowed, until time.Duration) {
	switch {
	case now >= h.awaitedUntil || MorePatient(allowed, h.awaited):
		h.awaited, h.awaitedUntil = allowed, until
	case !MorePatient(h.awaited, allowed):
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
	unheardOf := MorePatient(allowed, h.mostPatient) || h.mostPatientAnswers < fewPatient
	if t := h.timeouts.Load(); t != nil && unheardOf && MorePatient(allowed, t.had) {
		h.trialEnd = now + trial
		h.await(now, allowed, h.trialEnd)
	}
}

// RestartTrial begins the trial again at the instant now, so that a patient call is awaited once it begins.
func (h *History) RestartTrial(now time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trialEnd = now + trial
	h.settled.Store(false)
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
	h.calls = min(h.calls+1, manyCalls)
	t, onTrial := h.timeouts.Load(), now < h.trialEnd
	if t == nil {
		if t = new(timeouts); tooShort || !onTrial {
			t.patient.copy(&h.answers) // Hardly a call ran out of time, so these are a fair sample.
		}
		h.timeouts.Store(t)
	}
	t.had, t.answersSince = max(had, t.had-t.had/64), 0
	h.settled.Store(!onTrial && !h.Empty())
	if had >= h.usual && h.hasSlowed(t) {
		return Backend
	}
	quick := t.patient.len() - t.patient.slower(had)
	if tooShort && quick == 0 {
		return Caller // Such a call is never answered, so it shows nothing.
	}
	if t.missed += float64(quick) / size; !tooShort {
		t.inARow++
	}
	h.next.Store(0) // The next answer must not be passed over, or a busy backend would seem to hang.

	hung, othersWaitLonger := t.showHang(), MorePatient(h.mostPatient, had)
	switch {
	case !hung && (tooShort || !t.patient.enough(had)):
		return Caller
	case !hung && othersWaitLonger && h.tooFewPatientAnswers(t, now):
		return Caller
	case !onTrial, othersWaitLonger:
		return Backend
	case now < h.awaitedUntil && MorePatient(h.awaited, had):
		return Caller // Whether the backend is well will show in that call.
	}
	return Unknown
}

// hasSlowed reports whether the backend needs clearly more than its usual time. h.mu is held.
func (h *History) hasSlowed(t *timeouts) bool {
	return h.usual > 0 && !t.patient.enough(h.usual+h.usual/2)
}

// tooFewPatientAnswers reports whether the answers to patient callers may all have been quick by
// chance, and more of them are to be expected. h.mu is held.
func (h *History) tooFewPatientAnswers(t *timeouts, now time.Duration) bool {
	if now < h.trialEnd && h.mostPatientAnswers < min(fewPatient, h.answers.len()) {
		return true
	}
	return t.patient.len() < size && now < t.patientUntil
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

func (s *sample) at(i uint32) time.Duration {
	return time.Duration(s.micros[i].Load()) * time.Microsecond
}

// slower returns the number of times for which d was not enough.
func (s *sample) slower(d time.Duration) (n uint32) {
	for i := range s.len() {
		if s.at(i) >= d {
			n++
		}
	}
	return n
}

// enough reports whether d was enough for at least nine in ten. A few slow ones are left out, or
// one outlier would excuse a backend that then hangs.
func (s *sample) enough(d time.Duration) bool { return s.slower(d)*10 <= s.len() }

// needed returns the shortest time that is enough.
func (s *sample) needed() time.Duration {
	least := time.Duration(math.MaxInt64)
	for i := range s.len() {
		if d := s.at(i) + 1; d < least && s.enough(d) {
			least = d
		}
	}
	return least
}
