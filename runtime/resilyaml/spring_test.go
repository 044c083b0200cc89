package resilyaml_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

func with(options ...resilyaml.Option) []resilyaml.Option { return options }

func TestPlaceholders(t *testing.T) {
	runCases(t, []loadCase{
		{name: "default", yaml: tries("${N:2}"), want: attempts(2)},
		{name: "variable", yaml: tries("${N:2}"), env: []string{"N=3"}, want: attempts(3)},
		{name: "empty default", yaml: tries("${N:}"), want: "retry a"},
		{name: "nested", yaml: tries("${N:${${WHICH}:2}}1"), env: []string{"WHICH=M", "M=4"}, want: attempts(41)},
		{name: "property", yaml: "app: {maxTries: '${app.n[1]}', n: [1, 5]}\n" + tries("${app.max-tries:2}"), want: attempts(5)},
		{name: "variable over property", yaml: "app.max-tries: 5\n" + tries("${app.max-tries}"), env: []string{"APP_MAXTRIES=6"}, want: attempts(6)},
		{name: "property of a profile", yaml: "n: 1\n" + tries("${n}") + "---\nspring.profiles: p\nn: 2\n---\nspring.profiles: q\nn: 3",
			options: with(resilyaml.WithProfiles("p")), want: attempts(2)},
		{name: "list", yaml: "resil.retry.instances.a.retryErrors: [a, '${MORE}']", env: []string{"MORE=b,c"}, want: "retry a retryErrors=a,b,c"},
		{name: "overridden, so not needed", yaml: tries("${N}") + "---\n" + tries(2), want: attempts(2)},
		{name: "variable named like its property", yaml: "tries: ${TRIES:4}\n" + tries("${tries}"), want: attempts(4)},
		{name: "variable named like another property", yaml: "max-tries: 7\n" + tries("${MAX_TRIES:4}"), env: []string{"MAX_TRIES=5"}, want: attempts(5)},
		{name: "default that agrees with such a key", yaml: "max-tries: 4\n" + tries("${MAX_TRIES:4}"), want: attempts(4)},
		{name: "camel case finds its own spelling", yaml: "app.maxTries: 5\n" + tries("${app.maxTries:2}") + "---\napp.max-tries: 7", want: attempts(5)},
		{name: "without a default, any spelling will do", yaml: "app.max-tries: 7\n" + tries("${app.maxTries}"), want: attempts(7)},
		{name: "broken JSON", yaml: tries(2), env: []string{`SPRING_APPLICATION_JSON={"n": 9,}`}, wantErr: "$SPRING_APPLICATION_JSON: want a JSON object: …"},
		{name: "unset", yaml: tries("${N}"), wantErr: "1:1: maxAttempts: ${N} is neither in the environment nor in the file; set it, or give a default as in ${N:value}"},
		{name: "unclosed", yaml: tries("${N:2"), wantErr: `1:1: maxAttempts: "${N:2" lacks its closing brace`},
		{name: "cycle", yaml: "a: ${b}\nb: ${a}\n" + tries("${a}"), wantErr: "3:1: maxAttempts: ${a} refers to itself"},
	})
}

