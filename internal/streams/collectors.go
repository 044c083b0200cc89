package streams

import "strings"

// KeepsNoResults reports whether a type that has a method such as Add or Store is still no place
// where a callee leaves results. A metric should count every attempt, and an atomic that is not a
// number holds only the last thing stored.
func KeepsNoResults(pkgPath, name string) bool {
	switch pkgPath[strings.LastIndexByte(pkgPath, '/')+1:] {
	case "expvar", "prometheus", "metric", "metrics":
		return true
	case "atomic":
		return name == "Bool" || name == "Value" || strings.HasPrefix(name, "Pointer")
	}
	return false
}
