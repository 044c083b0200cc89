package load

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
)

// This file looks at a package as all its builds together see it, and into its functions.

// sources returns the files that some build of pkg has, without its tests and earlier output.
func (l *Loader) sources(pkg *Package) []*File {
	if l.read(pkg); pkg.Excluded == nil {
		pkg.Excluded, _ = l.readFiles(pkg, pkg.excludedNames) // No build has a file that cannot be read.
	}
	return slices.DeleteFunc(slices.Concat(pkg.Files, pkg.Excluded), func(file *File) bool {
		return file.IsTest() || file.isOutput || file.Syntax.Name.Name != pkg.Name
	})
}

// Constraints returns those of the files that declare a name in pkg, whether or not this build has
// them. It returns nil if none has a constraint. The receiver is "" unless the name is a method's.
func (l *Loader) Constraints(pkg *Package, receiver, name string) []string {
	if pkg.constraints == nil {
		pkg.constraints = map[[2]string][]string{}
		for _, file := range l.sources(pkg) {
			constraint := file.Constraint()
			if constraint == "" {
				continue
			}
			for name, node := range file.Declarations {
				key := [2]string{pkg.unalias(Receiver(node)), name}
				pkg.constraints[key] = append(pkg.constraints[key], constraint)
			}
		}
	}
	return pkg.constraints[[2]string{receiver, name}]
}

// Types returns the types that pkg declares in any build, also inside functions, but not in tests or earlier output.
func (l *Loader) Types(pkg *Package) []*Decl {
	if pkg.types != nil {
		return pkg.types
	}
	pkg.types = []*Decl{}
	for _, file := range l.sources(pkg) {
		syntax, _ := l.Resolved(pkg, file) // After a mistake it is the part that could be read.
		for _, top := range syntax.Decls {
			general, _ := top.(*ast.GenDecl)
			for node := range ast.Preorder(top) {
				if spec, ok := node.(*ast.TypeSpec); ok {
					local := general == nil || general.Tok != token.TYPE
					pkg.types = append(pkg.types, &Decl{Pkg: pkg, File: file, Node: spec, local: local})
				}
			}
		}
	}
	return pkg.types
}

// Resolved returns a file with its bodies, in which each local name has the Obj of its declaration.
// Its positions are not those of Fset.
func (l *Loader) Resolved(pkg *Package, file *File) (*ast.File, error) {
	if file.resolved == nil {
		src, err := l.contents(filepath.Join(pkg.Dir, file.Name))
		if err != nil {
			return new(ast.File), err
		}
		file.resolved, file.resolvedErr = parser.ParseFile(token.NewFileSet(), file.Name, src, 0)
	}
	return file.resolved, file.resolvedErr
}
