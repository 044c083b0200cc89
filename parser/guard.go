package parser

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/internal/streams"
	"github.com/resilgen/resilgen/parser/internal/directive"
)

// buildGuards gives each method its guard, and each fallback method its second one.
func (b *builder) buildGuards(methods []*method) {
	var guarded []*Guard
	for _, m := range methods {
		if m.coverage == nil || !m.Fallible {
			continue
		}
		b.reportDisputes(m)
		active := m.coverage.effective()
		if a := active[directive.Fallback]; a != nil && !a.onMethod && b.target(a) == m {
			delete(active, directive.Fallback)
		}
		b.noteUnvouched(m, active)
		m.Guard = b.guard(m, active)
		guarded = append(guarded, m.Guard)
	}
	// A method's own fallback is part of its ordinary guard too, so these name every target.
	done := map[*Method]bool{}
	targets := map[*Method]*method{}
	for _, m := range methods {
		targets[m.Method] = m
	}
	for _, g := range guarded {
		if g != nil && g.Fallback != nil && g.Fallback.Method != nil && g.Fallback.Method.Func == nil && !done[g.Fallback.Method] {
			done[g.Fallback.Method] = true
			if m := targets[g.Fallback.Method]; m.coverage != nil {
				m.AsFallback = b.guard(m, m.coverage.own)
			}
		}
	}
	b.reportCycles(methods)
}

func (b *builder) reportDisputes(m *method) {
	for _, verb := range slices.Sorted(maps.Keys(m.coverage.disputes)) {
		if pair := m.coverage.disputes[verb]; pair[0].onMethod || m.coverage.own[verb] == nil {
			b.errorAt(b.wrapped.Pos, "%s inherits %s for %s from both %s and %s, and they differ; declare %s in %s with its own directive, or put %s%s on %s",
				b.wrapped.Name, pair[0], m.Name, pair[0].pos(), pair[1].pos(), m.Name, b.wrapped.Name, directive.Prefix, directive.Skip, b.wrapped.Name)
		}
	}
}

// guard checks directives against a method. It returns nil if they leave the method unguarded.
func (b *builder) guard(m *method, active directives) *Guard {
	active, omitted := b.withParts(m, active)
	var guards []*annotation
	for _, verb := range directive.Verbs {
		if a := active[verb]; a != nil && verb != directive.Order {
			a.affects(verb)
			guards = append(guards, a)
			if a.src != b.src {
				b.lent[a.src.decl.Node] = true
			}
		}
	}
	// A balancer must know the ignored errors even where nothing else does.
	if len(guards) == 0 && (b.wrapped.Balance == nil || len(m.coverage.ignores) == 0 || b.isCleanUp(m.Name, m.signature)) {
		return nil
	}
	stream := b.streamKindOf(m)
	g := &Guard{Stream: stream != noStream, NoStream: stream == noStream && m.seemsToCountBytes(), Omitted: omitted}
	b.readIgnores(m, g)
	b.readOrder(active, g)
	if m.obstacle != "" && len(guards) > 0 {
		for _, a := range guards {
			b.refusef(a, m, directive.Word{}, "%s cannot guard %s, which %s", a, m.Name, m.obstacle)
		}
		return g
	}

	sound := directives{}
	for _, a := range guards {
		switch {
		case a.broken || !b.checkStream(a, m, stream):
			continue
		case a.isPolicy:
			g.Policies = append(g.Policies, b.policy(a, m))
			g.Detached = g.Detached || detaches(a)
			b.readKey(a, m, g)
			b.readPermits(a, m, g)
		default:
			g.Fallback = b.fallback(a, m)
		}
		sound[a.verb()] = a
	}
	order := new(settings.Config).Order(g.Order)
	slices.SortFunc(g.Policies, func(x, y *Policy) int { return cmp.Compare(slices.Index(order, x.Kind), slices.Index(order, y.Kind)) })

	b.readResults(m, guards, g)
	b.checkTimeout(m, sound[settings.TimeLimiter.Directive()])
	b.readArguments(m, sound, g)
	g.Batch = b.repeatsBatch(m, sound)
	b.checkBatchFallback(m, sound)
	if g.Detached {
		b.readCallOptions(m, g)
	}
	if a := sound[settings.Cache.Directive()]; a != nil {
		g.Cache = b.cache(a, m, g)
	}
	return g
}

