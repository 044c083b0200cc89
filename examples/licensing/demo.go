package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

const requestsPerStep = 30

// A phase lasts for its steps, and after them until the breaker has done what the phase is there to show.
type phase struct {
	title     string
	condition condition
	steps     int
	until     resil.State
}

var phases = []phase{
	{"HEALTHY: the organization service answers", healthy, 3, resil.StateClosed},
	{"SLOW: it takes requests and does not answer", slow, 4, resil.StateOpen},
	{"DOWN: it answers 503", down, 4, resil.StateOpen},
	{"RECOVERED: it answers again", healthy, 5, resil.StateClosed},
}

// demo sends steady traffic while the organization service goes through the phases, once or until
// ctx ends, and writes the timeline to out. Each step is a line.
func (s *system) demo(ctx context.Context, out io.Writer, step time.Duration, forever bool) error {
	breaker, err := s.reg.CircuitBreaker("organizationService")
	if err != nil {
		return err
	}
	t := newTimeline(out)
	defer s.reg.Subscribe(t.note, resil.EventStateTransition, resil.EventFallback, resil.EventRetry, resil.EventTimeout, resil.EventCallRejected)()

	var requests sync.WaitGroup
	defer t.summarize()
	defer requests.Wait()
	pace := time.NewTicker(step / requestsPerStep)
	defer pace.Stop()
	for i := 0; forever || i < len(phases); i++ {
		p := phases[i%len(phases)]
		s.backend.become(p.condition)
		t.announce(p.title)
		for n := 0; n < p.steps || breaker.State() != p.until; n++ {
			for range requestsPerStep {
				select {
				case <-pace.C:
					requests.Go(func() { s.sendOne(ctx, t) })
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			t.endStep(breaker.State(), s.backend.requests.Swap(0))
		}
	}
	return nil
}

func (s *system) sendOne(ctx context.Context, t *timeline) {
	began := time.Now()
	holding, err := s.ask(ctx, "/organizations/acme/licenses")
	switch {
	case ctx.Err() != nil:
	case err != nil:
		t.count(failed, time.Since(began))
	case holding.Organization.Stale:
		t.count(stale, time.Since(began))
	default:
		t.count(fresh, time.Since(began))
	}
}

// ask is a customer of the licensing service.
func (s *system) ask(ctx context.Context, path string) (holding Holding, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.serviceURL+path, nil)
	if err != nil {
		return holding, err
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return holding, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return holding, fmt.Errorf("status %d", resp.StatusCode)
	}
	err = json.NewDecoder(resp.Body).Decode(&holding)
	return holding, err
}
