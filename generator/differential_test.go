package generator_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/parser"
	"github.com/resilgen/resilgen/testdata/gentest"
)

var differentialSeed = flag.Uint64("seed", 1, "the seed of TestWrappedCallsMatchBareOnes")

// argumentKind is a parameter's type, with the code in testdata/differential that makes an
// argument from a Scene s, and that has an Attempt a use the parameter $.
type argumentKind struct {
	typ, make, use string
	// written says that the callee writes through it, so that readOnly=true would be untrue.
	written bool
	// name is the parameter's, where that counts.
	name string
	// spelt says that only the generator knows the type for what it is, so no type parameter stands for it.
	spelt bool
}

var argumentKinds = []argumentKind{
	{typ: "string", make: `"id"`, use: "a.See($)"},
	{typ: "[]byte", make: "s.Bytes()", use: "a.See($)"},
	{typ: "*Input", make: "s.Input()", use: "a.See(*$)"},
	{typ: "io.Closer", make: "s.Handle()", use: "a.See($ != nil)"},

	{typ: "io.Reader", make: "s.Reader()", use: "a.Reader($)"},
	{typ: "io.ReadSeeker", make: "s.Seekable()", use: "a.Reader($)"},
	{typ: "io.ReadCloser", make: "s.Closable()", use: "a.ReadAndClose($)"},
	{typ: "io.WriterTo", make: "s.Memory()", use: "a.Reader($.(io.Reader))"},
	{typ: "*bytes.Reader", make: "s.Memory()", use: "a.Reader($)"},
	{typ: "*os.File", make: "s.File()", use: "a.Reader($)"},
	{typ: "*bytes.Buffer", make: "s.Buffer()", use: "a.Reader($)"},
	{typ: "*Seeker", make: "s.Seeker()", use: "a.ReadNow($, 8)"},
	{typ: "Upload", make: "*s.Upload()", use: "a.Upload(&$)"},
	{typ: "*Upload", make: "s.Upload()", use: "a.Upload($)"},
	{typ: "*Envelope", make: "&Envelope{s.Upload()}", use: "a.UploadAndCount($.Upload)", written: true},
	{typ: "Box[io.Reader]", make: "Box[io.Reader]{s.Reader()}", use: "a.Reader($.Value)"},
	{typ: "Private", make: "Private{s.Reader()}", use: "a.Reader($.body)"},
	{typ: "[]io.Reader", make: "[]io.Reader{s.Reader()}", use: "a.Reader($[0])"},
	{typ: "any", make: "s.Reader()", use: "a.Anything($)"},
	{typ: "...io.Reader", make: "s.Reader(), s.Reader()", use: "a.Reader($[0]); a.Reader($[1])"},

	{typ: "*[]int", make: "s.List()", use: "a.List($)", written: true},
	{typ: "*map[int]int", make: "s.Map()", use: "a.Map($)", written: true},
	{typ: "*Order", make: "s.Order()", use: "a.Order($)", written: true},
	{typ: "*int", make: "s.Number()", use: "a.Number($)", written: true},
	{typ: "Query", make: "Query{s.List()}", use: "a.List($.Into)", written: true},
	{typ: "any", make: "s.Anything()", use: "a.Anything($)", written: true},
	{typ: "*Box[any]", make: "&Box[any]{s.Anything()}", use: "a.Anything($.Value)", written: true},
	{typ: "Box[*Order]", make: "Box[*Order]{s.Order()}", use: "a.Order($.Value)", written: true},
	{typ: "...any", make: "s.Anything(), s.Anything()", use: "a.Anything($...)", written: true},

	{typ: "map[int]int", make: "s.Counts()", use: "a.Counts($)", written: true},
	{typ: "Box[map[int]int]", make: "Box[map[int]int]{s.Counts()}", use: "a.Counts($.Value)", written: true},
	{typ: "*Page", make: "s.Page()", use: "a.Fill($.Order)", written: true},
	{typ: "*Box[*Page]", make: "&Box[*Page]{s.Page()}", use: "a.Map(&$.Value.Order.Seen)", written: true},
	{typ: "*Box[*Box[any]]", make: "s.Buried()", use: "a.Anything($.Value.Value)", written: true},
	{typ: "*Locked", make: "s.Locked()", use: "a.Fill($)", written: true},
	{typ: "*Tally", make: "s.Tally()", use: "a.Number(&$.Counts[1])", written: true},
	{typ: "Filler", make: "s.Filler()", use: "a.Fill($)", written: true},
	{typ: "*Box[Filler]", make: "&Box[Filler]{s.Filler()}", use: "a.Fill($.Value)", written: true},
	{typ: "*Collector", make: "s.Collector()", use: "a.Add($)", written: true},
	{typ: "Box[*Collector]", make: "Box[*Collector]{s.Collector()}", use: "a.Add($.Value)", written: true},
	{typ: "Adder", make: "s.Collector()", use: "a.Add($)", written: true},
	{typ: "*strings.Builder", make: "s.Builder()", use: "a.Build($)", written: true},
	{typ: "map[int]int", name: "into", make: "s.Sums()", use: "a.Counts($)", written: true},
	{typ: "[]int", name: "dst", make: "s.Cells()", use: "a.Number(&$[0])", written: true},
	{typ: "any", name: "dest", make: "s.Cells()", use: "a.Anything($)", written: true},
	{typ: "Visitor", make: "s.Collector()", use: "a.Each($.Visit)", written: true, spelt: true},
	{typ: "[]*[]int", make: "s.Lists()", use: "a.List($[0])", written: true, spelt: true},

	{typ: "func(int)", make: "s.Callback()", use: "a.Callback($)"},
	{typ: "io.Writer", make: "s.Writer()", use: "a.Writer($)"},
	{typ: "*Hooks", make: "&Hooks{s.Callback()}", use: "a.Callback($.OnRow)"},
	{typ: "chan<- int", make: "s.Channel()", use: "a.Channel($)"},
	{typ: "iter.Seq[int]", make: "s.Iterator()", use: "a.Iterator($)"},
}

