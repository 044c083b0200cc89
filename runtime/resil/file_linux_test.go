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
	wantSame(t, "as an *os.File", twice(t, file, ignoring[*os.File], ignoring), "")
	wantSame(t, "as a reader", twice(t, io.Reader(file), ignoring, func(r io.Reader) { wantSame(t, "bytes", rest(r), "text") }), "")
	wantSame(t, "what is left", rest(file), "")

	const getLock = 36 // F_OFD_GETLK
	found := syscall.Flock_t{Type: syscall.F_WRLCK}
	wantSame(t, "asking for the lock", syscall.FcntlFlock(file.Fd(), getLock, &found), nil)
	wantSame(t, "the lock", found.Type, syscall.F_WRLCK)
}

func TestALockThatALaterAttemptTakesIsTheCallers(t *testing.T) {
	lock := func(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
	file := fileHolding(t, "text")
	twice(t, file, ignoring, func(f *os.File) { wantSame(t, "locking", lock(f), nil) })

	other, err := os.Open(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	wantSame(t, "locking it again", lock(other), error(syscall.EWOULDBLOCK))
	wantSame(t, "Close", file.Close(), nil)
	wantSame(t, "locking it after Close", lock(other), nil)
}
