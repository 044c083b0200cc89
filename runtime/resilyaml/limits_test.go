package resilyaml

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/internal/settings"
)

// However a breaker is written with all its settings, 10,000 of them are under the limits.
func TestTenThousandInstancesFit(t *testing.T) {
	const (
		name    = "orders.Stock.Get1234"
		comment = "# What it is for\n# and why\r\n"
	)
	for _, style := range []struct {
		start, setting, end string
		count               func([]byte) int
	}{
		{comment + "      " + name + ":\n", "        %s: %s\n", "", countYAML},
		{comment + "      " + name + ":\n", "        %s: ${VARIABLE:%s}\n", "", countYAML},
		{name + ": {", "%s: '%s', ", "}\n", countYAML},
		{`"` + name + `":{`, `"%s":"${VARIABLE:%s}",`, "},", countYAML},
		{comment, "resilience4j.circuitbreaker.instances." + name + ".%s: %s\n", "\n", countYAML},
		{comment, "resilience4j.circuitbreaker.instances." + name + ".%s=%s\r\n", "\r\n", countProperties},
	} {
		instance, written := []byte(style.start), 0
		for _, s := range settings.CircuitBreaker.Settings() {
			if s.Place&settings.InFile != 0 {
				dashed := strings.ToLower(regexp.MustCompile(`[A-Z]`).ReplaceAllString(s.Key, "-$0"))
				instance, written = fmt.Appendf(instance, style.setting, dashed, cmp.Or(s.Default, "java.io.IOException")), written+1
			}
		}
		instance = append(instance, style.end...)
		count := style.count(instance)
		if err := new(amount).add(amount{10_000 * len(instance), 10_000 * count}); err != nil || count < written {
			t.Errorf("%s\nhas %d bytes and counts as %d: %v", instance, len(instance), count, err)
		}
	}
}

func TestLoadForcesNoCollection(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Parse([]byte("a: '"+strings.Repeat(",", maxValues-10)+"'"), WithEnv())
	runtime.ReadMemStats(&after)
	if forced := after.NumForcedGC - before.NumForcedGC; err != nil || forced > 0 {
		t.Errorf("got %v and %d forced collections", err, forced)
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
