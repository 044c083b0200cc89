package parser_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/tools/txtar"

	"github.com/resilgen/resilgen/internal/gentest"
	"github.com/resilgen/resilgen/parser"
)

// goCommandText matches where a message quotes the go command, whose words change between releases.
var goCommandText = regexp.MustCompile(`(?m)(cannot read \S+:|could not import \S+) .*$`)

// TestInvalid compares each case's diagnostics, to the column, with its file "diagnostics".
func TestInvalid(t *testing.T) {
	for _, c := range gentest.Cases(t, "invalid") {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			m := gentest.NewModule(t, string(txtar.Format(c.Archive)))
			_, err := parser.Load(parser.Config{Dir: m.Dir, Env: slices.Concat(gentest.Env, []string{"CGO_ENABLED=1"})}, "./...")
			diagnostics, ok := errors.AsType[parser.Diagnostics](err)
			if !ok {
				t.Fatalf("got %v, want diagnostics", err)
			}
			got := goCommandText.ReplaceAllString(filepath.ToSlash(diagnostics.Error()), "$1 ...") + "\n"
			if want, ok := strings.CutPrefix(string(c.Comment), "want: "); ok && !strings.HasPrefix(got, strings.Fields(want)[0]+":") {
				t.Errorf("the first diagnostic should be at %s", strings.Fields(want)[0])
			}
			if *gentest.Update {
				c.Files = slices.DeleteFunc(c.Files, func(f txtar.File) bool { return f.Name == "diagnostics" })
				c.Files = append(c.Files, txtar.File{Name: "diagnostics", Data: []byte(got)})
				if err := os.WriteFile(c.Path, txtar.Format(c.Archive), 0o666); err != nil {
					t.Fatal(err)
				}
			} else if diff := udiff.Unified("want", "got", m.Read("diagnostics"), got); diff != "" {
				t.Error(diff)
			}

			for _, d := range diagnostics {
				if d.Fix != nil && !strings.HasPrefix(m.Read(d.Pos.Filename)[d.Pos.Offset:], d.Fix.Old) {
					t.Errorf("%s: the fix replaces %q, which is not there", d.Pos, d.Fix.Old)
				}
			}
		})
	}
}
