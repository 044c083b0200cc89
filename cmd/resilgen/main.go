package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/resilgen/resilgen/internal/suggest"
	"github.com/resilgen/resilgen/parser"
)

// The exit codes.
const (
	exitOK      = 0
	exitStale   = 1
	exitFailure = 2
)

// errStale ends a command with exitStale.
var errStale = errors.New("generated code is out of date; run resilgen")

// version is set by -ldflags "-X main.version=...". Without that it is the module's.
var version string

// command is a subcommand.
type command struct {
	name    string // "" for the one that runs when none is named
	args    string
	summary string
	// define adds the command's own flags, and returns what to do once they are parsed.
	define func(flags *flag.FlagSet) func(*invocation) error
}

var commands = []command{
	{"", "[-tags list] [packages]", "writes the wrappers, and removes those whose annotations are gone", defineGenerate},
	{"check", "[-config file] [-tags list] [packages]", "writes nothing; exits 0 if the wrappers are current, 1 with a diff if not, 2 on errors", defineCheck},
	{"explain", "[-config file] [-json] [-tags list] [packages]", "prints each method's chain, its values with their origins, and its worst case", defineExplain},
	{"config", "[-tags list] [packages]", "prints a starter YAML file for the annotated instances", defineConfig},
	{"simulate", "-method pkg.Type.Method [-config file] [-scenario file] [-tune] [-json] [-html file] [packages]",
		"runs a method's policies through outages on a fake clock, and says what to change", defineSimulate},
	{"version", "", "prints the version", defineVersion},
}

const examples = `Packages are patterns as for go build; the default is the package in the working directory.

Examples:
  //go:generate go tool resilgen    in a file of the package; then run go generate
  resilgen ./...                    every package under the working directory
  resilgen -tags integration .      also what is behind a build tag
  GOOS=windows resilgen ./...       what is in another platform's files
  resilgen check ./...              in CI; add -config resilience.yaml to check that file too
  resilgen explain ./...            what each method does, and how long it can take
  resilgen config ./... > resilience.yaml
  resilgen simulate -method Users.Get -rate 200 -latency 20ms ./...
                                    how the method fares in an outage; add -tune for better values
  go vet -vettool=$(go tool -n resilgen) ./...
                                    the same diagnostics from go vet; add -fix to apply the fixes

An annotated interface:
  //resil:circuitbreaker name=users
  type Users interface {
  	//resil:retry maxAttempts=3 waitDuration=100ms
  	//resil:timeout timeoutDuration=2s
  	Get(ctx context.Context, id string) (*User, error)
  }
`

// invocation is one run of a command.
type invocation struct {
	stdout, stderr io.Writer
	config         parser.Config
	patterns       []string
}

// load reads the packages that the command line names.
func (inv *invocation) load() ([]*parser.Package, error) {
	return parser.Load(inv.config, inv.patterns...)
}

// path resolves a file's name from the command line.
func (inv *invocation) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(inv.config.Dir, name)
}

func main() {
	serveVet(os.Args[1:])
	if os.Getenv("GOGC") == "" {
		// A run is short, and most of what it allocates is needed to the end.
		debug.SetGCPercent(400)
	}
	os.Exit(run(&invocation{stdout: os.Stdout, stderr: os.Stderr}, os.Args[1:]))
}

func run(inv *invocation, args []string) int {
	cmd := commands[0]
	if len(args) > 0 {
		if i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] }); i > 0 {
			cmd, args = commands[i], args[1:]
		} else if args[0] == "help" {
			return run(inv, append(slices.Clone(args[1:]), "-h"))
		} else if args[0] == "-version" || args[0] == "--version" {
			return run(inv, []string{"version"})
		}
	}
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if cmd.args != "" {
		flags.StringVar(&inv.config.Tags, "tags", "", "a comma-separated `list` of build tags, as for go build")
	}
	action := cmd.define(flags)
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		usage(inv.stdout, cmd, flags)
		return exitOK
	}
	if inv.patterns = flags.Args(); err == nil {
		err = checkPatterns(cmd, inv.patterns)
	}
	if err != nil {
		fmt.Fprintf(inv.stderr, "resilgen: %v\nRun \"%s -h\" for usage.\n", err, strings.TrimSpace("resilgen "+cmd.name))
		return exitFailure
	}
	err = action(inv)
	if _, inSource := errors.AsType[parser.Diagnostics](err); err != nil && !inSource && cmd.name == "" {
		err = fmt.Errorf("%w%s", err, commandHint(inv.patterns))
	}
	return finish(inv, err)
}

// commandHint is for a run that failed, if what it took for a package may have been meant as a command.
func commandHint(patterns []string) string {
	if len(patterns) == 0 {
		return ""
	}
	if patterns[0] == "generate" || patterns[0] == "gen" {
		return "\nTo generate, name only the packages, as in resilgen ./..."
	}
	var names []string
	for _, c := range commands[1:] {
		names = append(names, c.name)
	}
	if meant := suggest.Closest(patterns[0], names); meant != "" && token.IsIdentifier(patterns[0]) {
		return fmt.Sprintf("\nDid you mean the command %q?", meant)
	}
	return ""
}

func checkPatterns(cmd command, patterns []string) error {
	for _, pattern := range patterns {
		switch {
		case cmd.args == "":
			return fmt.Errorf("%s takes no arguments", cmd.name)
		case strings.HasPrefix(pattern, "-"):
			return fmt.Errorf("%s must come before the packages", pattern)
		case cmd.name == "" && slices.ContainsFunc(commands, func(c command) bool { return c.name == pattern }):
			return fmt.Errorf("%s must come first; for a package of that name write ./%[1]s", pattern)
		}
	}
	return nil
}

func finish(inv *invocation, err error) int {
	if err == nil {
		return exitOK
	}
	if diagnostics, ok := errors.AsType[parser.Diagnostics](err); ok {
		fmt.Fprintln(inv.stderr, diagnostics)
	} else {
		fmt.Fprintln(inv.stderr, "resilgen:", err)
	}
	if errors.Is(err, errStale) || errors.Is(err, errMissed) {
		return exitStale
	}
	return exitFailure
}

func usage(w io.Writer, cmd command, flags *flag.FlagSet) {
	shown := []command{cmd}
	if cmd.name == "" {
		shown = commands
		fmt.Fprint(w, "Resilgen wraps the Go interfaces, structs and functions that have //resil: annotations.\n\n")
	}
	fmt.Fprintln(w, "Usage:")
	for _, c := range shown {
		fmt.Fprintf(w, "  %s\n    \t%s\n", strings.Join(strings.Fields("resilgen "+c.name+" "+c.args), " "), c.summary)
	}
	if cmd.args != "" {
		fmt.Fprintln(w, "\nFlags:")
		flags.SetOutput(w)
		flags.PrintDefaults()
	}
	if cmd.name == "" {
		fmt.Fprint(w, "\n", examples)
	}
}

func defineVersion(*flag.FlagSet) func(*invocation) error {
	return func(inv *invocation) error {
		built := ""
		if info, ok := debug.ReadBuildInfo(); ok {
			built = info.Main.Version
		}
		_, err := fmt.Fprintln(inv.stdout, "resilgen", cmp.Or(version, built, "(devel)"))
		return err
	}
}
