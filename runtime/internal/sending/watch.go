package sending

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// Watch is the context of one attempt at a write. The attempt may have sent something if a
// connection succeeded, if net/http wrote a request, or if any code but that in [accounted] asked
// whether the context has ended. The program's own code may call Err, which is how it checks its caller.
//
// Every driver asks before it uses a pooled connection, and so does every guarded call. Deriving a
// context that can be cancelled asks too, which is right, since the use of that one cannot be seen.
type Watch struct{ Trace }

// NewWatch returns the context for an attempt.
func NewWatch(parent context.Context) *Watch { return &Watch{Trace{Context: parent, dials: true}} }

// End follows the attempt, and reports whether it may have sent something.
func (w *Watch) End() (maybeSent bool) { return w.sent.Swap(true) }

// Done implements context.Context.
func (w *Watch) Done() <-chan struct{} {
	w.noteCaller(isAccounted)
	return w.Context.Done()
}

// Err implements context.Context.
func (w *Watch) Err() error {
	w.noteCaller(isProgram)
	return w.Context.Err()
}

type watchKey struct{}

// Value implements context.Context.
func (w *Watch) Value(key any) any {
	if key == (watchKey{}) {
		return w
	}
	return w.Trace.Value(key)
}

// Note tells the Watch that ctx comes from, if there is one, that something may have been sent.
func Note(ctx context.Context) {
	if w, ok := ctx.Value(watchKey{}).(*Watch); ok {
		w.sent.Store(true)
	}
}

// Unwatched returns the parent of a Watch, and any other context as it is. It is for the runtime's
// own work between the start of an attempt and its callee.
func Unwatched(ctx context.Context) context.Context {
	if w, ok := ctx.(*Watch); ok {
		return w.Context
	}
	return ctx
}

// Vouch returns a context whose use is no sign of sending. The caller must call [Note] unless it
// knows that nothing was sent with it.
func Vouch(ctx context.Context) context.Context {
	if w, ok := ctx.Value(watchKey{}).(*Watch); !ok || w.MaybeSent() {
		return ctx
	}
	return &vouched{ctx}
}

// vouched has methods of its own only so that they are the callers that a Watch sees.
type vouched struct{ context.Context }

func (v *vouched) Done() <-chan struct{}                 { return v.Context.Done() }
func (v *vouched) Err() error                            { return v.Context.Err() }
func (v *vouched) AfterFunc(f func()) (stop func() bool) { return afterFunc(v.Context, f) }

var (
	// accounted holds the beginnings of the names of functions whose sending is noticed in another way.
	// A name that is missing, or out of date, costs a write its retry and nothing else.
	accounted = []string{
		// These call the hooks.
		"net.", "net/http.", "crypto/tls.",
		// These send through net/http alone.
		"connectrpc.com/connect.", "github.com/aws/aws-sdk-go-v2/", "github.com/aws/smithy-go/",
		"github.com/google/go-github/", "github.com/openai/openai-go",
		// This is pgx's pool. The connection that it gives asks again for each statement.
		"github.com/jackc/puddle/",
		// This only waits.
		"golang.org/x/time/rate.",
		// This asks again for a derived context, whose making has been judged.
		"context.parentCancelCtx",
		// Its user calls Note.
		"github.com/resilgen/resilgen/runtime/internal/sending.(*vouched).",
	}
	// middlemen ask on behalf of their callers.
	middlemen = []string{"context.", "golang.org/x/sync/semaphore."}
)

// program returns the beginnings of the names of the program's own functions.
var program = sync.OnceValue(func() []string {
	prefixes := []string{"main."}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path != "" {
		prefixes = append(prefixes, info.Main.Path+".", info.Main.Path+"/", info.Main.Path+"_test.")
	}
	return prefixes
})

// guardedCall begins the names of the functions that ask for a guarded call, which is never the program's own check.
const guardedCall = "github.com/resilgen/resilgen/runtime/resil."

// callers is deep enough to get past the middlemen.
type callers [6]uintptr

// role is that of the first of some callers who is no middleman. Each is less trusted than the one before.
type role uint8

const (
	isAccounted role = iota
	isProgram
	isUnknown
	onlyMiddlemen
)

// roles remembers the role of each callers.
var roles sync.Map

// noteCaller takes a call of Done or Err for a sign of work if its caller is less trusted than allowed.
// Only the stack can tell who that is: an http.Client with a Timeout uses its context exactly as a callee
// does that sets a deadline and then inserts a row.
func (w *Watch) noteCaller(allowed role) {
	if w.MaybeSent() {
		return
	}
	const skip = 3 // Callers, this method, and Done or Err
	var stack callers
	runtime.Callers(skip, stack[:1]) // Each frame takes time, and the first is often enough.
	found := stack.role()
	if found == onlyMiddlemen {
		runtime.Callers(skip, stack[:])
		found = stack.role()
	}
	if found > allowed {
		w.sent.Store(true)
	}
}

func (stack callers) role() role {
	if known, ok := roles.Load(stack); ok {
		return known.(role)
	}
	found := roleOf(stack)
	roles.Store(stack, found)
	return found
}

func roleOf(stack callers) role {
	frames := runtime.CallersFrames(stack[:]) // It passes over the zeros at the end.
	for {
		frame, more := frames.Next()
		begins := func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }
		switch {
		case slices.ContainsFunc(accounted, begins):
			return isAccounted
		case slices.ContainsFunc(program(), begins) && !begins(guardedCall):
			return isProgram
		case !slices.ContainsFunc(middlemen, begins):
			return isUnknown
		case !more:
			return onlyMiddlemen
		}
	}
}
