package load

import (
	"errors"
	"go/ast"
	"go/token"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/sync/errgroup"
	"golang.org/x/tools/go/packages"
)

// Package is a Go package. Its files are read when one of its declarations is first wanted.
type Package struct {
	Path, Name, Dir string
	Standard        bool
	Main            bool  // whether it belongs to one of the modules being worked on
	Err             error // why it cannot be read
	Files           []*File
	// Excluded holds the files that the build leaves out. Only a root's are sure to have been read.
	Excluded []*File

	fileNames, excludedNames []string

	types       []*Decl // nil until asked for, as constraints is
	constraints map[[2]string][]string
	decls       map[string]*Decl   // nil until the files are read
	methods     map[string][]*Decl // by the name of the receiver's type
}

// Decl is a package-level declaration.
type Decl struct {
	Pkg  *Package
	File *File
	// Node is an *ast.TypeSpec, an *ast.FuncDecl, an *ast.ValueSpec of variables, or an
	// *ast.GenDecl of constants, which iota keeps together.
	Node ast.Node

	local bool // whether it is inside a function after all, as only Types returns
}

func newPackage(from *packages.Package) *Package {
	pkg := &Package{
		Path: from.ID, Name: from.Name, Dir: from.Dir, Standard: from.Module == nil && len(from.GoFiles) > 0,
		Main: from.Module != nil && from.Module.Main,
	}
	for _, path := range from.GoFiles {
		pkg.fileNames = append(pkg.fileNames, filepath.Base(path))
	}
	for _, path := range from.IgnoredFiles {
		if filepath.Ext(path) == ".go" && !isTest(path) {
			pkg.excludedNames = append(pkg.excludedNames, filepath.Base(path))
		}
	}
	if len(from.Errors) > 0 && len(pkg.fileNames) == 0 {
		pkg.Err = errors.New(strings.Join(strings.Fields(from.Errors[0].Msg), " "))
	}
	return pkg
}

// isImportPath tells a path from what go list would take for a pattern, a folder or a file.
func isImportPath(path string) bool {
	return module.CheckImportPath(path) == nil && !strings.Contains(path, "...") &&
		!slices.Contains([]string{"all", "std", "cmd", "tool", "work"}, path)
}

func pathOf(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value) // A malformed path is "", which no package has.
	return path
}

// Lookup returns the declaration of a name in pkg, or nil.
func (l *Loader) Lookup(pkg *Package, name string) *Decl {
	l.read(pkg)
	return pkg.decls[name]
}

// Methods returns the declarations of a type's methods, in source order.
func (d *Decl) Methods() []*Decl {
	if spec := d.TypeSpec(); spec != nil && !d.local {
		return d.Pkg.methods[spec.Name.Name]
	}
	return nil
}

// WithBodies parses a file of pkg again, with the function bodies that its Syntax may lack.
func (l *Loader) WithBodies(pkg *Package, file *File) (*ast.File, error) {
	src, err := l.contents(filepath.Join(pkg.Dir, file.Name))
	if err != nil {
		return nil, err
	}
	return l.parse(pkg.Dir, file.Name, src, true).Syntax, nil
}

// Names lists the package-level names of pkg, in no order.
func (l *Loader) Names(pkg *Package) []string {
	l.read(pkg)
	names := make([]string, 0, len(pkg.decls))
	for name := range pkg.decls {
		names = append(names, name)
	}
	return names
}

func (l *Loader) read(pkg *Package) {
	if pkg.decls != nil {
		return
	}
	if pkg.Files == nil && pkg.Dir != "" && pkg.Err == nil {
		pkg.Files, pkg.Err = l.readFiles(pkg, pkg.fileNames)
	}
	pkg.decls, pkg.methods = map[string]*Decl{}, map[string][]*Decl{}
	var methods []*Decl
	for _, file := range pkg.Files {
		for name, node := range file.Declarations {
			decl := &Decl{Pkg: pkg, File: file, Node: node}
			if Receiver(node) != "" {
				methods = append(methods, decl)
			} else if pkg.decls[name] == nil && name != "_" && name != "init" {
				pkg.decls[name] = decl
			}
		}
	}
	for _, method := range methods {
		owner := pkg.unalias(Receiver(method.Node))
		pkg.methods[owner] = append(pkg.methods[owner], method)
	}
}

// unalias returns the name of the type that gets the methods declared on a name.
func (pkg *Package) unalias(name string) string {
	for range len(pkg.decls) { // More steps than that would be a cycle.
		decl := pkg.decls[name]
		if decl == nil || decl.TypeSpec() == nil || !decl.TypeSpec().Assign.IsValid() {
			break
		}
		name = baseName(decl.TypeSpec().Type)
	}
	return name
}

func (l *Loader) readFiles(pkg *Package, names []string) ([]*File, error) {
	files := make([]*File, len(names))
	err := parallel(len(names), func(i int) error {
		src, err := l.contents(filepath.Join(pkg.Dir, names[i]))
		if err == nil {
			files[i] = l.parse(pkg.Dir, names[i], src, !pkg.Standard && l.cfg.Annotated(src))
			files[i].isOutput = hasHeader(src, l.cfg.Header)
		}
		return err
	})
	return slices.DeleteFunc(files, func(file *File) bool { return file == nil }), err
}

func parallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// Receiver returns the name of a method's receiver type, and "" for any other node.
func Receiver(node ast.Node) string {
	fn, ok := node.(*ast.FuncDecl)
	if !ok || fn.Recv == nil {
		return ""
	}
	if len(fn.Recv.List) == 0 {
		return "_"
	}
	return baseName(fn.Recv.List[0].Type)
}

// baseName returns the T of T, *T and T[A], and "_" for any other type.
func baseName(expr ast.Expr) string {
	if star, ok := ast.Unparen(expr).(*ast.StarExpr); ok {
		expr = star.X
	}
	if name, ok := uninstantiated(expr).(*ast.Ident); ok {
		return name.Name
	}
	return "_"
}

// uninstantiated strips parentheses and type arguments.
func uninstantiated(expr ast.Expr) ast.Expr {
	switch e := ast.Unparen(expr).(type) {
	case *ast.IndexExpr:
		return ast.Unparen(e.X)
	case *ast.IndexListExpr:
		return ast.Unparen(e.X)
	default:
		return e
	}
}

// Declarations yields each name that the file declares, methods included, with its Decl.Node.
func (f *File) Declarations(yield func(string, ast.Node) bool) {
	for _, decl := range f.Syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if !yield(decl.Name.Name, decl) {
				return
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				var names []*ast.Ident
				var node ast.Node = spec
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					names = []*ast.Ident{spec.Name}
				case *ast.ValueSpec:
					names = spec.Names
				}
				if decl.Tok == token.CONST {
					node = decl
				}
				for _, name := range names {
					if !yield(name.Name, node) {
						return
					}
				}
			}
		}
	}
}
