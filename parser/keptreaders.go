package parser

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/parser/internal/load"
)

// This file finds the readers that a body takes from where they outlast it. A client may read one to its
// end before it dials, so that a repeat would send nothing.

// inertReaders holds what is or has a reader in the inert packages, by the last name on the way to it.
var inertReaders = strings.Fields(`bytes.Buffer bytes.BufferString bytes.Reader strings.Reader net/http.Body net/http.Request net/http.Response`)

// takesKeptReader reports whether a node is such a reader or holds one, and its parent hands it on.
// A local variable's reader does not count: the wrapper rewinds a parameter's, and any other was met where it came from.
func (f *functionBody) takesKeptReader(node, parent ast.Node) bool {
	value, ok := node.(ast.Expr)
	if !ok {
		return false
	}
	var r referent
	if assertion, isAssertion := value.(*ast.TypeAssertExpr); isAssertion {
		r = f.valueOf(assertion.Type, 0) // It may come from a sync.Map or a context.
	} else if f.mayBeKept(value) {
		r = f.resolve(value, 0)
	}
	switch parent := parent.(type) {
	case *ast.SelectorExpr:
		// The member is judged by itself, but a part's type is lost on the way to it.
		r, ok = referent{isValue: r.isValue, parts: r.parts}, parent.X == node
	case *ast.BinaryExpr:
		return false
	case *ast.KeyValueExpr:
		ok = parent.Key != node
	case *ast.AssignStmt:
		ok = !slices.Contains(parent.Lhs, value)
	case *ast.CaseClause:
		r = f.valueOf(value, 0) // A type here is asserted.
	}
	return ok && r.isValue && f.holdsReader(readerSearch{}, r, false) && !slices.Contains(endless, types.ExprString(value))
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

// A readerSearch holds the types that have been looked at, and whether with their private fields.
type readerSearch map[*load.Decl]bool

// holdsReader reports whether a value is a reader, or has one in its elements, parts or exported fields. The private
// fields of the program's own types count too inside an element or a part, whose members a body cannot resolve.
func (c *effectCounter) holdsReader(seen readerSearch, r referent, isInside bool) bool {
	wasInside, wasSeen := seen[r.decl]
	switch {
	case slices.ContainsFunc(r.parts, func(part referent) bool { return c.holdsReader(seen, part, true) }):
		return true
	case r.element != nil:
		return c.holdsReader(seen, *r.element, true)
	case r.inert != "":
		return slices.Contains(inertReaders, r.inert+"."+r.name)
	case r.decl == nil || r.decl.TypeSpec() == nil || wasSeen && (wasInside || !isInside):
		return false
	}
	seen[r.decl] = isInside
	if read, _ := c.findMember(r, "Read", 0); read.isActive() {
		return true
	}
	scope := c.scopeOf(r.decl)
	holds := func(typ ast.Expr) bool { return c.holdsReader(seen, scope.resolve(typ, 0), isInside) }
	switch {
	case r.decl.Pkg.Standard: // The reader of a tls.Config never ends.
		return false
	case r.structure() == nil:
		return holds(r.decl.TypeSpec().Type)
	}
	return slices.ContainsFunc(r.structure().Fields.List, func(field *ast.Field) bool {
		return (field.Names == nil || isInside && r.decl.Pkg.Main || slices.ContainsFunc(field.Names, (*ast.Ident).IsExported)) && holds(field.Type)
	})
}
