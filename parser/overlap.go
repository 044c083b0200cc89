package parser

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/internal/settings"
)

// This file is about attempts on other goroutines. One may overlap another or outlive the call, so
// it must share no memory that anyone writes to.

// Cloned is a parameter of which each attempt gets a copy.
type Cloned struct {
	Param int
	Func  Expr
}

// writtenBySDK lists the types that look like plain requests, and that their SDK writes to. A
// connect client sets the headers, the peer and the method of the request that it is given.
var writtenBySDK = []string{"connectrpc.com/connect.Request", "github.com/bufbuild/connect-go.Request"}

const ownReaderAdvice = "take a []byte, or say clone=Func to give each attempt a reader of its own"

// sharing is what a method's directives say about attempts on other goroutines.
type sharing struct {
	by       *annotation // the first that starts such attempts
	cloners  []*annotation
	readOnly bool
}

func sharingOf(active directives) sharing {
	var s sharing
	for _, policy := range []settings.Policy{settings.Hedge, settings.TimeLimiter, settings.ThreadPool} {
		a := active[policy.Directive()]
		if a == nil {
			continue
		}
		if s.by == nil && detaches(a) {
			s.by = a
		}
		if a.refs["clone"] != nil {
			s.cloners = append(s.cloners, a)
		}
		s.readOnly = s.readOnly || a.values.Bool("readOnly")
	}
	return s
}

// readOverlap finds a copy or the user's word for each parameter that attempts would share. It
// returns those that it refuses.
func (b *builder) readOverlap(m *method, active directives, g *Guard) (refused []int) {
	s := sharingOf(active)
	if s.by == nil {
		b.reportIdleSharing(m, active[settings.TimeLimiter.Directive()])
		return nil
	}
	for _, a := range s.cloners {
		b.readCloners(a, m, g)
	}
	for i, t := range typesOf(m.signature.Params()) {
		cloned := slices.ContainsFunc(g.Cloned, func(c Cloned) bool { return c.Param == i })
		var r refusal
		switch written := slices.ContainsFunc(writtenBySDK, func(name string) bool { return isPointerTo(t, name) }); {
		case !m.shares(i):
			continue
		case m.receivesResult(i) && (cloned || !s.readOnly):
			r = refusal{problem: "is " + aDestination, advice: "return the data instead, or say readOnly=true if it is only read"}
		case cloned, s.readOnly && !written:
			continue
		case written:
			r = refusal{problem: "is written to by its SDK", advice: "say clone=Func to give each attempt a request of its own"}
		case oneShotNoun(t) == aReader:
			r = refusal{problem: "is " + aReader, advice: ownReaderAdvice}
		case isFlatSlice(t) && s.cloners == nil:
			r = refusal{
				problem: "is a slice that the caller may reuse", setting: "clone=slices.Clone",
				advice: "say clone=slices.Clone to give each attempt a copy, or readOnly=true if neither side changes it",
			}
		default:
			r = refusal{
				problem: "is memory that it would share",
				advice:  "say clone=Func to give each attempt a copy, or readOnly=true if neither side changes it, even after the call",
			}
		}
		r.problem = fmt.Sprintf("lets an attempt of %s outlive the call, and %s %s", m.Name, m.paramName(i), r.problem)
		b.refuse(s.by, m, r)
		refused = append(refused, i)
	}
	return refused
}

func isFlatSlice(t types.Type) bool {
	list, ok := t.Underlying().(*types.Slice)
	return ok && !isShared(list.Elem())
}

// reportIdleSharing reports the settings of a method's own timeout that only abandon=true needs.
func (b *builder) reportIdleSharing(m *method, timeout *annotation) {
	if timeout == nil || !timeout.onMethod {
		return
	}
	for _, key := range []string{"clone", "readOnly"} {
		if word, given := timeout.words[key]; given {
			timeout.misfit(word, "%s has no effect: no attempt of %s outlives the call without abandon=true", key, m.Name)
		}
	}
}

