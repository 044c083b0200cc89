package resil

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// LogDetail is something that [Registry.Log] leaves out unless asked, because it may be secret.
type LogDetail uint8

const (
	// LogKeys adds the value of key=, which is an argument of the call.
	LogKeys LogDetail = 1 << iota
	// LogErrorMessages adds the text of errors, which often holds URLs, queries and backends' answers.
	LogErrorMessages
)

const (
	// logWindow is the time over which repeats of an event are gathered into one line.
	logWindow = 10 * time.Second
	// logBurst is how many changes of state an instance may log in one window.
	logBurst = 20
	// probeBurst is the same for the changes that probing makes, which go on for as long as an outage does.
	probeBurst = 2
)

// A logRule says how a type of event is logged.
type logRule struct {
	message string
	level   slog.Level
	burst   int // lines in each window before the rest are counted
}

// logRules has only types that a healthy call never emits, so that such a call pays nothing.
var logRules = map[EventType]logRule{
	EventError:                {"call failed", slog.LevelWarn, 1},
	EventNotPermitted:         {"call refused", slog.LevelWarn, 1},
	EventFailedAcquire:        {"call refused", slog.LevelWarn, 1},
	EventCallRejected:         {"call refused", slog.LevelWarn, 1},
	EventMaxKeysReached:       {"maxKeys reached", slog.LevelWarn, 1},
	EventTimeout:              {"call timed out", slog.LevelWarn, 1},
	EventRetry:                {"retrying", slog.LevelInfo, 1},
	EventBudgetExhausted:      {"budget exhausted", slog.LevelWarn, 1},
	EventNotRepeated:          {"not repeated", slog.LevelWarn, 1},
	EventFallback:             {"falling back", slog.LevelInfo, 1},
	EventCacheStale:           {"serving a stale answer", slog.LevelWarn, 1},
	EventFailureRateExceeded:  {"failure rate exceeded", slog.LevelWarn, 1},
	EventSlowCallRateExceeded: {"slow call rate exceeded", slog.LevelWarn, 1},
	EventStateTransition:      {"state changed", slog.LevelInfo, logBurst},
	EventReset:                {"reset", slog.LevelInfo, logBurst},
	EventAddressAdded:         {"address added", slog.LevelInfo, logBurst},
	EventAddressRemoved:       {"address removed", slog.LevelInfo, logBurst},
	EventStoreLost:            {"store lost", slog.LevelWarn, logBurst},
	EventStoreRecovered:       {"store recovered", slog.LevelInfo, logBurst},
}

// Log writes failures, refusals and changes of state to logger, or to slog's default if it is nil,
// until cancel is called. Healthy calls log nothing and pay nothing.
//
// It does not flood: an instance logs the first event of a type at once, and those of the next 10
// seconds as one line with their count. Changes of state get 20 lines in that time, or 2 while
// a breaker only probes and fails. Errors are described by [Event.Cause], and keys are left out,
// unless details say otherwise.
func (r *Registry) Log(logger *slog.Logger, details ...LogDetail) (cancel func()) {
	l := &eventLog{logger: logger, runs: map[runID]*logRun{}}
	for _, detail := range details {
		l.details |= detail
	}
	types := make([]EventType, 0, len(logRules))
	for t := range logRules {
		types = append(types, t)
	}
	unsubscribe := r.Subscribe(l.listen, types...)
	return func() {
		unsubscribe()
		l.close()
	}
}

type eventLog struct {
	logger  *slog.Logger
	details LogDetail

	mu   sync.RWMutex
	runs map[runID]*logRun // nil once closed
	// pruneDue says that a timer will drop the runs that have ended, since scopes come and go.
	pruneDue bool
}

// A runID leaves out the key, so that neither lines nor memory follow the number of keys.
type runID struct {
	name, scope string
	kind        Kind
	event       EventType
}

// A logRun is one instance's events of one type.
type logRun struct {
	mu      sync.Mutex
	until   time.Time // the end of the window
	written int
	held    int
	last    Event       // of those held
	timer   *time.Timer // runs only while events are held
}

func (l *eventLog) listen(ctx context.Context, e Event) {
	// A timeout reports every error that comes in time, answers too.
	if e.Kind == KindTimeout && e.Type == EventError {
		return
	}
	if run := l.run(runID{e.Name, e.Scope, e.Kind, e.Type}); run != nil {
		if count := l.admit(run, e); count > 0 {
			l.write(ctx, e, count)
		}
	}
}