// differentialCase is a random interface, and the code that calls it.
type differentialCase struct{ declaration, implementation, entry string }

func randomArguments(r *rand.Rand) []argumentKind {
	var kinds []argumentKind
	for range 1 + r.IntN(3) {
		k := pick(r, argumentKinds)
		if kinds = append(kinds, k); k.name != "" || strings.HasPrefix(k.typ, "...") {
			break
		}
	}
	return kinds
}

// randomDirectives says nothing that is untrue of the arguments.
func randomDirectives(r *rand.Rand, kinds []argumentKind) string {
	replay := pick(r, []string{"", "", " replay=safe", " replay=untouched"})
	sharing := pick(r, []string{"", " clone=slices.Clone,copyInput,copyUpload", " readOnly=true"})
	if slices.ContainsFunc(kinds, func(k argumentKind) bool { return k.written }) {
		sharing = ""
	}
	lines := pick(r, [][]string{
		{"retry waitDuration=0" + replay}, {"retry waitDuration=3ms" + replay}, {"fallback=Spare" + replay},
		{"retry waitDuration=0 maxAttempts=2" + replay, "fallback=Spare"}, {},
		{"protect"}, {"protect", "fallback=Spare" + replay},
	})
	lines = append(lines, pick(r, []string{
		"circuitbreaker consecutiveFailures=2", "timeout timeoutDuration=250ms", "bulkhead",
		"hedge" + replay + sharing, "timeout timeoutDuration=250ms abandon=true" + sharing, "bulkhead type=threadpool" + sharing,
	}))
	return "//resil:" + strings.Join(lines, "\n\t//resil:")
}

