package main

import (
	"testing"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestCallersSeeNoError(t *testing.T) {
	seen, err := run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if calls, errors := seen.calls.Load(), seen.errors.Load(); calls != callers*callsEach || errors != 0 {
		t.Errorf("%d calls and %d errors, want %d and none", calls, errors, callers*callsEach)
	}
	// On a slow machine an ejected server may be under a probe just then.
	for _, name := range []string{"killed", "slowed"} {
		if seen.states[name] == resil.StateClosed {
			t.Errorf("the %s server was not ejected", name)
		}
	}
}
