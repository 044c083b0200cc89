package templates

import (
	"slices"

	"github.com/dave/jennifer/jen"
)

// Wrapper is a type that guards the calls to an interface, a struct or a function, with its constructor.
type Wrapper struct {
	Name, Doc                   string
	Constructor, ConstructorDoc string
	Wrapped                     string // the type of what it wraps, with type arguments; "" for a function
	Implements                  bool   // whether Wrapped is an interface
	TypeParams                  []Var
	TypeArgs                    string // "[K, V]", or ""
	PackagePath                 string

	// Next is the field that holds the implementation, or the balancer if there is one. It is "" for a function.
	Next string
	// Embeds says that Next is an embedded type with the interface's methods.
	Embeds bool
	// Rest is a struct to embed that embeds Wrapped in turn, or "".
	Rest     string
	Balancer *Balancer
	Func     *Func

	Receiver  string
	Locals    ConstructorLocals
	Pipelines []*Pipeline
	Methods   []*Method
	// OptionCheck is set if any Call has Options.
	OptionCheck *OptionCheck
}

// Func makes a constructor return one of the wrapper's methods, as a value of a function type.
type Func struct{ Type, Method string }

// ConstructorLocals names the constructor's parameters and variables.
type ConstructorLocals struct{ Next, Resolver, Dial, Registry, Builder, Balancer, Err, Value string }

// Balancer makes a wrapper spread its calls over many implementations.
type Balancer struct {
	Name   string
	Policy Policy
	// Close is the method that closes the balancer.
	Close, CloseDoc string
}

// Pipeline is a field that holds a *resil.Pipeline.
type Pipeline struct {
	Field, Name string
	AsFallback  bool
	Stream      bool
	NoStream    bool
	Policies    []Policy
	Order       []string
	Ignore      []Named
	FallbackOn  []Named
	Cache       *Cache
}

// Policy is a call of one of the runtime's Use functions.
type Policy struct {
	Func     string
	Settings []string // as "key=value"
	Code     []CodeSetting
	// Instance is set for an unnamed policy whose instance does not have the pipeline's name, and
	// InheritedFrom too if it is that of an embedded interface.
	InheritedFrom, Instance string
	ForTypesIn              []string // import paths
	ForClients              bool
}

// CodeSetting is a setting whose value is Go code.
type CodeSetting struct {
	Key    string
	Values []Named
}

// Named is a call of one of the runtime's With functions. It has either a TypeArg or a Value.
type Named struct{ Func, Name, TypeArg, Value string }

// Cache is a field that holds a *resil.Cache.
type Cache struct {
	Field, KeyType, ValueType string
	Clone                     string   // a function, or ""
	ClonedFields              []string // what Clone takes and returns, when the value is a struct of results
}

func (w *Wrapper) self() string { return w.Name + w.TypeArgs }

func (f *File) wrapper(w *Wrapper) []jen.Code {
	decls := []jen.Code{f.wrapperType(w)}
	if w.Implements {
		decls = append(decls, assertion(w))
	}
	decls = append(decls, f.constructor(w))
	for _, m := range w.Methods {
		decls = append(decls, f.method(w, m))
	}
	if w.OptionCheck != nil {
		decls = append(decls, f.optionCheck(w))
	}
	if b := w.Balancer; b != nil {
		decls = append(decls, doc(b.CloseDoc).Add(receiver(w)).Id(b.Close).Params().Error().Block(
			jen.Return(jen.Id(w.Receiver).Dot(w.Next).Dot("Close").Call()),
		))
	}
	return decls
}

func receiver(w *Wrapper) jen.Code { return jen.Func().Params(jen.Id(w.Receiver + " *" + w.self())) }

