package parser

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/parser/internal/load"
)

// This file finds the readers that a body takes from where they outlast it. A client may read one to its
// end before it dials, so that a repeat would send nothing.

// takesKeptReader reports whether a node is such a reader or holds one, and its parent hands it on.
// A local variable's reader does not count: the wrapper rewinds a parameter's, and any other was met where it came from.
func (f *functionBody) takesKeptReader(node, parent ast.Node) bool {
	value, ok := node.(ast.Expr)
	switch parent := parent.(type) {
	case *ast.SelectorExpr, *ast.BinaryExpr:
		return false
	case *ast.KeyValueExpr:
		ok = ok && parent.Key != node
	case *ast.AssignStmt:
		ok = ok && !slices.Contains(parent.Lhs, value)
	}
	var r referent
	if assertion, isAssertion := node.(*ast.TypeAssertExpr); isAssertion {
		r = f.valueOf(assertion.Type, 0) // It may come from a sync.Map or a context.
	} else if ok && f.mayBeKept(value) {
		r = f.resolve(value, 0)
	}
	return r.isValue && f.holdsReader(r, map[*load.Decl]bool{}) && !slices.Contains(endless, types.ExprString(value))
}

// mayBeKept reports whether an expression is the receiver, a package's variable, a field of theirs, or a private field of anything.
func (f *functionBody) mayBeKept(value ast.Expr) bool {
	switch e := value.(type) {
	case *ast.Ident:
		v := f.locals.of(e)
		return v == nil || v.isReceiver
	case *ast.SelectorExpr:
		return !e.Sel.IsExported() || f.mayBeKept(e.X)
	}
	return false
}

// holdsReader reports whether a value is a reader, or has one in its elements or exported fields.
func (c *effectCounter) holdsReader(r referent, seen map[*load.Decl]bool) bool {
	switch {
	case r.element != nil:
		return c.holdsReader(*r.element, seen)
	case r.inert == "bytes" || r.inert == "strings":
		return r.name == "Buffer" || r.name == "Reader" || r.name == "" && r.inert == "bytes"
	case r.decl == nil || r.decl.TypeSpec() == nil || seen[r.decl]:
		return false
	}
	seen[r.decl] = true
	if read, _ := c.findMember(r, "Read", 0); read.isActive() {
		return true
	}
	scope := c.scopeOf(r.decl)
	holds := func(typ ast.Expr) bool { return c.holdsReader(scope.resolve(typ, 0), seen) }
	switch {
	case r.decl.Pkg.Standard: // The reader of a tls.Config never ends.
		return false
	case r.structure() == nil:
		return holds(r.decl.TypeSpec().Type)
	}
	return slices.ContainsFunc(r.structure().Fields.List, func(field *ast.Field) bool {
		return (field.Names == nil || slices.ContainsFunc(field.Names, (*ast.Ident).IsExported)) && holds(field.Type)
	})
}
