package parser

import (
	"go/ast"
	"slices"
	"strings"
)

// This file finds the values of type any that a body takes from a context, a sync.Map or an atomic.Value.
// Until its type is asserted, such a value may be a kept reader.

// typedAtomics holds the types of sync/atomic whose Load returns a number or a truth value.
var typedAtomics = strings.Fields(`Bool Int32 Int64 Uint32 Uint64 Uintptr`)

// takesUntyped reports whether a call fetches such a value, and the body hands it on. above holds the call's ancestors.
func (f *functionBody) takesUntyped(call *ast.CallExpr, callee referent, above []ast.Node) bool {
	switch {
	case !callee.isValue:
		return false
	case callee.inert == "sync" && callee.name == "Range":
		return true
	case callee.inert == "sync/atomic" && callee.name == "Load":
		// An atomic.Pointer is judged by its type's argument.
		if method, ok := call.Fun.(*ast.SelectorExpr); ok && (callee.parts != nil || slices.Contains(typedAtomics, f.resolve(method.X, 0).name)) {
			return false
		}
	case !slices.Contains([]string{"sync.Load", "context.Value"}, callee.inert+"."+callee.name):
		return false
	}
	v := f.locals.of(assignedTo(call, above[len(above)-1]))
	if v == nil || v.isResult { // A bare return hands on a named result.
		return f.handsOnUntyped(call, above)
	}
	found := false
	ast.PreorderStack(f.body, nil, func(node ast.Node, above []ast.Node) bool {
		if name, ok := node.(*ast.Ident); ok && f.locals.of(name) == v {
			found = found || f.handsOnUntyped(name, above)
		}
		return !found
	})
	return found
}

// handsOnUntyped is handsOn for a value that an inert package cannot read from, and so can only print or return.
func (f *functionBody) handsOnUntyped(value ast.Expr, above []ast.Node) bool {
	switch parent := above[len(above)-1].(type) {
	case *ast.ExprStmt:
		return false
	case *ast.CallExpr:
		inert := f.resolve(parent.Fun, 0).inert
		return inert == "" || slices.Contains(containers, inert)
	case *ast.AssignStmt:
		if isBlank(assignedTo(value, parent)) {
			return false
		}
	}
	return handsOn(value, above)
}

// assignedTo returns what a statement gives the value to, or its first result, or else nil.
func assignedTo(value ast.Expr, statement ast.Node) ast.Expr {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		if at := slices.Index(s.Rhs, value); at >= 0 && at < len(s.Lhs) {
			return s.Lhs[at]
		}
	case *ast.ValueSpec:
		if at := slices.Index(s.Values, value); at >= 0 && at < len(s.Names) {
			return s.Names[at]
		}
	}
	return nil
}

func isBlank(expr ast.Expr) bool {
	name, ok := expr.(*ast.Ident)
	return ok && name.Name == "_"
}
