package argument

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"testing"
)

// The race detector judges this. Nothing orders a leftover goroutine after the revocation, so all
// that it then meets must have been made before it got the handle.
func TestAGoroutineClosesTheFirstHandleThatAProcessRevokes(t *testing.T) {
	f := fileHolding(t, "text")
	oneClosedFile.Store(nil)
	lent := newRevocableFile(f)
	var leftover sync.WaitGroup
	leftover.Go(func() {
		for glance(&lent.handle) == *f {
			runtime.Gosched()
		}
		if err := lent.handle.Close(); !errors.Is(err, os.ErrClosed) {
			t.Errorf("Close returned %v", err)
		}
	})
	lent.revoke()
	leftover.Wait()
	if isClosed(f) {
		t.Error("the caller's file is closed")
	}
}