func newDifferentialCase(r *rand.Rand, n int) differentialCase {
	kinds := randomArguments(r)
	var params, makes, uses []string
	for i, k := range kinds {
		name := cmp.Or(k.name, fmt.Sprint("p", i))
		params, makes, uses = append(params, name+" "+k.typ), append(makes, k.make), append(uses, strings.ReplaceAll(k.use, "$", name))
	}
	signature := func() string { return "(ctx context.Context, " + strings.Join(params, ", ") + ") (string, error)" }
	var c differentialCase
	for _, method := range []string{"Call", "Spare"} {
		c.implementation += fmt.Sprintf("func (b backend%d) %s%s { return b.Serve(ctx, func(a *Attempt) { %s }) }\n", n, method, signature(), strings.Join(uses, "; "))
	}
	c.implementation += fmt.Sprintf("type backend%d struct{ *Backend }\n", n)

	typeParams, typeArgs := "", ""
	if !strings.HasPrefix(kinds[0].typ, "...") && !kinds[0].spelt && r.IntN(4) == 0 {
		params[0], typeParams, typeArgs = cmp.Or(kinds[0].name, "p0")+" T", "[T any]", "["+kinds[0].typ+"]"
	}
	lines := randomDirectives(r, kinds)
	c.declaration = fmt.Sprintf("type S%d%s interface {\n\t%s\n\tCall%s\n\tSpare%[4]s\n}\n", n, typeParams, lines, signature())
	c.entry = fmt.Sprintf(`{%q, %t, %t, func(ctx context.Context, s *Scene, b *Backend, reg *resil.Registry) (string, error) {
		var target S%d%s = backend%[4]d{b}
		if reg != nil {
			target = must(NewResilientS%[4]d(target, reg))
		}
		return target.Call(ctx, %[6]s)
	}},
`, c.declaration+typeArgs, strings.Contains(lines, "replay=safe"), strings.Contains(lines, "readOnly"), n, typeArgs, strings.Join(makes, ", "))
	return c
}

const differentialHeader = `package differential
import ("bytes"; "context"; "io"; "iter"; "os"; "strings"; "github.com/resilgen/resilgen/runtime/resil")
var _ func(context.Context, bytes.Buffer, io.Reader, iter.Seq[int], os.File, strings.Builder, *resil.Registry)
`

// dropRefused returns the cases that generate. Each of the others must be refused at a directive.
func dropRefused(t *testing.T, b *batch, cases []differentialCase) []differentialCase {
	t.Helper()
	source := differentialHeader
	owners := make([]int, strings.Count(source, "\n")) // the case of each line
	for i, c := range cases {
		source += c.declaration
		owners = append(owners, slices.Repeat([]int{i}, strings.Count(c.declaration, "\n"))...)
	}
	b.Write("differential/api.go", source)
	_, err := parser.Load(parser.Config{Dir: b.Path("differential"), Env: gentest.Env}, ".")
	diagnostics, ok := errors.AsType[parser.Diagnostics](err)
	if !ok {
		t.Fatalf("got %v, want some cases refused", err)
	}
	lines := strings.Split(source, "\n")
	for _, d := range diagnostics {
		if d.Pos.Filename != "api.go" || !strings.HasPrefix(lines[d.Pos.Line-1], "\t//resil:") {
			t.Fatalf("not at a directive: %s", d)
		}
		if strings.Contains(lines[d.Pos.Line-1], "protect") {
			t.Errorf("protect suits every signature, but: %s", d)
		}
		cases[owners[d.Pos.Line-1]] = differentialCase{}
	}
	return slices.DeleteFunc(cases, func(c differentialCase) bool { return c.declaration == "" })
}

// TestWrappedCallsMatchBareOnes puts random directives on random signatures, and calls those that
// generate under random faults. A call must fail, or else give the result of one clean bare call and
// leave the arguments as that does. -seed tries other signatures.
func TestWrappedCallsMatchBareOnes(t *testing.T) {
	t.Parallel()
	b := newBatch(t)
	if err := os.CopyFS(b.Path("differential"), os.DirFS(gentest.Checkout(t, "testdata/differential"))); err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(*differentialSeed, 0))
	cases := make([]differentialCase, 600)
	for i := range cases {
		cases[i] = newDifferentialCase(r, i)
	}
	cases = dropRefused(t, b, cases)
	if len(cases) < 100 {
		t.Fatalf("only %d cases generate", len(cases))
	}
	var declarations, implementations, entries strings.Builder
	for _, c := range cases {
		declarations.WriteString(c.declaration)
		implementations.WriteString(c.implementation)
		entries.WriteString(c.entry)
	}
	b.Write("differential/api.go", differentialHeader+declarations.String())
	b.generate(t, "differential")
	b.Write("differential/cases_test.go", differentialHeader+implementations.String()+"var cases = []Case{\n"+entries.String()+"}\n")

	args := []string{"test", "-vet=off", "-v", "./differential"}
	if b.HasCgo() && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		args = append(args, "-race")
	}
	t.Log(b.Go(args...))
}