func (f *File) wrapperType(w *Wrapper) jen.Code {
	return doc(w.Doc).Type().Id(w.Name).Add(typeParams(w.TypeParams)).StructFunc(func(g *jen.Group) {
		switch {
		case w.Balancer != nil:
			g.Id(w.Next).Op("*").Add(f.resil("Balancer")).Types(jen.Id(w.Wrapped))
		case w.Embeds:
			g.Id(w.Next + w.TypeArgs)
		case w.Next != "":
			g.Id(w.Next).Id(w.Wrapped)
		}
		if w.Rest != "" {
			g.Id(w.Rest + w.TypeArgs)
		}
		for i, p := range w.Pipelines {
			field := g.Null()
			if i == 0 && w.Next != "" {
				field.Line()
			}
			field.Id(p.Field).Op("*").Add(f.resil("Pipeline"))
			if c := p.Cache; c != nil {
				g.Id(c.Field).Op("*").Add(f.resil("Cache")).Types(ids(c.KeyType, c.ValueType)...)
			}
		}
	})
}

func assertion(w *Wrapper) jen.Code {
	assert := jen.Var().Id("_").Id(w.Wrapped).Op("=").Parens(jen.Id("*" + w.self())).Call(jen.Nil())
	if len(w.TypeParams) == 0 {
		return assert
	}
	return jen.Func().Id("_").Add(typeParams(w.TypeParams)).Params().Block(assert)
}

func (f *File) constructor(w *Wrapper) jen.Code {
	l := w.Locals
	var params, fields []jen.Code
	if w.Balancer != nil {
		dial := jen.Id(l.Dial).Func().Params(jen.Id("address").String()).Params(jen.Id(w.Wrapped), jen.Error())
		params = []jen.Code{jen.Id(l.Resolver).Add(f.resil("Resolver")), dial}
	} else if w.Next != "" {
		params, fields = []jen.Code{jen.Id(l.Next).Id(w.Wrapped)}, []jen.Code{jen.Id(w.Next).Op(":").Id(l.Next)}
	}
	if w.Rest != "" {
		fields = append(fields, jen.Id(w.Rest).Op(":").Id(w.Rest+w.TypeArgs).Values(jen.Id(l.Next)))
	}
	resultType, result := "*"+w.self(), w.Receiver
	if w.Func != nil {
		resultType, result = w.Func.Type, w.Receiver+"."+w.Func.Method
	}
	params = append(params, jen.Id(l.Registry).Op("*").Add(f.resil("Registry")))
	fail := func() jen.Code { return jen.Return(jen.Nil(), jen.Id(l.Err)) }

	return doc(w.ConstructorDoc).Func().Id(w.Constructor).Add(typeParams(w.TypeParams)).Params(params...).
		Params(jen.Id(resultType), jen.Error()).BlockFunc(func(g *jen.Group) {
		g.Id(l.Builder).Op(":=").Add(f.resil("NewBuilder")).Call(jen.Id(l.Registry), quote(w.PackagePath))
		g.Id(w.Receiver).Op(":=").Id("&" + w.self()).Values(fields...)
		checksNext := false
		for _, p := range w.Pipelines {
			g.Id(w.Receiver).Dot(p.Field).Op("=").Id(l.Builder).Dot("Pipeline").Call(f.pipelineArgs(p)...)
			checksNext = checksNext || slices.ContainsFunc(p.Policies, func(policy Policy) bool { return policy.ForTypesIn != nil })
		}
		if checksNext && w.Balancer == nil {
			g.Id(l.Builder).Dot("Wraps").Call(jen.Id(l.Next))
		}
		g.If(jen.Id(l.Err).Op(":=").Id(l.Builder).Dot("Err").Call(), jen.Id(l.Err).Op("!=").Nil()).Block(fail())
		if slices.ContainsFunc(w.Pipelines, func(p *Pipeline) bool { return p.Cache != nil }) {
			g.Var().Id(l.Err).Error()
		}
		for _, p := range w.Pipelines {
			if c := p.Cache; c != nil {
				g.List(jen.Id(w.Receiver).Dot(c.Field), jen.Id(l.Err)).Op("=").Add(f.resil("NewCache")).Types(ids(c.KeyType, c.ValueType)...).
					Call(jen.Id(w.Receiver).Dot(p.Field), cloner(c, l.Value))
				g.If(jen.Id(l.Err).Op("!=").Nil()).Block(fail())
			}
		}
		if b := w.Balancer; b != nil {
			g.List(ids(l.Balancer, l.Err)...).Op(":=").Add(f.resil("NewBalancer")).
				Call(jen.Id(l.Builder), quote(b.Name), f.policy(b.Policy), jen.Id(l.Resolver), jen.Id(l.Dial))
			g.If(jen.Id(l.Err).Op("!=").Nil()).Block(fail())
			g.Id(w.Receiver).Dot(w.Next).Op("=").Id(l.Balancer)
		}
		g.Return(jen.Id(result), jen.Nil())
	})
}

