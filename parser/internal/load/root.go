package load

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// Root is a package that a pattern matched.
type Root struct {
	*Package
	// Test is the package with its test files, and XTest the external test package. Either is nil
	// when there are no such files.
	Test, XTest *Package
	// Outputs maps the name of each file with Config.Header to whether the build includes it.
	Outputs map[string]bool
}

// Built returns the files that the build includes, those of tests too.
func (r *Root) Built() []*File {
	files := r.Files
	if r.Test != nil {
		files = r.Test.Files
	}
	if r.XTest != nil {
		files = slices.Concat(files, r.XTest.Files)
	}
	return files
}

// rootFile is a file in a root's folder.
type rootFile struct {
	root  *Root
	name  string
	built bool
	file  *File // nil for earlier output
}

func (l *Loader) readRoots(listed []*packages.Package) error {
	var files []rootFile
	var errs []error
	for _, one := range listed {
		root := &Root{Package: newPackage(one), Outputs: map[string]bool{}}
		// Listing a package's tests would make the go command load all that they import.
		names, err := l.replaced.goFiles(root.Dir)
		switch {
		case err != nil:
			errs = append(errs, err)
		case one.ID == "command-line-arguments":
			errs = append(errs, errors.New("name packages, such as . or ./..., rather than files"))
		case len(names) == 0 && root.Err != nil:
			errs = append(errs, root.Err)
		case !root.Main:
			errs = append(errs, fmt.Errorf("package %s is outside the main module; to wrap one of its types, annotate an alias of it in your own", root.Path))
		}
		root.Err, root.Files, root.Excluded = nil, []*File{}, []*File{}
		for _, name := range names {
			path := filepath.Join(root.Dir, name)
			built := !slices.Contains(one.IgnoredFiles, path)
			if src, overlaid := l.cfg.Overlay[path]; overlaid {
				built = src != nil
			}
			files = append(files, rootFile{root: root, name: name, built: built})
		}
		l.Roots = append(l.Roots, root)
		l.packages[root.Path] = root.Package
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := parallel(len(files), func(i int) error { return l.readRootFile(&files[i]) }); err != nil {
		return err
	}
	tests := map[*Root][]*File{}
	for _, f := range files {
		switch {
		case f.file == nil:
			f.root.Outputs[f.name] = f.built
		case !f.built:
			f.root.Excluded = append(f.root.Excluded, f.file)
		case f.file.IsTest():
			tests[f.root] = append(tests[f.root], f.file)
		default:
			f.root.Files = append(f.root.Files, f.file)
		}
	}
	for _, root := range l.Roots {
		root.arrange(tests[root])
	}
	return nil
}

func (l *Loader) readRootFile(f *rootFile) error {
	src, err := l.contents(filepath.Join(f.root.Dir, f.name))
	if err == nil && !hasHeader(src, l.cfg.Header) {
		f.file = l.parse(f.root.Dir, f.name, src, l.cfg.Annotated(src))
	}
	return err
}

// arrange names the package and sorts out its test files. The name that go list gave may come
// from stale output.
func (r *Root) arrange(tests []*File) {
	r.Name = ""
	for _, file := range slices.Concat(r.Files, tests) {
		if name := file.Syntax.Name.Name; r.Name == "" && file.IsTest() {
			r.Name = strings.TrimSuffix(name, "_test")
		} else if r.Name == "" {
			r.Name = name
		}
	}
	for _, file := range tests {
		if file.Syntax.Name.Name == r.Name+"_test" {
			if r.XTest == nil {
				r.XTest = &Package{Path: r.Path + "_test", Name: r.Name + "_test", Dir: r.Dir, Main: true}
			}
			r.XTest.Files = append(r.XTest.Files, file)
			continue
		}
		if r.Test == nil {
			r.Test = &Package{Path: r.Path, Name: r.Name, Dir: r.Dir, Main: true, Files: slices.Clone(r.Files), Excluded: r.Excluded}
		}
		r.Test.Files = append(r.Test.Files, file)
	}
}
