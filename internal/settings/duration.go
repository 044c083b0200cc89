package settings

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

const day = 24 * time.Hour

// MaxDuration bounds every duration, so that a clock reading plus two durations cannot overflow.
const MaxDuration = 36500 * day

var durationForms = sync.OnceValue(func() (forms struct{ bare, days, iso *regexp.Regexp }) {
	const number = `(\d+(?:\.\d+)?)`
	forms.bare = regexp.MustCompile(`^\d+(?:_\d+)*$`)
	forms.days = regexp.MustCompile(`^` + number + `d(\d.*)?$`)
	forms.iso = regexp.MustCompile(`^p(?:` + number + `d)?(?:t((?:\d+h)?(?:\d+m)?(?:\d+(?:[.,]\d+)?s)?))?$`)
	return forms
})

var spaceBeforeUnit = strings.NewReplacer(" n", "n", " u", "u", " m", "m", " s", "s", " h", "h", " d", "d")

// ParseDuration reads bare milliseconds ("500"), Go's spelling with days added ("1m30s", "2d"),
// or ISO-8601 ("PT1.5S"), in either case.
func ParseDuration(text string) (time.Duration, error) {
	forms := durationForms()
	rest, negative := strings.CutPrefix(strings.ToLower(text), "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	rest = spaceBeforeUnit.Replace(rest)
	days := ""
	if forms.bare.MatchString(rest) {
		rest = strings.ReplaceAll(rest, "_", "") + "ms"
	} else if m := forms.days.FindStringSubmatch(rest); m != nil {
		days, rest = m[1], m[2]
	} else if m := forms.iso.FindStringSubmatch(rest); m != nil {
		days, rest = m[1], strings.ReplaceAll(m[2], ",", ".")
	}
	if days != "" && rest == "" {
		rest = "0"
	}
	d, err := time.ParseDuration(rest)
	hours, daysErr := time.ParseDuration("0" + days + "h")
	signed := strings.ContainsAny(rest, "+-")
	if err != nil || daysErr != nil || signed || hours > MaxDuration/24 || d > MaxDuration-24*hours {
		return 0, fmt.Errorf("%q is not a duration of at most %s: write it like 500ms, 1.5s, 2m or PT2S",
			text, FormatDuration(MaxDuration))
	}
	d += 24 * hours
	if negative {
		d = -d
	}
	return d, nil
}

// FormatDuration spells d as a person would: "1m" rather than "1m0s".
func FormatDuration(d time.Duration) string {
	if d != 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return strings.Replace(text, "µ", "u", 1)
}
