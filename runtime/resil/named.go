package resil

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/suggest"
	"github.com/resilgen/resilgen/runtime/internal/fault"
)

// Named is Go code under a name by which settings refer to it. As an [Option] of [NewRegistry] it
// makes the name usable in configuration files; [Policy.Set] and [Ignore] take it directly.
type Named struct {
	name    string
	kind    settings.Type
	isNil   bool
	matches func(error) bool
	// exact marks an error's value or type, as opposed to a predicate.
	exact bool
	// circuitOpen marks ErrCircuitOpen itself, which in retryErrors asks to wait for the breaker.
	circuitOpen bool
	// neverSent marks NeverSent itself, whose pipeline must learn of the HTTP requests that go out.
	neverSent bool
	result    resultMatcher
	trip      func(Counts) bool
	interval  func(int, error) time.Duration
}

// WithError names an error value, matched with errors.Is.
func WithError(name string, target error) Named {
	n := WithErrorFunc(name, func(err error) bool { return fault.Is(err, target) })
	n.isNil, n.exact, n.circuitOpen = target == nil, true, target == ErrCircuitOpen //nolint:errorlint // The value itself.
	return n
}

// WithErrorType names an error type, matched with errors.As.
func WithErrorType[E error](name string) Named {
	n := WithErrorFunc(name, func(err error) bool {
		_, ok := fault.As[E](err)
		return ok
	})
	n.exact = true
	return n
}

// WithErrorFunc names a predicate over errors.
func WithErrorFunc(name string, match func(error) bool) Named {
	neverSent := reflect.ValueOf(match).Pointer() == reflect.ValueOf(NeverSent).Pointer()
	return Named{name: name, kind: settings.Errors, matches: match, isNil: match == nil, neverSent: neverSent}
}

// WithResultFunc names a predicate over results, for resultPredicate and recordResultPredicate.
// It sees a method's first result, and never matches one that is not a T.
func WithResultFunc[T any](name string, match func(T) bool) Named {
	return Named{name: name, kind: settings.Result, result: resultFunc[T](match), isNil: match == nil}
}

// WithTripRule names a rule for a breaker's tripWhen.
func WithTripRule(name string, rule func(Counts) bool) Named {
	return Named{name: name, kind: settings.TripRule, trip: rule, isNil: rule == nil}
}

// WithInterval names a function for a retry's intervalBiFunction. It is given the number of the
// attempt that failed, from 1, and its error, which is nil when a result is being retried.
func WithInterval(name string, wait func(attempt int, err error) time.Duration) Named {
	return Named{name: name, kind: settings.Interval, interval: wait, isNil: wait == nil}
}

func (n Named) applyTo(c *core) error {
	if _, taken := c.named[n.name]; taken {
		return fmt.Errorf("the name %q is given twice", n.name)
	}
	c.named[n.name] = n
	return n.check(n.kind)
}

// codeForms says, for each type of setting, what it takes and how that is registered.
var codeForms = map[settings.Type]struct{ noun, option string }{
	settings.Errors:   {"an error", "WithError"},
	settings.Result:   {"a result predicate", "WithResultFunc"},
	settings.TripRule: {"a trip rule", "WithTripRule"},
	settings.Interval: {"an interval function", "WithInterval"},
}

func (n Named) check(want settings.Type) error {
	switch {
	case n.isNil || n.kind == 0:
		return fmt.Errorf("%q is nil; if it is a package variable, it may not be initialised yet", n.name)
	case n.kind != want:
		return fmt.Errorf("%q is %s, not %s", n.name, codeForms[n.kind].noun, codeForms[want].noun)
	}
	return nil
}

// namespace finds the code that settings name: first what the annotation brought, then what the
// registry was given, then the configuration's built-in error classes.
type namespace struct {
	annotated, registered map[string]Named
	classes               map[string]func(error) bool
	// missing, if not nil, gathers the names found missing and what each must be, so that each is
	// reported only once and one list shows how to register them all.
	missing map[string]settings.Type
}

