package generator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/parser"
	"github.com/resilgen/resilgen/templates"
)

// method builds one method of a wrapper.
type method struct {
	*wrapper
	model  *parser.Method
	guard  *parser.Guard // empty, not nil, for a method that is only balanced
	out    *templates.Method
	locals *scope
}

func (w *wrapper) method(model *parser.Method, asFallback bool) *templates.Method {
	m := &method{wrapper: w, model: model, guard: model.Guard, locals: &scope{}}
	m.out = &templates.Method{Name: model.Name}
	m.aim()
	if asFallback {
		m.guard, m.out.Name = model.AsFallback, w.helpers[model]
	}
	m.locals.reserve(w.receiver)
	for _, param := range w.typeParams {
		m.locals.reserve(param.Name)
	}

	guarded := w.guards(m.guard)
	if !guarded && (w.out.Balancer == nil || !model.Fallible) {
		m.nameSignature()
		m.out.Doc = fmt.Sprintf("%s passes the call on, unguarded.", model.Name)
		if w.out.Balancer != nil {
			m.out.Doc = fmt.Sprintf("%s passes the call on to one of the instances, unguarded.", model.Name)
		}
		return m.out
	}
	m.out.Call = &templates.Call{}
	if !guarded {
		m.guard = &parser.Guard{}
	}
	// Even with no policy, a fallback needs the pipeline that lets it run after the caller's deadline.
	if guarded || asFallback {
		m.out.Call.Pipeline = w.pipeline(model, m.guard, asFallback)
	}
	m.buildCall()
	m.out.Doc = m.describe(asFallback)
	return m.out
}

// nameSignature keeps the user's names, except those that would hide something that the body needs.
func (m *method) nameSignature() {
	params, results := m.model.Params, m.model.Results
	if !slices.ContainsFunc(results, func(v parser.Var) bool { return isNamed(v.Name) }) {
		results = slices.Clone(results)
		for i := range results {
			results[i].Name = ""
		}
	}
	all := slices.Concat(params, results)
	vars := make([]templates.Var, len(all))
	for i, v := range all {
		vars[i].Type = m.source(v.Type)
		if isNamed(v.Name) && !m.locals.has(v.Name) {
			vars[i].Name = m.locals.take(v.Name)
		}
	}
	for i, v := range all {
		switch {
		case vars[i].Name != "":
		case i >= len(params) && !isNamed(v.Name):
			vars[i].Name = v.Name
		case i >= len(params):
			vars[i].Name = m.locals.take(unexported(v.Name) + "Result")
		case isNamed(v.Name):
			vars[i].Name = m.locals.take(unexported(v.Name) + "Arg")
		default:
			vars[i].Name = m.locals.take(m.inventedName(i), fmt.Sprintf("arg%d", i+1))
		}
	}
	if m.model.Variadic {
		vars[len(params)-1].Type = "..." + vars[len(params)-1].Type
	}
	m.out.Params, m.out.Results = vars[:len(params)], vars[len(params):]
}

// inventedName returns the usual name of a parameter that has none, or "".
func (m *method) inventedName(i int) string {
	switch context := m.model.Context; {
	case context.Kind == parser.NoContext || context.Param != i:
		return ""
	case context.Kind == parser.RequestContext:
		return "req"
	default:
		return "ctx"
	}
}

func (m *method) param(i int) string { return m.out.Params[i].Name }

func (m *method) buildCall() {
	call, g := m.out.Call, m.guard
	value := m.valueOf(m.model)
	call.Value, call.Fields, call.Detached = value.typ, value.fields, g.Detached
	call.ReadsStatus = g.ReadsStatus
	var key *cacheKey
	if g.Cache != nil {
		key = m.cacheKeyType()
		m.locals.reserve(key.name)
	}

	if rows := m.model.Rows; rows != nil {
		call.Rows = m.rowsOf(rows)
		m.locals.reserve(call.Rows.Start, call.Rows.OrFailed)
	}

	m.locals.reserve("error", "nil", value.name)
	m.reserveImports(m.locals, templates.ContextPath, templates.ResilPath)
	m.mentionInBody(m.locals, g)
	if len(m.model.Results) == 2 {
		m.mention(m.locals, m.model.Results[0].Type)
	}
	if m.wrapper.out.Balancer != nil {
		m.locals.reserve(m.wrapped.Name)
	}
	m.nameSignature()
	m.nameLocals()
	m.passArguments()
	m.buildKeys()
	if key != nil {
		m.buildCache(key, value)
	}
	if f := g.Fallback; f != nil {
		call.Fallback = &templates.Fallback{Func: m.source(f.Func.Expr), Own: m.helpers[f.Method], Cause: f.Cause}
		if f.Method != nil && call.Fallback.Own == "" {
			call.Fallback.Method = f.Method.Name
		}
	}
}

func (m *method) nameLocals() {
	call, l := m.out.Call, &m.out.Call.Locals
	context := m.model.Context
	if call.ReplacesContext = context.Kind == parser.PlainContext; call.ReplacesContext {
		l.Context = m.param(context.Param)
	} else {
		l.Context = m.locals.take("ctx", "callCtx")
	}
	switch context.Kind {
	case parser.NoContext:
	case parser.RequestContext:
		call.Context = l.Context
		call.RequestContexts = []templates.RequestContext{{Var: l.Context, Request: m.param(context.Param)}}
	default:
		call.Context = m.param(context.Param)
	}
	if l.Err = m.out.Results[len(m.out.Results)-1].Name; !isNamed(l.Err) {
		l.Err = m.locals.take("err", "callErr")
	}
	l.Cause, l.Out = m.locals.take("cause", "failure"), m.locals.take("out", "results")
	l.Next, l.Route, l.Key = m.locals.take("next", "instance"), m.locals.take("route", "callRoute"), m.locals.take("key", "cacheKey")
}

// describe states the chain, outermost first.
func (m *method) describe(asFallback bool) string {
	var links []string
	if m.guard.Fallback != nil {
		links = append(links, "Fallback")
	}
	for _, p := range m.guard.Policies {
		links = append(links, p.Kind.Title())
	}
	if m.wrapper.out.Balancer != nil {
		links = append(links, "Balancer")
	}
	doc := fmt.Sprintf("%s runs %s(call%s.", m.out.Name, strings.Join(links, "("), strings.Repeat(")", len(links)))
	if asFallback {
		doc = fmt.Sprintf("%s It is %s as another method's fallback, under its own directives only.", doc, m.model.Name)
	}
	if f := m.guard.Fallback; f != nil && f.Method != nil {
		doc += fmt.Sprintf(" The fallback is %s.", f.Method.Name)
	} else if f != nil {
		doc += fmt.Sprintf(" The fallback is the function %s.", m.source(f.Func.Expr[:1]))
	}
	for _, p := range m.guard.Policies {
		switch p.Values.Text(settings.OnlyIfKey) {
		case settings.NeverSent:
			doc += " It is repeated only if it was never sent"
			if p.ForTypesIn != nil {
				doc += ", by an implementation that is known to make at most one request"
			}
			doc += "."
		case settings.Refused:
			doc += " It is not repeated once it has begun, since it is not known to make at most one request."
		}
	}
	if m.guard.Batch {
		doc += " It sends a batch, so without replay=safe it is not repeated once it has begun."
	}
	for _, omission := range m.guard.Omitted {
		doc += fmt.Sprintf(" It has %s.", omission)
	}
	return doc
}
