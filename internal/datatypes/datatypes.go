// Package datatypes lists the types that look like streams, inside or out, and are only data. The
// generator and the runtime both infer whether a result is live, and must agree.
package datatypes

import "strings"

// Has reports whether the named type of the package with the given import path is one.
func Has(pkgPath, name string) bool {
	switch pkgPath {
	case "bytes", "strings", "time", "sync", "reflect", "hash", "crypto/x509":
		return true
	case "crypto/tls":
		return name != "Conn"
	}
	return strings.HasPrefix(pkgPath, "google.golang.org/protobuf/")
}
