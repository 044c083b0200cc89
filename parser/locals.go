package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
)

// A local is what a function's body shows of a name that the function declares.
type local struct {
	// origins holds its type or its first value, and then each value that it is given. One that is not seen is nil.
	origins []ast.Expr
	// hasType says that origins[0] is its type, isGiven that it is a parameter or the receiver, and isReceiver which.
	hasType, isGiven, isReceiver bool
	// isGivenOwn says that it is a parameter whose argument refers to memory that the attempt has made.
	isGivenOwn bool
	// startsEmpty says that it has no value but those after origins[0].
	startsEmpty bool
	// contexts holds the ctx of each x = x.WithContext(ctx), which is not among its origins.
	contexts []ast.Expr
}

// values returns the origins of what the variable may hold when it is used.
func (v *local) values() []ast.Expr {
	if v.startsEmpty && len(v.origins) > 1 {
		return v.origins[1:]
	}
	return v.origins
}

// answers remembers, for each expression, the answer to a question that goes by the origins of variables.
type answers map[ast.Expr]bool

// ask takes the answer for yes while it is being decided, so in x = f(x) the other origins of x decide.
func (known answers) ask(expr ast.Expr, decide func(ast.Expr) bool) bool {
	if _, ok := known[expr]; !ok {
		if known[expr] = true; !decide(expr) {
			maps.DeleteFunc(known, func(_ ast.Expr, yes bool) bool { return yes }) // They may rest on this one.
			known[expr] = false
		}
	}
	yes, ok := known[expr]
	return yes || !ok
}

//nolint:staticcheck // Objects are deprecated for what takes types to resolve, which local names do not.
type locals map[*ast.Object]*local

// of returns nil unless expr is a local name.
func (all locals) of(expr ast.Expr) *local {
	if name, ok := expr.(*ast.Ident); ok {
		return all[name.Obj]
	}
	return nil
}

func localsOf(fn *ast.FuncDecl) locals {
	all := locals{}
	for node := range ast.Preorder(fn) {
		if name, ok := node.(*ast.Ident); ok && name != fn.Name && name.Obj != nil && name.Obj.Pos() == name.Pos() {
			all[name.Obj] = new(local)
		}
	}
	add := func(name, origin ast.Expr) {
		if v := all.of(name); v != nil {
			v.origins = append(v.origins, origin)
		}
	}
	for node := range ast.Preorder(fn) {
		switch node := node.(type) {
		case *ast.Field:
			for _, name := range node.Names {
				add(name, node.Type)
				if v, results := all.of(name), fn.Type.Results; v != nil {
					v.startsEmpty = results != nil && results.Pos() <= name.Pos() && name.Pos() < results.End()
					v.hasType, v.isGiven = true, !v.startsEmpty
					v.isReceiver = fn.Recv != nil && fn.Recv.List[0] == node
				}
			}
		case *ast.ValueSpec:
			for i, name := range node.Names {
				if node.Type != nil {
					add(name, node.Type)
					if v := all.of(name); v != nil {
						v.hasType, v.startsEmpty = true, true
					}
				}
				if node.Values != nil {
					add(name, valueAt(node.Values, i))
				}
			}
		case *ast.AssignStmt:
			for i, name := range node.Lhs {
				call, _ := valueAt(node.Rhs, i).(*ast.CallExpr)
				if v := all.of(name); v != nil && v.origins != nil && call != nil && types.ExprString(call.Fun) == types.ExprString(name)+".WithContext" {
					v.contexts = append(v.contexts, call.Args...)
				} else {
					add(name, valueAt(node.Rhs, i))
				}
			}
		case *ast.RangeStmt:
			add(node.Key, nil)
			add(node.Value, nil)
		case *ast.UnaryExpr:
			if v := all.of(node.X); v != nil && node.Op == token.AND {
				v.startsEmpty = false // It may be set through the pointer.
			}
		}
	}
	return all
}

// valueAt returns the expression that gives the ith name of an assignment its value.
func valueAt(values []ast.Expr, i int) ast.Expr { return values[min(i, len(values)-1)] }
