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
	// requestParts holds the fields through which a request is changed or used up.
	requestParts = strings.Fields(`Body Header URL`)
	// changingFirst holds the built-ins, and the functions of maps and slices, that change their first argument.
	changingFirst = strings.Fields(`clear close copy delete Compact CompactFunc Copy Delete DeleteFunc Insert Replace Reverse`)
	// fillingLast holds the inert functions and methods that fill their last argument.
	fillingLast = strings.Fields(`As Decode Read ReadFull Unmarshal`)
	// fillingAny holds the methods of big numbers that put results in their arguments.
	fillingAny = strings.Fields(`DivMod GCD QuoRem`)
	// lockPartners has, for each method of a lock, the one that undoes it.
	lockPartners = map[string]string{"Lock": "Unlock", "Unlock": "Lock", "RLock": "RUnlock", "RUnlock": "RLock"}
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
	if callee.inert == "math/big" && slices.Contains(fillingAny, name) {
		changed = append(changed, args...)
	}
	// A request's copy uses up the body that it shares with the original.
	copiesRequest := callee.inert == "net/http" && len(args) == 1 && (name == "Clone" || name == "WithContext")
	switch {
	case callee.inert == "context" && strings.HasPrefix(name, "Cancel"):
		changed = append(changed, call.Fun)
	case callee.isValue && slices.Contains(stateful, callee.inert) && !slices.Contains(leavingAsIs, name),
		callee.inert == "time" && (name == "Stop" || name == "Reset"),
		callee.inert == "sync" && !f.isPaired(call, name), copiesRequest:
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

// isPaired reports false for a call that takes or frees a lock, if nothing in the body does the opposite.
func (f *functionBody) isPaired(call *ast.CallExpr, name string) bool {
	partner, ok := lockPartners[name]
	if !ok {
		return true
	}
	wanted := strings.TrimSuffix(types.ExprString(call.Fun), name) + partner
	for node := range ast.Preorder(f.body) {
		if method, ok := node.(*ast.SelectorExpr); ok && method.Sel.Name == partner && types.ExprString(method) == wanted {
			return true
		}
	}
	return false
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