// readCloners gives each function of a clone= the parameters whose type it copies.
func (b *builder) readCloners(a *annotation, m *method, g *Guard) {
	for _, ref := range a.refs["clone"] {
		object, fits := b.object(a, ref), false
		if object == nil {
			continue
		}
		for i, t := range typesOf(m.signature.Params()) {
			if !isShared(t) || isPointerTo(t, "net/http.Request") || m.Context == (Context{PlainContext, i}) || ref.pointer {
				continue
			}
			if fn := b.fit(object, funcType([]types.Type{t}, t)); fn != nil {
				if fits = true; !slices.ContainsFunc(g.Cloned, func(c Cloned) bool { return c.Param == i }) {
					g.Cloned = append(g.Cloned, Cloned{i, fn})
				}
			}
		}
		// On a type, a function may be meant for the other methods.
		if !fits && a.onMethod {
			a.misfit(ref.word, "clone: %s has type %s; want a func(T) T, where T is the type of a parameter of %s that needs copying",
				ref.word.Text, b.describe(object.Type()), m.Name)
		}
	}
}

// mayOutlive reports whether an attempt of m may go on after the call has returned, with no word
// from the user: it shares no writable memory with its caller.
func (m *method) mayOutlive() bool {
	for i := range m.Params {
		if m.shares(i) {
			return false
		}
	}
	return true
}

// shares reports whether a parameter gives an attempt memory that the caller or another attempt
// may write to.
func (m *method) shares(param int) bool {
	t := m.signature.Params().At(param).Type()
	switch {
	case qualifiedName(t) == "context.Context", m.Context == Context{PlainContext, param}, types.Identical(t, errorType):
		return false
	case isPointerTo(t, "net/http.Request"), callOptionOf(t) != nil, m.isGRPCRequest(param):
		return false
	}
	return isShared(t)
}

// callOptionOf returns grpc.CallOption if t is a list of those, and else nil.
func callOptionOf(t types.Type) *types.Named {
	if list, ok := t.Underlying().(*types.Slice); ok && qualifiedName(list.Elem()) == grpcPath+".CallOption" {
		return types.Unalias(list.Elem()).(*types.Named)
	}
	return nil
}

// isGRPCRequest reports whether a parameter is the message in the shape that protoc gives a
// client's method, which gRPC only reads.
func (m *method) isGRPCRequest(param int) bool {
	params := m.signature.Params()
	if !m.Variadic || params.Len() != 3 || param != 1 || callOptionOf(params.At(2).Type()) == nil {
		return false
	}
	fields, byPointer := structOf(params.At(1).Type())
	return fields != nil && byPointer
}

const grpcPath = "google.golang.org/grpc"

// grpcOutputs are the types of grpc.Header, grpc.Trailer and grpc.Peer.
var grpcOutputs = []string{"HeaderCallOption", "TrailerCallOption", "PeerCallOption"}

// readCallOptions finds a method's gRPC call options, which only a call can show to be harmless.
func (b *builder) readCallOptions(m *method, g *Guard) {
	for i, t := range typesOf(m.signature.Params()) {
		option := callOptionOf(t)
		if option == nil {
			continue
		}
		owner := option.Obj().Pkg()
		name := func(text string) Part {
			return Part{Kind: Imported, Text: text, Package: Import{Path: owner.Path(), Name: owner.Name()}}
		}
		options := &CallOptions{Param: i, Type: Expr{name("CallOption")}}
		for _, output := range grpcOutputs {
			// A pointer to one is an option too, and works the same.
			if b.program.Lookup(b.program.Source(owner), output) != nil {
				options.Refused = append(options.Refused, Expr{name(output)}, Expr{{Text: "*"}, name(output)})
			}
		}
		if options.Refused != nil {
			g.CallOptions = options
		}
	}
}
