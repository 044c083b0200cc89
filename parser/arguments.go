package parser

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser/internal/directive"
)

// Kept is a parameter that the runtime must look at before it is passed again.
type Kept struct {
	Param  int
	Replay Replay
	// Destination says that the parameter's name shows that the callee fills it.
	Destination bool
	// Input says that the parameter has collectors, and the signature shows that they are only read.
	Input bool
}

// Replay is what the user has said of a method's callbacks, writers, channels and iterators.
type Replay string

// The values of replay=, and its absence.
const (
	ReplayUnsaid    Replay = ""
	ReplayUntouched Replay = "untouched"
	ReplaySafe      Replay = "safe"
)

// repetition is how a method's directives pass its arguments again.
type repetition struct {
	// by is the directive whose replay= counts, and nil if the arguments are passed once.
	by      *annotation
	replay  Replay
	overlap bool
}

// repetitionOf lets a retry and a fallback speak for each other, and takes the stricter if both
// speak. A hedge speaks for itself: one use after another says nothing about two at once.
func repetitionOf(active directives, overlap bool) repetition {
	r := repetition{overlap: overlap}
	for _, verb := range []string{settings.Retry.Directive(), directive.Fallback, settings.Hedge.Directive()} {
		a := active[verb]
		if a == nil {
			continue
		}
		said := a.replay()
		if r.by == nil || said != ReplayUnsaid && r.replay != ReplayUntouched || verb == settings.Hedge.Directive() && said == ReplayUnsaid {
			r.by, r.replay = a, said
		}
	}
	return r
}

// replay returns what a directive says of passing things again. a may be nil.
func (a *annotation) replay() Replay {
	if a == nil {
		return ReplayUnsaid
	}
	return Replay(a.values.Text("replay"))
}

// readArguments decides how each argument survives being passed more than once, or to an attempt
// that may outlive the call.
func (b *builder) readArguments(m *method, active directives, g *Guard) {
	again := repetitionOf(active, g.Detached)
	g.ClosesBody = len(m.values()) > 0 && isPointerTo(m.values()[0], "net/http.Response")
	derives := g.Detached || active[settings.TimeLimiter.Directive()] != nil || active[settings.Cache.Directive()] != nil
	refused := b.readOverlap(m, active, g)

	for i, t := range typesOf(m.signature.Params()) {
		switch {
		case isPointerTo(t, "net/http.Request"):
			if again.by != nil || g.ClosesBody || derives && m.Context == (Context{RequestContext, i}) {
				g.Replay = append(g.Replay, i)
			}
		case again.by == nil, !m.mayBeUsedUp(i), slices.Contains(refused, i):
		case slices.ContainsFunc(g.Cloned, func(c Cloned) bool { return c.Param == i }) && oneShotNoun(t) != "":
			// Making a reader or a callback fit for one more attempt is all that such a function can be for.
		case b.checkRepeat(m, i, again):
			g.Kept = append(g.Kept, Kept{i, again.replay, m.isNamedDestination(i), b.readsCollectors(m, i)})
		}
	}
}

// mayBeUsedUp reports whether a parameter is of a kind that a call could leave unfit for another.
func (m *method) mayBeUsedUp(param int) bool {
	return m.shares(param) && m.Context != Context{WiderContext, param}
}

// argumentType returns the type of a parameter, or of one of its arguments if it is variadic.
func (m *method) argumentType(param int) (t types.Type, variadic bool) {
	t = m.signature.Params().At(param).Type()
	if variadic = m.Variadic && param == len(m.Params)-1; variadic {
		t = t.(*types.Slice).Elem()
	}
	return t, variadic
}

// usedUp lists what a call uses up of one parameter.
func (b *builder) usedUp(m *method, param int) []oneShot {
	t, variadic := m.argumentType(param)
	if variadic && isOptionFunc(t, true) {
		return nil
	}
	// The functions that another module keeps in lists, or far inside its types, are its settings.
	return slices.DeleteFunc(b.oneShots(t), func(o oneShot) bool {
		return o.noun == aCollector || o.noun == aCallback && o.foreign && !o.isNear()
	})
}

// isNear reports whether the runtime is sure to see the thing, whatever its kind.
func (o oneShot) isNear() bool { return o.reach == exposed && o.pointers <= 1 }

// checkRepeat refuses a parameter that no call could pass again. Otherwise it reports whether the
// runtime has to look at each argument.
func (b *builder) checkRepeat(m *method, param int, again repetition) (keep bool) {
	keep, r := b.judgeRepeat(m, param, again)
	if r.advice != "" {
		r.problem = fmt.Sprintf("cannot repeat %s: %s", m.Name, r.problem)
		b.refuse(again.by, m, r)
	}
	return keep
}

