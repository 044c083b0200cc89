package settings

import (
	"strings"
	"sync"
)

const (
	// PresetKey is the setting by which an instance starts from Protect's values.
	PresetKey = "preset"
	// Protect names the one preset, and the directive that stands for all its parts.
	Protect = "protect"

	// OnlyIfKey is the retry's setting that limits which attempts it repeats.
	OnlyIfKey = "onlyIf"
	// NeverSent is the value that keeps a write from being sent twice. It takes the callee to make one request.
	NeverSent = "neverSent"
	// Refused is stricter. It is for a write whose callee may have done anything before it failed to connect.
	Refused = "refused"
)

// protectValues is the one place that has the preset's values. Wrappers name the preset, and do not spell them.
// The simulator's tests judge them, and docs/choosing-numbers.md gives the reasons. No call counts as slow,
// since some methods have no timeout because they are meant to last.
var protectValues = [NumSections]string{
	Retry: `maxAttempts=3 waitDuration=100ms enableExponentialBackoff=true exponentialBackoffMultiplier=2
		enableRandomizedWait=true budget=10`,
	CircuitBreaker: `slidingWindowType=TIME_BASED slidingWindowSize=15 minimumNumberOfCalls=10
		waitDurationInOpenState=1s permittedNumberOfCallsInHalfOpenState=1 slowCallDurationThreshold=365d`,
	TimeLimiter: `timeoutDuration=10s`,
	Bulkhead:    `maxConcurrentCalls=1000`,
}

// ProtectParts returns the policies that Protect stands for, outermost first.
func ProtectParts() []Policy {
	var parts []Policy
	for _, p := range Policies() {
		if protectValues[p] != "" {
			parts = append(parts, p)
		}
	}
	return parts
}

var preset = sync.OnceValue(func() (values [NumSections]Values) {
	for _, p := range ProtectParts() {
		values[p] = Values{}
		for pair := range strings.FieldsSeq(protectValues[p]) {
			key, text, _ := strings.Cut(pair, "=")
			values[p][key] = p.Lookup(key).mustParse(text)
		}
	}
	return values
})

var presetRows = []Setting{
	{Key: PresetKey, Type: Enum, Choices: []string{Protect}, Place: InAnnotation,
		Help: "Starts from the values of //resil:protect instead of the built-in ones."},
}
