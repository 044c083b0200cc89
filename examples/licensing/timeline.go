package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// outcome is what a customer got.
type outcome int

const (
	fresh outcome = iota
	stale
	failed
	numOutcomes
)

var stateMeanings = map[resil.State]string{
	resil.StateOpen:     "calls are refused at once",
	resil.StateHalfOpen: "a few probes go through",
	resil.StateClosed:   "all calls go through again",
}

// timeline prints a line for each step, and between those a line for each change.
type timeline struct {
	mu    sync.Mutex
	out   io.Writer
	began time.Time
	total [numOutcomes]int
	step  tally
	// fellBack says that the fallback's work has been announced since the last change of state.
	fellBack bool
}

type tally struct {
	outcomes [numOutcomes]int
	events   map[resil.EventType]int
	slowest  time.Duration
}

const columns = "%6s  %-11s %5v %8v %6v %7v | %7v %7v %8v %4v\n"

func newTimeline(out io.Writer) *timeline {
	fmt.Fprintf(out, "%19s %-29s | %s\n", "", "what customers get", "what the policies do")
	fmt.Fprintf(out, columns, "time", "breaker", "fresh", "fallback", "failed", "slowest", "backend", "retries", "timeouts", "shed")
	return &timeline{out: out, began: time.Now(), step: tally{events: map[resil.EventType]int{}}}
}

func (t *timeline) now() string { return fmt.Sprintf("%.1fs", time.Since(t.began).Seconds()) }

func (t *timeline) announce(title string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(t.out, "\n%s\n", title)
}

func (t *timeline) count(o outcome, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total[o]++
	t.step.outcomes[o]++
	t.step.slowest = max(t.step.slowest, took)
}

// note is a resil.Listener.
func (t *timeline) note(ctx context.Context, e resil.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.step.events[e.Type]++
	switch {
	case e.Type == resil.EventStateTransition:
		t.fellBack = t.fellBack && e.From != resil.StateClosed
		meaning, automatic := stateMeanings[e.To]
		if !automatic {
			meaning = "set by hand"
		}
		fmt.Fprintf(t.out, "%6s  * %s %s -> %s: %s\n", t.now(), e.Name, e.From, e.To, meaning)
	case e.Type == resil.EventFallback && !t.fellBack:
		t.fellBack = true
		fmt.Fprintf(t.out, "%6s  * falling back to the last known copy (%s; request %.8s)\n", t.now(), e.Cause(), correlationID(ctx))
	}
}

func (t *timeline) endStep(state resil.State, backendRequests int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.step
	fmt.Fprintf(t.out, columns, t.now(), state, s.outcomes[fresh], s.outcomes[stale], s.outcomes[failed],
		fmt.Sprintf("%dms", s.slowest.Milliseconds()),
		backendRequests, s.events[resil.EventRetry], s.events[resil.EventTimeout], s.events[resil.EventCallRejected])
	t.step = tally{events: map[resil.EventType]int{}}
}

func (t *timeline) summarize() {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(t.out, "\n%d requests: %d fresh, %d from the fallback, %d failed.\n",
		t.total[fresh]+t.total[stale]+t.total[failed], t.total[fresh], t.total[stale], t.total[failed])
}
