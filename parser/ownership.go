package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// This file tells the memory that an attempt has made from that which outlasts it.

var (
	// copying holds the methods whose result shares nothing with their receiver.
	copying = strings.Fields(`Clone JoinPath Parse Query ResolveReference`)
	// endless holds the streams that anyone may use any number of times.
	endless = strings.Fields(`http.NoBody io.Discard os.Stderr`)
)

// isOwn reports whether a place is one of the function's variables, or lies in memory that the attempt has made.
func (f *functionBody) isOwn(place ast.Expr) bool {
	switch e := ast.Unparen(place).(type) {
	case *ast.Ident:
		return e.Name == "_" || f.locals.of(e) != nil
	case *ast.StarExpr:
		return f.resolve(e, 0).isStruct() && f.holdsOwn(e.X) // Any other may be a variable whose origins must all be seen.
	case *ast.IndexExpr:
		return f.holdsOwn(e.X)
	case *ast.SelectorExpr:
		return f.holdsOwn(e.X) && !f.mayBePromoted(e)
	}
	return false
}

func (f *functionBody) holdsShared(value ast.Expr) bool { return !f.holdsOwn(value) }

// holdsOwn reports whether a value refers to memory that the attempt has made, or that came with a
// reply. What the fields and elements there refer to may be anyone's, unless a library has made it all.
func (f *functionBody) holdsOwn(value ast.Expr) bool { return f.withOwn.ask(value, f.traceOwn) }

func (f *functionBody) traceOwn(value ast.Expr) bool {
	switch e := ast.Unparen(value).(type) {
	case *ast.CompositeLit:
		return !f.resolve(e, 0).isRequest() // Its parts may be anyone's.
	case *ast.UnaryExpr:
		if _, isNew := e.X.(*ast.CompositeLit); isNew {
			return f.holdsOwn(e.X)
		}
		return e.Op == token.AND && f.isOwn(e.X) && (f.locals.of(e.X) == nil || f.holdsOwn(e.X))
	case *ast.SliceExpr:
		return f.holdsOwn(e.X)
	case *ast.SelectorExpr:
		if slices.Contains(endless, types.ExprString(e)) {
			return true
		}
		return (f.resolve(e, 0).isStruct() || f.resolve(e.X, 0).isLibraryValue()) && f.isOwn(e)
	case *ast.CallExpr:
		return f.returnsOwn(e)
	case *ast.Ident:
		switch v := f.locals.of(e); {
		case v == nil || v.origins == nil:
			return isNil(e)
		case f.resolve(e, 0).isStruct():
			return true
		case v.isGiven && !v.isGivenOwn:
		case v.hasType:
			return !slices.ContainsFunc(v.origins[1:], f.holdsShared)
		default:
			return !slices.ContainsFunc(v.origins, f.holdsShared)
		}
	}
	return false
}

func (f *functionBody) returnsOwn(call *ast.CallExpr) bool {
	method, _ := call.Fun.(*ast.SelectorExpr)
	switch callee, result := f.resolve(call.Fun, 0), f.resolve(call, 0); {
	case result.harmless && callee.decl != nil:
		return true // a reply
	case f.follows(callee):
		body := f.calledBy(call, callee)
		return result.isValue && body.effects != anyEffects && body.returnsOnly(body.holdsOwn)
	case callee.harmless && callee.name == "":
		name := types.ExprString(call.Fun)
		return name == "new" || name == "make" || name == "append" && len(call.Args) > 0 && f.holdsOwn(call.Args[0])
	case slices.Contains(containers, callee.inert):
		return callee.name == "Clone"
	case callee.inert == "" || method == nil:
		return false
	case slices.Contains(copying, callee.name) || strings.HasPrefix(callee.name, "New"):
		return true
	case callee.isValue:
		return f.isOwn(method)
	case callee.inert == "bytes" || callee.name == "Header" || callee.name == "Values": // a part of the argument, or a conversion
		return !slices.ContainsFunc(call.Args, f.holdsShared)
	}
	return true
}

// isReplayed reports whether the wrapper gives each attempt its own of a parameter of the given type.
func (f *functionBody) isReplayed(_ int, typ ast.Expr) bool {
	r := f.resolve(typ, 0)
	return r.isRequest() || r.decl != nil && r.decl.Pkg.Path == "io"
}

func (r referent) isRequest() bool { return r.inert == "net/http" && r.name == "Request" }

func (r referent) isLibraryValue() bool { return r.harmless || r.inert != "" }

// isStruct reports whether r is a struct and no pointer to one, so that a variable holds a copy.
func (r referent) isStruct() bool {
	return r.pointers == 0 && (r.structure() != nil || r.inert == "net/url" && r.name == "URL")
}

func (r referent) structure() (structure *ast.StructType) {
	if r.decl != nil && r.decl.TypeSpec() != nil {
		structure, _ = r.decl.TypeSpec().Type.(*ast.StructType)
	}
	return structure
}

// mayBePromoted reports whether a member may be that of an embedded value, which may be anyone's.
func (f *functionBody) mayBePromoted(member *ast.SelectorExpr) bool {
	switch owner := f.resolve(member.X, 0); {
	case owner.isLibraryValue():
		return false
	case owner.structure() != nil:
		return !declares(owner.structure(), member.Sel.Name)
	}
	for node := range ast.Preorder(f.body) { // Its type may be declared in the body.
		if structure, ok := node.(*ast.StructType); ok && declares(structure, member.Sel.Name) {
			return false
		}
	}
	return true
}

func declares(structure *ast.StructType, name string) bool {
	return slices.ContainsFunc(structure.Fields.List, func(field *ast.Field) bool {
		return slices.ContainsFunc(field.Names, func(id *ast.Ident) bool { return id.Name == name })
	})
}
