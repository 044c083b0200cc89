package suggest

import (
	"strings"
	"testing"
)

func TestClosest(t *testing.T) {
	keys := []string{"retry", "timeout", "maxAttempts", "waitDuration", "waitDurationInOpenState", "ttl"}
	for word, want := range map[string]string{
		"retyr":                     "retry",
		"RETRY":                     "retry",
		"maxAtempts":                "maxAttempts",
		"attempts":                  "maxAttempts",
		"wait":                      "waitDuration",
		"waitDurationInOpenStateMs": "waitDurationInOpenState",
		"tll":                       "ttl",
		"x":                         "",
		"bulkhead":                  "",
		"":                          "",
		strings.Repeat("retry", 50): "",
	} {
		if got := Closest(word, keys); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestAnotherClassIsNoSlip(t *testing.T) {
	classes := []string{"Exception", "java.lang.RuntimeException", "java.io.IOException"}
	for word, want := range map[string]string{
		"com.acme.BusinessException":         "",
		"BusinessException":                  "",
		"java.lang.IllegalArgumentException": "",
		"java.net.IOException":               "java.io.IOException",
	} {
		if got := Closest(word, classes); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestHint(t *testing.T) {
	if got, want := Hint("retyr", []string{"retry"}), `; did you mean "retry"?`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Hint("retyr", nil); got != "" {
		t.Errorf("got %q with no candidates", got)
	}
}

func TestDistance(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{{"", "", 0}, {"", "abc", 3}, {"abc", "abc", 0}, {"abc", "acb", 1}, {"abcd", "badc", 2}, {"kitten", "sitting", 3}} {
		if got, back := distance(c.a, c.b), distance(c.b, c.a); got != c.want || back != c.want {
			t.Errorf("between %q and %q: %d and %d, want %d", c.a, c.b, got, back, c.want)
		}
	}
}
