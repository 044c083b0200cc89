package resilyaml

import (
	"os"
	"slices"
	"syscall"
)

// localFileSystems are the magic numbers of ext, XFS, Btrfs, tmpfs, overlayfs and ZFS. A network
// file system may refuse a lease although nobody is writing.
var localFileSystems = []uint32{0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1}

// isOpenForWriting asks for a read lease and gives it straight back: the kernel answers EAGAIN while
// anyone has the file open for writing. It grants leases only to the file's owner, so false may
// also mean "not known".
func isOpenForWriting(path string) (writing bool) {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	conn, err := file.SyscallConn()
	if err != nil {
		return false
	}
	err = conn.Control(func(fd uintptr) {
		var system syscall.Statfs_t
		if syscall.Fstatfs(int(fd), &system) != nil || !slices.Contains(localFileSystems, uint32(system.Type)) {
			return
		}
		// A writer who opens the file during the lease causes a signal. The Go runtime uses SIGURG
		// itself and so expects stray ones, which it does not of the default, SIGIO.
		if fcntl(fd, syscall.F_SETSIG, uintptr(syscall.SIGURG)) != 0 {
			return
		}
		errno := fcntl(fd, syscall.F_SETLEASE, syscall.F_RDLCK)
		if errno == 0 {
			errno = fcntl(fd, syscall.F_SETLEASE, syscall.F_UNLCK)
		}
		writing = errno == syscall.EAGAIN
	})
	return writing && err == nil
}

func fcntl(fd, command, argument uintptr) syscall.Errno {
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, command, argument)
	return errno
}
