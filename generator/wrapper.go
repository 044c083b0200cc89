package generator

import (
	"fmt"
	"slices"

	"github.com/resilgen/resilgen/parser"
	"github.com/resilgen/resilgen/templates"
)

// The two kinds of wrapper, by the prefix of their names.
const (
	resilient = "Resilient"
	balanced  = "Balanced"
)

var codeFuncs = map[parser.CodeKind]string{
	parser.ErrorValue: "WithError", parser.ErrorType: "WithErrorType", parser.ErrorFunc: "WithErrorFunc",
	parser.ResultFunc: "WithResultFunc", parser.TripRule: "WithTripRule", parser.Interval: "WithInterval",
}

// wrapper builds one wrapper type.
type wrapper struct {
	*wrappedType
	out     *templates.Wrapper
	members *scope
	// helpers names the methods through which others run as fallbacks.
	helpers map[*parser.Method]string
}

func (s *wrappedType) wrapper(kind string) *templates.Wrapper {
	wrapped := s.wrapped
	out := &templates.Wrapper{
		Wrapped: wrapped.Name + s.typeArgs, Implements: wrapped.Kind == parser.InterfaceKind, TypeParams: s.typeParams, TypeArgs: s.typeArgs,
		PackagePath: wrapped.File.Package.Path, Receiver: s.receiver, Locals: s.constructorLocals(),
	}
	if wrapped.Kind == parser.StructKind {
		out.Wrapped = "*" + out.Wrapped
	}
	out.Name, out.Constructor = wrapped.WrapperNames(kind)
	w := &wrapper{wrappedType: s, out: out, members: &scope{}, helpers: map[*parser.Method]string{}}
	for _, m := range wrapped.Methods {
		w.members.reserve(m.Name)
	}
	if kind == balanced {
		w.describeBalanced()
	} else {
		w.describeResilient()
	}

	for _, m := range wrapped.Methods {
		if w.guards(m.Guard) && m.Guard.Fallback != nil {
			w.nameHelper(m.Guard.Fallback.Method)
		}
	}
	for _, m := range wrapped.Methods {
		if out.Balancer == nil || m.Name != out.Balancer.Close {
			out.Methods = append(out.Methods, w.method(m, false))
		}
		w.addHelper(m)
	}
	for _, m := range wrapped.Functions {
		w.addHelper(m)
	}
	return out
}

func (w *wrapper) addHelper(m *parser.Method) {
	if w.helpers[m] != "" {
		w.out.Methods = append(w.out.Methods, w.method(m, true))
	}
}

func (s *wrappedType) constructorLocals() templates.ConstructorLocals {
	locals := s.mentioned.inner()
	return templates.ConstructorLocals{
		Next: locals.take("next", "impl"), Resolver: locals.take("resolver", "addresses"), Dial: locals.take("dial", "connect"),
		Registry: locals.take("reg", "registry"), Builder: locals.take("b", "builder"), Balancer: locals.take("balancer"),
		Err: locals.take("err"), Value: locals.take("v"),
	}
}

// member names a field or method of the wrapper. The package may have written methods for it too.
func (w *wrapper) member(candidates ...string) string {
	for {
		if name := w.members.take(candidates...); !w.wrapped.File.Declared[w.out.Name+"."+name] {
			return name
		}
	}
}

func (w *wrapper) describeBalanced() {
	out, l := w.out, w.out.Locals
	closer := "Close"
	if slices.ContainsFunc(w.wrapped.Methods, func(m *parser.Method) bool { return m.Name == closer && !m.IsCloser() }) {
		closer = w.member("CloseBalancer")
	}
	w.members.reserve(closer)
	out.Next = w.member("balancer")
	out.Balancer = &templates.Balancer{
		Name: w.wrapped.File.Package.Name + "." + w.wrapped.Name, Policy: w.policy(w.wrapped.Balance),
		Close: closer, CloseDoc: closer + " stops the balancer and closes the instances that it made.",
	}
	out.Doc = fmt.Sprintf("%s implements %s by spreading guarded calls over the instances of a service.", out.Name, w.wrapped.Name)
	if !out.Implements {
		out.Doc = fmt.Sprintf("%s has the methods of *%s, and spreads guarded calls over the instances of a service.", out.Name, w.wrapped.Name)
	}
	out.ConstructorDoc = fmt.Sprintf("%s calls %s to make an instance for each address that %s gives. The policies are those in %s, or in resil.Default() if %[4]s is nil. Call %s when done.",
		out.Constructor, l.Dial, l.Resolver, l.Registry, closer)
}

