package argument

import (
	"os"
	"strconv"
	"syscall"
)

// separate gives f an offset that no child process shares, by opening the file again under the same descriptor.
// It leaves alone a file that is locked, since the lock would end, and a descriptor such as standard output
// that is meant to be shared with other processes.
func separate(f *os.File) {
	const keptFlags = syscall.O_ACCMODE | syscall.O_APPEND | syscall.O_SYNC | syscall.O_DIRECT
	raw, err := f.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		flags, _, flagsErr := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETFL, 0)
		onExec, _, onExecErr := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETFD, 0)
		// Closing any descriptor of a file ends the process's record locks, so this look comes before the opening.
		if flagsErr != 0 || onExecErr != 0 || onExec&syscall.FD_CLOEXEC == 0 || meetsRecordLock(fd) {
			return
		}
		again, err := syscall.Open("/proc/self/fd/"+strconv.Itoa(int(fd)), int(flags)&keptFlags|syscall.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer syscall.Close(again)
		if !meetsRecordLock(uintptr(again)) && !meetsFlock(again) { // Locks that belong to fd show only from outside.
			_ = syscall.Dup3(again, int(fd), syscall.O_CLOEXEC)
		}
	})
}

func meetsRecordLock(fd uintptr) bool {
	const getLock = 36 // F_OFD_GETLK. F_GETLK would pass over the process's own locks.
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	return syscall.FcntlFlock(fd, getLock, &lock) != nil || lock.Type != syscall.F_UNLCK
}

func meetsFlock(fd int) bool {
	return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) != nil || syscall.Flock(fd, syscall.LOCK_UN) != nil
}
