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

// holding says what a value may be, or have in it.
type holding uint8

const (
	holdsNoReader holding = iota
	// holdsAny is a value of type any. Only an assertion makes a reader of it, in the body or in a client.
	holdsAny
	holdsReader
)

// takeKept returns the effect of a node's parent handing it on, and notes an any.
// A local variable does not count: the wrapper rewinds a parameter's reader, and any other was met where it came from.
func (f *functionBody) takeKept(node, parent ast.Node) effects {
	value, ok := node.(ast.Expr)
	if !ok || !handsOn(parent, value) {
		return noEffect
	}
	var r referent
	switch parent.(type) {
	case *ast.CaseClause:
		r = f.asserted(value)
	case *ast.SelectorExpr:
		// A member is judged by itself, unless its type is lost on the way to it.
		if r = f.keptIn(value); r.decl != nil {
			return noEffect
		}
		r.inert, r.element = "", nil
	default:
		r = f.keptIn(value)
	}
	if !r.isValue {
		return noEffect
	}
	switch held := f.holdingOf(map[*load.Decl]bool{}, r); {
	case held == holdsAny:
		f.takesAny = true
	case held == holdsReader && !slices.Contains(endless, types.ExprString(value)):
		return changesMemory
	}
	return noEffect
}

// handsOn reports whether a parent passes on its child's value, or a member of it. An assertion is judged by its type
// instead, but for that of a switch, whose default clause has the value as it came.
func handsOn(parent ast.Node, child ast.Expr) bool {
	switch parent := parent.(type) {
	case *ast.BinaryExpr:
		return false
	case *ast.TypeAssertExpr:
		return parent.Type == nil
	case *ast.SelectorExpr:
		return parent.X == child
	case *ast.KeyValueExpr:
		return parent.Key != child
	case *ast.AssignStmt:
		return !slices.Contains(parent.Lhs, child)
	}
	return true
}

// keptIn resolves an expression if it may outlast the body. What is to be judged whole, even if only a member of it is used, is among the parts.
func (f *functionBody) keptIn(value ast.Expr) referent {
	switch e := value.(type) {
	case *ast.TypeAssertExpr:
		return f.asserted(e.Type)
	case *ast.CallExpr:
		return referent{isValue: true, untyped: fetchesAny(f.resolve(e.Fun, 0))}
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

// asserted is keptIn for a value that is asserted to have a type, wherever it comes from.
func (f *functionBody) asserted(typ ast.Expr) referent {
	if typ == nil { // a switch's
		return referent{}
	}
	for node := range ast.Preorder(typ) {
		if name, ok := node.(*ast.Ident); ok && f.locals.of(name) != nil && f.locals.of(name).origins == nil {
			return referent{isValue: true, opaque: true} // It is declared in the body.
		}
	}
	return referent{isValue: true, parts: []referent{f.resolve(typ, 0)}}
}

// fetchesAny reports whether a callee may be that of a context, a sync.Map or an atomic.Value which gives what it keeps.
func fetchesAny(callee referent) bool {
	return callee.inert != "" && callee.isValue && slices.Contains([]string{"Load", "Range", "Value"}, callee.name)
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

// holdingOf returns what a value may be, or have in its elements, parts or exported fields.
// A private field is judged where it is used.
func (c *effectCounter) holdingOf(seen map[*load.Decl]bool, r referent) (held holding) {
	switch {
	case r.opaque, slices.Contains(inertReaders, r.inert+"."+r.name):
		return holdsReader
	case r.untyped:
		return holdsAny
	case r.element != nil:
		held = c.holdingOf(seen, *r.element)
	case r.decl != nil && r.decl.TypeSpec() != nil && !seen[r.decl]:
		seen[r.decl] = true
		held = c.holdingOfNamed(seen, r)
	}
	for _, part := range r.parts {
		held = max(held, c.holdingOf(seen, part))
	}
	return held
}

func (c *effectCounter) holdingOfNamed(seen map[*load.Decl]bool, r referent) (held holding) {
	if read, _ := c.findMember(r, "Read", 0); read.isActive() {
		return holdsReader
	}
	// The reader of a tls.Config never ends.
	if r.decl.Pkg.Standard && strings.HasPrefix(r.decl.Pkg.Path, "crypto") || c.isError(r) {
		return holdsNoReader
	}
	scope := c.scopeOf(r.decl)
	switch t := r.decl.TypeSpec().Type.(type) {
	case *ast.InterfaceType:
		if t.Methods.NumFields() == 0 {
			return holdsAny
		}
	case *ast.StructType:
		for _, field := range t.Fields.List {
			if field.Names == nil || slices.ContainsFunc(field.Names, (*ast.Ident).IsExported) {
				held = max(held, c.holdingOf(seen, scope.resolve(field.Type, 0)))
			}
		}
	default:
		return c.holdingOf(seen, scope.resolve(t, 0))
	}
	return held
}

// isError reports whether a type declares Error without parameters. That of a web framework's context takes one.
func (c *effectCounter) isError(r referent) bool {
	method, _ := c.findMember(r, "Error", 0)
	return method.function() != nil && method.function().Type.Params.NumFields() == 0
}
