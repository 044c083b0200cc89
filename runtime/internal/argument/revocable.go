package argument

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"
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
	// closed stands in for open while the handle is revoked. It is made before the handle is lent, since
	// nothing orders a leftover goroutine after what happens later. It is nil if it could not be made.
	closed *os.File

	// The rest is guarded by handles.
	revoked bool
	copies  []*revocableFile // those whose open is this handle
}

// handles finds the revocableFile that an *os.File belongs to. An attempt may pass its handle to another
// wrapper, whose copies of it must be revoked with it.
var handles = struct {
	sync.Mutex
	owners map[weak.Pointer[os.File]]weak.Pointer[revocableFile]
}{owners: map[weak.Pointer[os.File]]weak.Pointer[revocableFile]{}}

func newRevocableFile(f *os.File) *revocableFile {
	r := &revocableFile{open: f, closed: closedFile()}
	source, key, owner := weak.Make(f), weak.Make(&r.handle), weak.Make(r)
	runtime.AddCleanup(r, forgetHandle, key)
	handles.Lock()
	defer handles.Unlock()
	r.handle, handles.owners[key] = *f, owner
	if outer := handles.owners[source].Value(); outer != nil {
		outer.copies = append(outer.copies, r)
	}
	return r
}

func forgetHandle(key weak.Pointer[os.File]) {
	handles.Lock()
	defer handles.Unlock()
	delete(handles.owners, key)
}

// revoke fails all later operations on the handle, and waits for those that have begun. If they do
// not end within about a second, it leaves the handle working and returns false.
func (r *revocableFile) revoke() bool {
	// On a busy machine one look can take most of that second, and meet a read of some other file.
	const leastLooks, pause = 10, 10 * time.Millisecond
	if r.closed == nil {
		return false
	}
	r.setRevoked(true)
	if isClosed(r.open) {
		return true // Whatever still reads has the offset to itself.
	}
	for looks, start := 0, time.Now(); looks < leastLooks || time.Since(start) < time.Second; looks++ {
		release, held := holdFile(r.open)
		if !held {
			break
		}
		begun := operationBegun()
		// A write to this file that began before the handle failed has had its turn by the last of the
		// least looks, and shows in the file's size or time. Those that go on are to other files.
		if release(); begun == noOperation || begun == writing && looks >= leastLooks-1 {
			return true
		}
		time.Sleep(pause)
	}
	r.restore()
	return false
}

func (r *revocableFile) restore() { r.setRevoked(false) }

func (r *revocableFile) setRevoked(revoked bool) {
	handles.Lock()
	defer handles.Unlock()
	r.revoked = revoked
	r.refresh()
}

// refresh brings the handle and its copies up to date. handles is held.
func (r *revocableFile) refresh() {
	if r.revoked {
		r.overwrite(r.closed)
	} else {
		r.overwrite(r.open)
	}
	for _, c := range r.copies {
		c.refresh()
	}
}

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
