package parser

import (
	"go/ast"
	"go/types"
	"slices"
)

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
