package parser

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/parser/internal/directive"
	"github.com/resilgen/resilgen/parser/internal/load"
)

// This file finds the annotations that look as if they work and do not, because calls go past the
// wrapper.

// findBypasses fills in the SelfCalls and Uncalled of the wrappers' packages.
func (r *run) findBypasses() error {
	parsed := map[*load.File]*ast.File{}
	mentions := map[*load.Root]map[string]bool{}
	for _, b := range r.built {
		withBodies := func(file *load.File) (syntax *ast.File, err error) {
			if parsed[file] == nil {
				parsed[file], err = b.program.WithBodies(b.pkg, file)
			}
			return parsed[file], err
		}
		var files []*load.File
		for _, method := range b.src.decl.Methods() {
			if b.src.kind == StructKind && !slices.Contains(files, method.File) && method.File.IsTest() == b.wrapped.File.Test {
				files = append(files, method.File)
				syntax, err := withBodies(method.File)
				if err != nil {
					return err
				}
				b.findSelfCalls(syntax)
			}
		}

		if token.IsExported(b.wrapped.Name) || !b.src.direct || r.lent[b.src.decl.Node] {
			continue
		}
		if mentions[b.root] == nil {
			mentions[b.root] = map[string]bool{}
			for _, file := range slices.Concat(b.root.Built(), b.root.Excluded) {
				syntax, err := withBodies(file)
				if err != nil {
					return err
				}
				for node := range ast.Preorder(syntax) {
					if name, ok := node.(*ast.Ident); ok {
						mentions[b.root][name.Name] = true
					}
				}
			}
		}
		b.findUncalled(mentions[b.root])
	}
	return nil
}

func (b *builder) findUncalled(mentioned map[string]bool) {
	_, constructor := b.wrapped.WrapperNames("Resilient")
	_, balanced := b.wrapped.WrapperNames("Balanced")
	if mentioned[constructor] || mentioned[balanced] {
		return
	}
	if b.wrapped.Balance != nil {
		constructor = balanced
	}
	b.model.Uncalled = append(b.model.Uncalled, Diagnostic{
		Pos:     b.wrapped.Pos,
		Message: fmt.Sprintf("the directives of %s have no effect, since nothing calls %s; make the calls through what it returns", b.wrapped.Name, constructor),
	})
}

// findSelfCalls finds where the struct's methods in a file use its guarded methods on their receiver.
func (b *builder) findSelfCalls(file *ast.File) {
	// The checker is asked only which names stand for a receiver, so a file alone will do, and
	// the errors of one that is checked without its package do not matter.
	info := &types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
	_, _ = (&types.Config{Error: func(error) {}}).Check("", b.fset, []*ast.File{file}, info)

	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || fn.Body == nil || load.Receiver(fn) != b.wrapped.Name || len(fn.Recv.List[0].Names) == 0 {
			continue
		}
		receiver := info.Defs[fn.Recv.List[0].Names[0]]
		isReceiver := func(name *ast.Ident) bool { return receiver != nil && info.Uses[name] == receiver }
		for node := range ast.Preorder(fn.Body) {
			selector, ok := node.(*ast.SelectorExpr)
			if !ok || !b.selectsOwnMethod(selector, isReceiver) {
				continue
			}
			if a := b.bypassed(fn.Name.Name, selector.Sel.Name); a != nil {
				b.model.SelfCalls = append(b.model.SelfCalls, Diagnostic{Pos: b.position(selector.Sel.Pos()), Message: fmt.Sprintf(
					"%s calls %s on its receiver, which skips the wrapper and so %s; call it through the wrapper, or move its body to a method without directives and call that",
					fn.Name.Name, selector.Sel.Name, a)})
			}
		}
	}
}

// selectsOwnMethod reports whether a selector on the receiver gives what the struct itself has under
// that name. It may go through the embedded fields that promote it, as c.Base.Get does.
func (b *builder) selectsOwnMethod(selector *ast.SelectorExpr, isReceiver func(*ast.Ident) bool) bool {
	var fields []string // from the method inwards
	for operand := selector.X; ; {
		switch x := ast.Unparen(operand).(type) {
		case *ast.StarExpr:
			operand = x.X
		case *ast.UnaryExpr:
			operand = x.X
		case *ast.SelectorExpr:
			operand, fields = x.X, append(fields, x.Sel.Name)
		case *ast.Ident:
			return isReceiver(x) && b.promotedThrough(selector.Sel.Name, fields)
		default:
			return false
		}
	}
}

// promotedThrough reports whether the fields, taken from the last, lead to the same method as the struct has
// under that name, and are all embedded.
func (b *builder) promotedThrough(method string, fields []string) bool {
	named := b.program.Object(b.pkg, b.wrapped.Name)
	lookUp := func(t types.Type, name string) types.Object {
		found, _, _ := types.LookupFieldOrMethod(t, true, named.Pkg(), name)
		return found
	}
	t := named.Type()
	for _, name := range slices.Backward(fields) {
		field, ok := lookUp(t, name).(*types.Var)
		if !ok || !field.Embedded() {
			return false
		}
		t = field.Type()
	}
	return lookUp(t, method) == lookUp(named.Type(), method)
}

// bypassed returns a directive of the callee that a call from another method misses, or nil. A
// type's directive is not missed if it is around the caller too, as it may be around a helper's,
// or if the caller is clean-up, which it is meant to stay away from.
func (b *builder) bypassed(callerName, calleeName string) *annotation {
	caller, callee := b.methods[methodID(b.pkg.Path, callerName)], b.methods[methodID(b.pkg.Path, calleeName)]
	if callee == nil || callee.Guard == nil || callee == caller {
		return nil
	}
	around := directives{}
	if caller != nil && caller.coverage != nil {
		around = caller.coverage.effective()
	}
	excused := caller == nil || !b.isAPI(callerName) && caller.coverage == nil || b.isCleanUp(callerName, caller.signature)
	active := callee.coverage.effective()
	for _, verb := range directive.Verbs {
		if a := active[verb]; a != nil && a.guards() && (a.onMethod || !excused && around[verb] == nil) {
			return a
		}
	}
	return nil
}
