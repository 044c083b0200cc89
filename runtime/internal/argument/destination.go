package argument

import (
	"bytes"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// layout is a variable as a list of the fields that can be compared and set one at a time. A
// variable that is not a struct is its own one field.
type layout struct {
	all, exported []field
	// links are the exported fields that are pointers to data, or of type any.
	links []field
	// locked says that the variable holds a lock or an atomic. It is then made to be shared, and
	// must be neither copied nor put back.
	locked       bool
	isCollection bool
	worthALook   bool
}

type field struct {
	offset uintptr
	typ    reflect.Type
}

func newLayout(t reflect.Type) *layout {
	l := &layout{locked: holdsLock(t), isCollection: isCollection(t), worthALook: worthALook(t)}
	// A struct with only private fields is a value when it is a field. When it is pointed to it is a
	// handle, unless it is a time.
	l.add(field{0, t}, t.Kind() != reflect.Struct || exportedFields(t) != nil && !isMadeToShare(t) || t == reflect.TypeFor[time.Time]())
	return l
}

func (l *layout) add(f field, exported bool) {
	switch {
	case f.typ.Size() == 0:
	case f.typ.Kind() == reflect.Struct && exported && exportedFields(f.typ) != nil:
		for inner := range f.typ.Fields() {
			promotes := inner.Anonymous && inner.Type.Kind() == reflect.Struct && exportedFields(inner.Type) != nil
			l.add(field{f.offset + inner.Offset, inner.Type}, inner.IsExported() || promotes)
		}
	default:
		if l.all = append(l.all, f); !exported || has[sync.Locker](f.typ) {
			return
		}
		l.exported = append(l.exported, f)
		if k := kindOf(f.typ); k == pointer || k == dynamic {
			l.links = append(l.links, f)
		}
	}
}

func holdsLock(t reflect.Type) bool {
	switch {
	case t.PkgPath() == "sync", t.PkgPath() == "sync/atomic", t == reflect.TypeFor[*sync.Mutex](), t == reflect.TypeFor[*sync.RWMutex]():
		return true
	case t.Kind() == reflect.Array:
		return t.Len() > 0 && holdsLock(t.Elem())
	case t.Kind() == reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return holdsLock(f.Type) })
	}
	return false
}

// in returns the field of the variable that a pointer points to.
func (f field) in(pointer reflect.Value) reflect.Value {
	return reflect.NewAt(f.typ, unsafe.Add(pointer.UnsafePointer(), f.offset)).Elem()
}

// differs compares the field's own bytes in two variables. It follows no pointer, so it costs the
// same for a slice of any length, and works for types that == does not.
func (f field) differs(x, y reflect.Value) bool {
	memory := func(pointer reflect.Value) []byte {
		return unsafe.Slice((*byte)(unsafe.Add(pointer.UnsafePointer(), f.offset)), f.typ.Size())
	}
	return !bytes.Equal(memory(x), memory(y))
}

// A destination is a variable that the callee may write to, with what it held before the call.
//
// One that was empty is emptied again. One that was not may be an input, to which the callee has
// added an idempotency key that the next attempt needs, so a change to it ends the attempts.
type destination struct {
	pointer, saved reflect.Value
	layout         *layout
	// entries has the length that each map had, in the order of the fields. A copy of a map would
	// not keep it.
	entries []int
	// bare says that the variable is a slice or a map that was passed for itself, and so is sure
	// to be written to.
	bare bool
}

// watch saves the exported fields of what a pointer points to. It uses again the memory that an
// earlier call left in the list.
func (s *state) watch(pointer reflect.Value, l *layout, at place) {
	if l.exported == nil {
		return
	}
	s.destinations = slices.Grow(s.destinations, 1)[:len(s.destinations)+1]
	d := &s.destinations[len(s.destinations)-1]
	if d.layout != l {
		d.layout, d.saved = l, reflect.New(pointer.Type().Elem())
	}
	// pointer itself may be a field of the caller's, which the callee can set to something else.
	d.pointer, d.bare, d.entries = pointer.Elem().Addr(), l.isCollection && !at.inField, d.entries[:0]
	whole := len(l.exported) == len(l.all)
	if whole {
		d.saved.Elem().Set(pointer.Elem())
	}
	for _, f := range l.exported {
		if !whole {
			f.in(d.saved).Set(f.in(pointer))
		}
		if f.typ.Kind() == reflect.Map {
			d.entries = append(d.entries, f.in(pointer).Len())
		}
	}
}

// forget lets go of the caller's values.
func (d *destination) forget() {
	d.pointer = reflect.Value{}
	d.saved.Elem().SetZero()
}

// change is how one field of a destination compares with what was saved.
type change struct {
	field
	wasEmpty, replaced bool
	// resized says that the map which the field held has gained or lost entries.
	resized bool
}

func (d *destination) changes() []change {
	changes, entries := make([]change, len(d.layout.exported)), d.entries
	for i, f := range d.layout.exported {
		c, saved := change{field: f, replaced: f.differs(d.pointer, d.saved)}, f.in(d.saved)
		switch f.typ.Kind() {
		case reflect.Map:
			c.wasEmpty, c.resized = entries[0] == 0, saved.Len() != entries[0]
			entries = entries[1:]
		case reflect.Slice:
			c.wasEmpty = saved.Len() == 0
		default:
			c.wasEmpty = saved.IsZero()
		}
		changes[i] = c
	}
	return changes
}

// canPutBack reports whether putBack would make the variable what it was. Elements are not saved, so
// no word of the user's helps where some may have been overwritten.
func (d *destination) canPutBack(vouched bool) bool {
	changes := d.changes()
	if !slices.ContainsFunc(changes, func(c change) bool { return !c.wasEmpty }) {
		return true
	}
	return !d.bare && !slices.ContainsFunc(changes, func(c change) bool {
		if isCollection(c.typ) {
			return !c.wasEmpty && (c.replaced || c.resized)
		}
		return c.replaced && !vouched
	})
}

func isCollection(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Map }

// putBack writes only to fields that have changed, since others may be reading the rest.
func (d *destination) putBack() {
	for _, c := range d.changes() {
		if c.resized && c.wasEmpty {
			c.in(d.saved).Clear()
		}
		if c.replaced {
			c.in(d.pointer).Set(c.in(d.saved))
		}
	}
}
