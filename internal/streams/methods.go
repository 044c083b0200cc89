package streams

// IsCountingMethod reports whether package io has a method of this name that moves bytes and returns
// their number as an int. A wrapper of the first version does not say which of its methods do that,
// so the runtime goes by these names, and the generator says where they mislead.
func IsCountingMethod(name string) bool {
	switch name {
	case "Read", "ReadAt", "Write", "WriteAt", "WriteString":
		return true
	}
	return false
}
