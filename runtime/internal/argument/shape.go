package argument

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/resilgen/resilgen/internal/streams"
)

// kind is what a type means to a second use.
type kind uint8

const (
	inert kind = iota
	reader
	writer
	callback
	usedUp  // a channel or an iterator
	dynamic // an interface without methods, whose value decides
	opaque  // any other interface, of whose value only the data counts
	structure
	pointer
	collection // a slice, an array or a map
)

// shape is what is known of a type, worked out once.
type shape struct {
	kind kind
	// streams says that the type is or holds a reader or a writer, and readers that one is a reader.
	streams, readers bool
	// spends says that it is or holds one of those, a callback, a channel or an iterator.
	spends bool
	// locked says that it is a struct with a lock.
	locked bool
	// collects says that the type takes data in and keeps it out of sight.
	collects bool
	// fields are the paths to those exported fields of a struct that are worth a look.
	fields [][]int
	// target describes what a pointer points to.
	target *layout
}

var shapes sync.Map // of *shape, by reflect.Type

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{kind: kindOf(t), streams: holds(t, reader, writer), readers: holds(t, reader), collects: isCollector(t)}
	s.spends = s.streams || holds(t, callback, usedUp)
	switch s.kind {
	case pointer:
		s.target = newLayout(t.Elem())
		s.collects = s.collects || slices.ContainsFunc(s.target.exported, func(f field) bool {
			return f.typ.PkgPath() != "sync/atomic" && isCollector(reflect.PointerTo(f.typ))
		})
	case structure:
		s.locked = holdsLock(t)
		for _, field := range exportedFields(t) {
			if worthALook(field.Type) {
				s.fields = append(s.fields, field.Index)
			}
		}
	default:
	}
	shapes.Store(t, s)
	return s
}

func worthALook(t reflect.Type) bool {
	switch kindOf(t) {
	case inert:
		return false
	case structure:
		return shapeOf(t).fields != nil || shapeOf(t).collects
	case collection:
		return t.Kind() == reflect.Map || holds(t, reader, writer)
	default:
		return true
	}
}

// connection is the part of net.Conn that tells it from a body: what it yields is the answer to
// what was written, so it counts as a writer.
type connection interface {
	io.Writer
	SetWriteDeadline(time.Time) error
}

func kindOf(t reflect.Type) kind {
	switch {
	case isReader(t) && !embedsReader(t) && (!has[connection](t) || has[io.Seeker](t)):
		return reader
	case (has[io.Writer](t) || has[io.WriterAt](t)) && !embedsReader(t), isOnly[io.ReaderFrom](t):
		return writer
	case has[interface{ Next() bool }](t):
		return usedUp
	case isMadeToShare(t):
		return inert
	}
	switch t.Kind() {
	case reflect.Func:
		return callback
	case reflect.Chan:
		return usedUp
	case reflect.Struct:
		if hidesReader(t) {
			return reader
		}
		return structure
	case reflect.Pointer:
		return pointer
	case reflect.Slice, reflect.Array, reflect.Map:
		return collection
	case reflect.Interface:
		if t.NumMethod() == 0 {
			return dynamic
		}
		return opaque
	default:
		return inert
	}
}

// isMadeToShare knows the handles whose exported fields would mislead: a tls.Config has a reader and
// a writer that all its users share, and an http.Transport fills in its own settings on first use.
func isMadeToShare(t reflect.Type) bool {
	return t.PkgPath() == "crypto/tls" && t.Name() == "Config" || t.PkgPath() == "net/http" && t.Name() == "Transport"
}

// isCollector reports whether t is an interface or has private fields, and has a method such as Add.
// The names are spelt out, since a variable would make the linker keep every method of the program.
func isCollector(t reflect.Type) bool {
	base, receivers := t, 1
	if t.Kind() == reflect.Pointer {
		base = t.Elem()
	}
	if streams.KeepsNoResults(base.PkgPath(), base.Name()) {
		return false
	}
	if t.Kind() == reflect.Interface {
		receivers = 0
	} else if base.Kind() != reflect.Struct || !hasPrivateField(base) {
		return false
	}
	// A method that takes the type itself or returns a value is arithmetic, and one with a context is a client's.
	notData := func(p reflect.Type) bool {
		return p == base || p == reflect.PointerTo(base) || p == reflect.TypeFor[context.Context]() || p.Kind() == reflect.Chan
	}
	isValue := func(r reflect.Type) bool { return !IsScalar(r.Kind()) && r != reflect.TypeFor[error]() }
	takesData := func(m reflect.Method, found bool) bool {
		return found && m.Type.NumIn() > receivers && !slices.ContainsFunc(slices.Collect(m.Type.Ins())[receivers:], notData) &&
			!slices.ContainsFunc(slices.Collect(m.Type.Outs()), isValue)
	}
	_, isList := t.MethodByName("PushBack")
	return isList || takesData(t.MethodByName("Add")) || takesData(t.MethodByName("Append")) || takesData(t.MethodByName("Collect")) ||
		takesData(t.MethodByName("Push")) || takesData(t.MethodByName("Store"))
}

func hasPrivateField(t reflect.Type) bool {
	return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !f.IsExported() })
}

// has reports whether a variable of type t has the methods of I.
func has[I any](t reflect.Type) bool {
	methods := reflect.TypeFor[I]()
	return t.Implements(methods) || reflect.PointerTo(t).Implements(methods)
}

func isReader(t reflect.Type) bool {
	return has[io.Reader](t) || has[io.ByteReader](t) || has[io.RuneReader](t) || isOnly[io.WriterTo](t)
}

// isOnly reports whether t is an interface with the one method of I. A message may have WriteTo
// among its methods, and is none the worse for it.
func isOnly[I any](t reflect.Type) bool {
	return t.Kind() == reflect.Interface && t.NumMethod() == 1 && has[I](t)
}

// hidesReader reports whether a struct keeps a reader in a private field, as a json.Decoder does.
// One that also keeps something to write to is a session, and what it reads is no body.
func hidesReader(t reflect.Type) (hides bool) {
	for field := range t.Fields() {
		switch k := kindOf(field.Type); {
		case field.IsExported():
		case k == writer, field.Type.Kind() == reflect.Interface && has[io.Writer](field.Type):
			return false
		case k == reader:
			hides = true
		}
	}
	return hides
}

// embedsReader reports whether t is a struct, or a pointer to one, that is a reader only by way of
// an exported field. A struct with private fields may keep count of what was read, so it is not one.
func embedsReader(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return false
	}
	fields := slices.Collect(t.Fields())
	return slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.Anonymous && has[io.Reader](f.Type) }) && !hasPrivateField(t)
}

// exportedFields includes those that a private embedded struct promotes.
func exportedFields(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for field := range t.Fields() {
		if field.IsExported() {
			fields = append(fields, field)
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			for _, promoted := range exportedFields(field.Type) {
				promoted.Index = slices.Concat(field.Index, promoted.Index)
				fields = append(fields, promoted)
			}
		}
	}
	return fields
}

// holds looks through pointers, exported fields and element types for one of the kinds.
func holds(t reflect.Type, wanted ...kind) bool {
	seen := map[reflect.Type]bool{}
	var search func(reflect.Type) bool
	search = func(t reflect.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		switch k := kindOf(t); k {
		case pointer, collection:
			return search(t.Elem())
		case structure:
			return slices.ContainsFunc(exportedFields(t), func(f reflect.StructField) bool { return search(f.Type) })
		default:
			return slices.Contains(wanted, k)
		}
	}
	return search(t)
}
