package templates

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"
)

// Kept is a variable that holds a resil.Argument.
type Kept struct {
	Var, Param string
	Handling   []string // constants of package resil
}

// Copies is a variable that holds the resil.Copies of a parameter.
type Copies struct{ Var, Param, Func string }

// Replay renews a request for each use.
type Replay struct {
	Var, Request string
	Context      string // the variable with the context to give it, or "" for that of the attempt
	End          string // the method to defer, or ""
}

// holdArguments declares the variables that look after arguments until the method returns.
func (b body) holdArguments() []jen.Code {
	var list []jen.Code
	hold := func(name string, value jen.Code, end string) {
		if list = append(list, jen.Id(name).Op(":=").Add(value)); end != "" {
			list = append(list, jen.Defer().Id(name).Dot(end).Call())
		}
	}
	for _, r := range b.Replays {
		hold(r.Var, b.qualified(HTTPPath, "NewReplay").Call(jen.Id(r.Request)), r.End)
	}
	for _, k := range b.Kept {
		args := ids(k.Param)
		for _, handling := range k.Handling {
			args = append(args, b.resil(handling))
		}
		hold(k.Var, b.resil("Keep").Call(args...), "Release")
	}
	for _, c := range b.Copies {
		hold(c.Var, b.resil("CopiesOf").Call(ids(c.Param, c.Func)...), "Release")
	}
	return list
}

// argumentOptions tells the pipeline whether the arguments can be passed again.
func (b body) argumentOptions() []jen.Code {
	var options []jen.Code
	if b.Batch {
		options = append(options, b.resil("Batch").Call())
	}
	for _, r := range b.Replays {
		options = append(options, jen.Id(r.Var).Dot("Option").Call())
	}
	return append(options, b.keptOptions()...)
}

func (b body) keptOptions() []jen.Code {
	var options []jen.Code
	for _, k := range b.Kept {
		options = append(options, jen.Id(k.Var).Dot("Option").Call())
	}
	return options
}

// renewArguments begins a closure by hiding parameters behind its own copies. If one cannot be
// made, the closure returns zero and the error.
func (b body) renewArguments(zero string) []jen.Code {
	var list []jen.Code
	renew := func(param string, value jen.Code) {
		list = append(list,
			jen.List(ids(param, b.Locals.Err)...).Op(":=").Add(value),
			jen.If(jen.Id(b.Locals.Err).Op("!=").Nil()).Block(jen.Return(ids(zero, b.Locals.Err)...)),
		)
	}
	for _, r := range b.Replays {
		if r.Context == "" {
			r.Context = b.Locals.Context
		}
		renew(r.Request, jen.Id(r.Var).Dot("Request").Call(jen.Id(r.Context)))
	}
	for _, c := range b.Copies {
		renew(c.Param, jen.Id(c.Var).Dot("Next").Call())
	}
	return list
}

// useArguments returns the arguments of one attempt. Those on other goroutines get no stand-ins.
func (b body) useArguments(args []string) []jen.Code {
	args = slices.Clone(args)
	for i, arg := range args {
		param := strings.TrimSuffix(arg, "...")
		if k := slices.IndexFunc(b.Kept, func(k Kept) bool { return k.Param == param }); k >= 0 && !b.Detached {
			args[i] = b.Kept[k].Var + ".Use()" + arg[len(param):]
		}
	}
	return ids(args...)
}
