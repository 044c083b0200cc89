package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/resilgen/resilgen/generator"
	"github.com/resilgen/resilgen/parser"
)

func defineGenerate(*flag.FlagSet) func(*invocation) error {
	return func(inv *invocation) error {
		packages, err := inv.load()
		if err != nil {
			return err
		}
		changes, err := pending(packages)
		if err != nil {
			return err
		}
		return apply(changes)
	}
}

// change is a file that is not as it should be.
type change struct {
	path     string
	old, new []byte // nil where there is no file
}

// pending generates the packages' files and returns those that differ from what is on disk.
func pending(packages []*parser.Package) ([]change, error) {
	changes, errs := make([][]change, len(packages)), make([]error, len(packages))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, pkg := range packages {
		group.Go(func() error {
			changes[i], errs[i] = pendingIn(pkg)
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return nil, errors.Join(errs...)
	}
	return slices.Concat(changes...), nil
}

func pendingIn(pkg *parser.Package) ([]change, error) {
	files, err := generator.Generate(pkg)
	if err != nil {
		return nil, err
	}
	var changes []change
	for _, file := range files {
		c := change{path: filepath.Join(pkg.Dir, file.Name), new: file.Content}
		c.old, err = os.ReadFile(c.path)
		if _, generated := pkg.Outputs[file.Name]; err == nil && !generated {
			return nil, fmt.Errorf("%s is in the way: it lacks the line %q, so it is not resilgen's to replace; rename or delete it", c.path, parser.Header)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if bytes.Contains(c.old, []byte("\r\n")) { // Git may check files out so.
			c.old = bytes.ReplaceAll(c.old, []byte("\r\n"), []byte("\n"))
		}
		if !bytes.Equal(c.old, c.new) {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// apply writes every new file beside its place before it moves any there, so that a full disk or a
// read-only folder changes nothing, and no reader sees half a file.
func apply(changes []change) error {
	staged := make([]string, len(changes))
	defer func() {
		for _, path := range staged {
			if path != "" {
				_ = os.Remove(path) // The error that left it there is the one to report.
			}
		}
	}()
	for i, c := range changes {
		// The go command passes over names that start with a dot. For a file that is to go, an
		// empty one shows that the folder can be changed.
		staged[i] = filepath.Join(filepath.Dir(c.path), fmt.Sprintf(".%s.%d", filepath.Base(c.path), os.Getpid()))
		if err := os.WriteFile(staged[i], c.new, 0o666); err != nil {
			return fmt.Errorf("cannot change %s: %w", c.path, errors.Unwrap(err)) // The cause names the staged file.
		}
	}
	for i, c := range changes {
		var err error
		if c.new == nil {
			err = os.Remove(c.path)
		} else if err = os.Rename(staged[i], c.path); err == nil {
			staged[i] = ""
		}
		if err != nil {
			return err
		}
	}
	return nil
}