func TestProfiles(t *testing.T) {
	on := func(expression string, n int) string {
		return "---\nspring.config.activate.on-profile: " + expression + "\n" + tries(n)
	}
	stages := tries(1) + on("dev", 2) + "---\nspring:\n  profiles: prod\n" + tries(3)
	prod := []string{"SPRING_PROFILES_ACTIVE=prod"}
	runCases(t, []loadCase{
		{name: "none", yaml: stages, want: attempts(1)},
		{name: "by the file", yaml: "spring.profiles.active: dev\n" + stages, want: attempts(2)},
		{name: "by a later document", yaml: stages + "---\nspring: {profiles: {active: [dev]}}", want: attempts(2)},
		{name: "by a placeholder", yaml: "spring.profiles.active: ${STAGE:dev}\n" + stages, env: []string{"STAGE=prod"}, want: attempts(3)},
		{name: "variable over file", yaml: "spring.profiles.active: ${UNSET}\n" + stages, env: prod, want: attempts(3)},
		{name: "option over variable", yaml: stages, env: prod, options: with(resilyaml.WithProfiles("dev")), want: attempts(2)},
		{name: "option with no names", yaml: stages, env: prod, options: with(resilyaml.WithProfiles()), want: attempts(1)},
		{name: "documents keep their order", yaml: stages, env: []string{"SPRING_PROFILES_ACTIVE=prod, dev"}, want: attempts(3)},
		{name: "default", yaml: stages + on("default", 4), want: attempts(4)},
		{name: "default gives way", yaml: stages + on("default", 4), env: prod, want: attempts(3)},
		{name: "default renamed", yaml: "spring.profiles.default: dev\n" + stages, want: attempts(2)},
		{name: "include", yaml: "spring.profiles.include: x\n" + stages + on("x & prod", 4), env: prod, want: attempts(4)},
		{name: "include by a profile", yaml: stages + "spring.profiles.include: x\n" + on("x", 4), env: prod, want: attempts(4)},
		{name: "group", yaml: "spring.profiles.group: {prod: [x], x: 'y, prod'}\n" + stages + on("y", 4), env: prod, want: attempts(4)},
		{name: "expressions", yaml: on("'!dev & (a | prod)'", 4) + on("'!prod'", 5) + on("prod & a", 6), env: prod, want: attempts(4)},
		{name: "any of a list", yaml: on("[a, 'b,prod']", 4), env: prod, want: attempts(4)},
		{name: "bad expression", yaml: on("a & b | c", 4), wantErr: `2:1: spring.config.activate.on-profile: "a & b | c": want a profile expression…`},
		{name: "inactive documents are not judged", yaml: tries(1) + on("prod", 0), want: attempts(1)},
		{name: "off the platform", yaml: tries(1) + "---\nspring.config.activate.on-cloud-platform: kubernetes\n" + tries(2), want: attempts(1)},
		{name: "on the platform", yaml: tries(1) + "---\nspring.config.activate.on-cloud-platform: kubernetes\n" + tries(2),
			env: []string{"KUBERNETES_SERVICE_HOST=h", "KUBERNETES_SERVICE_PORT=1"}, want: attempts(2)},
		{name: "files of profiles", yaml: "spring.profiles.active: b,a\n" + tries(1),
			files: map[string]string{"application-a.yaml": tries(2), "application-b.yml": tries(3), "application-c.yml": tries(4)}, want: attempts(2)},
		{name: "a profile is no path", yaml: tries(1), files: map[string]string{"application-a/b.yml": tries(2)},
			options: with(resilyaml.WithProfiles("a/b")), want: attempts(1)},
	})
}

func TestLayersAndImports(t *testing.T) {
	const base = "resil.retry.instances.a: {max-attempts: 1, waitDuration: 1s, retryExceptions: [a, b], budget: 5}\n"
	runCases(t, []loadCase{
		{name: "key by key", yaml: base, options: with(resilyaml.WithFiles("b.yml", "c.yml")),
			files: map[string]string{"b.yml": tries(2) + "resil.retry.backends.a: {retryErrors: [c], budget: }", "c.yml": tries(3)},
			want:  "retry a maxAttempts=3 retryErrors=c waitDuration=1s"},
		{name: "base in another file", yaml: "resil.retry.instances.a.baseConfig: t", files: map[string]string{"b.yml": "resil.retry.configs.t: {}"},
			options: with(resilyaml.WithFiles("b.yml")), want: "retry a baseConfig=t\nretry configs/t"},
		{name: "missing layer", options: with(resilyaml.WithFiles("b.yml")), wantErr: "open b.yml: file does not exist"},
		{name: "import wins", yaml: "spring.config.import: classpath:/conf/r.yml\n" + tries(1), files: map[string]string{"conf/r.yml": tries(2)}, want: attempts(2)},
		{name: "imports are relative, and made once", yaml: "dir: conf\nspring.config.import: ['optional:file:none.yml', '${dir}/r.yml', 'vault://x.yml', 'optional:file:.env[.properties]']",
			files: map[string]string{"conf/r.yml": "spring.config.import: s[.yml]", "conf/s": "spring.config.import: r.yml\n" + tries(2)}, want: attempts(2)},
		{name: "import chooses the profile", yaml: "spring.config.import: r.yml",
			files: map[string]string{"r.yml": "spring.profiles.active: p", "r-p.yml": tries(2)}, want: attempts(2)},
		{name: "missing import", yaml: "spring.config.import: classpath:r.yml", wantErr: "1:1: spring.config.import: classpath:r.yml: open r.yml: file does not exist"},
	})
}

