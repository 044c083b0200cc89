package argument

import (
	"os"
	"strconv"
	"syscall"
)

// separate opens f again, even if it has been removed, with an offset of its own. It returns nil if
// it cannot, or if f is under an fcntl lock, which closing any descriptor of the file would end.
func separate(f *os.File) (own *os.File) {
	const getLock = 36 // F_OFD_GETLK. F_GETLK would pass over the process's own locks.
	const keptFlags = syscall.O_ACCMODE | syscall.O_APPEND | syscall.O_SYNC | syscall.O_DIRECT
	raw, err := f.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) {
		lock := syscall.Flock_t{Type: syscall.F_WRLCK}
		flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETFL, 0)
		if errno != 0 || syscall.FcntlFlock(fd, getLock, &lock) != nil || lock.Type != syscall.F_UNLCK {
			return
		}
		if again, err := syscall.Open("/proc/self/fd/"+strconv.Itoa(int(fd)), int(flags)&keptFlags|syscall.O_CLOEXEC, 0); err == nil {
			own = os.NewFile(uintptr(again), f.Name())
		}
	})
	return own
}
