// Package sending learns, through the context of a call, whether the call may have sent something.
// A failure to connect speaks only for that one connection, and not for what came before or after it.
package sending

import (
	"context"
	"net/http/httptrace"
	"reflect"
	"sync"
	"sync/atomic"
)

// Trace is a context that learns whether net/http has written a request with it. Set Context before use.
type Trace struct {
	context.Context
	sent atomic.Bool
	// dials says that a connection which succeeds counts as well.
	dials bool

	once  sync.Once
	hooks httptrace.ClientTrace
	// joined has these hooks and the parent's. It is nil if the parent has none.
	joined context.Context
}

// MaybeSent reports whether anything may have been sent so far.
func (t *Trace) MaybeSent() bool { return t.sent.Load() }

// Value answers as the result of httptrace.WithClientTrace would. It sets the hooks up only when
// they are asked for, so that a call pays for none that it does not use.
func (t *Trace) Value(key any) any {
	const forRequests, forDials = "net/http/httptrace", "internal/nettrace"
	var owner string
	if key != nil {
		owner = reflect.TypeOf(key).PkgPath()
	}
	if owner != forRequests && (owner != forDials || !t.dials) {
		return t.Context.Value(key)
	}
	switch t.once.Do(t.setHooks); {
	case t.joined != nil:
		return t.joined.Value(key)
	case owner == forRequests:
		return &t.hooks
	}
	return httptrace.WithClientTrace(t.Context, &t.hooks).Value(key)
}

func (t *Trace) setHooks() {
	t.hooks.WroteHeaders = func() { t.sent.Store(true) }
	if t.dials {
		t.hooks.ConnectDone = func(_, _ string, err error) {
			if err == nil {
				t.sent.Store(true)
			}
		}
	}
	if httptrace.ContextClientTrace(t.Context) != nil {
		t.joined = httptrace.WithClientTrace(t.Context, &t.hooks)
	}
}

// AfterFunc is how package context attaches a child to a context that is not its own, without
// starting a goroutine. It passes on the parent's ability to do so.
func (t *Trace) AfterFunc(f func()) (stop func() bool) { return afterFunc(t.Context, f) }

func afterFunc(ctx context.Context, f func()) (stop func() bool) {
	if parent, ok := ctx.(interface{ AfterFunc(func()) func() bool }); ok {
		return parent.AfterFunc(f)
	}
	return context.AfterFunc(ctx, f)
}
