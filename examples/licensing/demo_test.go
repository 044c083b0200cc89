package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilyaml"
)

const acmeLicenses = "/organizations/acme/licenses"

// patient settings are ones that a slow machine cannot trip.
var patient = []string{
	"RESILIENCE4J_TIMELIMITER_INSTANCES_ORGANIZATIONSERVICE_TIMEOUTDURATION=1h",
	"RESILIENCE4J_TIMELIMITER_INSTANCES_LICENSESTORE_TIMEOUTDURATION=1h",
	"RESILIENCE4J_RATELIMITER_INSTANCES_ORGANIZATIONSERVICE_LIMITFORPERIOD=1000000",
	"RESILIENCE4J_RETRY_INSTANCES_ORGANIZATIONSERVICE_WAITDURATION=1ms",
}

const openWait = "RESILIENCE4J_CIRCUITBREAKER_INSTANCES_ORGANIZATIONSERVICE_WAITDURATIONINOPENSTATE="

// startSystem starts a system with the patient settings and these, whose local copy is filled.
func startSystem(t *testing.T, env ...string) *system {
	t.Helper()
	s := new(system)
	t.Cleanup(s.close)
	if err := s.start(t.Context(), resilyaml.WithEnv(slices.Concat(patient, env)...)); err != nil {
		t.Fatal(err)
	}
	s.expect(t, false)
	return s
}

// expect makes one request, which must succeed, from the local copy or not.
func (s *system) expect(t *testing.T, stale bool) {
	t.Helper()
	got, err := s.ask(t.Context(), acmeLicenses)
	if err != nil || got.Organization != (Organization{"acme", "Acme", stale}) || len(got.Licenses) != 2 {
		t.Fatalf("got %+v, %v; want Acme with two licences and Stale = %t", got, err, stale)
	}
}

func (s *system) breaker(t *testing.T, name string) *resil.CircuitBreaker {
	t.Helper()
	cb, err := s.reg.CircuitBreaker(name)
	if err != nil {
		t.Fatal(err)
	}
	return cb
}

func TestBreakerOpensFallsBackProbesAndCloses(t *testing.T) {
	s := startSystem(t, openWait+"1h")
	cb := s.breaker(t, "organizationService")
	transitions := s.reg.Stream(10, resil.EventStateTransition)

	s.backend.become(down)
	for range 3 { // Nine failed attempts after one success fill the minimum of ten.
		s.expect(t, true)
	}
	if state, reached := cb.State(), s.backend.requests.Swap(0); state != resil.StateOpen || reached != 10 {
		t.Fatalf("%s after %d requests, want OPEN after 10", state, reached)
	}
	s.backend.become(healthy)
	s.expect(t, true)
	if reached := s.backend.requests.Load(); reached != 0 {
		t.Fatalf("%d requests passed an open breaker", reached)
	}

	// An hour passes: the wait is made short, and begun again.
	cfg, err := resilyaml.Parse(resilienceYAML, resilyaml.WithEnv(slices.Concat(patient, []string{openWait + "1ms"})...))
	if err := errors.Join(err, s.reg.Reload(cfg), cb.TransitionTo(resil.StateOpen)); err != nil {
		t.Fatal(err)
	}
	time.Sleep(2 * time.Millisecond) // At least the wait; any longer is as good.
	s.expect(t, false)
	if state := cb.State(); state != resil.StateHalfOpen {
		t.Fatalf("%s after the first probe", state)
	}
	cfg, err = resilyaml.Parse(resilienceYAML, resilyaml.WithEnv(slices.Concat(patient, []string{openWait + "1h"})...))
	if err := errors.Join(err, s.reg.Reload(cfg)); err != nil {
		t.Fatal(err)
	}
	s.expect(t, false)
	s.expect(t, false)

	transitions.Close()
	var states []resil.State
	for e := range transitions.Events() {
		states = append(states, e.To)
	}
	if want := []resil.State{resil.StateOpen, resil.StateHalfOpen, resil.StateClosed}; !slices.Equal(states, want) {
		t.Errorf("went through %v, want %v", states, want)
	}
}

