package resil_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestARetryKeepsTheCallersRecordLock(t *testing.T) {
	file := fileHolding(t, "text")
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		t.Skip(err)
	}
	wantSame(t, "as an *os.File", twice(t, file, func(f *os.File) { rest(f) }, ignoring), "")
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

func TestAChildProcessThatOutlivesItsAttemptTakesNothingFromTheNext(t *testing.T) {
	for early, late := range map[string]string{"": "head:tail", "head:": "tail"} {
		t.Run("having read "+early, func(t *testing.T) {
			file := fileHolding(t, "head:tail")
			child := exec.CommandContext(t.Context(), "sh", "-c", fmt.Sprintf("head -c %d; read -r _ <&3; cat", len(early)))
			output, err := child.StdoutPipe()
			wantSame(t, "a pipe", err, nil)
			signal, goOn, err := os.Pipe()
			wantSame(t, "a pipe", err, nil)
			defer signal.Close()
			reasons := twice(t, file, func(f *os.File) {
				child.Stdin, child.ExtraFiles = f, []*os.File{signal}
				wantSame(t, "starting the child", child.Start(), nil)
				wantSame(t, "the child's first bytes", rest(io.LimitReader(output, int64(len(early)))), early)
			}, func(f *os.File) {
				_ = goOn.Close()
				wantSame(t, "the child's other bytes", rest(output), late)
				wantSame(t, "the second attempt's bytes", rest(f), "head:tail")
				wantSame(t, "its name", f.Name(), file.Name())
			})
			wantSame(t, "reasons", reasons, "")
			wantSame(t, "the child's end", child.Wait(), nil)
		})
	}
}

func TestWhatALaterAttemptDoesToAFileThatWasReadReachesTheCaller(t *testing.T) {
	read := func(f *os.File) { rest(f) }
	file := fileHolding(t, "head:tail")
	twice(t, file, read, func(f *os.File) { _, _ = f.WriteString("HEAD:") })
	wantSame(t, "what is left", rest(file), "tail")
	text, _ := os.ReadFile(file.Name())
	wantSame(t, "content", string(text), "HEAD:tail")

	file = fileHolding(t, "text")
	twice(t, file, read, func(f *os.File) { _ = f.Close() })
	wantSame(t, "after Close", rest(file), "error")
}

func TestALaterAttemptStillHasTheLockOfOneThatRead(t *testing.T) {
	const setLock = 37 // F_OFD_SETLK
	for name, lock := range map[string]func(*os.File) error{
		"flock": func(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) },
		"a lock of the open file": func(f *os.File) error {
			return syscall.FcntlFlock(f.Fd(), setLock, &syscall.Flock_t{Type: syscall.F_WRLCK})
		},
	} {
		file := fileHolding(t, "text")
		other, err := os.OpenFile(file.Name(), os.O_RDWR, 0)
		wantSame(t, "opening", err, nil)
		twice(t, file, func(f *os.File) {
			wantSame(t, name, lock(f), nil)
			rest(f)
		}, func(f *os.File) {
			wantSame(t, name+", taken by another", lock(other), error(syscall.EWOULDBLOCK))
			wantSame(t, name+", taken again", lock(f), nil)
		})
		_ = other.Close()
	}
}

func TestALaterAttemptMayUseAFileThatWasReadAfterTheCall(t *testing.T) {
	file := fileHolding(t, "text")
	var last *os.File
	twice(t, file, func(f *os.File) { rest(f) }, func(f *os.File) { last = f })
	wantSame(t, "bytes", rest(last), "text")
	wantSame(t, "Close", last.Close(), nil)
	wantSame(t, "the caller's file", rest(file), "error")
}
