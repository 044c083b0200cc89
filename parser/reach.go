package parser

import (
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/suggest"
	"github.com/resilgen/resilgen/parser/internal/directive"
)

// This file decides which methods a type's directive reaches.

// methodsKey is the setting by which a type's directive picks methods.
const methodsKey = "methods"

// readMethodsKey reads methods=, and returns the directive's other settings.
func (a *annotation) readMethodsKey() []directive.Pair {
	var others []directive.Pair
	for _, pair := range a.line.Pairs {
		switch {
		case !isMethodsKey(pair):
			others = append(others, pair)
		case !a.onType():
			a.failf(pair.Key, "methods= picks among the methods of a type, and this directive is not on one; remove it")
		case a.verb() == settings.Balancer.Directive():
			a.failf(pair.Key, "%s spreads the calls of every method; remove methods=", a)
		case a.claimKey(methodsKey, pair):
			a.patterns = pair.Value.Split()
		}
	}
	for _, pattern := range a.patterns {
		if !token.IsIdentifier("_" + strings.ReplaceAll(pattern.Text, "*", "")) {
			a.failf(pattern, "methods: %q is not a method's name, or a pattern in which * stands for any text, such as Get*", pattern.Text)
		}
	}
	return others
}

func isMethodsKey(pair directive.Pair) bool { return settings.Fold(pair.Key.Text) == methodsKey }

// hasMethodsKey does not depend on the directive being sound.
func (a *annotation) hasMethodsKey() bool { return slices.ContainsFunc(a.line.Pairs, isMethodsKey) }

func matches(pattern directive.Word, name string) bool {
	matched, _ := path.Match(pattern.Text, name) // A malformed pattern has been reported, and matches nothing.
	return matched
}

// picks reports whether a type's directive is meant for a method.
func (a *annotation) picks(name string) bool {
	return !a.hasMethodsKey() || slices.ContainsFunc(a.patterns, func(pattern directive.Word) bool { return matches(pattern, name) })
}

func (a *annotation) namesInFull(name string) bool {
	return slices.ContainsFunc(a.patterns, func(pattern directive.Word) bool { return pattern.Text == name })
}

// guards reports whether the directive puts something around a call.
func (a *annotation) guards() bool {
	_, isPolicy := settings.ByDirective(a.verb())
	return isPolicy && a.verb() != settings.Balancer.Directive() || a.verb() == directive.Fallback || a.verb() == directive.Protect
}

// checkPatterns reports the patterns of a type's directives that pick nothing.
func (r *reader) checkPatterns(src *source, fns []*types.Func) {
	for _, a := range src.own {
		if a.broken {
			continue
		}
		for _, pattern := range a.patterns {
			var matched []*types.Func
			for _, fn := range fns {
				if matches(pattern, fn.Name()) {
					matched = append(matched, fn)
				}
			}
			reached := slices.ContainsFunc(matched, func(fn *types.Func) bool {
				return src.coverages[fn.Id()] != nil && (!a.guards() || pattern.Text == fn.Name() || !r.isCleanUp(fn.Name(), fn.Signature()))
			})
			switch {
			case reached:
			case matched == nil:
				a.fail(directive.Problem{
					At: pattern, Fix: suggest.Closest(pattern.Text, src.names),
					Message: fmt.Sprintf("methods: %s matches no method of %s%s", pattern.Text, src.name(), suggest.Hint(pattern.Text, src.names)),
				})
			case isFallible(matched[0].Signature()):
				a.failf(pattern, "methods: %s matches only clean-up, which is passed straight on; to guard %s, name it in full", pattern.Text, matched[0].Name())
			default:
				a.failf(pattern, "methods: %s matches no method whose last result is error", pattern.Text)
			}
		}
	}
}

func sortedNames(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }

// listFor returns a value for methods= that picks the names, which are sorted, and no other
// method of the type. Where they are many, those that start with the same words become a pattern.
func (src *source) listFor(names []string) string {
	const short = 60
	if list := strings.Join(names, ","); len(list) <= short {
		return list
	}
	withPrefix := func(sorted []string, prefix string) int {
		from, _ := slices.BinarySearch(sorted, prefix)
		to, _ := slices.BinarySearch(sorted, prefix+"\xff") // That byte is not in UTF-8.
		return to - from
	}
	items := slices.Clone(names)
	for i, name := range names {
		for _, end := range append(wordStarts(name)[1:], len(name)) {
			if n := withPrefix(names, name[:end]); n > 1 && n == withPrefix(src.names, name[:end]) {
				items[i] = name[:end] + "*"
				break
			}
		}
	}
	return strings.Join(slices.Compact(items), ",")
}

// skipLine returns the directive that exempts methods of the type. verbs is "" or such as "=retry".
func (src *source) skipLine(verbs string, names []string) string {
	list := src.listFor(names)
	// A library may mark its variants by their last word, as in ListIter.
	last := names[0][slices.Max(wordStarts(names[0])):]
	if len(names) > 3 && slices.Equal(names, slices.DeleteFunc(slices.Clone(src.names), func(name string) bool { return !strings.HasSuffix(name, last) })) {
		list = "*" + last
	}
	return directive.Prefix + directive.Skip + verbs + " " + methodsKey + "=" + list
}

// takesRequest reports whether m takes an *http.Request, each of which says whether it may be repeated.
func (m *method) takesRequest() bool {
	return slices.ContainsFunc(typesOf(m.signature.Params()), func(t types.Type) bool { return isPointerTo(t, "net/http.Request") })
}

