//go:build !linux

package argument

import "os"

// separate does nothing, since nothing shows whether it would end a lock.
func separate(*os.File) {}
