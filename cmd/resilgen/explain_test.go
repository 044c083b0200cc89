package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/parser"
)

const reportedSource = `package store

import "context"

type Store interface {
	//resil:retry name=store waitDuration=100ms
	//resil:timeout
	Get(ctx context.Context) error

	//resil:ratelimit limitForPeriod=5
	Put(ctx context.Context) error
}
`

// reported is a module with an annotated package, on which commands are run.
type reported struct {
	t   *testing.T
	dir string
}

func newReported(t *testing.T) reported {
	r := reported{t, t.TempDir()}
	r.write("go.mod", "module example.com/store\n\ngo 1.26\n")
	r.write("store.go", reportedSource)
	return r
}

func (r reported) write(name, content string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o666); err != nil {
		r.t.Fatal(err)
	}
}

// run checks a command's exit code, and that what it prints holds each of want. It returns the standard output.
func (r reported) run(args string, code int, want ...string) string {
	r.t.Helper()
	var stdout, stderr strings.Builder
	inv := &invocation{stdout: &stdout, stderr: &stderr, config: parser.Config{Dir: r.dir, Env: []string{"GOWORK=off"}}}
	got := run(inv, strings.Fields(args))
	printed := stdout.String() + stderr.String()
	if got != code {
		r.t.Errorf("resilgen %s exited with %d, want %d:\n%s", args, got, code, printed)
	}
	for _, text := range want {
		if !strings.Contains(printed, text) {
			r.t.Errorf("resilgen %s did not print %q:\n%s", args, text, printed)
		}
	}
	return stdout.String()
}

func TestExplainCommand(t *testing.T) {
	r := newReported(t)
	r.run("explain", exitOK, "chain: Retry(Timeout(call))", "annotation store.go:6:27", "worst case: 3.2s")
	r.write("r.yaml", "resil.retry.instances.store.maxAttempts: 2\n")
	r.run("explain -config r.yaml .", exitOK, "r.yaml:1:1", "worst case: 2.1s")
	r.run("explain -config missing.yaml", exitFailure, "missing.yaml does not load")

	var got struct {
		Methods []struct {
			Name      string
			WorstCase struct {
				Seconds      *float64
				BackendCalls int
			}
		}
	}
	if err := json.Unmarshal([]byte(r.run("explain -json", exitOK)), &got); err != nil {
		t.Fatal(err)
	}
	if get, put := got.Methods[0], got.Methods[1]; get.Name != "store.Store.Get" || *get.WorstCase.Seconds != 3.2 || get.WorstCase.BackendCalls != 3 || put.WorstCase.Seconds != nil {
		t.Errorf("got %+v", got)
	}

	r.write("store.go", "package store\n")
	r.run("explain", exitOK, "no annotated interface")
}

func TestExplainGivesABalancersCloseNoChain(t *testing.T) {
	p := newProject(t, "-- api.go --\npackage m\n\n//resil:balance\n//resil:retry\ntype Store interface {\n\tPing() error\n\tClose() error\n}\n")
	if out := p.resilgen("explain", exitOK, "m.Store.Ping"); strings.Contains(out, "m.Store.Close") {
		t.Errorf("Close is explained as a call:\n%s", out)
	}
}
