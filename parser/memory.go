package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// This file finds a body's changes to memory that outlasts it, which a repeat would make again or build on.

var (
	// stateful holds the inert packages whose values keep the program's data.
	stateful = strings.Fields(`bufio bytes crypto/hmac crypto/sha256 math/big net/http net/url strings sync sync/atomic`)
	// leavingAsIs holds those methods of their types after which a second call finds what the first found.
	leavingAsIs = strings.Fields(`Bytes Clone Cmp Context Encode Get Has Hostname JoinPath Len Load Lock Parse Port Put Query RLock RUnlock
		Range Replace ResolveReference TryLock Unlock Values Wait WithContext`)
	// changingFirst holds the built-ins, and the functions of maps and slices, that change their first argument.
	changingFirst = strings.Fields(`clear close copy delete Compact CompactFunc Copy Delete DeleteFunc Insert Replace Reverse`)
	// fillingLast holds the inert functions and methods that fill their last argument.
	fillingLast = strings.Fields(`As Decode Read ReadFull Unmarshal`)
	// attemptWords name a counter of attempts, which is right to go up with each.
	attemptWords = strings.Fields(`attempts calls dials requests tries`)
)

// changeIn returns what a statement itself does to memory, without the calls in it.
func (f *functionBody) changeIn(node ast.Node) effects {
	var places []ast.Expr
	var addsOne bool
	switch s := node.(type) {
	case *ast.AssignStmt:
		places, addsOne = s.Lhs, s.Tok == token.ADD_ASSIGN && isOne(s.Rhs[0])
	case *ast.IncDecStmt:
		places, addsOne = []ast.Expr{s.X}, s.Tok == token.INC
	case *ast.RangeStmt:
		places = []ast.Expr{s.Key, s.Value}
	}
	if at := slices.IndexFunc(places, func(place ast.Expr) bool { return place != nil && !f.isOwn(place) }); at >= 0 {
		return changeOf(places[at], addsOne)
	}
	return noEffect
}

// changeBy returns what a call of a built-in or of an inert package does to memory.
func (f *functionBody) changeBy(call *ast.CallExpr, callee referent) effects {
	name, args := callee.name, call.Args
	if callee.harmless {
		name = types.ExprString(call.Fun)
	}
	changed := slices.Clone(streamsOf(call, callee))
	switch {
	case callee.isValue && slices.Contains(stateful, callee.inert) && !slices.Contains(leavingAsIs, name):
		method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
		if !ok {
			return changesMemory
		}
		if name == "Add" && len(args) == 1 && isOne(args[0]) && !f.holdsOwn(method.X) {
			return changeOf(method.X, true)
		}
		changed = append(changed, method.X)
	case len(args) == 0:
	case callee.inert == "sync/atomic" && !callee.isValue && !strings.HasPrefix(name, "Load"):
		if !f.holdsOwn(args[0]) {
			return changeOf(args[0], strings.HasPrefix(name, "Add") && isOne(args[len(args)-1]))
		}
	case slices.Contains(changingFirst, name) && (callee.harmless || slices.Contains(containers, callee.inert)):
		changed = append(changed, args[0])
	case slices.Contains(fillingLast, name):
		changed = append(changed, args[len(args)-1])
	case strings.Contains(name, "scan"):
		changed = append(changed, slices.DeleteFunc(slices.Clone(args[1:]), isLiteral)...)
	}
	if slices.ContainsFunc(changed, f.holdsShared) {
		return changesMemory
	}
	return noEffect
}

func isLiteral(expr ast.Expr) bool {
	_, ok := expr.(*ast.BasicLit)
	return ok
}

func isOne(expr ast.Expr) bool { return types.ExprString(expr) == "1" }

func changeOf(place ast.Expr, addsOne bool) effects {
	if !addsOne {
		return changesMemory
	}
	if element, ok := place.(*ast.IndexExpr); ok {
		place = element.X
	}
	path := types.ExprString(place)
	if words := wordsOf(path); slices.Contains(attemptWords, words[len(words)-1]) {
		return noEffect
	}
	return counts
}

// isOwn reports whether a place is one of the function's variables, or lies in memory that it has made.
func (f *functionBody) isOwn(place ast.Expr) bool {
	switch e := ast.Unparen(place).(type) {
	case *ast.Ident:
		return e.Name == "_" || f.locals.of(e) != nil
	case *ast.StarExpr:
		return f.holdsOwn(e.X)
	case *ast.IndexExpr:
		return f.holdsOwn(e.X)
	case *ast.SelectorExpr:
		return f.holdsOwn(e.X) && !f.resolve(e.X, 0).mayPromote()
	}
	return false
}

