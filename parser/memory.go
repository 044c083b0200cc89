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
	leavingAsIs = strings.Fields(`Bytes Clone Cmp Context Encode Get Has Hostname JoinPath Len Load Lock Parse Port Query RLock RUnlock
		Range Replace ResolveReference Unlock Values Wait WithContext`)
	// copying holds the methods whose result shares nothing with their receiver.
	copying = strings.Fields(`Clone JoinPath Parse Query ResolveReference`)
	// endless holds the streams that anyone may use any number of times.
	endless = strings.Fields(`http.NoBody io.Discard os.Stderr`)
	// requestParts holds the fields through which a request is changed or used up.
	requestParts = strings.Fields(`Body Header URL`)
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
		for i, place := range s.Lhs {
			part, ok := place.(*ast.SelectorExpr)
			if ok && slices.Contains(requestParts, part.Sel.Name) && f.resolve(part.X, 0).inert == "net/http" && f.holdsShared(valueAt(s.Rhs, i)) {
				return changesMemory // What is done to the request would be done to that.
			}
		}
	case *ast.IncDecStmt:
		places, addsOne = []ast.Expr{s.X}, s.Tok == token.INC
	case *ast.RangeStmt:
		places = []ast.Expr{s.Key, s.Value}
	}
	if at := slices.IndexFunc(places, func(place ast.Expr) bool { return place != nil && !f.isOwn(place) }); at >= 0 {
		return f.changeOf(places[at], addsOne)
	}
	return noEffect
}

// changeBy returns what a call of a built-in or of an inert package does to memory.
func (f *functionBody) changeBy(call *ast.CallExpr, callee referent) effects {
	name, args := callee.name, call.Args
	if callee.harmless {
		name = types.ExprString(ast.Unparen(call.Fun))
	}
	changed := slices.Clone(streamsOf(call, callee))
	switch {
	case callee.inert == "context" && strings.HasPrefix(name, "Cancel"):
		changed = append(changed, call.Fun)
	case callee.isValue && slices.Contains(stateful, callee.inert) && !slices.Contains(leavingAsIs, name),
		callee.inert == "time" && (name == "Stop" || name == "Reset"):
		method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
		if !ok {
			return changesMemory
		}
		if !f.isOwn(method) {
			return f.changeOf(method.X, name == "Add" && len(args) == 1 && isOne(args[0]))
		}
	case len(args) == 0:
	case callee.inert == "net/http" && strings.HasPrefix(name, "NewRequest"):
		changed = append(changed, args[len(args)-1]) // A request closes its body, even if it cannot connect.
	case callee.harmless && name == "append":
		if f.mayBeCutShort(args[0]) {
			changed = append(changed, args[0])
		}
	case callee.inert == "sync/atomic" && !callee.isValue && !strings.HasPrefix(name, "Load"):
		if !f.holdsOwn(args[0]) {
			return f.changeOf(args[0], strings.HasPrefix(name, "Add") && isOne(args[len(args)-1]))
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

func isNil(expr ast.Expr) bool { return types.ExprString(expr) == "nil" }

// mayBeCutShort reports whether a list is one such as all[:0], so that appending to it overwrites elements of another.
func (f *functionBody) mayBeCutShort(list ast.Expr) bool {
	origins := []ast.Expr{list}
	if v := f.locals.of(list); v != nil {
		origins = v.origins
	}
	return slices.ContainsFunc(origins, func(origin ast.Expr) bool {
		cut, ok := origin.(*ast.SliceExpr)
		return ok && cut.High != nil
	})
}

func (f *functionBody) changeOf(place ast.Expr, addsOne bool) effects {
	switch {
	case !addsOne:
		return changesMemory
	case f.countsAttempts(place):
		return noEffect
	}
	return counts
}

// countsAttempts reports whether a place is a package's variable or a field of the wrapped type, with a name such as calls or numCalls.
func (f *functionBody) countsAttempts(place ast.Expr) bool {
	switch e := place.(type) {
	case *ast.UnaryExpr:
		return f.countsAttempts(e.X)
	case *ast.SelectorExpr:
		return slices.Contains(f.receivers, f.resolve(e.X, 0).decl) && f.countsAttempts(e.Sel)
	case *ast.Ident:
		return f.locals.of(e) == nil && slices.Contains(attemptWords, strings.TrimPrefix(strings.ToLower(e.Name), "num"))
	}
	return false
}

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
		return e.Op == token.AND && f.isOwn(e.X)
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

// returnsFixedErrors reports whether each error that the function returns is nil, new or a variable
// that starts as a new one. Any other may be that of a dial that another goroutine has made.
func (f *functionBody) returnsFixedErrors() bool {
	for node := range ast.Preorder(f.body) {
		if s, ok := node.(*ast.ReturnStmt); ok && (s.Results == nil || f.mayBeStoredError(s.Results[len(s.Results)-1])) {
			return false
		}
	}
	return true
}

// isSentinel reports whether a name is declared as in var ErrNotFound = errors.New("not found").
func (f *functionBody) isSentinel(name string) bool {
	decl := f.program.InScope(f.decl, name)
	if decl == nil {
		return false
	}
	variable, ok := decl.Node.(*ast.ValueSpec)
	if !ok || len(variable.Values) != 1 {
		return false
	}
	call, ok := variable.Values[0].(*ast.CallExpr)
	return ok && len(call.Args) == 1 && isLiteral(call.Args[0]) && f.scopeOf(decl).resolve(call.Fun, 0).inert != ""
}

func (f *functionBody) mayBeStoredError(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.BasicLit:
		return false
	case *ast.Ident:
		if v := f.locals.of(e); v != nil {
			return !v.hasType || !f.resolve(v.origins[0], 0).harmless || types.ExprString(v.origins[0]) == "error"
		}
		return !isNil(e) && !f.isSentinel(e.Name)
	case *ast.CallExpr:
		callee := f.resolve(e.Fun, 0)
		makes := callee.name == "New" || callee.name == "Errorf"
		return (callee.inert != "context" || callee.name != "Err") && (callee.inert == "" || !makes || slices.ContainsFunc(e.Args, f.mayBeStoredError))
	}
	return true
}
