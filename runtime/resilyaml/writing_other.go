//go:build !linux

package resilyaml

import "os"

// isOpenForWriting cannot be answered on this system.
func isOpenForWriting(*os.File) bool { return false }