func (ns namespace) find(s *settings.Setting, v settings.Value) ([]Named, error) {
	var found []Named
	var javaOnly []string // built-in classes that match nothing
	var errs []error
	for _, name := range v.Names {
		n, ok := ns.annotated[name]
		if !ok || v.Layer != settings.FromAnnotation {
			n, ok = ns.registered[name]
		}
		if class, builtIn := ns.classes[name]; !ok && class != nil {
			n, ok = WithErrorFunc(name, class), true
			n.circuitOpen = class(ErrCircuitOpen) && !class(ErrRateLimited)
		} else if !ok && builtIn && s.Type == settings.Errors {
			javaOnly = append(javaOnly, name)
			continue
		}
		if !ok {
			if _, reported := ns.missing[name]; !reported {
				known := slices.Concat(slices.Sorted(maps.Keys(ns.registered)), slices.Sorted(maps.Keys(ns.classes)))
				errs = append(errs, v.Errorf("%s: the name %q has no meaning in Go%s%s", s.Key, name, ns.noteMissing(name, s.Type), suggest.Hint(name, known)))
			}
		} else if err := n.check(s.Type); err != nil {
			errs = append(errs, v.Errorf("%s: %w", s.Key, err))
		}
		found = append(found, n)
	}
	if len(javaOnly) > 0 && len(found) == 0 {
		advice := ""
		for _, name := range javaOnly {
			advice = ns.noteMissing(name, s.Type)
		}
		errs = append(errs, v.Errorf("%s: the list would match nothing, since no Go error stands for %s; remove it, or give a name a meaning%s",
			s.Key, strings.Join(javaOnly, " or "), advice))
	}
	return found, errors.Join(errs...)
}

// noteMissing adds a name to those missing. If they are not being gathered, it says how to register it.
func (ns namespace) noteMissing(name string, kind settings.Type) (advice string) {
	if ns.missing == nil {
		return "; pass " + registration(name, kind) + " to resil.NewRegistry"
	}
	ns.missing[name] = kind
	return ""
}

// linesToPaste returns an error that shows how to register all the missing names, or nil.
func (ns namespace) linesToPaste() error {
	if len(ns.missing) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(ns.missing)) {
		lines.WriteString("\n\t" + registration(name, ns.missing[name]) + ",")
	}
	return fmt.Errorf("pass these to resil.NewRegistry, with your own values (for an error's type, use resil.WithErrorType[*YourError](name)):%s", &lines)
}

// registration spells the option that gives a name its meaning, with a Go name made from a class's.
func registration(name string, kind settings.Type) string {
	word := name[strings.LastIndexAny(name, ".$")+1:]
	if kind == settings.Errors {
		word = "Err" + strings.TrimPrefix(strings.TrimSuffix(word, "Exception"), "Err")
	}
	word = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, word)
	return fmt.Sprintf("resil.%s(%q, %s)", codeForms[kind].option, name, word)
}

// bind finds the code for all of one entry's or instance's values.
func (ns namespace) bind(p settings.Policy, values settings.Values) (code, error) {
	var bound code
	var errs []error
	for _, s := range p.Settings() {
		if v := values[s.Key]; len(v.Names) > 0 {
			found, err := ns.find(s, v)
			errs = append(errs, err)
			if bound == nil {
				bound = code{}
			}
			bound[s.Key] = found
		}
	}
	return bound, errors.Join(errs...)
}

// code maps a setting's key to what it names.
type code map[string][]Named

func (c code) errors(keys ...string) (list errorList) {
	for _, key := range keys {
		list = append(list, c[key]...)
	}
	return list
}

// one returns the function that a setting names, or the zero Named.
func (c code) one(key string) Named {
	if len(c[key]) == 0 {
		return Named{}
	}
	return c[key][0]
}
