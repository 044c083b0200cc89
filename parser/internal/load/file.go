package load

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/parser"
	"go/scanner"
	"go/token"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
)

// File is a parsed Go file.
type File struct {
	Name   string // without its folder
	Syntax *ast.File
	// Annotated files have their comments and their functions' bodies.
	Annotated bool
	// Err is the file's syntax errors. Those inside function bodies are passed over.
	Err error

	buildLine   constraint.Expr
	isOutput    bool // Only a package that is not a root has such files.
	resolved    *ast.File
	resolvedErr error
}

func (l *Loader) parse(dir, name string, src []byte, annotated bool) *File {
	file := &File{Name: name, Annotated: annotated, buildLine: buildLine(src)}
	shown := l.shownName(filepath.Join(dir, name))
	if !annotated {
		file.Syntax, file.Err = parser.ParseFile(l.Fset, shown, blankBodies(src), parser.SkipObjectResolution)
		return file
	}
	const mode = parser.SkipObjectResolution | parser.ParseComments
	if file.Syntax, file.Err = parser.ParseFile(l.Fset, shown, src, mode); file.Err != nil {
		// A body that lacks its closing brace is not blanked, and so still fails.
		if syntax, err := parser.ParseFile(l.Fset, shown, blankBodies(src), mode); err == nil {
			file.Syntax, file.Err = syntax, nil
		}
	}
	return file
}

// shownName returns the name by which positions refer to a file: relative if it is under Config.Dir.
func (l *Loader) shownName(path string) string {
	if rel, err := filepath.Rel(l.cfg.Dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

// IsTest reports whether only go test builds the file.
func (f *File) IsTest() bool { return isTest(f.Name) }

func (f *File) usesCgo() bool {
	return slices.ContainsFunc(f.Syntax.Imports, func(spec *ast.ImportSpec) bool { return pathOf(spec) == "C" })
}

// preamble yields the line comments that stand before the package clause.
func preamble(src []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for s := newScanner(src, scanner.ScanComments); ; {
			_, tok, text := s.Scan()
			if tok != token.COMMENT || strings.HasPrefix(text, "//") && !yield(strings.TrimSpace(text)) {
				return
			}
		}
	}
}

// hasHeader reports whether a line comment before the package clause equals header.
func hasHeader(src []byte, header string) bool {
	for line := range preamble(src) {
		if line == header {
			return true
		}
	}
	return false
}

// buildLine reads a file's //go:build line or, as the go command does without one, its +build lines.
func buildLine(src []byte) constraint.Expr {
	var old constraint.Expr
	for line := range preamble(src) {
		expr, err := constraint.Parse(line)
		switch {
		case err != nil:
		case constraint.IsGoBuild(line):
			return expr
		default:
			old = and(old, expr)
		}
	}
	return old
}

func and(x, y constraint.Expr) constraint.Expr {
	if x == nil {
		return y
	}
	return &constraint.AndExpr{X: x, Y: y}
}

// Constraint returns everything that decides whether the file is built, as a
// //go:build expression: its own line, a GOOS or GOARCH in its name, and cgo. It is "" for none.
func (f *File) Constraint() string {
	expr := f.buildLine
	implied := nameTags(f.Name)
	if f.usesCgo() {
		implied = append(implied, "cgo")
	}
	for _, tag := range implied {
		if f.buildLine == nil || !requires(f.buildLine, tag) {
			expr = and(expr, &constraint.TagExpr{Tag: tag})
		}
	}
	if expr == nil {
		return ""
	}
	return expr.String()
}

func requires(expr constraint.Expr, tag string) bool {
	if both, ok := expr.(*constraint.AndExpr); ok {
		return requires(both.X, tag) || requires(both.Y, tag)
	}
	return expr.String() == tag
}

// nameTags returns the GOOS and GOARCH that a file's name asks for. Package go/build keeps its
// lists of them private, so this asks it which tags the name cannot do without.
func nameTags(name string) []string {
	stem, _, _ := strings.Cut(name, ".")
	words := strings.Split(strings.TrimSuffix(stem, "_test"), "_")[1:]
	words = slices.Compact(words[max(0, len(words)-2):])
	context := build.Context{OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	var tags []string
	for i, word := range words {
		context.BuildTags = slices.Delete(slices.Clone(words), i, i+1)
		if match, _ := context.MatchFile("", name); !match {
			tags = append(tags, word)
		}
	}
	return tags
}
