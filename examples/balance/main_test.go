package main

import (
	"net/http"
	"net/http/httptest"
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

func TestAnErrorPageIsNotAPrice(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	quotes, _ := dial(server.Listener.Addr().String())
	if price, err := quotes.Price(t.Context(), "TEA"); err == nil {
		t.Errorf("got the price %q", price)
	}
}
