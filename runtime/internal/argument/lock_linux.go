package argument

import (
	"os"
	"syscall"
)

// hasRecordLock reports whether some part of f is under an fcntl lock, which may be this process's.
func hasRecordLock(f *os.File) (locked bool) {
	const getLock = 36 // F_OFD_GETLK. F_GETLK would pass over the process's own locks.
	raw, err := f.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		lock := syscall.Flock_t{Type: syscall.F_WRLCK}
		locked = syscall.FcntlFlock(fd, getLock, &lock) == nil && lock.Type != syscall.F_UNLCK
	})
	return locked
}
