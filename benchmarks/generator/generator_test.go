// Package generator_test times resilgen beside mockery, which also reads Go interfaces and writes
// a type for each. It installs mockery from the network, and is run by hand:
//
//	go test -run '^$' -bench 'Warm|Edited' -benchtime 10x ./benchmarks/generator
//	go test -run '^$' -bench EmptyCache -benchtime 1x ./benchmarks/generator
package generator_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	mockery  = "github.com/vektra/mockery/v3@v3.9.2"
	packages = 50
)

// source is one package. Its verbs are the package's number and an edit's.
const source = `package service%[1]d

import (
	"context"
	"database/sql"
	"net/http"
)

type Record struct {
	ID, Name string
	Owner    sql.NullString
	Header   http.Header
}

//resil:circuitbreaker name=service%[1]d
type Service interface {
	//resil:retry maxAttempts=3 waitDuration=100ms
	//resil:timeout timeoutDuration=2s
	Get(ctx context.Context, id%[2]d string) (*Record, error)
	//resil:bulkhead maxConcurrentCalls=10
	Query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	//resil:retry
	Do(req *http.Request) (*http.Response, error)
	//resil:ratelimit limitForPeriod=100
	Save(ctx context.Context, tx *sql.Tx, record *Record) error
	Name() string
}

func Describe(r *Record) string { return http.StatusText(http.StatusOK) + r.Name }
`

const mockeryConfig = `all: true
log-level: error
force-file-write: true
packages:
  example.test/corpus:
    config:
      recursive: true
`

// corpus is a module, and the command that generates its code.
type corpus struct {
	dir     string
	command []string
	edits   int
}

func (c *corpus) write(b *testing.B, name, content string) {
	path := filepath.Join(c.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		b.Fatal(err)
	}
}

// edit changes a signature in every package.
func (c *corpus) edit(b *testing.B) {
	c.edits++
	// The time keeps an edit from being found in the build cache by a later run.
	stamp := fmt.Sprintf("\nconst edited = %d\n", time.Now().UnixNano())
	for i := range packages {
		c.write(b, fmt.Sprintf("service%d/service.go", i), fmt.Sprintf(source, i, c.edits)+stamp)
	}
}

// run returns the processor time of the command and of those that it waited for.
func run(b *testing.B, dir string, env []string, command ...string) time.Duration {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, out)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// compare times each tool on a corpus of its own. Before each run, and off the clock, prepare may
// change the corpus and add to the environment.
func compare(b *testing.B, prepare func(*testing.B, *corpus) []string) {
	bin := b.TempDir()
	run(b, ".", []string{"GOBIN=" + bin}, "go", "install", "github.com/resilgen/resilgen/cmd/resilgen")
	run(b, ".", []string{"GOBIN=" + bin}, "go", "install", mockery)
	for _, command := range [][]string{{"resilgen", "./..."}, {"mockery"}} {
		b.Run(command[0], func(b *testing.B) {
			c := &corpus{dir: b.TempDir(), command: append([]string{filepath.Join(bin, command[0])}, command[1:]...)}
			c.write(b, "go.mod", "module example.test/corpus\n\ngo 1.26.0\n")
			c.write(b, "doc.go", "package corpus\n")
			c.write(b, ".mockery.yml", mockeryConfig)
			c.edit(b)
			for range 2 { // The second run settles what the first one wrote.
				run(b, c.dir, []string{"GOWORK=off"}, c.command...)
			}
			if files, _ := filepath.Glob(filepath.Join(c.dir, "service*", "*.go")); len(files) != 2*packages {
				b.Fatalf("%d Go files after generating, want %d", len(files), 2*packages)
			}
			// The go command indexes a folder only once its files are two seconds old.
			time.Sleep(3 * time.Second)
			run(b, c.dir, []string{"GOWORK=off"}, c.command...)

			var cpu time.Duration
			for b.Loop() {
				b.StopTimer()
				env := append(prepare(b, c), "GOWORK=off")
				b.StartTimer()
				cpu += run(b, c.dir, env, c.command...)
			}
			b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}

func BenchmarkWarm(b *testing.B) {
	compare(b, func(*testing.B, *corpus) []string { return nil })
}

func BenchmarkEdited(b *testing.B) {
	compare(b, func(b *testing.B, c *corpus) []string {
		c.edit(b)
		return nil
	})
}

func BenchmarkEmptyCache(b *testing.B) {
	compare(b, func(b *testing.B, _ *corpus) []string { return []string{"GOCACHE=" + b.TempDir()} })
}
