package parser

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/parser/internal/load"
)

// methodsByName holds the types of a package that declare a method of each name. It leaves out
// test files, so that a fake does not change a wrapper.
type methodsByName map[string][]*load.Decl

func (r *reader) methodsIn(pkg *load.Package) methodsByName {
	if r.declared[pkg] == nil {
		index := methodsByName{}
		for _, name := range r.program.Names(pkg) {
			typ := r.program.Lookup(pkg, name)
			for _, method := range typ.Methods() {
				if name := method.Node.(*ast.FuncDecl).Name.Name; !method.File.IsTest() {
					index[name] = append(index[name], typ)
				}
			}
		}
		r.declared[pkg] = index
	}
	return r.declared[pkg]
}

// implementationsOf returns the bodies, in the interface's own package, that may run for its method m.
// Those types are not checked, so it goes by the names of their methods.
func (b *builder) implementationsOf(m *method) (bodies []*load.Decl) {
	index := b.methodsIn(b.src.decl.Pkg)
	if b.implements == nil {
		b.implements = map[*load.Decl]bool{}
	}
	for _, typ := range index[m.Name] {
		if _, known := b.implements[typ]; !known {
			lacks := func(fn *types.Func) bool { return !slices.Contains(index[fn.Name()], typ) }
			b.implements[typ] = embedsAny(typ) || !slices.ContainsFunc(b.src.fns, lacks)
		}
		if b.implements[typ] {
			bodies = append(bodies, methodNamed(typ, m.Name))
		}
	}
	return bodies
}

// embedsAny reports whether a type may have methods that it does not declare.
func embedsAny(typ *load.Decl) bool {
	structure, ok := typ.TypeSpec().Type.(*ast.StructType)
	return ok && slices.ContainsFunc(structure.Fields.List, func(field *ast.Field) bool { return field.Names == nil })
}
