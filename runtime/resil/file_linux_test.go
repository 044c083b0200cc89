package resil_test

import (
	"io"
	"os"
	"syscall"
	"testing"
)

func TestARetryKeepsTheCallersRecordLock(t *testing.T) {
	file := fileHolding(t, "text")
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		t.Skip(err)
	}
	wantSame(t, "as an *os.File", twice(t, file, ignoring[*os.File], ignoring), "a file has changed or cannot be opened again")
	wantSame(t, "as a reader", twice(t, io.Reader(file), ignoring, func(r io.Reader) { wantSame(t, "bytes", rest(r), "text") }), "")
	wantSame(t, "what is left", rest(file), "")

	const getLock = 36 // F_OFD_GETLK
	found := syscall.Flock_t{Type: syscall.F_WRLCK}
	wantSame(t, "asking for the lock", syscall.FcntlFlock(file.Fd(), getLock, &found), nil)
	wantSame(t, "the lock", found.Type, syscall.F_WRLCK)
}
