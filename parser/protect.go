package parser

import (
	"fmt"
	"maps"
	"slices"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser/internal/directive"
)

// This file turns //resil:protect into the policies that it stands for, its parts. It reaches
// methods as any directive does. A part that would not be safe for a method is left out, where the
// same policy written by the user would be an error.

func (a *annotation) readProtect(pairs []directive.Pair) {
	if a.line.Value.Text != "" {
		a.failf(a.line.Value, "%s takes key=value settings after a space, as in %[1]s name=%s", a, a.line.Value.Text)
		return
	}
	for _, pair := range pairs {
		if settings.Fold(pair.Key.Text) == "name" {
			a.readValue(settings.Retry.Lookup("name"), pair)
		} else {
			a.fail(a.unknownProtectKey(pair))
		}
	}
}

func (a *annotation) unknownProtectKey(pair directive.Pair) directive.Problem {
	message := fmt.Sprintf("%s has no setting %q", a, pair.Key.Text)
	owners := slices.DeleteFunc(settings.ProtectParts(), func(p settings.Policy) bool { return p.Lookup(pair.Key.Text) == nil })
	switch len(owners) {
	case 0:
		return directive.Unknown(pair.Key, message, a.withMethodsKey([]string{"name"}))
	case 1:
		return directive.Problemf(pair.Key, "%s; to change it, add the line %s%s preset=protect %s=%s",
			message, directive.Prefix, owners[0].Directive(), pair.Key.Text, pair.Value.Text)
	}
	return directive.Problemf(pair.Key, "%s; give the part that you mean a directive of its own, such as %s%s",
		message, directive.Prefix, owners[0].Directive())
}

// part returns one of the policies of a protect directive, as if it were written in its place.
func (a *annotation) part(policy settings.Policy) *annotation {
	part := &annotation{
		reader: a.reader, src: a.src, comment: a.comment, onMethod: a.onMethod,
		line:   &directive.Line{Verb: directive.Word{Text: policy.Directive()}},
		policy: policy, isPolicy: true, isPart: true, values: maps.Clone(a.values),
	}
	part.imply(settings.PresetKey, settings.Protect)
	return part
}

func (a *annotation) imply(key, choice string) {
	value, _ := a.policy.Lookup(key).Parse(choice) // The choices are constants of the table.
	value.Origin = a.pos().String()
	a.values[key] = value
}

// withParts returns the directives of a method with the parts of protect in its place, and those
// that the method cannot have. A policy that has a directive of its own, or is skipped, needs no part.
func (b *builder) withParts(m *method, active directives) (directives, []Omission) {
	protect := active[directive.Protect]
	if protect == nil || protect.broken || m.obstacle != "" {
		return active, nil
	}
	active = maps.Clone(active)
	delete(active, directive.Protect)
	var omitted []Omission
	for _, policy := range settings.ProtectParts() {
		verb := policy.Directive()
		if m.coverage.skipsPart(verb) || active[verb] != nil {
			continue
		}
		part := protect.part(policy)
		if why := b.whyUnfit(m, part, active); why != "" {
			omitted = append(omitted, Omission{policy, why})
			continue
		}
		if policy == settings.Retry && protect.onType() && !b.plainlyReads(m) && !m.sendsRequest() {
			part.imply(settings.OnlyIfKey, settings.NeverSent)
		}
		protect.affects(directive.Protect)
		active[verb] = part
	}
	return active, omitted
}

// limitRepeats keeps a type's onlyIf=neverSent only for a method that is known to make at most one
// request. On a method, or with its name in full, the setting is the user's word for that.
func (b *builder) limitRepeats(p *Policy, a *annotation, m *method) {
	switch {
	case a.values.Text(settings.OnlyIfKey) != settings.NeverSent || !a.onType() || a.namesInFull(m.Name):
	case b.effectsOf(m) == anyEffects:
		stricter := *a
		stricter.values = maps.Clone(a.values)
		stricter.imply(settings.OnlyIfKey, settings.Refused)
		p.Values = stricter.values
	case b.src.kind == InterfaceKind:
		p.ForTypesIn, p.ForClients = b.src.homePaths(), m.isTraced()
	}
}

// sendsRequest reports whether m is shaped like an HTTP client's Do, so that the request says what
// the call does. One that a handler passes to another method says nothing of that method.
func (m *method) sendsRequest() bool {
	return m.takesRequest() && len(m.values()) > 0 && isPointerTo(m.values()[0], "net/http.Response")
}

// whyUnfit returns why a method cannot have a part beside its other directives, or "" if it can.
func (b *builder) whyUnfit(m *method, part *annotation, others directives) string {
	switch isTimeout := part.policy == settings.TimeLimiter; {
	case part.policy == settings.CircuitBreaker:
		return ""
	case isTimeout && m.Context.Kind == NoContext:
		return "it takes no context"
	case isTimeout && m.Context.Kind == WiderContext:
		return fmt.Sprintf("a context with a deadline would not be a %s", m.Params[m.Context.Param].Type)
	case b.streamKindOf(m) != noStream:
		// A stream may be idle for any time, and a second call would move on to its next item.
		return "it reads or writes a stream"
	case part.policy == settings.Retry:
		return b.whyUnrepeatable(m, part, others)
	case part.onType():
		// A timeout would cut a healthy call short, and idle calls would keep the slots from other methods.
		if why, waits := b.whyItLasts(m); isTimeout || waits {
			return why
		}
	}
	return ""
}

func (b *builder) whyUnrepeatable(m *method, part *annotation, others directives) string {
	all := maps.Clone(others)
	all[part.verb()] = part
	again := repetitionOf(all, slices.ContainsFunc(slices.Collect(maps.Values(others)), detaches))
	for i := range m.Params {
		if m.mayBeUsedUp(i) {
			if _, r := b.judgeRepeat(m, i, again); r.advice != "" {
				return r.problem
			}
		}
	}
	return ""
}

// skipsPart reports whether a skip names a policy. One that names none is about the type's
// directives, and leaves a method's own protect whole.
func (c *coverage) skipsPart(verb string) bool {
	skipped := false
	for _, skip := range slices.Concat(c.skips, c.typeSkips) {
		skipped = skip.list() != nil && skip.skips(verb) || skipped
	}
	return skipped
}
