package sending_test

import (
	"context"
	"testing"

	"github.com/resilgen/resilgen/runtime/internal/sending"
)

func TestVouchingCoversOnlyItsOwnContext(t *testing.T) {
	w := sending.NewWatch(t.Context())
	vouched := sending.Vouch(context.WithValue(w, t, 1))
	child, cancel := context.WithCancel(vouched)
	if cancel(); child.Err() == nil || vouched.Err() != nil || w.MaybeSent() {
		t.Errorf("the child has %v, its parent %v, and sent is %v", child.Err(), vouched.Err(), w.MaybeSent())
	}
	if _ = w.Done(); !w.End() {
		t.Error("a use of the watch itself went unnoticed")
	}
}

// follower is a context that follows its children by itself.
type follower struct {
	context.Context
	done     chan struct{}
	children int
}

func (f *follower) Done() <-chan struct{} { return f.done }

func (f *follower) AfterFunc(func()) func() bool {
	f.children++
	return func() bool { return true }
}

func TestAChildNeedsNoGoroutineIfItWouldNotWithoutTheWatch(t *testing.T) {
	parent := &follower{Context: context.Background(), done: make(chan struct{})}
	for _, ctx := range []context.Context{sending.NewWatch(parent), sending.Vouch(sending.NewWatch(parent))} {
		_, cancel := context.WithCancel(ctx)
		cancel()
	}
	if parent.children != 2 {
		t.Errorf("the parent follows %d children, want 2", parent.children)
	}
}

func TestAWatchIsOneAllocation(t *testing.T) {
	var ctx context.Context
	if n := testing.AllocsPerRun(100, func() { ctx = sending.NewWatch(context.Background()); ctx.Done() }); n != 1 {
		t.Errorf("%v allocations", n)
	}
}
