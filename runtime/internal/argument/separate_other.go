//go:build !linux

package argument

import "os"

// separate returns nil, since nothing shows whether closing a second descriptor would end a lock.
func separate(*os.File) *os.File { return nil }