func (f *functionBody) holdsShared(value ast.Expr) bool { return !f.holdsOwn(value) }

// holdsOwn reports whether a value refers to memory that the function has made, or that came with a
// reply. What the fields and elements there refer to may be anyone's, unless a library has made it all.
func (f *functionBody) holdsOwn(value ast.Expr) bool { return f.withOwn.ask(value, f.traceOwn) }

func (f *functionBody) traceOwn(value ast.Expr) bool {
	switch e := ast.Unparen(value).(type) {
	case *ast.CompositeLit:
		return true
	case *ast.UnaryExpr:
		_, isNew := e.X.(*ast.CompositeLit)
		return e.Op == token.AND && (isNew || f.isOwn(e.X))
	case *ast.SliceExpr:
		return f.holdsOwn(e.X)
	case *ast.SelectorExpr:
		r := f.resolve(e, 0)
		return r.inert == "io" && r.name == "Discard" || r.inert == "os" || f.resolve(e.X, 0).isLibraryValue() && f.holdsOwn(e.X)
	case *ast.CallExpr:
		return f.returnsOwn(e)
	case *ast.Ident:
		v := f.locals.of(e)
		if v == nil || v.origins == nil || v.isGiven && !f.isOwnCopy(v.origins[0]) {
			return false
		}
		if v.hasType {
			return !slices.ContainsFunc(v.origins[1:], f.holdsShared)
		}
		return !slices.ContainsFunc(v.origins, f.holdsShared)
	}
	return false
}

func (f *functionBody) returnsOwn(call *ast.CallExpr) bool {
	switch callee, result := f.resolve(call.Fun, 0), f.resolve(call, 0); {
	case f.follows(callee):
		return result.harmless || result.isRequest() || result.inert == "net/http" && result.name == "Response"
	case callee.harmless && callee.name == "":
		name := types.ExprString(call.Fun)
		return name == "new" || name == "make" || name == "append" && len(call.Args) > 0 && f.holdsOwn(call.Args[0])
	case slices.Contains(containers, callee.inert):
		return callee.name == "Clone"
	default:
		return result.isLibraryValue() && callee.name != "Bytes"
	}
}

// isOwnCopy reports whether each attempt has its own of a parameter of the given type.
func (f *functionBody) isOwnCopy(typ ast.Expr) bool {
	r := f.resolve(typ, 0)
	_, isPointer := typ.(*ast.StarExpr)
	return r.isRequest() || !isPointer && r.fields() != nil
}

func (r referent) isRequest() bool { return r.inert == "net/http" && r.name == "Request" }

func (r referent) isLibraryValue() bool { return r.harmless || r.inert != "" }

// fields returns nil unless r is a struct type.
func (r referent) fields() *ast.FieldList {
	if r.decl != nil && r.decl.TypeSpec() != nil {
		if structure, ok := r.decl.TypeSpec().Type.(*ast.StructType); ok {
			return structure.Fields
		}
	}
	return nil
}

// mayPromote reports whether r is a struct with an embedded field, through which a field may be another value's.
func (r referent) mayPromote() bool {
	return r.fields() != nil && slices.ContainsFunc(r.fields().List, func(field *ast.Field) bool { return field.Names == nil })
}

// returnsFixedErrors reports whether each error that the function returns is nil, new or one such as
// ErrNotFound. Any other may be that of a dial that another goroutine has made.
func (f *functionBody) returnsFixedErrors() bool {
	for node := range ast.Preorder(f.body) {
		if s, ok := node.(*ast.ReturnStmt); ok && (s.Results == nil || f.mayBeStoredError(s.Results[len(s.Results)-1])) {
			return false
		}
	}
	return true
}

func (f *functionBody) mayBeStoredError(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.BasicLit:
		return false
	case *ast.Ident:
		if v := f.locals.of(e); v != nil {
			return !v.hasType || !f.resolve(v.origins[0], 0).harmless || types.ExprString(v.origins[0]) == "error"
		}
		return e.Name != "nil" && wordsOf(e.Name)[0] != "err"
	case *ast.CallExpr:
		callee := f.resolve(e.Fun, 0)
		makes := callee.name == "New" || callee.name == "Errorf"
		return callee.inert != "context" && (callee.inert == "" || !makes || slices.ContainsFunc(e.Args, f.mayBeStoredError))
	}
	return true
}
