package resil

import (
	"reflect"
	"slices"
)

// An errorList is the value of a setting such as retryErrors.
type errorList []Named

func (l errorList) has(err error) bool {
	return slices.ContainsFunc(l, func(n Named) bool { return ask(n.matches, err) })
}

// names reports whether the list has err by its value or its type, and not only by a predicate.
func (l errorList) names(err error) bool {
	return slices.ContainsFunc(l, func(n Named) bool { return n.exact && n.matches(err) })
}

func (l errorList) asksNeverSent() bool {
	return slices.ContainsFunc(l, func(n Named) bool { return n.neverSent })
}

// claims reports whether a policy's own list takes err, whatever its class. A predicate, which may
// be as wide as java.lang.Exception, does not take an error that the pipeline's Ignore lists.
func (p *Pipeline) claims(list errorList, err error) bool {
	return list.has(err) && (!p.ignores(err) || list.names(err))
}

// ask calls a user's function about err. A nil pointer inside an error makes even errors.Is panic,
// where the bare call would have returned it in peace. The answer is then the zero one.
func ask[A bool | Class](question func(error) A, err error) (answer A) {
	returned := false
	defer func() {
		if !returned && holdsNilPointer(err) {
			_ = recover()
		}
	}()
	answer, returned = question(err), true
	return answer
}

//nolint:errorlint // It walks the chain itself, since package errors would call a nil pointer's methods.
func holdsNilPointer(err error) bool {
	if isNilPointer(err) {
		return true
	}
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		return holdsNilPointer(err.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(err.Unwrap(), holdsNilPointer)
	}
	return false
}

func isNilPointer(err error) bool {
	v := reflect.ValueOf(err)
	return v.Kind() == reflect.Pointer && v.IsNil()
}
