package argument

import (
	"os"
	"sync/atomic"
	"time"
)

// A revocableFile is a second *os.File for an open file, which can be made to fail as if it had
// been closed while the file stays open. Without it, a goroutine that an attempt has left behind
// would take bytes from the next attempt, and both would send short bodies.
//
// An os.File is one pointer, which its package keeps so that the struct may be overwritten. A copy
// shares the descriptor, the offset and the effect of Close. The plainer means harm healthy calls: a
// stand-in is no *os.File, and a second descriptor must be closed, which ends record locks and any
// use after the call.
type revocableFile struct {
	handle os.File
	open   *os.File
}

func newRevocableFile(f *os.File) *revocableFile { return &revocableFile{handle: *f, open: f} }

// revoke fails all later operations on the handle, and waits for those that have begun. If they do
// not end within about a second, it leaves the handle working and returns false.
func (r *revocableFile) revoke() bool {
	const mostLooks, pause = 100, 10 * time.Millisecond
	closed := closedFile()
	if closed == nil {
		return false
	}
	r.overwrite(closed)
	if isClosed(r.open) {
		return true // Whatever still reads has the offset to itself.
	}
	for range mostLooks {
		release, held := holdReads(r.open)
		if !held {
			break
		}
		quiet := !anyOperationBegun()
		if release(); quiet {
			return true
		}
		time.Sleep(pause)
	}
	r.restore()
	return false
}

func (r *revocableFile) restore() { r.overwrite(r.open) }

// overwrite may meet a goroutine that is using the handle, which sees the old pointer or the new one.
//
//go:norace
//go:noinline
func (r *revocableFile) overwrite(with *os.File) { r.handle = *with }

// isClosed does not seek to find out, which on Windows would wait for a read.
func isClosed(f *os.File) bool {
	_, err := f.Stat()
	return err != nil
}

var oneClosedFile atomic.Pointer[os.File]

// closedFile returns the end of a pipe, since nothing can be opened by its name either. It returns nil
// if the process has no descriptor to spare.
func closedFile() *os.File {
	if closed := oneClosedFile.Load(); closed != nil {
		return closed
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	_, _ = r.Close(), w.Close()
	oneClosedFile.Store(r)
	return r
}
