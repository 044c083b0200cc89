// Package sending learns, through the context of a call, whether the call may have sent something.
// A failure to connect speaks only for that one connection, and not for what came before or after it.
package sending

import (
	"context"
	"net/http/httptrace"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
)

// Trace is a context that learns whether net/http has written a request with it, or other code has
// connected with it. Set Context before use.
type Trace struct {
	context.Context
	sent atomic.Bool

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
	if owner != forRequests && owner != forDials {
		return t.Context.Value(key)
	}
	// net/http asks for its own hooks before it dials, and its requests say more than its connections.
	switch t.once.Do(func() { t.setHooks(owner == forDials) }); {
	case t.joined != nil:
		return t.joined.Value(key)
	case owner == forRequests:
		return &t.hooks
	case t.hooks.ConnectDone == nil:
		return t.Context.Value(key)
	}
	return httptrace.WithClientTrace(t.Context, &t.hooks).Value(key)
}

func (t *Trace) setHooks(dials bool) {
	t.hooks.WroteHeaders = func() { t.sent.Store(true) }
	if dials {
		t.hooks.ConnectDone = func(_, address string, err error) {
			const nameServer = ":53" // A driver may look its host up before it dials.
			if err == nil && !strings.HasSuffix(address, nameServer) {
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
func (t *Trace) AfterFunc(f func()) (stop func() bool) {
	if parent, ok := t.Context.(interface{ AfterFunc(func()) func() bool }); ok {
		return parent.AfterFunc(f)
	}
	return context.AfterFunc(t.Context, f)
}
