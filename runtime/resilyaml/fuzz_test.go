package resilyaml_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/resilgen/resilgen/runtime/resilyaml"
)

// Any file and variable give a configuration or an error, and the same one each time.
//
// Give -fuzztime a count, such as 100000x. When a duration runs out, a race in Go 1.26's fuzzer can
// fail the run with "context deadline exceeded" and no input.
func FuzzParse(f *testing.F) {
	files, err := filepath.Glob("testdata/*.y*ml")
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data), "RESIL_RETRY_INSTANCES_BILLING_RETRY_ERRORS_0_=${x:y}")
	}
	f.Add("spring.profiles: '!(a & (b | c))'\nresil.retry.instances[a.b].retryErrors[0]: ${${a:b}:c}", "resil.retry.tags[a]=b")
	f.Add("a: &a {maxAttempts: 1}\nresil.retry.configs.a: {<<: [*a], baseConfig: a}", "RESIL_RETRY_TAGS_A=")
	// More mistakes than one error lists.
	many := "resil.retry.instances:\n"
	for i := range 30 {
		many += fmt.Sprintf(" i%d: {maxAttempts: x, budget: x, waitDuration: x, maxKeys: x, budgetFloor: x, maxRetryAfter: x, budgetWindow: x}\n", i)
	}
	f.Add(many, "")
	f.Fuzz(func(t *testing.T, yaml, variable string) {
		load := func() string {
			cfg, err := resilyaml.Parse([]byte(yaml), resilyaml.WithEnv(variable))
			if (cfg == nil) == (err == nil) {
				t.Fatalf("got %v and %v", cfg, err)
			}
			if err != nil {
				return err.Error()
			}
			return describe(cfg)
		}
		if first, second := load(), load(); first != second && !strings.Contains(first, " limit of ") {
			t.Errorf("first:\n%s\nthen:\n%s", first, second)
		}
	})
}

// Any .properties file, with whatever it imports, gives a configuration or an error.
func FuzzProperties(f *testing.F) {
	data, err := os.ReadFile("testdata/shop.properties")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(data), "")
	f.Add("a\\\r\n b:\\u0041\n==\n!---\nresil.retry.instances.a.retryErrors[]=${ab},\\", "optional:conf/*/;env:V[.yml]")
	f.Add("spring.config.import=configtree:conf/*/,classpath:conf/a/n[.properties]\nresil.retry.instances.a.budget=${n}", "file:conf/a/")
	f.Fuzz(func(t *testing.T, content, imports string) {
		fsys := fstest.MapFS{
			"application.properties": {Data: []byte(content)},
			"conf/a/application.yml": {Data: []byte("spring.config.import: ../../application.properties")},
			"conf/a/n":               {Data: []byte("5")},
		}
		cfg, err := resilyaml.Load("application.properties", resilyaml.WithFS(fsys), resilyaml.WithEnv("SPRING_CONFIG_IMPORT="+imports))
		if (cfg == nil) == (err == nil) {
			t.Fatalf("got %v and %v", cfg, err)
		}
	})
}