// detaches reports whether a policy runs attempts on other goroutines.
func detaches(a *annotation) bool {
	return a.isPolicy && (a.policy == settings.Hedge || a.policy == settings.ThreadPool || a.values.Bool("abandon"))
}

func (b *builder) readIgnores(m *method, g *Guard) {
	for _, a := range m.coverage.ignores {
		a.affects(directive.Ignore)
		for _, code := range b.errorCodes(a, directive.Ignore) {
			if !slices.ContainsFunc(g.Ignore, func(have Code) bool { return have.Name == code.Name }) {
				g.Ignore = append(g.Ignore, code)
			}
		}
	}
}

func (b *builder) readOrder(active directives, g *Guard) {
	a := active[directive.Order]
	if a == nil {
		return
	}
	for _, p := range a.order {
		if active[p.Directive()] != nil {
			a.affects(p.Directive())
			g.Order = a.order
		}
	}
}

// policy makes one use of a policy. m is nil for the balancer, which belongs to the type.
func (b *builder) policy(a *annotation, m *method) *Policy {
	a.affects(a.verb())
	p := &Policy{Kind: a.policy, Pos: a.pos(), Instance: a.values.Text("name"), Values: a.values}
	b.limitRepeats(p, a, m)
	if p.Named = p.Instance != ""; !p.Named {
		if p.Instance = a.src.qualify(""); m != nil && (!a.isPart || a.onMethod) {
			p.Instance = a.src.qualify(m.Name)
		}
		if a.src != b.src {
			p.From = a.src.decl.Pkg.Path
		}
	}
	for key := range a.refs {
		if setting := a.policy.Lookup(key); setting.Type.NamesCode() {
			if p.Code == nil {
				p.Code = map[string][]Code{}
			}
			p.Code[key] = b.codes(a, setting, m)
		}
	}
	return p
}

func (b *builder) checkTimeout(m *method, a *annotation) {
	if a == nil || a.values.Bool("abandon") {
		return
	}
	// Advice is given only where it can be followed: another module's method cannot be changed.
	advise := func(change string) string {
		var ways []string
		if m.DeclaredIn == b.pkg.Path || m.DeclaredIn != "" && b.program.Import(m.DeclaredIn).Main {
			ways = append(ways, change)
		}
		if b.streamKindOf(m) == noStream {
			ways = append(ways, "say abandon=true to return on time regardless")
		} else {
			ways = append(ways, "set a deadline on the stream's connection")
		}
		return strings.Join(ways, ", or ")
	}
	switch m.Context.Kind {
	case NoContext:
		b.refuse(a, m, refusal{
			problem: fmt.Sprintf("cannot stop %s, which takes no context.Context or *http.Request", m.Name),
			advice:  advise("add one"), cause: "no context",
		})
	case WiderContext:
		b.refuse(a, m, refusal{
			problem: fmt.Sprintf("cannot stop %s: a context with a deadline would not be a %s", m.Name, m.Params[m.Context.Param].Type),
			advice:  advise("take a context.Context"), cause: "wider context",
		})
	default:
	}
}

// seemsToCountBytes reports whether the runtime, which cannot see parameters, may take m for a stream's method.
func (m *method) seemsToCountBytes() bool {
	values := m.values()
	if len(values) != 1 || !streams.IsCountingMethod(m.Name) {
		return false
	}
	_, isTypeParam := types.Unalias(values[0]).(*types.TypeParam)
	return isTypeParam || types.Identical(values[0], types.Typ[types.Int])
}