func cloner(c *Cache, value string) jen.Code {
	switch {
	case c.Clone == "":
		return jen.Nil()
	case c.ClonedFields == nil:
		return jen.Id(c.Clone)
	}
	return jen.Func().Params(jen.Id(value).Id(c.ValueType)).Id(c.ValueType).Block(
		jen.List(selectors(value, c.ClonedFields)...).Op("=").Id(c.Clone).Call(selectors(value, c.ClonedFields)...),
		jen.Return(jen.Id(value)),
	)
}

func selectors(value string, fields []string) []jen.Code {
	codes := make([]jen.Code, len(fields))
	for i, field := range fields {
		codes[i] = jen.Id(value + "." + field)
	}
	return codes
}

func (f *File) pipelineArgs(p *Pipeline) []jen.Code {
	var args []jen.Code
	if p.AsFallback {
		args = append(args, f.resil("AsFallback").Call())
	}
	if p.Stream {
		args = append(args, f.resil("StreamMethod").Call())
	}
	if p.NoStream {
		args = append(args, f.resil("NoStreamMethod").Call())
	}
	for _, policy := range p.Policies {
		args = append(args, f.policy(policy))
	}
	if len(p.Order) > 0 {
		args = append(args, f.resil("Order").Call(quotes(p.Order)...))
	}
	if len(p.Ignore) > 0 {
		args = append(args, f.resil("Ignore").Call(f.named(p.Ignore)...))
	}
	if len(p.FallbackOn) > 0 {
		args = append(args, f.resil("FallbackOn").Call(f.named(p.FallbackOn)...))
	}
	if len(args) > 0 {
		args = ownLines(args)
	}
	return append([]jen.Code{quote(p.Name)}, args...)
}

func (f *File) policy(p Policy) jen.Code {
	const longest = 80
	settings, width := quotes(p.Settings), 0
	for _, setting := range p.Settings {
		width += len(setting) + len(`"", `)
	}
	if width > longest {
		settings = ownLines(settings)
	}
	s := f.resil(p.Func).Call(settings...)
	for _, code := range p.Code {
		s.Op(".").Line().Id("Set").Call(append([]jen.Code{quote(code.Key)}, f.named(code.Values)...)...)
	}
	if p.InheritedFrom != "" {
		s.Dot("Inherited").Call(quote(p.InheritedFrom), quote(p.Instance))
	} else if p.Instance != "" {
		s.Dot("Of").Call(quote(p.Instance))
	}
	if p.ForTypesIn != nil {
		s.Op(".").Line().Id("ForTypesIn").Call(quotes(p.ForTypesIn)...)
		if !p.ForClients {
			s.Dot("NotForClients").Call()
		}
	}
	return s
}

func (f *File) named(values []Named) []jen.Code {
	codes := make([]jen.Code, len(values))
	for i, v := range values {
		if v.TypeArg != "" {
			codes[i] = f.resil(v.Func).Types(jen.Id(v.TypeArg)).Call(quote(v.Name))
		} else {
			codes[i] = f.resil(v.Func).Call(quote(v.Name), jen.Id(v.Value))
		}
	}
	if len(codes) > 1 {
		return ownLines(codes)
	}
	return codes
}

func quotes(texts []string) []jen.Code {
	codes := make([]jen.Code, len(texts))
	for i, text := range texts {
		codes[i] = quote(text)
	}
	return codes
}