// judgeRepeat is checkRepeat without the report. Its refusal is zero if the parameter may be passed again.
func (b *builder) judgeRepeat(m *method, param int, again repetition) (keep bool, _ refusal) {
	found := b.usedUp(m, param)
	// Something that both reads and writes in private is a session, and what it reads is no body.
	isSession := slices.ContainsFunc(found, func(o oneShot) bool { return o.reach == inPrivate && o.noun == aWriter })
	for _, o := range found {
		var r refusal
		if o.noun == aReader && (o.reach != inPrivate || !isSession) {
			r, keep = again.refuseReader(o), true
		} else if again.replay != ReplaySafe {
			r, keep = again.refuseUsedUp(o), true
		}
		if r.advice != "" {
			r.problem = fmt.Sprintf("%s%s is %s%s", m.paramName(param), o.path, o.noun, r.problem)
			return false, r
		}
	}
	if what := b.unseenDestination(m, param); what != "" && again.replay != ReplaySafe && !again.overlap {
		return false, refusal{
			problem: m.paramName(param) + what + ", which cannot be put back as it was",
			advice:  "say replay=safe if it is only read or may be filled twice, or else return the data or take a *[]T",
		}
	}
	t, _ := m.argumentType(param)
	return keep || b.mayBeWrittenTo(m, t, again.overlap), refusal{}
}

// standardSeekers are the readers of which the runtime can give each attempt one of the same type.
var standardSeekers = []string{"bytes.Reader", "strings.Reader", "io.SectionReader", "os.File"}

// refuseReader returns the zero refusal if a value of the reader's type may be fit to be read again.
func (r repetition) refuseReader(o oneShot) refusal {
	const takeSeeker = "take an io.ReadSeeker or a []byte"
	switch {
	case o.reach == inPrivate && o.foreign:
		return refusal{problem: " that cannot be rewound", advice: takeSeeker}
	case o.reach == inPrivate:
		return refusal{problem: " in a private field, where it cannot be rewound", advice: "export the field, or make it a parameter"}
	case o.reach == inElements && o.foreign: // It is likely to be an optional part of a request.
	case o.reach == inElements:
		return refusal{problem: " among elements, where it cannot be rewound", advice: "make it a parameter, a variadic one or an exported field"}
	case r.overlap && o.path == "":
		return refusal{problem: ", which attempts that overlap cannot share", advice: ownReaderAdvice}
	case types.IsInterface(o.typ), slices.ContainsFunc(standardSeekers, func(name string) bool { return isPointerTo(o.typ, name) }):
	case !seeks.in(o.typ, false):
		return refusal{problem: " that cannot seek", advice: takeSeeker}
	case r.replay != ReplaySafe:
		return refusal{
			problem: " of a type that each attempt cannot have its own of",
			advice:  "take an io.ReadSeeker, or say replay=safe if the callee has stopped reading when it returns",
		}
	}
	return refusal{}
}

// refuseUsedUp judges anything but a reader, when nobody has said replay=safe.
func (r repetition) refuseUsedUp(o oneShot) refusal {
	const problem = ", which the first attempt may have used"
	switch watchable := !r.overlap && (o.noun == aCallback && o.isNear() || o.noun == aWriter && o.reach == exposed && isPlainWriter(o.typ)); {
	case o.noun == aCallback && o.isNear() && o.path != "": // Such a field is mostly nil, so each call decides.
	case watchable && r.replay == ReplayUntouched:
	case watchable:
		return refusal{
			problem: problem, setting: "replay=untouched",
			advice: "say replay=untouched to repeat the call only until it is first used, or replay=safe if it may be used again",
		}
	case o.noun == aWriter && o.reach == exposed && !r.overlap:
		return refusal{problem: problem, advice: "say replay=safe if it may be used again, or take an io.Writer and say replay=untouched"}
	default:
		return refusal{problem: problem, advice: "pass plain data, or say replay=safe if it may be used again"}
	}
	return refusal{}
}

// isPlainWriter reports whether the runtime's watched writer can stand in a variable of type t.
func isPlainWriter(t types.Type) bool {
	methods, ok := t.Underlying().(*types.Interface)
	if _, isParam := types.Unalias(t).(*types.TypeParam); !ok || isParam {
		return false
	}
	return !slices.ContainsFunc(slices.Collect(methods.Methods()), func(fn *types.Func) bool {
		return !slices.Contains([]string{"Write", "Close", "Flush"}, fn.Name())
	})
}

// paramName returns what to call a parameter in a message.
func (m *method) paramName(i int) string {
	if name := m.Params[i].Name; name != "" && name != "_" {
		return name
	}
	return "(" + m.Params[i].Type.String() + ")"
}
