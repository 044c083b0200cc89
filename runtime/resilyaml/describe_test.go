package resilyaml_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

// describe spells out all that a configuration says, a sorted line for each entry.
func describe(cfg *resil.Config) string {
	var lines []string
	for _, p := range settings.Policies() {
		section := (*settings.Config)(cfg).Section(p)
		for kind, entries := range map[string]map[string]*settings.Entry{"": section.Instances, "configs/": section.Templates} {
			for name, entry := range entries {
				line := p.Section() + " " + kind + name
				for _, key := range slices.Sorted(maps.Keys(entry.Values)) {
					line += " " + key + "=" + entry.Values.Text(key)
				}
				lines = append(lines, line)
			}
		}
		for name, value := range section.Tags {
			lines = append(lines, p.Section()+" tag "+name+"="+value)
		}
		if section.AspectOrder != nil {
			lines = append(lines, fmt.Sprint(p.Section(), " order ", *section.AspectOrder))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// loadCase is a file called application.yml, what is around it, and what loading it gives.
type loadCase struct {
	name, yaml string
	files      map[string]string
	env        []string
	options    []resilyaml.Option
	want       string // as describe puts it
	wantErr    string // a line for each problem; "…" stands for any text
}

func runCases(t *testing.T, cases []loadCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			fsys := fstest.MapFS{"application.yml": {Data: []byte(c.yaml)}}
			for name, content := range c.files {
				fsys[name] = &fstest.MapFile{Data: []byte(content)}
			}
			cfg, err := resilyaml.Load("application.yml", append(c.options, resilyaml.WithFS(fsys), resilyaml.WithEnv(c.env...))...)
			switch {
			case c.wantErr != "":
				checkError(t, err, c.wantErr)
			case err != nil:
				t.Fatal(err)
			case describe(cfg) != c.want:
				t.Errorf("got:\n%s\nwant:\n%s", describe(cfg), c.want)
			}
		})
	}
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want:\n%s", want)
	}
	got := strings.Split(strings.ReplaceAll(err.Error(), "application.yml:", ""), "\n")
	if !slices.EqualFunc(got, strings.Split(want, "\n"), func(line, pattern string) bool {
		start, end, gap := strings.Cut(pattern, "…")
		return line == pattern || gap && strings.HasPrefix(line, start) && strings.HasSuffix(line, end)
	}) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), want)
	}
}

// tries is a document that gives the retry a that many attempts, and attempts is what it loads as.
func tries(n any) string { return fmt.Sprintf("resilience4j.retry.instances.a.maxAttempts: %v\n", n) }

func attempts(n int) string { return fmt.Sprint("retry a maxAttempts=", n) }
