package templates

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"
)

// Method is a method of a wrapper.
type Method struct {
	Name, Doc string
	// It calls the method Target of what is wrapped, or else the function Func, or else what is wrapped itself.
	Target, Func string
	// The Type of a variadic parameter starts with "...".
	Params, Results []Var
	// Call is nil for a method that passes its call straight on.
	Call *Call
}

// Call is the body of a method whose call goes through a pipeline, a balancer or both.
type Call struct {
	Pipeline *Pipeline // nil when there is only a balancer
	Detached bool

	// Context is the parameter or variable that holds the caller's context, or "" without one.
	Context string
	// RequestContexts are variables to declare, each from a request's context.
	RequestContexts []RequestContext
	// ReplacesContext says that Context is a parameter that a derived context can stand in for.
	ReplacesContext bool

	// Value is the type that holds the results before the error, and Fields names them if it is a
	// struct of several.
	Value  string
	Fields []string
	Rows   *Rows // set if the Value is a pgx.Rows
	// ReadsStatus says that the Value is an *http.Response, whose status is an error to the policies.
	ReadsStatus bool
	// Batch says that the method sends what its receiver has queued.
	Batch bool

	Keys     []Key
	Options  string // the parameter to give to the wrapper's OptionCheck, or ""
	Permits  *Value // nil unless a function gives them
	Kept     []Kept
	Copies   []Copies
	Replays  []Replay
	Fallback *Fallback
	CacheKey *CacheKey
	Locals   CallLocals
}

// CallLocals names the variables of a Call. Err may be the name of the method's last result.
type CallLocals struct{ Context, Cause, Out, Err, Next, Route, Key string }

// RequestContext is a variable that holds the context of a request that may be nil.
type RequestContext struct{ Var, Request string }

// Fallback is a call with the method's arguments.
type Fallback struct {
	// Method is a method of the implementation, Own one of the wrapper, and Func a function.
	// One is set.
	Method, Own, Func string
	Cause             bool
}

func (f *File) method(w *Wrapper, m *Method) jen.Code {
	decl := doc(m.Doc).Add(receiver(w)).Id(m.Name).Params(vars(m.Params)...)
	if len(m.Results) > 0 {
		decl.Params(vars(m.Results)...)
	}
	if m.Call != nil {
		return decl.Block(body{File: f, Call: m.Call, w: w, m: m}.statements()...)
	}
	call := jen.Id(w.Receiver).Dot(w.Next)
	if w.Balancer != nil {
		call.Dot("Any").Call()
	}
	call = m.callee(call).Call(ids(m.arguments()...)...)
	if len(m.Results) == 0 {
		return decl.Block(call)
	}
	return decl.Block(jen.Return(call))
}

func (m *Method) callee(wrapped *jen.Statement) *jen.Statement {
	switch {
	case m.Target != "":
		return wrapped.Dot(m.Target)
	case m.Func != "":
		return jen.Id(m.Func)
	}
	return wrapped
}

func (m *Method) variadic() bool {
	return len(m.Params) > 0 && strings.HasPrefix(m.Params[len(m.Params)-1].Type, "...")
}

func (m *Method) arguments() []string {
	args := make([]string, len(m.Params))
	for i, param := range m.Params {
		args[i] = param.Name
	}
	if m.variadic() {
		args[len(args)-1] += "..."
	}
	return args
}

// body writes a Call. Its closures assign to no variable of the method, since they may outlive it.
type body struct {
	*File
	*Call
	w *Wrapper
	m *Method
}

func (b body) field(name string) *jen.Statement { return jen.Id(b.w.Receiver + "." + name) }

func (b body) statements() []jen.Code {
	list := b.prelude()
	l, call := b.Locals, b.Call.Rows.orFailed(b.entry())
	if b.ReadsStatus {
		call = b.qualified(HTTPPath, "StatusAsResponse").Call(call)
	}
	switch results := b.m.Results; len(results) {
	case 1:
		assign := ":="
		if results[0].Name == l.Err {
			assign = "="
		}
		return append(list, jen.List(ids("_", l.Err)...).Op(assign).Add(call), jen.Return(jen.Id(l.Err)))
	case 2:
		return append(list, jen.Return(call))
	default:
		return append(list, jen.List(ids(l.Out, l.Err)...).Op(":=").Add(call), jen.Return(b.resultList()...))
	}
}

func (b body) resultList() []jen.Code {
	return append(selectors(b.Locals.Out, b.Fields), jen.Id(b.Locals.Err))
}

func (b body) prelude() []jen.Code {
	list := b.checkOptions()
	for _, c := range b.RequestContexts {
		list = append(list,
			jen.Id(c.Var).Op(":=").Add(b.background()),
			jen.If(jen.Id(c.Request).Op("!=").Nil()).Block(jen.Id(c.Var).Op("=").Id(c.Request).Dot("Context").Call()),
		)
	}
	list = append(list, b.holdArguments()...)
	list = append(list, b.keyStatements()...)
	if b.w.Balancer != nil {
		pipeline := jen.Nil()
		if b.Pipeline != nil {
			pipeline = b.field(b.Pipeline.Field)
		}
		list = append(list, jen.Id(b.Locals.Route).Op(":=").Add(b.field(b.w.Next)).Dot("Route").Call(pipeline))
	}
	return list
}

