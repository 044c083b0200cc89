package resilyaml

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"syscall"
)

// arrivals asks inotify how files came to be where they are. Their times cannot say: a file that is
// created and cut off within one tick of the clock has the same times as one written and renamed.
// The kernel queues the events until the next look, so nothing waits for them.
type arrivals struct {
	fd      int
	folders map[int32]string // by watch descriptor; nil until fd is open
	// latest has the followed files and the folders above them.
	latest map[string]event
	events uint64
}

type event struct {
	how    arrival
	number uint64 // later events have higher ones
}

// follow starts to record what happens to a file, given by its absolute path without links. A
// folder that cannot be watched leaves the arrival unknown.
func (a *arrivals) follow(file string) {
	if a.folders == nil {
		fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
		if err != nil {
			return
		}
		*a = arrivals{fd: fd, folders: map[int32]string{}, latest: map[string]event{}}
	}
	const names = syscall.IN_MASK_ADD | syscall.IN_CREATE | syscall.IN_MOVED_TO
	mask := uint32(names | syscall.IN_MODIFY)
	for folder := filepath.Dir(file); folder != file; file, folder, mask = folder, filepath.Dir(folder), names {
		if watch, err := syscall.InotifyAddWatch(a.fd, folder, mask); err == nil {
			a.folders[int32(watch)] = folder
			if _, followed := a.latest[file]; !followed {
				a.latest[file] = event{}
			}
		}
	}
}

// take returns the last thing that happened to a file, or to a folder above it, after the event
// with the number since. It also returns the number to give next time.
func (a *arrivals) take(file string, since uint64) (arrival, uint64) {
	a.read()
	last := event{number: since}
	for folder := filepath.Dir(file); folder != file; file, folder = folder, filepath.Dir(folder) {
		if e := a.latest[file]; e.number > last.number {
			last = e
		}
	}
	return last.how, a.events
}

// read empties the kernel's queue.
func (a *arrivals) read() {
	var buffer [4096]byte
	for a.folders != nil {
		n, err := syscall.Read(a.fd, buffer[:])
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := syscall.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			a.record(watch, mask, string(bytes.TrimRight(rest[syscall.SizeofInotifyEvent:end], "\x00")))
			rest = rest[end:]
		}
	}
}

func (a *arrivals) record(watch int32, mask uint32, name string) {
	a.events++
	path := filepath.Join(a.folders[watch], name)
	switch _, followed := a.latest[path]; {
	case mask&syscall.IN_Q_OVERFLOW != 0: // Later events were dropped.
		clear(a.latest)
	case mask&syscall.IN_IGNORED != 0: // The folder is gone, as each old version of a ConfigMap is.
		delete(a.folders, watch)
	case followed && mask&syscall.IN_MOVED_TO != 0:
		a.latest[path] = event{movedThere, a.events}
	case followed:
		a.latest[path] = event{writtenThere, a.events}
	}
}

// keepOnly forgets the files that are no longer read.
func (a *arrivals) keepOnly(snapshots ...snapshot) {
	kept := map[string]event{}
	for _, files := range snapshots {
		for _, file := range files {
			for path := file.target; path != filepath.Dir(path); path = filepath.Dir(path) {
				kept[path] = a.latest[path]
			}
		}
	}
	a.latest = kept
}

func (a *arrivals) close() {
	if a.folders != nil {
		_ = syscall.Close(a.fd) // Nothing was written to it.
	}
}
