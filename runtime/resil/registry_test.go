package resil_test

import (
	"fmt"
	"go/build"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func (r *rig) another(name string, policies ...resil.Policy) *rig {
	r.Helper()
	p, err := r.reg.Pipeline(name, policies...)
	r.wantErr(err, nil)
	return &rig{r.T, r.reg, p}
}

func TestInstancesArePerPipelineOrPerName(t *testing.T) {
	r := newRig(t, twitchy())
	r.play("f")
	r.another("own", twitchy()).play("s")
	r.wantErr(r.another("sharing", resil.UseCircuitBreaker("name=p")).ping(), resil.ErrCircuitOpen)
	wantSame(t, "breaker", r.breaker(), r.breaker())
}

func TestScopesShareSettingsAndNothingElse(t *testing.T) {
	r := newRig(t, twitchy())
	in := func(reg *resil.Registry) *rig { return rigOn(t, reg, resil.UseCircuitBreaker()) }
	in(r.reg.Scope("eu").Scope("replica")).play("f")
	in(r.reg.Scope("eu/replica")).wantState(resil.StateOpen)
	in(r.reg.Scope("eu")).wantState(resil.StateClosed)
	r.wantState(resil.StateClosed)
	wantSame(t, "the empty scope's breaker", in(r.reg.Scope("")).breaker(), r.breaker())
}

func TestOneNameHasOneValue(t *testing.T) {
	r := newRig(t, resil.UseRetry("waitDuration=1000").Set("retryErrors", namedUnwell, namedAbsent), resil.UseBulkhead())
	r.another("equal", resil.UseRetry("name=p", "wait-duration=1s", "maxAttempts=7").Set("retryErrors", namedAbsent, namedUnwell))
	wantSame(t, "maxAttempts", r.snapshot(resil.KindRetry).Setting("maxAttempts"), "7")

	_, err := r.reg.Scope("other").Pipeline("q", resil.UseBulkhead("name=p", "maxConcurrentCalls=1"), resil.UseRetry("name=p", "waitDuration=2s"))
	wantMention(t, err, `"p"`, "waitDuration", "1s", "2s")
	wantSame(t, "limit after a failed pipeline", r.slots().MaxConcurrentCalls, 25)
	_, err = r.reg.Pipeline("q", resil.UseRetry("name=p").Set("retryErrors", namedUnwell))
	wantMention(t, err, `"p"`, "retryErrors")
}

func TestPackagesNeverShareANameByAccident(t *testing.T) {
	const name = "client.API.Get"
	reg := newRig(t).reg
	build := func(pkg string, policy resil.Policy) error {
		b := resil.NewBuilder(reg, pkg)
		b.Pipeline(name, policy)
		return b.Err()
	}
	for _, err := range []error{
		build("example.com/a/client", resil.UseRetry()),
		build("example.com/a/client", resil.UseRetry()),
		build("example.com/b/client", resil.UseRetry("name="+name)),
		build("example.com/b/client", resil.UseRetry().Inherited("example.com/a/client", name)),
	} {
		if err != nil {
			t.Error(err)
		}
	}
	wantMention(t, build("example.com/b/client", resil.UseRetry()), name, "example.com/a/client", "example.com/b/client")
}

func TestInitialStateAppliesWhoeverNamesTheBreakerFirst(t *testing.T) {
	r := newRig(t)
	early := r.breaker()
	rigOn(t, r.reg, resil.UseCircuitBreaker("initialState=FORCED_OPEN"))
	wantSame(t, "state", early.State(), resil.StateForcedOpen)

	r.wantErr(r.reloadYAML("resil.ratelimiter.configs.default.limitForPeriod: 100"), nil)
	limiter := r.limiter()
	rigOn(t, r.reg, resil.UseRateLimiter("limitForPeriod=1"))
	wantSame(t, "permits", limiter.Metrics().AvailablePermits, 1)
}

func TestMistakesInAPipelineAreNamed(t *testing.T) {
	onResult := resil.WithResultFunc("odd", func(n int) bool { return n%2 == 1 })
	for mention, policies := range map[string][]resil.Policy{
		`did you mean "maxAttempts"`: {resil.UseRetry("maxAtempts=2")},
		"key=value":                  {resil.UseRetry("maxAttempts")},
		"maxAttempts is set twice":   {resil.UseRetry("maxAttempts=2", "max-attempts=2")},
		"bulkhead is given twice":    {resil.UseBulkhead(), threadPool()},
		"takes no Go code":           {resil.UseRetry().Set("maxAttempts", namedUnwell)},
		"not an error":               {resil.UseRetry().Set("retryErrors", onResult)},
		"not a result predicate":     {resil.UseRetry().Set("resultPredicate", namedUnwell)},
		"no meaning in Go":           {resil.UseRetry("retryErrors=unknown")},
		"is nil":                     {resil.Ignore(resil.WithError("early", nil))},
		`"retyr"`:                    {resil.Order("retyr")},
		"order is given twice":       {resil.Order("retry"), resil.Order("timeout")},
		"zero Policy":                {{}},
		"result=plain":               {resil.UseRetry("result=live"), resil.UseTimeout("result=plain")},
		"enableExponentialBackoff":   {resil.UseRetry("exponentialBackoffMultiplier=2")},
		"above maxThreadPoolSize":    {threadPool("coreThreadPoolSize=3", "maxThreadPoolSize=2")},
	} {
		p, err := newRig(t).reg.Pipeline("orders", policies...)
		wantMention(t, err, mention, `"orders"`)
		wantSame(t, "pipeline", p, nil)
	}
}

func TestNilRegistryIsTheDefaultAndFollowsAFakeClock(t *testing.T) {
	var none *resil.Registry
	name := fmt.Sprint(t.Name(), len(resil.Default().Snapshots()))
	synctest.Test(t, func(t *testing.T) {
		r := (&rig{T: t, reg: none}).another(name, twitchy(), resil.UseTimeout(), resil.UseRateLimiter("limitForPeriod=1", "limitRefreshPeriod=3s"))
		r.play("s")
		r.wantAfter(4*time.Second, func() error { return r.do(untilDone) }, resil.ErrTimeout)
		cb, err := resil.Default().CircuitBreaker(name)
		r.wantErr(err, nil)
		wantSame(t, "state", cb.State(), resil.StateOpen)
		time.Sleep(pastOpenWait)
		r.play("s")
	})
}

func TestIdleRegistryRunsNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inBubble := func() int {
			synctest.Wait()
			stacks := make([]byte, 1<<20)
			return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "synctest bubble")
		}
		before := inBubble()
		r := newRig(t, resil.UseRetry(), twitchy("automaticTransitionFromOpenToHalfOpenEnabled=true"),
			resil.UseRateLimiter("limitForPeriod=1"), resil.UseTimeout("abandon=true"), threadPool())
		defer r.reg.Stream(1).Close()
		r.play("ssf")
		wantSame(t, "goroutines", inBubble(), before)
	})
}

func TestRuntimeImportsOnlyTheStandardLibrary(t *testing.T) {
	const module = "github.com/resilgen/resilgen/"
	seen := map[string]bool{}
	for next := []string{"runtime/resil", "runtime/resilhttp"}; len(next) > 0; next = next[1:] {
		pkg, err := build.ImportDir(filepath.Join("../..", next[0]), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			host, _, _ := strings.Cut(path, "/")
			if dir, ours := strings.CutPrefix(path, module); ours && !seen[dir] {
				seen[dir], next = true, append(next, dir)
			} else if !ours && strings.Contains(host, ".") {
				t.Errorf("%s imports %s", next[0], path)
			}
		}
	}
}
