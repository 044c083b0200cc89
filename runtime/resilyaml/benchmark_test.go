package resilyaml_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/runtime/resilyaml"
)

func benchmarkParse(b *testing.B, data []byte, env []string, valid bool) {
	b.ReportAllocs()
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := resilyaml.Parse(data, resilyaml.WithEnv(env...)); (err == nil) != valid {
			b.Fatal("unexpected outcome:", err)
		}
	}
}

func BenchmarkParseApplication(b *testing.B) {
	data, err := os.ReadFile("testdata/application.yml")
	if err != nil {
		b.Fatal(err)
	}
	benchmarkParse(b, data, nil, true)
}

func BenchmarkParseInstances(b *testing.B) {
	const head = "resilience4j.circuitbreaker.configs.shared: &shared {slidingWindowSize: 20}\n"
	const nested = head + "resilience4j.circuitbreaker.instances:\n"
	for _, shape := range []struct{ name, head, each, variable string }{
		{name: "nested", head: nested, each: "  i#:\n    baseConfig: shared\n    failureRateThreshold: 40\n    wait-duration-in-open-state: 10s\n    recordExceptions: [java.io.IOException]\n"},
		{name: "flat", head: head, each: "resilience4j.circuitbreaker.instances.i#.baseConfig: shared\n"},
		{name: "merged", head: nested, each: "  i#: {<<: *shared}\n"},
		{name: "placeholders", each: "app.n#: 5\nresil.retry.instances.i#.maxAttempts: ${app.n#}\n"},
		{name: "documents", each: "---\nspring.profiles: '!p#'\nresil.retry.instances.i#.maxAttempts: 2\n"},
		{name: "overridden", head: nested, each: "  i#:\n", variable: "RESILIENCE4J_CIRCUITBREAKER_INSTANCES_I#_SLIDINGWINDOWSIZE=5"},
		{name: "mistaken", each: "resil.retry.configs.template#.baseConfig: missing#\n"},
	} {
		for _, n := range []int{1000, 10000} {
			data, env := []byte(shape.head), []string(nil)
			for i := range n {
				data = append(data, strings.ReplaceAll(shape.each, "#", strconv.Itoa(i))...)
				if shape.variable != "" {
					env = append(env, strings.ReplaceAll(shape.variable, "#", strconv.Itoa(i)))
				}
			}
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) { benchmarkParse(b, data, env, shape.name != "mistaken") })
		}
	}
}