func TestLaterSourceWins(t *testing.T) {
	const breaker = "resil.circuitbreaker.instances.a: "
	const current, older = breaker + "{slidingWindowType: TIME_BASED, slidingWindowSize: 60}\n", breaker + "{ringBufferSizeInClosedState: 5}\n"
	runCases(t, []loadCase{
		{name: "older key", yaml: current + "---\n" + older, want: "circuitbreaker a minimumNumberOfCalls=5 slidingWindowSize=5 slidingWindowType=COUNT_BASED"},
		{name: "current key", yaml: older + "---\n" + current, want: "circuitbreaker a minimumNumberOfCalls=5 slidingWindowSize=60 slidingWindowType=TIME_BASED"},
		{name: "empty value", yaml: tries(2) + "---\n" + tries(""), want: "retry a"},
		{name: "imported folder", yaml: "spring.config.import: ['file:./conf/', 'optional:none/', 'configtree:/etc/']\n" + tries(1),
			files: map[string]string{"conf/application.yml": tries(2), "etc/application.yml": tries(3)}, want: attempts(2)},
		{name: "group of imports", yaml: "spring.config.import: a.yml;b.yml", files: map[string]string{"a.yml": tries(1), "b.yml": tries(2)}, want: attempts(2)},
	})
}

func TestParseReadsNoFile(t *testing.T) {
	_, err := resilyaml.Parse([]byte("spring.config.import: [optional:testdata/mistakes.yml, testdata/inheritance.yml]"))
	checkError(t, err, "config:1:56: spring.config.import: testdata/inheritance.yml: …use Load, or give WithFS")
}

