package templates

import (
	"strings"

	"github.com/dave/jennifer/jen"
)

// OptionCheck is a method that refuses the gRPC call options of some types. It is generated
// because the runtime does not import gRPC.
type OptionCheck struct {
	Name       string
	Type       string // of one option
	Refused    []string
	List, Item string // its parameter and its variable
}

func (f *File) optionCheck(w *Wrapper) jen.Code {
	c := w.OptionCheck
	message := "resil: " + w.Name + " cannot pass on grpc.Header, grpc.Trailer or grpc.Peer under a hedge, abandon=true or a thread pool; use resilgrpc.UnaryClientInterceptor for such a call"
	return doc(c.Name+" refuses the options through which an attempt that outlives its call would write to the caller's variables.").
		Func().Params(jen.Id("*"+w.self())).Id(c.Name).Params(jen.Id(c.List).Index().Id(c.Type)).Error().Block(
		jen.For(jen.List(ids("_", c.Item)...).Op(":=").Range().Id(c.List)).Block(
			jen.Switch(jen.Id(c.Item).Assert(jen.Type())).Block(
				jen.Case(ids(c.Refused...)...).Block(jen.Return(f.qualified(ErrorsPath, "New").Call(quote(message)))),
			),
		),
		jen.Return(jen.Nil()),
	)
}

func (b body) checkOptions() []jen.Code {
	if b.Options == "" {
		return nil
	}
	l := b.Locals
	declare := jen.Var().Id(l.Out).Id(b.Value)
	var refuse []jen.Code
	switch {
	case len(b.m.Results) == 1:
		refuse = []jen.Code{jen.Return(jen.Id(l.Err))}
	case b.Fields != nil:
		refuse = []jen.Code{declare, jen.Return(b.resultList()...)}
	case strings.HasPrefix(b.Value, "*"):
		refuse = []jen.Code{jen.Return(jen.Nil(), jen.Id(l.Err))}
	default:
		refuse = []jen.Code{declare, jen.Return(ids(l.Out, l.Err)...)}
	}
	check := jen.Id(l.Err).Op(":=").Add(b.field(b.w.OptionCheck.Name)).Call(jen.Id(b.Options))
	return []jen.Code{jen.If(check, jen.Id(l.Err).Op("!=").Nil()).Block(refuse...)}
}
