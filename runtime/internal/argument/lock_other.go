//go:build !linux

package argument

import "os"

// hasRecordLock is false here: only Linux is asked about a process's own locks.
func hasRecordLock(*os.File) bool { return false }