func TestOverrides(t *testing.T) {
	const file = "resilience4j.retry.instances:\n backendA: {maxAttempts: 1, retryExceptions: [a]}"
	const backend = "RESILIENCE4J_RETRY_INSTANCES_BACKENDA_"
	runCases(t, []loadCase{
		{name: "Spring's spelling", yaml: file, env: []string{backend + "MAXATTEMPTS=2"}, want: "retry backendA maxAttempts=2 retryErrors=a"},
		{name: "underscores for dashes", yaml: "resil.thread-pool-bulkhead.instances.a-b.C: {}", env: []string{"RESIL_THREAD_POOL_BULKHEAD_INSTANCES_A_B_C_QUEUE_CAPACITY=2"},
			want: "thread-pool-bulkhead a-b.C queueCapacity=2"},
		{name: "dotted name", yaml: file, env: []string{"resilience4j.retry.instances.backendA.max-attempts=2"}, want: "retry backendA maxAttempts=2 retryErrors=a"},
		{name: "list", yaml: file, env: []string{backend + "RETRYEXCEPTIONS=b,c"}, want: "retry backendA maxAttempts=1 retryErrors=b,c"},
		{name: "list by index", yaml: file, env: []string{backend + "RETRYEXCEPTIONS_0_=b", backend + "RETRYEXCEPTIONS_1=c"}, want: "retry backendA maxAttempts=1 retryErrors=b,c"},
		{name: "the rest of a section", env: []string{"RESIL_RETRY_CONFIGS_DEFAULT_MAXRETRYATTEMPTS=2", "RESIL_RETRY_RETRY_ASPECT_ORDER=3", "RESIL_RETRY_TAGS_ZONE=eu"},
			want: "retry configs/default maxAttempts=2\nretry order 3\nretry tag zone=eu"},
		{name: "variables of others", env: []string{"RESIL_PORT=1", "RESIL_CACHE_SERVICE_HOST=h", "RESILIENCE4J_VERSION=2", "RESILIENCE4J_RETRY_MAX=1"}},
		{name: "variable of a placeholder", yaml: tries("${RESIL_RETRY_INSTANCES_A_TRIES}"), env: []string{"RESIL_RETRY_INSTANCES_A_TRIES=2"}, want: attempts(2)},
		{name: "mistakes", yaml: file, env: []string{backend + "MAXATEMPTS=2", backend + "MAXATTEMPTS=x", "RESIL_RETYR_INSTANCES_A_MAXATTEMPTS=1"},
			wantErr: "$" + backend + `MAXATEMPTS: MAXATEMPTS: not a setting of retry; did you mean "maxAttempts"?
$` + backend + `MAXATTEMPTS: maxAttempts: "x" is not a whole number
$RESIL_RETYR_INSTANCES_A_MAXATTEMPTS: RETYR: unknown section; did you mean "retry"?`},
		{name: "no group", yaml: file,
			env: []string{"RESIL_RETRY_INSTANCE_BACKENDA_MAXATTEMPTS=2", "RESIL_RETRY_BACKENDA_MAX_ATTEMPTS=2", "RESIL_THREAD_POOL_BULKHEAD_QUEUECAPACITY=2"},
			wantErr: `$RESIL_RETRY_BACKENDA_MAX_ATTEMPTS: want INSTANCES_<name> or CONFIGS_DEFAULT between RETRY and the setting
$RESIL_RETRY_INSTANCE_BACKENDA_MAXATTEMPTS: …between RETRY and the setting
$RESIL_THREAD_POOL_BULKHEAD_QUEUECAPACITY: …between THREAD_POOL_BULKHEAD and the setting`},
		{name: "variable of a placeholder that is not in force", yaml: tries(2) + "---\nspring.profiles: prod\n" + tries("${RESIL_RETRY_MAX_ATTEMPTS:3}"),
			env: []string{"RESIL_RETRY_MAX_ATTEMPTS=4"}, want: attempts(2)},
		{name: "empty variables", yaml: file, env: []string{backend + "MAXATTEMPTS=", backend + "RETRYEXCEPTIONS= "}, want: "retry backendA maxAttempts=1 retryErrors=a"},
		{name: "older key", yaml: file, env: []string{backend + "MAXRETRYATTEMPTS=2"}, want: "retry backendA maxAttempts=2 retryErrors=a"},
		{name: "ambiguous name", yaml: "resil.retry.instances: {a-b: {}, a_b: {}}", env: []string{"RESIL_RETRY_INSTANCES_AB_MAXATTEMPTS=2"},
			wantErr: `$RESIL_RETRY_INSTANCES_AB_MAXATTEMPTS: AB could mean any of ["a-b" "a_b"]…`},
	})
}

func TestOverrideReachesAnInstanceThatOnlyAnAnnotationNames(t *testing.T) {
	cfg, err := resilyaml.Parse(nil, resilyaml.WithEnv("RESIL_RETRY_INSTANCES_ORDERS_STOCK_GET_MAXATTEMPTS=7"))
	if err != nil {
		t.Fatal(err)
	}
	values, err := (*settings.Config)(cfg).Resolve(settings.Retry, "orders.Stock.Get", nil)
	if err != nil || values.Int("maxAttempts") != 7 {
		t.Errorf("got %d attempts and error %v, want 7", values.Int("maxAttempts"), err)
	}
}

func TestNoOptionsMeansTheDiskAndTheProcessEnvironment(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "application.yml"), "spring.config.import: classpath:more.yml\n"+tries(1))
	writeFile(t, filepath.Join(dir, "more.yml"), "resil.retry.instances.a.budget: 5")
	writeFile(t, filepath.Join(dir, "application-prod.yml"), tries("${TRIES}"))
	for _, variable := range []string{"SPRING_PROFILES_ACTIVE=prod", "TRIES=2", "RESILIENCE4J_RETRY_INSTANCES_A_WAITDURATION=1s"} {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	cfg, err := resilyaml.Load(filepath.Join(dir, "application.yml"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := describe(cfg), "retry a budget=5 maxAttempts=2 waitDuration=1s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKeyInAnotherSpellingBeatsADefaultAndIsLogged(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	runCases(t, []loadCase{{yaml: "app.max-tries: 7\n" + tries("${app.maxTries:4}"), want: attempts(7)}})
	if text := logged.String(); strings.Count(text, "placeholder=app.maxTries at=application.yml:1:1") != 1 {
		t.Errorf("logged:\n%s", text)
	}
}
