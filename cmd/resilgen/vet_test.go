package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const mistaken = `-- api.go --
package m

import "io"

type Store interface {
	// resil:bulkhead
	//resil:circutbreaker
	//resil:retry maxAtempts=2
	//resil:ignore=io.EFO
	//resil:fallback=spare
	Load() error
}

func spare() error { return io.EOF }
-- pro.go --
//go:build pro

package m

//resil:retry
type Edition interface{ Load() error }
-- free.go --
//go:build !pro

package m

//resil:retry nme=free
type Edition interface{ Load() error }
-- outside_test.go --
package m_test

//resil:timeuot
type Store interface{ Load() error }
-- native/doc.go --
package native
-- native/native.go --
package native

import "C"

type Sensor interface {
	//resil:retyr
	Sample() error
}
-- quiet/quiet.go --
package quiet
`

func (p *project) vet(args ...string) (lines []string, err error) {
	p.t.Helper()
	tool, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	// Under -race each run of the tool would otherwise sleep a second as it ends.
	out, err := p.Try(append([]string{asTool + "=1", "GORACE=atexit_sleep_ms=0", "vet", "-vettool=" + tool}, args...)...)
	return sortedLines(out), err
}

func sortedLines(out string) []string {
	var lines []string
	for line := range strings.Lines(filepath.ToSlash(out)) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, strings.TrimPrefix(line, "./"))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func TestVetReportsWhatTheCommandDoesAndFixesIt(t *testing.T) {
	p := newProject(t, mistaken)
	for _, tags := range []string{"-tags=", "-tags=pro"} {
		want := sortedLines(p.resilgen(tags+" ./...", exitFailure))
		if got, err := p.vet(tags, "./..."); err == nil || !slices.Equal(got, want) {
			t.Errorf("with %s, go vet gave %v and\n%s\nwant\n%s", tags, err, strings.Join(got, ""), strings.Join(want, ""))
		}
	}

	if out, err := p.vet("-fix", "."); err != nil {
		t.Fatal(err, out)
	}
	for _, want := range []string{"bulkhead", "circuitbreaker", "retry maxAttempts=2", "ignore=io.EOF", "fallback func=spare"} {
		if !strings.Contains(p.Read("api.go"), "\t//resil:"+want+"\n") {
			t.Errorf("the fixes did not give %q:\n%s", want, p.Read("api.go"))
		}
	}
}
