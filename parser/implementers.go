package parser

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/resilgen/resilgen/internal/clients"
	"github.com/resilgen/resilgen/parser/internal/load"
)

// homePackages returns those in which an interface's implementations are read: its own, and those
// of the interfaces that it names or embeds. A known client's need no reading.
func (src *source) homePackages(found []*load.Package) []*load.Package {
	if pkg := src.decl.Pkg; !slices.Contains(found, pkg) && !clients.Known(pkg.Path) {
		found = append(found, pkg)
	}
	for _, embedded := range src.embeds {
		found = embedded.homePackages(found)
	}
	return found
}

// homePaths returns the paths that package reflect may give for the home packages.
func (src *source) homePaths() (paths []string) {
	for _, pkg := range src.homePackages(nil) {
		if paths = append(paths, pkg.Path); pkg.Name == "main" {
			paths = append(paths, pkg.Name)
		}
	}
	return paths
}

// implementations returns the types of the home packages that may implement the interface. It leaves
// out test files, so that a fake does not change a wrapper.
func (b *builder) implementations() []*load.Decl {
	if b.implementers != nil {
		return b.implementers
	}
	b.implementers = []*load.Decl{}
	for _, pkg := range b.src.homePackages(nil) {
		for _, name := range b.program.Names(pkg) {
			if typ := b.program.Lookup(pkg, name); typ.TypeSpec() != nil && !typ.File.IsTest() && b.mayImplement(typ) {
				b.implementers = append(b.implementers, typ)
			}
		}
	}
	return b.implementers
}

// mayImplement goes by the names of the methods and their numbers of parameters, since the type is not checked.
func (b *builder) mayImplement(typ *load.Decl) bool {
	_, isStruct := typ.TypeSpec().Type.(*ast.StructType)
	return (isStruct || typ.Methods() != nil) && !slices.ContainsFunc(b.src.fns, func(fn *types.Func) bool {
		member, mayHave := b.effects.findMember(referent{decl: typ}, fn.Name(), 0)
		return !mayHave || member.function() != nil && member.function().Type.Params.NumFields() != fn.Signature().Params().Len()
	})
}
