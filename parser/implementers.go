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
		for _, typ := range b.program.Types(pkg) {
			if b.mayImplement(typ) {
				b.implementers = append(b.implementers, typ)
			}
		}
	}
	return b.implementers
}

// mayImplement goes by the names of the methods and their numbers of parameters, since the type is not checked.
func (b *builder) mayImplement(typ *load.Decl) bool {
	return !typ.TypeSpec().Assign.IsValid() && !b.isInterface(typ) && !slices.ContainsFunc(b.src.fns, func(fn *types.Func) bool {
		member, mayHave := b.effects.findMember(referent{decl: typ}, fn.Name(), 0)
		return !mayHave || member.function() != nil && member.function().Type.Params.NumFields() != fn.Signature().Params().Len()
	})
}

func (b *builder) isInterface(typ *load.Decl) bool {
	for range longestChain {
		if _, ok := typ.TypeSpec().Type.(*ast.InterfaceType); ok {
			return true
		}
		if typ = b.effects.scopeOf(typ).resolve(typ.TypeSpec().Type, 0).decl; typ == nil || typ.TypeSpec() == nil {
			break
		}
	}
	return false
}
