package settings

import (
	"reflect"
	"strings"
	"testing"
)

func TestTableIsSound(t *testing.T) {
	for _, p := range Policies() {
		for _, s := range p.Settings() {
			fail := func(problem string) { t.Errorf("%s.%s: %s", p.Section(), s.Key, problem) }
			for _, key := range append([]string{s.Key}, s.Aliases...) {
				if p.Lookup(key) != s || p.Older(key) != nil {
					fail(key + " is taken twice")
				}
			}
			if s.Type == 0 || !strings.HasSuffix(s.Help, ".") {
				fail("needs a type and a sentence of help")
			}
			if s.Type != Enum && s.Range() != "" && (s.Min >= s.Max || s.Type == Int && s.Max >= 1<<53) {
				fail("has unsound bounds")
			}
			if _, err := s.Parse(s.Default); s.Default != "" && err != nil {
				fail(err.Error())
			}
			if needed := p.Lookup(s.Needs); s.Needs != "" && (needed == nil || needed.Type != Bool) {
				fail("needs what is no switch")
			}
			if s.Drops != "" && p.Lookup(s.Drops) == nil {
				fail("drops an unknown key")
			}
		}
	}
}

func TestOlderKeysFitTheirSettings(t *testing.T) {
	for _, p := range Policies() {
		for _, older := range p.OlderKeys() {
			row, values := older.Setting(p), Values{}
			older.Apply(p, row.mustParse("5"), values)
			if len(values) != len(older.Sets)+len(older.Implies) || p.Older(strings.ToUpper(older.Key)) == nil {
				t.Errorf("%s gives %v", older.Key, values)
			}
			for _, key := range older.Sets {
				if s := p.Lookup(key); s.Key != key || s.Type != row.Type || s.Range() != row.Range() {
					t.Errorf("%s does not fit %s", older.Key, key)
				}
			}
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		policy          Policy
		key, text, want string
	}{
		{Retry, "max-attempts", " 05 ", "5"},
		{Retry, "MAX_ATTEMPTS", "1_000", "1000"},
		{Retry, "maxAttempts", "3.0", "3"},
		{Retry, "maxAttempts", "2.5", `maxAttempts: "2.5" is not a whole number`},
		{Retry, "maxAttempts", "0", "maxAttempts: 0 is out of range: want 1 to 2147483647"},
		{Retry, "budgetFloor", "-0", "0"},
		{Retry, "waitDuration", "PT1M", "1m"},
		{Retry, "waitDuration", "-1", "waitDuration: -1 is out of range: want 0s to 36500d"},
		{Retry, "randomizedWaitFactor", "1", "randomizedWaitFactor: 1 is out of range: want 0 to below 1"},
		{Retry, "randomizedWaitFactor", "NaN", `randomizedWaitFactor: "NaN" is not a number`},
		{Retry, "exponentialBackoffMultiplier", "0", "exponentialBackoffMultiplier: 0 is out of range: want above 0 to 1000000"},
		{Retry, "enableRandomizedWait", "On", "true"},
		{Retry, "retryExceptions", "b, a,,b", "a,b"},
		{Retry, "resultPredicate", "a,b", "resultPredicate: takes one function, not 2"},
		{CircuitBreaker, "failureRateThreshold", "62.50 %", "62.5"},
		{CircuitBreaker, "failureRateThreshold", "0.5", "failureRateThreshold: 0.5 is out of range: want 1 to 100 (it is a percentage: write 50 for a half)"},
		{CircuitBreaker, "slidingWindowType", "timeBased", "TIME_BASED"},
		{CircuitBreaker, "slidingWindowType", "time", `slidingWindowType: "time" is not one of COUNT_BASED, TIME_BASED; did you mean "TIME_BASED"?`},
	} {
		v, err := c.policy.Lookup(c.key).Parse(c.text)
		if err != nil {
			v.Text = err.Error()
		}
		if v.Text != c.want {
			t.Errorf("%s=%s: got %s, want %s", c.key, c.text, v.Text, c.want)
		}
	}
}

// Generated code carries values as their canonical text, so that text must read back the same.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"", "1", "-0", "0.25", "1e3", "50%", "1.5s", "yes", "half-open", "b, a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range Policies() {
			for _, s := range p.Settings() {
				v, err := s.Parse(text)
				if err != nil {
					if !strings.HasPrefix(err.Error(), s.Key+": ") {
						t.Fatalf("%v does not start with %s", err, s.Key)
					}
				} else if again, err := s.Parse(v.Text); err != nil || !reflect.DeepEqual(again, v) {
					t.Fatalf("%s: %+v reads back as %+v, %v", s.Key, v, again, err)
				}
			}
		}
	})
}
