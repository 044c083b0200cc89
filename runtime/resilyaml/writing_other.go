//go:build !linux

package resilyaml

// isOpenForWriting cannot be answered on this system.
func isOpenForWriting(string) bool { return false }
