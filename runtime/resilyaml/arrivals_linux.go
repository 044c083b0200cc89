package resilyaml

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"syscall"
)

// notifier asks inotify how files came to be where they are. Their times cannot say: a file that is
// created and cut off within one tick of the clock has the same times as one written and renamed.
// The kernel queues the events until the next look, so no goroutine waits for them.
type notifier struct {
	fd      int
	folders map[int32]string // by watch descriptor; nil until fd is open
}

// follow asks for the events of a file, given by its absolute path without links, and of the folders
// above it. There are none from a folder that cannot be watched, as when the user's limits are used up.
func (n *notifier) follow(file string) {
	if n.folders == nil {
		fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
		if err != nil {
			return
		}
		*n = notifier{fd, map[int32]string{}}
	}
	const names = syscall.IN_MASK_ADD | syscall.IN_CREATE | syscall.IN_MOVED_TO
	mask := uint32(names | syscall.IN_MODIFY)
	for folder := filepath.Dir(file); folder != file; file, folder, mask = folder, filepath.Dir(folder), names {
		if watch, err := syscall.InotifyAddWatch(n.fd, folder, mask); err == nil {
			n.folders[int32(watch)] = folder
		}
	}
}

// read returns the events since the last call.
func (n *notifier) read() (events arrivals) {
	var buffer [4096]byte
	// A short read has emptied the queue. A busy writer might never let an empty one come.
	for size := len(buffer); n.folders != nil && size > len(buffer)/2; {
		size, _ = syscall.Read(n.fd, buffer[:]) // An empty queue gives -1.
		for rest := buffer[:max(size, 0)]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := syscall.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := string(bytes.TrimRight(rest[syscall.SizeofInotifyEvent:end], "\x00"))
			switch rest = rest[end:]; {
			case mask&syscall.IN_Q_OVERFLOW != 0: // Later events were dropped, so these may mislead.
				events = nil
			case mask&syscall.IN_IGNORED != 0: // The folder is gone, as each old version of a ConfigMap is.
				delete(n.folders, watch)
			default:
				events = append(events, arrival{filepath.Join(n.folders[watch], name), mask&syscall.IN_MOVED_TO != 0})
			}
		}
	}
	return events
}

func (n *notifier) close() {
	if n.folders != nil {
		_ = syscall.Close(n.fd) // Nothing was written to it.
	}
}