func (b body) background() jen.Code { return b.qualified(ContextPath, "Background").Call() }

// entry is the call of the runtime, which gives the Value and an error.
func (b body) entry() jen.Code {
	ctx := jen.Code(jen.Id(b.Context))
	if b.Context == "" {
		ctx = b.background()
	}
	switch {
	case b.Pipeline == nil:
		return b.balance(ctx)
	case b.CacheKey == nil:
		return b.do(ctx, b.Fallback != nil)
	}
	load := b.forward(b.do(jen.Id(b.Locals.Context), false))
	args := []jen.Code{ctx, b.cacheKey(), load, b.fallback(b.Fallback != nil)}
	if b.Fallback != nil {
		args = append(args, b.keptOptions()...)
	}
	return b.field(b.Pipeline.Cache.Field).Dot("Do").Call(args...)
}

func (b body) do(ctx jen.Code, withFallback bool) jen.Code {
	var attempt jen.Code
	if b.w.Balancer != nil {
		attempt = b.forward(b.balance(jen.Id(b.Locals.Context)))
	} else {
		attempt = b.closure(Var{}, b.m.callee(b.field(b.w.Next)), b.m.arguments(), true)
	}
	name, args := "Do", []jen.Code{ctx, b.field(b.Pipeline.Field), attempt}
	if b.Detached {
		name, args = "DoDetached", append(args, b.fallback(withFallback))
	} else if withFallback {
		name, args = "DoWithFallback", append(args, b.fallback(true))
	}
	return b.resil(name).Call(slices.Concat(args, b.keyOptions(), b.argumentOptions())...)
}

func (b body) balance(ctx jen.Code) jen.Code {
	next := Var{b.Locals.Next, b.w.Wrapped}
	return b.resil("Balance").Call(ctx, jen.Id("&"+b.Locals.Route), b.closure(next, jen.Id(next.Name).Dot(b.m.Target), b.m.arguments(), true))
}

func (b body) fallback(wanted bool) jen.Code {
	if !wanted {
		return jen.Nil()
	}
	cause, args := Var{"_", "error"}, b.m.arguments()
	if b.Fallback.Cause {
		at := len(args)
		if b.m.variadic() {
			at--
		}
		cause.Name, args = b.Locals.Cause, slices.Insert(args, at, b.Locals.Cause)
	}
	callee := jen.Id(b.Fallback.Func)
	if b.Fallback.Func != "" && b.Fallback.Cause && len(b.m.Params) == 1 && len(b.m.Results) == 2 &&
		b.m.Params[0].Type == b.Imports.Use(ContextPath)+".Context" {
		return callee // It has the closure's type already.
	}
	if b.Fallback.Own != "" {
		callee = b.field(b.Fallback.Own)
	} else if b.Fallback.Method != "" {
		callee = b.field(b.w.Next).Dot(b.Fallback.Method)
	}
	return b.closure(cause, callee, args, false)
}

func (b body) contextParam(name string) jen.Code {
	return jen.Id(name).Add(b.qualified(ContextPath, "Context"))
}

// forward is a closure that hands its context to another call of the runtime.
func (b body) forward(call jen.Code) jen.Code {
	return jen.Func().Params(b.contextParam(b.Locals.Context)).Params(jen.Id(b.Value), jen.Error()).Block(jen.Return(call))
}

// closure calls callee and packs its results into the Value. After the context it takes one more
// parameter, unless that is the zero Var.
func (b body) closure(extra Var, callee *jen.Statement, args []string, isAttempt bool) jen.Code {
	l := b.Locals
	ctx := "_"
	if b.ReplacesContext || slices.ContainsFunc(b.Replays, func(r Replay) bool { return r.Context == "" }) {
		ctx = l.Context
	}
	if ctx == "_" && (extra.Name == "" || extra.Name == "_") {
		ctx, extra.Name = "", ""
	}
	params := []jen.Code{b.contextParam(ctx)}
	if extra.Type != "" {
		params = append(params, jen.Id(extra.Name).Id(extra.Type))
	}

	results, zero := []Var{{"", b.Value}, {"", "error"}}, "nil"
	switch {
	case len(b.m.Results) == 1:
		zero = "struct{}{}"
	case b.Fields != nil || len(b.Replays)+len(b.Copies) > 0 && !strings.HasPrefix(b.Value, "*"):
		results[0].Name, results[1].Name, zero = l.Out, l.Err, l.Out
	}

	list, call := b.renewArguments(zero), b.Call.Rows.started(callee.Call(b.useArguments(args)...))
	if b.ReadsStatus && isAttempt {
		call = b.qualified(HTTPPath, "StatusAsError").Call(call)
	}
	switch len(b.m.Results) {
	case 1:
		list = append(list, jen.Return(jen.Id(zero), call))
	case 2:
		list = append(list, jen.Return(call))
	default:
		list = append(list, jen.List(b.resultList()...).Op("=").Add(call), jen.Return(ids(l.Out, l.Err)...))
	}
	return jen.Func().Params(params...).Params(vars(results)...).Block(list...)
}
