package resilmetrics_test

import (
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilmetrics"
	"github.com/resilgen/resilgen/runtime/resilmetrics/metricstest"
)

func TestHostileTextGivesValidDistinctSeries(t *testing.T) {
	validName := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)
	seen, families := map[string]bool{}, map[*resilmetrics.Family]bool{}
	for in := range resilmetrics.Read(metricstest.Hostile(t), resilmetrics.Options{MaxKeys: 100}) {
		for i, l := range in.Labels {
			if !validName.MatchString(l.Name) || l.Value == "" || !utf8.ValidString(l.Value) || i > 0 && in.Labels[i-1].Name >= l.Name {
				t.Fatalf("bad label %q in %q", l, in.Labels)
			}
		}
		labels := fmt.Sprintf("%q", in.Labels)
		for _, s := range in.Samples {
			id := s.Family.Name + labels + s.Label.Value
			if seen[id] || slices.ContainsFunc(in.Labels, func(l resilmetrics.Label) bool { return l.Name == s.Label.Name }) {
				t.Fatalf("%s, or one of its labels, comes twice", id)
			}
			seen[id], families[s.Family] = true, true
		}
	}
	for i, f := range resilmetrics.Families() {
		if !families[f] || f.Index != i {
			t.Errorf("%s is never read, or has the wrong index", f.Name)
		}
	}
}

func TestTagsAndScopesAreLabels(t *testing.T) {
	reg := metricstest.Registry(t, map[string]string{"app.zone": "eu", "name": "mine", "1st": "yes", "none": ""})
	defer runtime.KeepAlive(metricstest.Pipeline(t, reg.Scope("replica"), "orders", resil.UseRetry())) // or its scope may be freed
	var got []resilmetrics.Label
	for in := range resilmetrics.Read(reg, resilmetrics.Options{}) {
		got = append(got, in.Labels...)
	}
	if want := "[{app_zone eu} {name orders} {scope replica} {tag_1st yes} {tag_name mine}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func keysOf(all map[string]float64, metric string) (keys []string) {
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if key, ok := strings.CutPrefix(id, metric+" "); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestKeysAreHiddenUnlessAskedForAndThenBounded(t *testing.T) {
	reg := metricstest.Registry(t, nil)
	p := metricstest.Pipeline(t, reg, "x", resil.UseCircuitBreaker("key=k", "consecutiveFailures=1"), resil.UseRateLimiter("key=k", "limitForPeriod=9", "limitRefreshPeriod=1h"))
	before := len(read(reg, 0))
	for i := range 500 {
		metricstest.Call(p, strconv.Itoa(i), nil)
	}
	metricstest.Call(p, "77", metricstest.ErrDown)

	for _, limit := range []int{0, -1} {
		if all := read(reg, limit); len(all) != before || all["keys circuitbreaker"] != 500 || all["circuitbreaker.state open"] != 1 {
			t.Errorf("%d series became %v", before, all)
		}
	}
	all := read(reg, 3)
	for _, metric := range []string{"circuitbreaker.key.failure.rate", "ratelimiter.key.available.permissions"} {
		if got := keysOf(all, metric); !slices.Equal(got, []string{"0", "1", "77"}) {
			t.Errorf("%s has the keys %v", metric, got)
		}
	}
	if all["circuitbreaker.key.state 77 open"] != 1 || all["circuitbreaker.key.state 0 closed"] != 1 {
		t.Errorf("got %v", all)
	}
}

func TestAddressesAreKeys(t *testing.T) {
	reg := metricstest.Registry(t, nil)
	ejectOne(t, reg)
	if all := read(reg, 1); all["balancer.key.state dead:1 open"] != 1 || len(keysOf(all, "balancer.key.failure.rate")) != 1 {
		t.Errorf("got %v", all)
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\xff")
	f.Add(`"a\xff"`)
	f.Fuzz(func(t *testing.T, s string) {
		text := resilmetrics.Text(s)
		back := text
		if text[0] == '"' {
			back, _ = strconv.Unquote(text)
		}
		if !utf8.ValidString(text) || back != s {
			t.Errorf("%q became %q", s, text)
		}
	})
}
