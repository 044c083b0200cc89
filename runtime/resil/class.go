package resil

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/resilgen/resilgen/runtime/internal/fault"
)

// Class is what an error means to the policies.
type Class uint8

// The classes.
const (
	// ClassUnknown is what a classifier returns for an error that it leaves to the built-in rules.
	ClassUnknown Class = iota
	// ClassAnswer is the backend's own answer, such as "not found". It is not retried, gets no
	// fallback, and shows that the backend is healthy.
	ClassAnswer
	// ClassInvalid is a call that was wrong in itself, such as one with a bad header. It is not
	// retried and says nothing of the backend. A fallback runs.
	ClassInvalid
	// ClassPermanent is a failure that another attempt would not mend, such as a bad certificate.
	ClassPermanent
	// ClassFailure is any other error. It is retried, and held against the backend.
	ClassFailure
)

var faultClasses = map[Class]fault.Class{
	ClassAnswer: fault.Answer, ClassInvalid: fault.Invalid, ClassPermanent: fault.Permanent, ClassFailure: fault.Failure,
}

// WithClassifier tells every pipeline of the registry what the program's own errors mean. It is
// asked after a pipeline's [Ignore] and before the built-in rules, and may be asked more than once
// about one error. Of several classifiers, the first that knows the error decides.
func WithClassifier(classify func(error) Class) Option {
	return optionFunc(func(c *core) error {
		if classify == nil {
			return errors.New("the classifier is nil")
		}
		c.classifiers = append(c.classifiers, classify)
		return nil
	})
}

// IsContention reports whether err is a lost race with another transaction, such as a serialization
// failure or a deadlock. The database has undone the transaction, so all of it may be run again.
// It can stand in any error list.
func IsContention(err error) bool { return fault.Read(err).Class == fault.Contention }

// read says what an error means anywhere in the registry.
func (c *core) read(err error) fault.Reading {
	r := fault.Read(err)
	if c == nil {
		return r
	}
	for _, classify := range c.classifiers {
		if class, known := faultClasses[ask(classify, err)]; known {
			r.Class = class
			break
		}
	}
	return r
}

// read says what an error means to the pipeline's policies, before their own lists.
func (p *Pipeline) read(err error) fault.Reading {
	r := p.core.read(err)
	if r.Class != fault.Answer && (p.ignores(err) || p.endsAtEOF.Load() && endsStream(err)) {
		r.Class = fault.Answer
	}
	return r
}

// isAnswer reports whether err is the backend's answer rather than a failure.
func (p *Pipeline) isAnswer(err error) bool { return p.read(err).Class == fault.Answer }

// ignores reports whether the pipeline's Ignore covers all of err: an answer that is joined to a
// failure is a failure.
func (p *Pipeline) ignores(err error) bool {
	if !p.ignored.has(err) {
		return false
	}
	inParts, failing := false, false
	for _, part := range joinedParts(err) {
		inParts = inParts || p.ignored.has(part)
		failing = failing || part != nil && !p.isAnswer(part)
	}
	return !inParts || !failing
}

// severalVerbs is the type of what fmt.Errorf makes from more than one %w.
var severalVerbs = reflect.TypeOf(fmt.Errorf("%w%w", errPanicked, errPanicked))

// joinedParts returns the separate errors that err joins, or nil. The parts of a fmt.Errorf are not
// separate: "%w: %w" is how a program gives a driver's error a meaning of its own.
func joinedParts(err error) []error {
	joined, ok := fault.As[interface {
		error
		Unwrap() []error
	}](err)
	if !ok || isNilPointer(joined) || reflect.TypeOf(joined) == severalVerbs {
		return nil
	}
	return joined.Unwrap()
}
