package argument

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"
	"weak"
)

func fileHolding(tb testing.TB, text string) *os.File {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = f.Close() })
	return f
}

// awaitBegun waits until some operation has begun, or none.
func awaitBegun(t *testing.T, want bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); (operationBegun() != noOperation) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("that an operation has begun is never %v", want)
		}
	}
}

func TestAnOperationThatWaitsForItsFileHasBegun(t *testing.T) {
	for name, operation := range map[string]func(*os.File){
		"Read":    func(f *os.File) { _, _ = f.Read(make([]byte, 1)) },
		"Write":   func(f *os.File) { _, _ = f.WriteString("a") },
		"WriteTo": func(f *os.File) { _, _ = f.WriteTo(io.Discard) },
		"ReadFrom": func(f *os.File) {
			if to, err := os.Create(f.Name() + ".copy"); err == nil {
				_, _ = to.ReadFrom(f)
				_ = to.Close()
			}
		},
		"a raw read, as in sendfile": func(f *os.File) {
			if raw, err := f.SyscallConn(); err == nil {
				_ = raw.Read(func(uintptr) bool { return true })
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fileHolding(t, "text")
			release, held := holdFile(f)
			if !held {
				t.Fatal("an idle file could not be held")
			}
			var running sync.WaitGroup
			running.Go(func() { operation(f) })
			awaitBegun(t, true)
			release()
			running.Wait()
			awaitBegun(t, false)
		})
	}
}

func TestAFileIsNotRevokedWhileAWriteIsUnderWay(t *testing.T) {
	f := fileHolding(t, "text")
	r := newRevocableFile(f)
	raw, err := r.handle.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	var revoked bool
	if err := raw.Write(func(uintptr) bool { revoked = r.revoke(); return true }); err != nil || revoked {
		t.Errorf("revoked is %v, error %v", revoked, err)
	}
}

// Stacks do not say which file an operation has begun on, so these might be a failed attempt's.
func TestQueuedWritersDelayRevokingAndQueuedReadersPreventIt(t *testing.T) {
	for name, writing := range map[string]bool{"writers": true, "readers": false} {
		t.Run(name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			operation := r.Read
			if writing {
				operation = w.Write
			}
			var running sync.WaitGroup
			for range 3 { // One waits for the pipe, and the others for its lock.
				running.Go(func() { _, _ = operation(make([]byte, 1<<20)) })
			}
			for !strings.Contains(allStacks(), "internal/poll.runtime_Semacquire") {
				time.Sleep(time.Millisecond)
			}
			before := looks.begun.Load()
			revoked := newRevocableFile(fileHolding(t, "text")).revoke()
			if taken := looks.begun.Load() - before; revoked != writing || taken < 10 {
				t.Errorf("revoked is %v after %d looks", revoked, taken)
			}
			_, _ = r.Close(), w.Close()
			running.Wait()
		})
	}
}

func allStacks() string {
	stacks := make([]byte, 1<<20)
	return string(stacks[:runtime.Stack(stacks, true)])
}

func TestGoroutinesThatWaitForOtherThingsDoNotCount(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	unread, blocked := io.Pipe()
	copied, sent := fileHolding(t, "text"), fileHolding(t, "text")
	release, _ := holdFile(sent)
	var running sync.WaitGroup
	running.Go(func() { _, _ = r.Read(make([]byte, 1)) })
	running.Go(func() { _, _ = io.Copy(blocked, copied) })
	if _, held := holdFile(sent); held { // It leaves a goroutine waiting for the lock.
		t.Error("a file was held twice")
	}
	awaitBegun(t, false)
	release()
	_, _ = w.Close(), unread.Close()
	running.Wait()
	_ = r.Close()
}

func TestNothingMovesAFileOnceItsHandleIsRevoked(t *testing.T) {
	f := fileHolding(t, strings.Repeat("text", 1<<18))
	for round := range 200 {
		lent := newRevocableFile(f)
		var reading sync.WaitGroup
		for range 1 + round%4 {
			reading.Go(func() { _, _ = io.Copy(io.Discard, iotest.OneByteReader(&lent.handle)) })
		}
		time.Sleep(time.Duration(round) * time.Microsecond)
		revoked := lent.revoke()
		_ = seekTo(f, 0)
		reading.Wait()
		if offset, _ := position(f); revoked && offset != 0 {
			t.Fatalf("round %d: the file moved to %d", round, offset)
		}
	}
}

func TestCallsThatFailTogetherShareALook(t *testing.T) {
	const calls = 100
	before := looks.begun.Load()
	var started, running sync.WaitGroup
	started.Add(calls)
	looks.mu.Lock()
	for range calls {
		running.Go(func() {
			started.Done()
			operationBegun()
		})
	}
	started.Wait()
	looks.mu.Unlock()
	running.Wait()
	if taken := looks.begun.Load() - before; taken == 0 || taken > calls/2 {
		t.Errorf("%d calls took %d looks", calls, taken)
	}
}

func TestAHandleIsForgottenOnceNothingHoldsIt(t *testing.T) {
	inner := newRevocableFile(&newRevocableFile(fileHolding(t, "text")).handle)
	keys := []weak.Pointer[os.File]{weak.Make(&inner.handle), weak.Make(inner.open)}
	isKnown := func(key weak.Pointer[os.File]) bool {
		handles.Lock()
		defer handles.Unlock()
		_, known := handles.owners[key]
		return known
	}
	for limit := time.Now().Add(time.Minute); slices.ContainsFunc(keys, isKnown); runtime.GC() {
		if time.Now().After(limit) {
			t.Fatal("the handles are still known")
		}
	}
}

func BenchmarkRevoke(b *testing.B) {
	for _, goroutines := range []int{10, 10_000} {
		b.Run(fmt.Sprint(goroutines, " goroutines"), func(b *testing.B) {
			f, ended := fileHolding(b, "text"), make(chan struct{})
			defer close(ended)
			for range goroutines {
				go func() { <-ended }()
			}
			for b.Loop() {
				if !newRevocableFile(f).revoke() {
					b.Fatal("an idle file was not revoked")
				}
			}
		})
	}
}