// The phases wait for the breaker, so a slow machine makes the timeline longer and not different.
func TestTimelineTellsTheStory(t *testing.T) {
	s := startSystem(t, openWait+"500ms")
	cfg, err := resilyaml.Parse(resilienceYAML, resilyaml.WithEnv(patient[1], patient[2], openWait+"500ms"))
	if err := errors.Join(err, s.reg.Reload(cfg)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var out strings.Builder
	if err := s.demo(ctx, &out, 150*time.Millisecond, false); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, story := range [][]string{
		{"HEALTHY", "SLOW", "DOWN", "RECOVERED", "requests:"},
		{"CLOSED -> OPEN", "falling back", "OPEN -> HALF_OPEN", "HALF_OPEN -> CLOSED"},
	} {
		rest := out.String()
		for _, part := range story {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%q is missing or out of order in\n%s", part, &out)
			}
		}
	}
}

func TestUnknownOrganizationIsAnAnswerNotAFailure(t *testing.T) {
	s := startSystem(t)
	s.backend.requests.Store(0)
	if _, err := s.ask(t.Context(), "/organizations/nobody/licenses"); fmt.Sprint(err) != "status 404" {
		t.Errorf("got %v, want status 404", err)
	}
	if reached, failed := s.backend.requests.Load(), s.breaker(t, "organizationService").Metrics().FailedCalls; reached != 1 || failed != 0 {
		t.Errorf("%d attempts and %d failures, want 1 and 0", reached, failed)
	}
	if got, err := s.ask(t.Context(), acmeLicenses+"/a2"); err != nil || !slices.Equal(got.Licenses, []License{{"a2", "Compiler"}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFallbackHasItsOwnBreaker(t *testing.T) {
	s := startSystem(t, openWait+"1h", "RESILIENCE4J_CIRCUITBREAKER_INSTANCES_ORGANIZATIONCOPY_CONSECUTIVEFAILURES=2")
	s.backend.become(down)
	if _, err := s.db.ExecContext(t.Context(), `DROP TABLE organization_copies`); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := s.ask(t.Context(), acmeLicenses); fmt.Sprint(err) != "status 503" {
			t.Fatalf("got %v, want status 503", err)
		}
	}
	if copies, service := s.breaker(t, "organizationCopy").State(), s.breaker(t, "organizationService").State(); copies != resil.StateOpen || service != resil.StateClosed {
		t.Errorf("the copy's breaker is %s and the service's %s, want OPEN and CLOSED", copies, service)
	}
}

// spiedFallback reports the context that LastKnown gets.
type spiedFallback struct {
	Organizations
	see func(where, id string)
}

func (s spiedFallback) LastKnown(ctx context.Context, id string) (Organization, error) {
	s.see("fallback", correlationID(ctx))
	return s.Organizations.LastKnown(ctx, id)
}

func TestCorrelationIDReachesEveryAttemptAndTheFallback(t *testing.T) {
	s := startSystem(t)
	var mu sync.Mutex
	var seen []string
	see := func(where, id string) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, where+" "+id)
	}
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		see("attempt", r.Header.Get(correlationHeader))
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer backend.Close()
	svc, err := newService(s.reg, spiedFallback{&organizationClient{backend.URL, s.client, s.db}, see}, sqliteStore{s.db})
	if err != nil {
		t.Fatal(err)
	}
	req, answer := httptest.NewRequest(http.MethodGet, acmeLicenses, nil), httptest.NewRecorder()
	req.Header.Set(correlationHeader, "r-42")
	svc.handler().ServeHTTP(answer, req)

	want := []string{"attempt r-42", "attempt r-42", "attempt r-42", "fallback r-42"}
	if answer.Code != http.StatusOK || answer.Header().Get(correlationHeader) != "r-42" || !slices.Equal(seen, want) {
		t.Errorf("status %d, header %v, seen %q", answer.Code, answer.Header(), seen)
	}
}
