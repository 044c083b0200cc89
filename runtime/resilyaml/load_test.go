package resilyaml_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

func TestFiles(t *testing.T) {
	for file, want := range map[string]string{
		"spring_dotted.yml": `circuitbreaker licenseService minimumNumberOfCalls=5 permittedNumberOfCallsInHalfOpenState=3 recordErrors=java.io.IOException,java.util.concurrent.TimeoutException,org.springframework.web.client.HttpServerErrorException,org.springframework.web.client.ResourceAccessException registerHealthIndicator=true slidingWindowSize=5 slidingWindowType=COUNT_BASED waitDurationInOpenState=10s
ratelimiter licenseService limitForPeriod=5 limitRefreshPeriod=5s timeoutDuration=1s
retry retryLicenseService maxAttempts=5 retryErrors=java.util.concurrent.TimeoutException waitDuration=10s
thread-pool-bulkhead bulkheadLicenseService coreThreadPoolSize=10 maxThreadPoolSize=20 queueCapacity=10`,
		"shop.properties": `circuitbreaker stock failureRateThreshold=62.5 recordErrors=java.io.IOException,java.util.concurrent.TimeoutException slidingWindowSize=20
retry configs/default waitDuration=250ms
retry orders.Stock.Get maxAttempts=2
retry stock ignoreErrors=java.io.FileNotFoundException,java.lang.IllegalArgumentException maxAttempts=5`,
		"inheritance.yml": `retry configs/default enableExponentialBackoff=true exponentialBackoffMultiplier=2 ignoreErrors= waitDuration=500ms
retry stock-api maxAttempts=4
retry stock_api enableExponentialBackoff=false
timelimiter stock-api timeoutDuration=1.5s`,
		"application.yml": `circuitbreaker billing failureRateThreshold=62.5 recordErrors=feign.FeignException$ServiceUnavailable,java.io.IOException slidingWindowSize=10 slidingWindowType=COUNT_BASED waitDurationInOpenState=30s
circuitbreaker configs/default failureRateThreshold=62.5 recordErrors=feign.FeignException$ServiceUnavailable,java.io.IOException slidingWindowSize=20 slidingWindowType=COUNT_BASED
circuitbreaker order 1
circuitbreaker tag team=payments
retry billing enableExponentialBackoff=true maxAttempts=4 waitDuration=250ms
retry order 2
retry orders.Stock.Reserve maxAttempts=2
timelimiter billing timeoutDuration=2s`,
	} {
		cfg, err := resilyaml.Load("testdata/"+file, resilyaml.WithEnv())
		if err != nil {
			t.Errorf("%s: %v", file, err)
		} else if got := describe(cfg); got != want {
			t.Errorf("%s: got:\n%s\nwant:\n%s", file, got, want)
		}
	}
}

func TestEveryMistakeInOneRun(t *testing.T) {
	_, err := resilyaml.Load("testdata/mistakes.yml", resilyaml.WithEnv())
	checkError(t, err, `testdata/mistakes.yml:6:9: wait-duration-in-open-state-ms: not a setting of circuitbreaker; did you mean "waitDurationInOpenState"?
testdata/mistakes.yml:8:11: slowCallDurationThreshold: want one value on the key's own line, as in "slowCallDurationThreshold: 3s"
testdata/mistakes.yml:9:9: baseConfig: there is no "standrad" under configs; declare it there, or remove this key
testdata/mistakes.yml:13:9: queueCapacity: not a setting of bulkhead; it belongs under thread-pool-bulkhead
testdata/mistakes.yml:14:5: reports: unknown key under bulkhead; move it under instances`)
}

