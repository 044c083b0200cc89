// Package fault decides what an error means, for every policy and adapter.
//
// It imports no client library, and neither net/http nor database/sql, so that a program links only
// what it uses itself. It knows errors by their methods, their exported fields and the names of
// their types. When in doubt, an error is a failure that may have reached the backend.
package fault

import (
	"math"
	"reflect"
	"time"
)

// Class is what an error says about the call and the backend.
type Class uint8

const (
	// Failure is any error of no other class. It is retried and held against the backend.
	Failure Class = iota
	// Answer is a healthy backend's reply, such as "not found".
	Answer
	// Invalid is a request that no backend would take. It says nothing of the backend's health.
	Invalid
	// Permanent is a failure that another attempt would not mend.
	Permanent
	// Contention is a lost race with another transaction. It is retried, and not held against the backend.
	Contention
)

// gravity orders the classes. Of joined errors, the gravest decides.
var gravity = [...]int{Answer: 0, Invalid: 1, Contention: 2, Permanent: 3, Failure: 4}

// Never is the wait of a backend that asked not to be retried.
const Never time.Duration = math.MaxInt64

// Reading is what an error means. An error with a method Reading() Reading gives its own, which
// stands for all that it wraps.
type Reading struct {
	Class Class
	// Wait is how long the backend asked its caller to stay away, or 0.
	Wait time.Duration
	// Unsent is true only if nothing can have reached the backend.
	Unsent bool
	// Aborted says that an earlier error has already ended the transaction (SQLSTATE 25P02).
	Aborted bool
}

// Read returns what err means. An error whose methods panic, as those of a nil pointer do, is a failure.
func Read(err error) Reading {
	if reflect.TypeOf(err) == textError { // The commonest kind needs no walk.
		return readText(err, finding{}).Reading
	}
	var r reader
	return r.read(err).Reading
}

// ReadRoundTrip is [Read] for an error that comes straight from an http.RoundTripper.
func ReadRoundTrip(err error) Reading {
	var r reader
	return afterRoundTrip(r.read(err)).Reading
}

// Mark returns err with another class. It keeps the message, and unwraps to err.
func Mark(err error, class Class) error {
	reading := Read(err)
	reading.Class = class
	return With(err, reading)
}

// With is [Mark] for an adapter that knows more than the class.
func With(err error, reading Reading) error {
	if err == nil {
		return nil
	}
	return &marked{err, reading}
}

type marked struct {
	err     error
	reading Reading
}

func (m *marked) Error() string    { return m.err.Error() }
func (m *marked) Unwrap() error    { return m.err }
func (m *marked) Reading() Reading { return m.reading }

// Timeout is for net/url and os.IsTimeout, which do not unwrap.
func (m *marked) Timeout() bool {
	timeout, ok := m.err.(interface{ Timeout() bool })
	return ok && timeout.Timeout()
}

// A finding is the reading of an error and of all that it wraps, as it is passed outwards.
type finding struct {
	Reading
	basis basis
	cause label
}

// basis is what a finding's class rests on.
type basis uint8

const (
	// doubt is the basis of an error that nothing is known about.
	doubt basis = iota
	// certainty is the basis of a status, a code or a known type.
	certainty
	// presence is a file, a row or a secret that is missing or exists. That is an answer only if it is what was asked for.
	presence
	// httpRefusal is one of the texts with which net/http turns a request down before it sends anything.
	httpRefusal
)

func known(class Class, cause string) finding {
	return finding{Reading: Reading{Class: class}, basis: certainty, cause: label{text: cause}}
}

// missing returns the finding of an error that says "not found" with no status to show whose word that is.
func missing(cause string) finding { return known(Answer, cause).on(presence) }

// on returns f with another basis.
func (f finding) on(b basis) finding {
	f.basis = b
	return f
}

// unsent returns f with the word that nothing has reached the backend.
func (f finding) unsent() finding {
	f.Unsent = true
	return f
}

// over returns the finding f of a status or code, given that of the error inside it. The backend
// has spoken, so the request was sent. A known failure inside, such as a reply that broke off or
// the code for throttling, overrules an answer.
func (f finding) over(inner finding) finding {
	if f.Class == Answer && inner.basis == certainty && inner.Class == Failure {
		f.Class = Failure
	}
	f.Wait, f.Aborted = max(f.Wait, inner.Wait), f.Aborted || inner.Aborted
	return f
}

// join returns the finding of two errors side by side.
func join(a, b finding) finding {
	if gravity[b.Class] > gravity[a.Class] || b.Class == a.Class && a.basis == doubt {
		a, b = b, a
	}
	if a.cause == (label{}) && b.Class != Answer {
		a.cause = b.cause
	}
	if a.basis == httpRefusal {
		a.basis = certainty
	}
	a.Wait, a.Unsent, a.Aborted = max(a.Wait, b.Wait), a.Unsent && b.Unsent, a.Aborted || b.Aborted
	return a
}

// A reader reads one error.
type reader struct {
	// forCause makes it look inside errors that give their own reading.
	forCause bool
	// endless is set once the error has proved deeper than maxDepth.
	endless bool
}

func (r *reader) read(err error) finding {
	found := r.visit(err, 0)
	if r.endless {
		return finding{}
	}
	return found
}

//nolint:errorlint // This is the walk that errors.As would make.
func (r *reader) visit(err error, depth int) (found finding) {
	if r.endless = r.endless || depth > maxDepth; r.endless || err == nil {
		return finding{}
	}
	defer func() {
		if recover() != nil {
			found = finding{}
		}
	}()
	if own, ok := err.(interface{ Reading() Reading }); ok && !r.forCause {
		return finding{Reading: own.Reading(), basis: certainty}
	}
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		found = r.visit(err.Unwrap(), depth+1)
	case interface{ Unwrap() []error }:
		found = r.visitAll(err.Unwrap(), depth+1)
	}
	for _, apply := range rulesOf(err) {
		found = apply(err, found)
	}
	return found
}

func (r *reader) visitAll(errs []error, depth int) (found finding) {
	first := true
	for _, err := range errs {
		switch {
		case err == nil:
		case first:
			found, first = r.visit(err, depth), false
		default:
			found = join(found, r.visit(err, depth))
		}
	}
	return found
}
