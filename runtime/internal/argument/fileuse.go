package argument

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// This file finds out whether anything can still change a file or move its offset. A read or a write that
// is under way holds one of the file's locks. One that has only begun, and may have been interrupted before
// it took that lock, shows on its goroutine's stack and nowhere else.

// holdFile waits for the read and the write of f that are under way, and lets no other start until release.
// It gives up after a second, since a sendfile counts as one read and lasts as long as its peer likes.
func holdFile(f *os.File) (release func(), held bool) {
	locked, released := make(chan struct{}), make(chan struct{})
	var holder sync.WaitGroup
	holder.Go(func() { lockFile(f, locked, released) })
	select {
	case <-locked:
		return func() {
			close(released)
			holder.Wait() // Until then, Close would return and leave the file open and locked.
		}, true
	case <-time.After(time.Second):
		close(released)
		return nil, false
	}
}

func lockFile(f *os.File, locked chan<- struct{}, released <-chan struct{}) {
	signal := sync.OnceFunc(func() { close(locked) })
	defer signal() // A file that is closed needs no lock.
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			_ = raw.Write(func(uintptr) bool {
				signal()
				<-released
				return true
			})
			return true
		})
	}
}

// looks lets the calls that fail together share a look. Its cost grows with the number of goroutines,
// so one each would take quadratic time.
var looks struct {
	begun atomic.Uint64

	mu    sync.Mutex
	found operation
}

// An operation is what a goroutine has begun to do to a file whose lock it does not hold. Stacks do not say which file.
type operation int

const (
	noOperation operation = iota
	// writing can last: writers queue behind a slow pipe or disk.
	writing
	// moving is reading, seeking or closing, which seldom lasts a microsecond in that state.
	moving
)

// operationBegun returns the greatest of all goroutines' operations.
func operationBegun() operation {
	tooEarly := looks.begun.Load()
	looks.mu.Lock()
	defer looks.mu.Unlock()
	if looks.begun.CompareAndSwap(tooEarly, tooEarly+1) {
		looks.found = lookAtStacks()
	}
	return looks.found
}

func lookAtStacks() (found operation) {
	for room := runtime.NumGoroutine(); ; {
		stacks := make([]runtime.StackRecord, room+room/8+8)
		var complete bool
		if room, complete = runtime.GoroutineProfile(stacks); complete {
			for _, stack := range stacks[:room] {
				found = max(found, operationOn(stack))
			}
			return found
		}
	}
}

// The beginnings of the names of functions.
var (
	// plumbing is what stands between a method of os.File and the kernel.
	plumbing = []string{"runtime.", "sync.", "sync/atomic.", "internal/", "syscall.", "os."}
	// pastLock is where a read or a write waits once it has its file's lock.
	pastLock = []string{"syscall.", "internal/syscall/", "internal/poll.(*pollDesc).wait"}
)

func operationOn(stack runtime.StackRecord) operation {
	begun, locked := noOperation, false
	unlessLocked := func(o operation) operation {
		if locked {
			return noOperation
		}
		return o
	}
	for frames, more := runtime.CallersFrames(stack.Stack()), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		begins := func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }
		if strings.Contains(frame.Function, "/argument.lockFile") {
			return noOperation
		} else if !slices.ContainsFunc(plumbing, begins) {
			break
		}
		switch frame.Function {
		case "os.(*File).Seek": // It takes no lock, and nor do the next two.
			return moving
		case "os.(*File).WriteAt", "os.(*File).Truncate":
			return writing
		case "os.(*File).Read", "os.(*File).ReadFrom", "os.(*File).WriteTo", "os.(*rawConn).Read", "os.(*File).Close":
			begun = unlessLocked(moving)
		case "os.(*File).Write", "os.(*rawConn).Write":
			begun = unlessLocked(writing)
		case "sync.(*Once).Do": // The first copy between files asks for the kernel's version before it locks.
			locked = false
		default:
			locked = locked || slices.ContainsFunc(pastLock, begins)
		}
	}
	return begun
}