// guards reports whether the wrapper needs a pipeline for g. One that only ignores errors matters
// to a balancer alone.
func (w *wrapper) guards(g *parser.Guard) bool {
	return g != nil && (len(g.Policies) > 0 || g.Fallback != nil || w.out.Balancer != nil)
}

// nameHelper gives a fallback method, which may be nil, a helper unless it can be called directly.
func (w *wrapper) nameHelper(m *parser.Method) {
	if m != nil && w.helpers[m] == "" && (w.guards(m.AsFallback) || w.out.Balancer != nil) {
		w.helpers[m] = w.member(unexported(m.Name) + "AsFallback")
		if m.AsFallback != nil && m.AsFallback.Fallback != nil {
			w.nameHelper(m.AsFallback.Fallback.Method)
		}
	}
}

// addOptionCheck gives the wrapper, once, the method that refuses unsafe call options.
func (w *wrapper) addOptionCheck(options *parser.CallOptions) {
	if w.out.OptionCheck != nil {
		return
	}
	check := &templates.OptionCheck{Name: w.member("checkOptions"), Type: w.source(options.Type)}
	locals := w.mentioned.inner()
	w.reserveImports(locals, templates.ErrorsPath)
	check.List, check.Item = locals.take("opts"), locals.take("opt")
	for _, refused := range options.Refused {
		check.Refused = append(check.Refused, w.source(refused))
	}
	w.out.OptionCheck = check
}

func (w *wrapper) pipeline(m *parser.Method, g *parser.Guard, asFallback bool) *templates.Pipeline {
	field := unexported(m.Name)
	if asFallback {
		field += "Fallback"
	}
	p := &templates.Pipeline{
		Field: w.member(field, field+"Pipeline"), Name: m.Pipeline,
		AsFallback: asFallback, Stream: g.Stream, NoStream: g.NoStream, Ignore: w.named(g.Ignore),
	}
	if g.Fallback != nil {
		p.FallbackOn = w.named(g.Fallback.On)
	}
	for _, policy := range g.Policies {
		p.Policies = append(p.Policies, w.policy(policy))
		if !policy.Named && policy.Instance != m.Pipeline {
			p.Policies[len(p.Policies)-1].Instance = policy.Instance
		}
	}
	for _, policy := range g.Order {
		p.Order = append(p.Order, policy.Directive())
	}
	w.out.Pipelines = append(w.out.Pipelines, p)
	return p
}

func (w *wrapper) policy(p *parser.Policy) templates.Policy {
	out := templates.Policy{Func: "Use" + p.Kind.Title(), ForTypesIn: p.ForTypesIn, ForClients: p.ForClients}
	if p.From != "" {
		out.InheritedFrom, out.Instance = p.From, p.Instance
	}
	for _, setting := range p.Kind.Settings() {
		value, given := p.Values[setting.Key]
		switch {
		case p.Code[setting.Key] != nil:
			out.Code = append(out.Code, templates.CodeSetting{Key: setting.Key, Values: w.named(p.Code[setting.Key])})
		case !given || setting.Type.NamesCode() || p.IsGenerated(setting.Key):
		default:
			out.Settings = append(out.Settings, setting.Key+"="+value.Text)
		}
	}
	return out
}

func (w *wrapper) named(codes []parser.Code) []templates.Named {
	named := make([]templates.Named, len(codes))
	for i, code := range codes {
		named[i] = templates.Named{Func: codeFuncs[code.Kind], Name: code.Name}
		if code.Kind == parser.ErrorType {
			named[i].TypeArg = w.source(code.Expr)
		} else {
			named[i].Value = w.source(code.Expr)
		}
	}
	return named
}
