package parser

import (
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/internal/directive"
)

// This file is about the arguments that a callee writes to, which attempts on other goroutines
// must not share. Types give away only some of them.

const grpcPath = "google.golang.org/grpc"

// grpcOutputs are the types of grpc.Header, grpc.Trailer and grpc.Peer.
var grpcOutputs = []string{"HeaderCallOption", "TrailerCallOption", "PeerCallOption"}

// readCallOptions finds a method's gRPC call options, which only a call can show to be harmless.
func (b *builder) readCallOptions(m *method, g *Guard) {
	for i, t := range typesOf(m.signature.Params()) {
		list, ok := t.Underlying().(*types.Slice)
		if !ok || qualifiedName(list.Elem()) != grpcPath+".CallOption" {
			continue
		}
		owner := types.Unalias(list.Elem()).(*types.Named).Obj().Pkg()
		name := func(text string) Expr {
			return Expr{{Kind: Imported, Text: text, Package: Import{Path: owner.Path(), Name: owner.Name()}}}
		}
		options := &CallOptions{Param: i, Type: name("CallOption")}
		for _, output := range grpcOutputs {
			if b.program.Lookup(b.program.Source(owner), output) != nil {
				options.Refused = append(options.Refused, name(output))
			}
		}
		if options.Refused != nil {
			g.CallOptions = options
		}
	}
}

// fillers are the methods of io.Reader, io.ReaderAt and net.PacketConn that fill a []byte.
var fillers = []string{"Read", "ReadAt", "ReadFrom"}

// outputNoun says what a parameter is if the callee is sure to write to it, and else "".
func (m *method) outputNoun(param int) string {
	t := m.signature.Params().At(param).Type()
	if slices.Contains(fillers, m.Name) && types.Identical(t, bytesType) && len(m.values()) > 0 && types.Identical(m.values()[0], intType) {
		return "a buffer to fill"
	}
	// A named slice or map may have methods that need the pointer.
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		switch types.Unalias(pointer.Elem()).(type) {
		case *types.Slice, *types.Map, *types.Pointer, *types.Interface:
			return "a place for a result"
		}
	}
	return ""
}

// checkOutput refuses an argument that the overlapping attempts of a would all write to.
func (b *builder) checkOutput(a *annotation, m *method, param int) (ok bool) {
	noun := m.outputNoun(param)
	if noun != "" {
		a.misfit(directive.Word{}, "%s cannot repeat %s: %s is %s, and attempts that overlap would write to it at once; return the data instead, or say replay=safe if it is only read%s",
			a, m.Name, m.paramName(param), noun, b.exemptHint(a, m))
	}
	return noun == ""
}