func (l *eventLog) run(id runID) *logRun {
	l.mu.RLock()
	run := l.runs[id]
	l.mu.RUnlock()
	if run != nil {
		return run
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runs != nil && l.runs[id] == nil {
		l.runs[id] = new(logRun)
		l.schedulePrune()
	}
	return l.runs[id]
}

// schedulePrune sets the timer, if there are runs and it is not set. l.mu is held.
func (l *eventLog) schedulePrune() {
	if len(l.runs) > 0 && !l.pruneDue {
		l.pruneDue = true
		time.AfterFunc(2*logWindow, l.prune)
	}
}

// prune drops the runs whose window is over.
func (l *eventLog) prune() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.runs == nil {
		return
	}
	now, open := time.Now(), map[runID]*logRun{}
	for id, run := range l.runs {
		run.mu.Lock()
		if run.held > 0 || run.until.IsZero() || now.Before(run.until) {
			open[id] = run
		}
		run.mu.Unlock()
	}
	l.runs, l.pruneDue = open, false
	l.schedulePrune()
}

// burstOf returns how many lines a window may have before e is only counted.
func burstOf(e Event) int {
	if e.Type == EventStateTransition && (e.From == StateOpen && e.To == StateHalfOpen || e.From == StateHalfOpen && e.To == StateOpen) {
		return probeBurst
	}
	return logRules[e.Type].burst
}

// admit returns how many events a line for e must stand for, or 0 if it keeps e for the line that ends the window.
func (l *eventLog) admit(run *logRun, e Event) (count int) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.held == 0 && !e.Time.Before(run.until) {
		run.until, run.written = e.Time.Add(logWindow), 0
	}
	if run.written < burstOf(e) {
		if run.held > 0 { // Those held would be out of date after this line.
			run.timer.Stop()
		}
		count, run.held, run.last = run.held+1, 0, Event{}
		run.written++
		return count
	}
	if run.held == 0 {
		// A panic in the logger must not end the process.
		flush := surviving(func(context.Context, Event) { l.flush(run) })
		run.timer = time.AfterFunc(run.until.Sub(e.Time), func() { flush(context.Background(), Event{}) })
	}
	run.held++
	run.last = e
	return 0
}

// flush writes the events held as one line, which is the first of a new window.
func (l *eventLog) flush(run *logRun) {
	run.mu.Lock()
	last, held := run.last, run.held
	if held > 0 {
		run.timer.Stop()
		run.until, run.written, run.held, run.last = time.Now().Add(logWindow), 1, 0, Event{}
	}
	run.mu.Unlock()
	if held > 0 {
		l.write(context.Background(), last, held)
	}
}

func (l *eventLog) close() {
	l.mu.Lock()
	runs := l.runs
	l.runs = nil
	l.mu.Unlock()
	for _, run := range runs {
		l.flush(run)
	}
}

// write logs e as the last of count events.
func (l *eventLog) write(ctx context.Context, e Event, count int) {
	rule := logRules[e.Type]
	if e.Kind == KindBalancer && e.Type == EventError {
		rule.message = "resolving, dialling or closing failed"
	}
	attrs := []slog.Attr{slog.String("policy", e.Kind.String()), slog.String("name", e.Name)}
	if e.Scope != "" {
		attrs = append(attrs, slog.String("scope", e.Scope))
	}
	// A balancer's key is an address from its resolver, not a caller's argument.
	if e.Key != "" && (l.details&LogKeys != 0 || e.Kind == KindBalancer) {
		attrs = append(attrs, slog.String("key", e.Key))
	}
	if e.Type == EventStateTransition {
		attrs = append(attrs, slog.String("from", e.From.String()), slog.String("to", e.To.String()))
		if e.To == StateOpen || e.To == StateForcedOpen {
			rule.level = slog.LevelWarn
		}
	}
	if e.Attempt > 0 {
		attrs = append(attrs, slog.Int("attempt", e.Attempt))
	}
	if e.Type == EventRetry {
		attrs = append(attrs, slog.Duration("wait", e.Duration))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("cause", e.Cause()))
		if l.details&LogErrorMessages != 0 {
			attrs = append(attrs, slog.String("error", e.Err.Error()))
		}
	}
	if count > 1 {
		attrs = append(attrs, slog.Int("count", count))
	}
	logger := l.logger
	if logger == nil {
		logger = slog.Default()
	}
	logger.LogAttrs(ctx, rule.level, "resil: "+rule.message, attrs...)
}
