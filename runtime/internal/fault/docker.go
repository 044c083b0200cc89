package fault

import "strings"

// errdefsKind begins the names of the types with which Docker and containerd class their errors.
const errdefsKind = "github.com/containerd/errdefs.err"

// readErrdefs reads an error whose kind has the named type.
func readErrdefs(name string, inner finding) finding {
	kind, ok := strings.CutPrefix(name, errdefsKind)
	if !ok {
		return inner
	}
	f := finding{basis: certainty, cause: label{family: "errdefs", text: kind}}
	switch kind {
	case "NotFound":
		return readNotFound(nil, inner)
	case "AlreadyExists", "Conflict", "FailedPrecondition", "InvalidArgument", "NotModified", "OutOfRange", "PermissionDenied", "Unauthorized":
		f.Class = Answer
	case "NotImplemented":
		f.Class = Invalid
	}
	return f.over(inner)
}

// errdefsIn returns the rule for a type that keeps its kind in a private field, and does not unwrap
// to it. Only the type of the field's value is read.
func errdefsIn(name string) rule {
	return func(err error, inner finding) finding {
		return readErrdefs(typeName(field(err, name).Elem().Type()), inner)
	}
}
