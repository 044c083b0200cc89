package resilyaml

import (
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