func TestMissingFile(t *testing.T) {
	if _, err := resilyaml.Load("testdata/absent.yml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}

func TestOrigins(t *testing.T) {
	cfg, err := resilyaml.Parse([]byte("resil:\n  retry:\n    instances:\n      a:\n        maxRetryAttempts: 2\n"),
		resilyaml.WithEnv("RESIL_RETRY_INSTANCES_A_WAITDURATION=1s"))
	if err != nil {
		t.Fatal(err)
	}
	entry := (*settings.Config)(cfg).Section(settings.Retry).Instances["a"]
	got := []string{entry.Origin, entry.Values["maxAttempts"].Origin, entry.Values["waitDuration"].Origin}
	if want := []string{"config:4:7", "config:5:9", "$RESIL_RETRY_INSTANCES_A_WAITDURATION"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Whichever of its steps are joined by dots, a key means the same.
func TestNestedDottedAndMixed(t *testing.T) {
	steps := []string{"resilience4j", "retry", "instances", "orders.Stock.Get", "max-attempts"}
	var cases []loadCase
	for joins := range 1 << (len(steps) - 1) {
		yaml := steps[0]
		for i, step := range steps[1:] {
			if joins&(1<<i) != 0 {
				yaml += "." + step
			} else {
				yaml += ":\n" + strings.Repeat(" ", i+1) + step
			}
		}
		cases = append(cases, loadCase{name: fmt.Sprint(joins), yaml: yaml + ": 7", want: "retry orders.Stock.Get maxAttempts=7"})
	}
	runCases(t, cases)
}

func TestSpellings(t *testing.T) {
	const retry, breaker = "resil.retry.instances.a: ", "resil.circuitbreaker.instances.a: "
	runCases(t, []loadCase{
		{name: "empty file"},
		{name: "comments and empty documents", yaml: "# nothing\n---\n---\n"},
		{name: "empty at each level", yaml: "resil:\nresilience4j:\n retry:\n bulkhead:\n  configs: {}\n  instances:\n   a:\n", want: "bulkhead a"},
		{name: "keys of others", yaml: "server: {port: [1, {a: b}], port: 2}\nresilience: {retry: 1}\nx: ${nowhere}"},
		{name: "BOM and CRLF", yaml: "\uFEFFresil:\r\n  retry.instances.a.maxAttempts: 2\r\n", want: attempts(2)},
		{name: "JSON", yaml: `{"resilience4j": {"retry": {"instances": {"a": {"maxAttempts": 2}}}}}`, want: attempts(2)},
		{name: "cases", yaml: "Resilience4J.Circuit-Breaker.Backends.My_Name: {SLIDING_WINDOW_TYPE: time-based, sliding_window_size: '5'}",
			want: "circuitbreaker My_Name slidingWindowSize=5 slidingWindowType=TIME_BASED"},
		{name: "brackets", yaml: "resil.retry.instances[a.b].maxAttempts: 2\nresil.retry.instances:\n '[GET /c.d]': {maxAttempts: 3}",
			want: "retry GET /c.d maxAttempts=3\nretry a.b maxAttempts=2"},
		{name: "empty instance with dots", yaml: "resil.retry.instances:\n  a.b.C:\n  d.maxAttempts:", want: "retry a.b.C\nretry d"},
		{name: "instance named like a setting", yaml: "resil.retry.instances.budget.maxAttempts: 2", want: "retry budget maxAttempts=2"},
		{name: "empty values", yaml: retry + "{maxAttempts: , waitDuration: '', baseConfig: ~, retryExceptions: []}", want: "retry a retryErrors="},
		{name: "empty tags", yaml: "resil.retry:\n tags:\n instances:\n  a: {tags: , maxAttempts: 2}\n  b.tags:\n  c.tags: {}", want: attempts(2) + "\nretry b\nretry c"},
		{name: "leading zeros that mean one thing", yaml: retry + "{maxAttempts: '010', waitDuration: 007, budget: 09}", want: "retry a budget=9 maxAttempts=10 waitDuration=7ms"},
		{name: "octal that is overridden", yaml: tries("010") + "---\n" + tries(2), want: attempts(2)},
		{name: "list in a scalar", yaml: retry + "{retryExceptions: 'b, a'}", want: "retry a retryErrors=a,b"},
		{name: "list by index", yaml: "resil.retry.instances.a.retryExceptions[0]: x\nresil.retry.instances.a.retryExceptions[1]: y", want: "retry a retryErrors=x,y"},
		{name: "the same value twice", yaml: retry + "{maxAttempts: 2, max-attempts: 2}", want: attempts(2)},
		{name: "merge keys", yaml: "x: &x {max-attempts: 9, waitDuration: 1s}\ny: &y {<<: *x, wait-duration: 2s}\nz: &z {waitDuration: 3s, budget: 5%}\n" +
			retry + "{<<: [*y, *z], maxAttempts: 2}", want: "retry a budget=5 maxAttempts=2 waitDuration=2s"},
		{name: "aliases", yaml: "x: [&n 2, &l [io.EOF]]\n" + retry + "{maxAttempts: *n, retryErrors: *l}", want: "retry a maxAttempts=2 retryErrors=io.EOF"},
		{name: "newer keys win", yaml: breaker + "{slidingWindowSize: 9, ring-buffer-size-in-closed-state: 5, slidingWindowType: TIME_BASED, waitInterval: 5000}",
			want: "circuitbreaker a minimumNumberOfCalls=5 slidingWindowSize=9 slidingWindowType=TIME_BASED waitDurationInOpenState=5s"},
		{name: "older bulkhead keys", yaml: "resil.bulkhead.backends.a: {maxConcurrentCall: 3, maxWaitTime: 20}", want: "bulkhead a maxConcurrentCalls=3 maxWaitDuration=20ms"},
		{name: "JVM keys", yaml: "resil:\n thread.type: virtual\n micrometer.timer.instances.a: {}\n retry.metrics.legacy.enabled: true\n" +
			" thread-pool-bulkhead.instances.a.contextPropagators: [x, '${y}']", want: "thread-pool-bulkhead a"},
		{name: "tags", yaml: "resil.retry.tags: {app.Zone: '${ZONE}', tier: 1, none: }", env: []string{"ZONE=eu"}, want: "retry tag app.Zone=eu\nretry tag tier=1"},
		{name: "a conflict that an annotation may settle", yaml: "resil.thread-pool-bulkhead: {configs.default.maxThreadPoolSize: 2, instances.a.coreThreadPoolSize: 4}",
			want: "thread-pool-bulkhead a coreThreadPoolSize=4\nthread-pool-bulkhead configs/default maxThreadPoolSize=2"},
	})
}

func TestRefusals(t *testing.T) {
	const retry = "resil.retry.instances.a:\n "
	runCases(t, []loadCase{
		{name: "section", yaml: "resil:\n circuitbraker: {}\n timeout: {}\n instances: {}\n retryAspectOrder: 1\n zzz: 1", wantErr: `2:2: circuitbraker: unknown section; did you mean "circuitbreaker"?
3:2: timeout: unknown section; did you mean "timelimiter"?
4:2: instances: unknown section; indent it under a section such as retry
5:2: retryAspectOrder: unknown section; move it under retry
6:2: zzz: unknown section; want one of cache, retry, …`},
		{name: "key of a section", yaml: "resil.retry:\n instance: {a: {}}\n maxAttempts: 2\n default: {maxAttempts: 2}\n bulkhead: {}\n metrics: {maxAttempts: 2}\n config: {default: {}}",
			wantErr: `2:2: instance: unknown key under retry; did you mean "instances"?
3:2: maxAttempts: unknown key under retry; move it under configs.default or instances.<name>
4:2: default: unknown key under retry; move it under configs
5:2: bulkhead: unknown key under retry; it is a section, so indent it like retry
6:2: metrics: unknown key under retry; move it under instances
7:2: config: unknown key under retry; did you mean "configs"?`},
		{name: "key of an entry", yaml: retry + "max-atempts: 2\n name: a\n b: {maxAttempts: 2}\n retryAspectOrder: 1\n retryException: [x]",
			wantErr: `2:2: max-atempts: not a setting of retry; did you mean "maxAttempts"?
3:2: name: only an annotation can set it; move it to the //resil:retry line
4:2: b: not a setting of retry; if it is a name, indent it like the other names
5:2: retryAspectOrder: not a setting of retry; move it directly under retry
6:2: retryException: not a setting of retry; did you mean "retryExceptions"?`},
		{name: "instances inside configs", yaml: "resil.retry.configs:\n instances:\n  a: {maxAttempts: 2}", wantErr: "2:2: instances: it is no name; move it directly under retry"},
		{name: "setting without a name", yaml: "resil.retry.instances:\n a:\n maxAttempts: 2", wantErr: "3:2: maxAttempts: a setting needs a name above it; put it under instances.<name>"},
		{name: "list of instances", yaml: "resil.retry.instances:\n - a: {}", wantErr: "1:1: instances: want names under it, not a list; remove the dashes"},
		{name: "no space after a colon", yaml: retry + "maxAttempts:2", wantErr: `1:1: a: want settings under it, each followed by a colon and a space, not the value "maxAttempts:2"`},
		{name: "values", yaml: retry + "maxAttempts: 0\n waitDuration: soon\n failAfterMaxAttempts: maybe\n resultPredicate: [a, b]\n retryErrors: {a: b}\n budget: [1]\n maxRetryAttempts: x",
			wantErr: `2:2: maxAttempts: 0 is out of range: want 1 to 2147483647
3:2: waitDuration: "soon" is not a duration…
4:2: failAfterMaxAttempts: "maybe" is not true or false
5:2: resultPredicate: takes one function, not 2
6:16: retryErrors: want a list of names…
7:11: budget: want one value on the key's own line, as in "budget: 1"
8:2: maxRetryAttempts: "x" is not a whole number`},
		{name: "octal with an underscore", yaml: tries("0_10"), wantErr: "1:1: maxAttempts: 0_10 is octal to Spring…"},
		{name: "octal", yaml: "n: 0100\n" + retry + "maxAttempts: 010\n waitDuration: ${n}",
			wantErr: "3:2: maxAttempts: 010 is octal to Spring, which reads it as 8; write 8 or 10, or quote it\n4:2: waitDuration: ${n}: 0100 is octal…"},
		{name: "repeated key", yaml: "resil.retry.instances:\n a: {}\n a: {}", wantErr: "3:2: a: the key is already on line 2; join the two, or rename one"},
		{name: "two spellings", yaml: retry + "maxAttempts: 2\n max-attempts: 3", wantErr: "3:2: max-attempts: already set at 2:2; keep one of the two"},
		{name: "merge of a scalar", yaml: retry + "<<: shared", wantErr: "2:2: <<: not a setting of retry…"},
		{name: "missing base", yaml: "resil.retry:\n configs: {shared: {}, b: {baseConfig: sharde}}\n instances: {a.baseConfig: b, c.baseConfig: b, d.baseConfig: default}",
			wantErr: `2:28: baseConfig: there is no "sharde" under configs; did you mean "shared"?`},
		{name: "cycle", yaml: "resil.retry:\n configs:\n  a.baseConfig: b\n  b.baseConfig: a\n  c.baseConfig: b\n instances.i.baseConfig: c",
			wantErr: "3:3: baseConfig: the entries form a cycle: a -> b -> a; remove one of the links"},
		{name: "conflicts", yaml: "resil:\n circuitbreaker: {configs.t.enableExponentialBackoff: true, instances.a: {baseConfig: t, enableRandomizedWait: true}}\n" +
			" thread-pool-bulkhead.instances.a: {coreThreadPoolSize: 4, maxThreadPoolSize: 2}",
			wantErr: "2:90: enableRandomizedWait cannot be combined…\n3:37: coreThreadPoolSize 4 is above maxThreadPoolSize 2"},
		{name: "equal orders", yaml: "resil.retry.retryAspectOrder: 1\nresil.circuitbreaker.circuitBreakerAspectOrder: 1",
			wantErr: "2:1: circuitBreakerAspectOrder: 1 is also the order of retry; give the outer one a smaller number"},
		{name: "order equal to a default", yaml: "resil.retry.retryAspectOrder: 2147483646", wantErr: "1:1: retryAspectOrder: 2147483646 is also the order of bulkhead…"},
		{name: "misplaced orders", yaml: "resil.thread-pool-bulkhead.bulkheadAspectOrder: 1\nresil.cache.cacheAspectOrder: 1\nresil.retry.aspectOrder: 1",
			wantErr: "1:1: …move it directly under bulkhead\n2:1: …have an aspect order\n3:1: …did you mean \"retryAspectOrder\"?"},
		{name: "properties file", yaml: "resilience4j.retry.instances.a.maxAttempts=3", wantErr: "1:1: want YAML keys such as…"},
		{name: "tab", yaml: "resil:\n\tretry: {}", wantErr: "2: invalid YAML: …; indent with spaces, not tabs"},
		{name: "Maven placeholder", yaml: "info:\n  version: @project.version@", wantErr: "2: invalid YAML: …; put @project.version@ in quotes, or load the file that Maven has filtered"},
		{name: "Markdown fence", yaml: "```yaml\nresil: {}\n```", wantErr: "1: invalid YAML: …; remove the Markdown fence"},
		{name: "no-break space after a colon", yaml: retry + "budget:\u00a05\n maxAttempts: 2", wantErr: "3: invalid YAML: …; line 2 has a no-break space (U+00A0), which YAML does not take for a space"},
		{name: "no-break space as indentation", yaml: "resil:\n\u00a0retry: {}\nresil.retry.instances:\n \u00a0a: {}\nother:\n\u00a0key: 1",
			wantErr: `2:1: "\u00a0retry": the line is indented with something other than plain spaces; retype them` + "\n4:2: …retype them"},
		{name: "Latin-1", yaml: "# caf\xe9 au lait\n", wantErr: " invalid YAML: …; save the file as UTF-8"},
	})
}

func TestLimits(t *testing.T) {
	aliases, placeholders, many := "a0: &a0 [x, x]\n", "p0: x\n", "resil.retry.instances:\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		placeholders += fmt.Sprintf("p%d: ${p%d}${p%[2]d}%s\n", i+1, i, strings.Repeat("x", 2000))
	}
	first := func(count int) string {
		var names strings.Builder
		for i := range count {
			fmt.Fprintf(&names, "i%d,", i)
		}
		return names.String()
	}
	for i := range 300 {
		many += fmt.Sprintf(" i%d.baseConfig: nothing\n", i)
	}
	runCases(t, []loadCase{
		{name: "size", yaml: strings.Repeat("#", 32<<20+1), wantErr: " the files are larger than the limit of 32 MiB"},
		{name: "items", yaml: "a: [" + strings.Repeat("1,", 400_000) + "]", wantErr: " there are more keys, list items, anchors and comments than the limit of 400000"},
		{name: "items on lines", yaml: "a:\n" + strings.Repeat("-\n", 400_000), wantErr: "…than the limit of 400000"},
		{name: "properties", files: map[string]string{"application.properties": strings.Repeat("a\r", 400_001)}, wantErr: "…than the limit of 400000"},
		{name: "instances", yaml: "resil.retry.instances: {" + first(50_005) + "}", wantErr: "1:…than the limit of 50000 instances, templates, keys and scopes"},
		{name: "keys through an alias", yaml: "k: &k {" + first(400) + "}\nr: &r {keys: *k}\nresil.retry.instances: {" + strings.ReplaceAll(first(200), ",", ": *r,") + "}",
			wantErr: "1:…than the limit of 50000 instances, templates, keys and scopes"},
		{name: "combinations of two instances", yaml: "k: &k {" + first(250) + "}\nresil.retry.instances: {a: &a {keys: *k, scopes: *k}, b: *a}",
			wantErr: "2:…b: 250 keys and 250 scopes take the configuration past the limit of 100000 combinations"},
		{name: "nesting", yaml: "a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), wantErr: "1:…deeper than the limit of 100 levels"},
		{name: "nesting by dots", yaml: "resil" + strings.Repeat(".a", 200) + ": 1", wantErr: "1:1: …deeper than the limit of 100 levels"},
		{name: "aliases", yaml: aliases, wantErr: "…with aliases written out, there are more keys, list items, anchors and comments than the limit of 400000"},
		{name: "alias in its anchor", yaml: "resil: &a {<<: *a}", wantErr: "1:16: the alias *a stands inside its own anchor"},
		{name: "placeholders", yaml: placeholders + tries("${p40}"), wantErr: "…with placeholders filled in, a key or a value is longer than the limit of 1 MiB"},
		{name: "placeholders that give nothing", yaml: strings.ReplaceAll(placeholders, "x", "${none:}") + tries("${p40}"), env: []string{"none="}, wantErr: "…placeholders expand to more than the limit of 64 MiB"},
		{name: "lists from placeholders", yaml: "l: " + first(2500) + "\nresil.retry.instances: {" + strings.ReplaceAll(first(200), ",", ".retryErrors: '${l}',") + "}",
			wantErr: "2:…with placeholders filled in, there are more keys, list items, anchors and comments than the limit of 400000"},
		{name: "size of two files", yaml: strings.Repeat("\n", 17<<20), files: map[string]string{"application.properties": strings.Repeat("#", 17<<20)}, wantErr: "…larger than the limit of 32 MiB"},
		{name: "items of two files", yaml: "#" + strings.Repeat(",", 200_001), files: map[string]string{"application.properties": "#" + strings.Repeat(",", 200_001)}, wantErr: "…than the limit of 400000"},
		{name: "pairs in a list", yaml: "a: [" + strings.Repeat(`"a":b,`, 200_000) + "]", wantErr: "…than the limit of 400000"},
		{name: "comments", yaml: strings.Repeat("#\na: 1\n", 200_001), wantErr: "…than the limit of 400000"},
		{name: "long value", yaml: "a: " + strings.Repeat("x", 1<<20+1), wantErr: "1:4: a key or a value is longer than the limit of 1 MiB"},
		{name: "long property", files: map[string]string{"application.properties": strings.Repeat("x", 1<<20+1)}, wantErr: "…longer than the limit of 1 MiB"},
		{name: "long tag", yaml: "%TAG ! " + strings.Repeat("x", 64) + "\n---\na: !b 1", wantErr: "…longer than the limit of 63 characters"},
		{name: "documents", yaml: strings.Repeat("---\n", 20_001), wantErr: " there are more documents than the limit of 20000"},
		{name: "imports", yaml: "spring.config.import: optional:" + strings.Repeat("a/;", 1001), wantErr: "1:1: spring.config.import: there are more imports than the limit of 1000"},
		{name: "imports in each profile", yaml: "spring.profiles.active: " + first(60) + "\nspring.config.import: optional:" + strings.ReplaceAll(first(100), ",", "/;"),
			wantErr: "…imports and profiles stand for more files than the limit of 20000"},
		{name: "nested placeholders", yaml: tries(strings.Repeat("${a:", 200) + strings.Repeat("}", 200)), wantErr: "…deeper than the limit of 100 levels"},
		{name: "problems", yaml: many, wantErr: strings.Repeat("…remove this key\n", 200) + "stopped after 200 problems"},
	})
}
