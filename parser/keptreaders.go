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

// takesKeptReader reports whether a node may be such a reader or hold one, and its parent hands it on.
// A local variable's reader does not count: the wrapper rewinds a parameter's, and any other was met where it came from.
func (f *functionBody) takesKeptReader(node ast.Node, above []ast.Node) bool {
	value, ok := node.(ast.Expr)
	if !ok || !handsOn(value, above) {
		return false
	}
	var r referent
	switch above[len(above)-1].(type) {
	case *ast.CaseClause:
		r = f.asserted(value)
	case *ast.SelectorExpr:
		// A member is judged by itself, unless its type is lost on the way to it.
		if owner := f.keptIn(value); owner.decl == nil {
			r = referent{isValue: owner.isValue, parts: owner.parts, opaque: owner.opaque}
		}
	default:
		r = f.keptIn(value)
	}
	return r.isValue && f.holdsReader(map[*load.Decl]bool{}, r) && !slices.Contains(endless, types.ExprString(value))
}

// handsOn reports whether the last of a child's ancestors passes on its value, or a member of it. An assertion is judged by its type instead.
func handsOn(child ast.Expr, above []ast.Node) bool {
	switch parent := above[len(above)-1].(type) {
	case *ast.BinaryExpr:
		return false
	case *ast.TypeAssertExpr:
		s, inSwitch := above[len(above)-3].(*ast.TypeSwitchStmt)
		return inSwitch && parent.Type == nil && usesUnasserted(s)
	case *ast.ValueSpec:
		return slices.Contains(parent.Values, child)
	case *ast.SelectorExpr:
		return parent.X == child
	case *ast.KeyValueExpr:
		return parent.Key != child
	case *ast.AssignStmt:
		return !slices.Contains(parent.Lhs, child)
	}
	return true
}

// usesUnasserted reports whether a type switch's variable is used in a clause where it keeps the type that it came with.
func usesUnasserted(s *ast.TypeSwitchStmt) bool {
	guard, ok := s.Assign.(*ast.AssignStmt)
	if !ok {
		return false
	}
	for _, clause := range s.Body.List {
		if len(clause.(*ast.CaseClause).List) == 1 {
			continue
		}
		for node := range ast.Preorder(clause) {
			if name, ok := node.(*ast.Ident); ok && name.Name == types.ExprString(guard.Lhs[0]) {
				return true
			}
		}
	}
	return false
}

// keptIn resolves an expression if it may outlast the body. What is to be judged whole, even if only a member of it is used, is among the parts.
func (f *functionBody) keptIn(value ast.Expr) referent {
	if assertion, ok := value.(*ast.TypeAssertExpr); ok {
		return f.asserted(assertion.Type)
	}
	if !f.mayBeKept(value) {
		return referent{}
	}
	r := f.resolve(value, 0)
	if field, ok := value.(*ast.SelectorExpr); ok && r.isUnknown() && !field.Sel.IsExported() {
		// Whatever its owner is, a private field is declared in this package.
		candidates := f.fieldsOf(f.decl.Pkg)[field.Sel.Name]
		return referent{isValue: true, parts: candidates, opaque: candidates == nil}
	}
	return r
}

// asserted is keptIn for a value that is asserted to have a type. It may come from a sync.Map or a context, unless it is an error.
func (f *functionBody) asserted(typ ast.Expr) referent {
	r := f.resolve(typ, 0)
	if method, _ := f.findMember(r, "Error", 0); method.isActive() {
		return referent{}
	}
	return referent{isValue: true, parts: []referent{r}}
}

// fieldsOf returns the types of all the fields of a package's structs, by their names.
func (c *effectCounter) fieldsOf(pkg *load.Package) map[string][]referent {
	if c.fields[pkg] != nil {
		return c.fields[pkg]
	}
	fields := map[string][]referent{}
	for _, decl := range c.program.Types(pkg) {
		for node := range ast.Preorder(decl.Node) {
			structure, ok := node.(*ast.StructType)
			if !ok {
				continue
			}
			for _, field := range structure.Fields.List {
				typ := c.scopeOf(decl).resolve(field.Type, 0)
				if field.Names == nil {
					fields[typ.name] = append(fields[typ.name], typ)
				}
				for _, name := range field.Names {
					fields[name.Name] = append(fields[name.Name], typ)
				}
			}
		}
	}
	c.fields[pkg] = fields
	return fields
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

// holdsReader reports whether a value may be a reader, or have one in its elements, parts or exported fields.
// A private field is judged where it is used.
func (c *effectCounter) holdsReader(seen map[*load.Decl]bool, r referent) bool {
	switch {
	case r.opaque, slices.ContainsFunc(r.parts, func(part referent) bool { return c.holdsReader(seen, part) }):
		return true
	case r.element != nil:
		return c.holdsReader(seen, *r.element)
	case r.inert != "":
		return slices.Contains(inertReaders, r.inert+"."+r.name)
	case r.decl == nil || r.decl.TypeSpec() == nil || seen[r.decl]:
		return false
	}
	seen[r.decl] = true
	if read, _ := c.findMember(r, "Read", 0); read.isActive() {
		return true
	}
	scope := c.scopeOf(r.decl)
	holds := func(typ ast.Expr) bool { return c.holdsReader(seen, scope.resolve(typ, 0)) }
	switch methods, isInterface := r.decl.TypeSpec().Type.(*ast.InterfaceType); {
	case r.decl.Pkg.Standard: // The reader of a tls.Config never ends.
		return false
	case isInterface:
		return methods.Methods.NumFields() == 0
	case r.structure() == nil:
		return holds(r.decl.TypeSpec().Type)
	}
	return slices.ContainsFunc(r.structure().Fields.List, func(field *ast.Field) bool {
		return (field.Names == nil || slices.ContainsFunc(field.Names, (*ast.Ident).IsExported)) && holds(field.Type)
	})
}