// noteUnvouched notes a method that a type's retry or hedge would repeat though nobody said that it may.
func (b *builder) noteUnvouched(m *method, active directives) {
	for _, a := range []*annotation{active[settings.Retry.Directive()], active[settings.Hedge.Directive()]} {
		if a == nil || a.broken || !a.onType() || a.hasMethodsKey() || len(a.covered) == 1 || a.values.Text(settings.OnlyIfKey) != "" {
			continue
		}
		if b.plainlyReads(m) || m.takesRequest() && a.replay() != ReplaySafe {
			continue
		}
		if a.unvouched == nil {
			b.unvouching = append(b.unvouching, a)
		}
		addTo(&a.unvouched, m.Name)
	}
}

// reportUnvouched asks for methods= on the directives that need it.
func (r *run) reportUnvouched() {
	for _, a := range r.unvouching {
		if a.src.unwrappable {
			continue
		}
		d := Diagnostic{Pos: a.pos(), Message: fmt.Sprintf("%s on %s would repeat %s, which may not be safe to do twice",
			a, a.src.name(), someNames(sortedNames(a.unvouched)))}
		safe := slices.DeleteFunc(slices.Sorted(slices.Values(a.covered)), func(name string) bool { return a.unvouched[name] })
		if len(safe) == 0 {
			d.Message += "; list those that are after methods=, or say methods=* if all are"
		} else {
			setting := methodsKey + "=" + a.src.listFor(safe)
			d.Message += "; say " + shorten(setting) + " and add any others that are"
			d.Fix = a.fixBySetting(setting)
		}
		r.diagnostics = append(r.diagnostics, d)
	}
}

// reportUnguardable reports, as one mistake, the methods that take a context and return no error
// although a type's directive reaches them. They look like remote calls, and would go unguarded.
func (b *builder) reportUnguardable(methods []*method) {
	byType := map[*source][]*method{}
	first := map[*source]*annotation{}
	for _, m := range methods {
		if m.Fallible || m.coverage == nil {
			continue
		}
		for _, a := range m.coverage.shared {
			if !a.guards() || a.broken {
				continue
			}
			a.affects(a.verb())
			if list := byType[a.src]; len(list) == 0 || list[len(list)-1] != m {
				byType[a.src] = append(list, m)
			}
			if first[a.src] == nil || a.comment.Slash < first[a.src].comment.Slash {
				first[a.src] = a
			}
		}
	}
	for src, passed := range byType {
		b.diagnostics = append(b.diagnostics, unguardable(first[src], passed))
	}
}

func unguardable(a *annotation, passed []*method) Diagnostic {
	names := make([]string, len(passed))
	for i, m := range passed {
		names[i] = m.Name
	}
	slices.Sort(names)
	problem := "takes a context and returns no error"
	if len(names) > 1 {
		problem = "take a context and return no error"
	}
	d := Diagnostic{Pos: a.pos(), Message: fmt.Sprintf("%s cannot guard %s, which %s; ", a, someNames(names), problem)}
	if slices.ContainsFunc(passed, returns(isRedisCommand)) {
		a.src.unwrappable = true
		d.Message += "guard a go-redis client as a whole, with client.AddHook(resilredis.Hook(pipeline))"
		return d
	}
	skip := a.src.skipLine("", names)
	if slices.ContainsFunc(passed, returns(isRow)) {
		d.Message += "a row's error comes later, from Scan, so annotate the repository or sqlc's Querier instead, or "
	}
	if slices.ContainsFunc(passed, returns(isEventStream)) {
		d.Message += "a stream keeps its error, so annotate a method of your own that returns the stream and its Err(), or "
	}
	d.Message += "to pass such calls on unguarded, add the line " + shorten(skip)
	d.Fix = a.fixByAdding(skip)
	return d
}

// returns makes a test of a method from a test of the name of its one result's type.
func returns(is func(qualified string) bool) func(*method) bool {
	return func(m *method) bool {
		if m.signature.Results().Len() != 1 {
			return false
		}
		t := m.signature.Results().At(0).Type()
		if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
			t = pointer.Elem()
		}
		return is(qualifiedName(t))
	}
}

func isRedisCommand(name string) bool {
	return strings.HasPrefix(name, "github.com/redis/go-redis/") && strings.HasSuffix(name, "Cmd")
}

func isRow(name string) bool {
	return name == "database/sql.Row" || strings.HasPrefix(name, "github.com/jackc/pgx/") && strings.HasSuffix(name, ".Row")
}

// isEventStream matches the streams of OpenAI's and Anthropic's SDKs.
func isEventStream(name string) bool { return strings.HasSuffix(name, "/ssestream.Stream") }

// checkStream refuses a directive that would lose or repeat a part of a stream.
func (b *builder) checkStream(a *annotation, m *method, kind streamKind) (ok bool) {
	switch {
	case kind != noStream && detaches(a):
		b.refuse(a, m, refusal{
			problem: fmt.Sprintf("cannot run %s on another goroutine: it reads or writes a stream, and an attempt left running would lose or repeat data", m.Name),
			advice:  "guard the call that opens the stream, and set a deadline on its connection",
		})
	case a.verb() != settings.Retry.Directive() && a.verb() != directive.Fallback:
		return true
	case kind == partialStream:
		b.refuse(a, m, refusal{problem: fmt.Sprintf("would lose the data that %s returns with an error", m.Name), advice: "guard the Read beneath it"})
	case kind == recordStream:
		b.refuse(a, m, refusal{problem: fmt.Sprintf("would skip a record that %s cannot parse", m.Name), advice: "guard the reader beneath it"})
	default:
		return true
	}
	return false
}
