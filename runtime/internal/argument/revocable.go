package argument

import (
	"os"
	"sync/atomic"
	"time"
)

// A revocableFile is a second *os.File for an open file, which can be made to fail as if it had
// been closed while the file stays open. Without it, a goroutine that an attempt has left behind
// would read on from wherever the file is moved to, and take that for the rest of its body.
//
// An os.File is one pointer, which its package keeps so that the struct may be overwritten. A copy
// shares the descriptor, the offset and the effect of Close.
//
// Package os has no ordered way to do this, since only Close makes a regular file fail. Each way
// around it harms calls far commoner than the one that settle can miss. A stand-in is no *os.File.
// A second descriptor must be closed, which ends record locks and any use after the call. Closing
// the caller's file in place of moving it ends its locks too, and leaving it unmoved misplaces the
// caller's next read or write.
type revocableFile struct {
	handle os.File
	closed *os.File
	// revokedAt is zero until the handle has been revoked.
	revokedAt time.Time
}

// newRevocableFile returns nil if the process has no descriptor to spare.
func newRevocableFile(f *os.File) *revocableFile {
	closed := closedFile()
	if closed == nil {
		return nil
	}
	return &revocableFile{handle: *f, closed: closed}
}

// revoke fails every operation on the handle that has not begun. A goroutine that is using the handle
// sees the old pointer or the new one, and either will do.
//
//go:norace
//go:noinline
func (r *revocableFile) revoke() {
	if r.revokedAt.IsZero() {
		r.handle, r.revokedAt = *r.closed, time.Now()
	}
}

// settle gives a turn to a goroutine that was interrupted just after it had seen the old pointer. It
// can make one more read, which has not begun, so [betweenReads] would not wait for it. Nothing shows
// whether there is such a goroutine. The wait is in steps, so that a pause of the whole process does
// not use it up.
func (r *revocableFile) settle() {
	const steps, step, longAgo = 5, 10 * time.Millisecond, 200 * time.Millisecond
	if time.Since(r.revokedAt) < longAgo {
		for range steps {
			time.Sleep(step)
		}
	}
}

var oneClosedFile atomic.Pointer[os.File]

// closedFile returns the end of a pipe, since nothing can be opened by its name either.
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

// betweenReads runs do while no read of f is under way, unless f is closed. A sendfile counts as one
// read, and lasts as long as its peer likes.
func betweenReads(f *os.File, do func()) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			do()
			return true
		})
	}
}

// awaitReads reports whether the reads of f that have begun end within a second.
func awaitReads(f *os.File) bool {
	ended := make(chan struct{})
	go func() {
		betweenReads(f, func() {})
		close(ended)
	}()
	select {
	case <-ended:
		return true
	case <-time.After(time.Second):
		return false
	}
}
