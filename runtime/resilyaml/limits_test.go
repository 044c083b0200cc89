package resilyaml

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// However an instance with 25 settings is written, 10,000 of them are under the limit.
func TestTenThousandInstancesFit(t *testing.T) {
	const comment = "  # What it is for\n  # and why\r\n"
	for _, instance := range []string{
		comment + "  name:\n" + strings.Repeat("    max-attempts: 3\n", 25),
		comment + "  name:\n" + strings.Repeat("    max-attempts: ${TRIES:3}\n", 25),
		"  name: {" + strings.Repeat("max-attempts: 3, ", 24) + "retryErrors: [a, b]}\n",
		`"name":{` + strings.Repeat(`"maxAttempts":"${TRIES:3}",`, 24) + `"budget":5},`,
	} {
		if count := countYAML([]byte(instance)); count < 26 || count > maxValues/10_000 {
			t.Errorf("%s counts as %d", instance, count)
		}
	}
	if count := countProperties([]byte("# Why\r\n" + strings.Repeat("resil.retry.instances.a.budget=5\r\n\r\n", 25))); count != 25 {
		t.Errorf("25 properties count as %d", count)
	}
}

func TestDeepKeysTakeNoMemoryForEachStep(t *testing.T) {
	const keys, steps = 1000, 90
	var data []byte
	for i := range keys {
		data = fmt.Appendf(data, "k%d%s: 1\nresil.retry.instances.a%[1]d.budget: ${k%[1]d%[2]s}\n", i, strings.Repeat(".a", steps))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Parse(data, WithEnv())
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / (keys * steps); err != nil || each > 250 {
		t.Errorf("got %v and %d bytes for each step, want at most 250", err, each)
	}
}
