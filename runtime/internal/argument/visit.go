package argument

import (
	"context"
	"reflect"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// place says where in an argument a value stands.
type place struct {
	inField bool
	// behindPointer says that the way to the value leads through a pointer. A further pointer is
	// more likely to something shared than to a destination.
	behindPointer bool
	// inOpaque says that the way leads through an interface with methods. What that holds may be a
	// handle, and may have methods that the callee cannot see, as an io.ReaderAt has Read.
	inOpaque bool
	// besideLock says that the way leads through a struct with a lock.
	besideLock bool
}

// visit finds what in v needs looking after. It returns nil if each use can have v itself.
func (s *state) visit(v reflect.Value, at place) part {
	if s.once != nil || isNil(v) || v.Kind() == reflect.Interface && IsScalar(v.Elem().Kind()) {
		return nil
	}
	slot := v.Type()
	known := shapeOf(slot)
	// Of an interface with methods it is those that count, and not what its value has besides.
	collects := known.collects && !at.inOpaque
	if known.kind == dynamic || known.kind == opaque {
		v, at.behindPointer, at.inOpaque = v.Elem(), false, at.inOpaque || known.kind == opaque
		known = shapeOf(v.Type())
		collects = collects || known.collects && !at.inOpaque
	}
	switch vouched := s.how&(Safe|Overlapping) != 0; {
	case collects && !vouched && s.how&Input == 0:
		return s.refuse(errCollects)
	case known.kind == collection && s.how&Destination != 0 && !vouched && !at.inField && !at.behindPointer && v.Len() > 0:
		return s.refuse(errNotEmpty)
	}
	switch known.kind {
	case structure:
		return s.visitStruct(v, known, at)
	case pointer:
		return s.visitPointer(v, known, at)
	case collection:
		s.visitCollection(v, known, at)
	case reader:
		if !at.inOpaque {
			return s.visitReader(v, slot)
		}
	case writer, callback, usedUp:
		if !at.inOpaque {
			return s.visitUsedUp(v, slot, known.kind)
		}
	default:
	}
	return nil
}

func (s *state) visitCollection(v reflect.Value, known *shape, at place) {
	switch {
	case known.streams && !at.inOpaque && v.Len() > 0 && (s.how&Safe == 0 || known.readers):
		s.refuse(errInElements)
	case v.Kind() == reflect.Map && !at.behindPointer && s.how&(Safe|Overlapping) == 0: // Behind a pointer it is watched already.
		s.note(glimpse{at: v.UnsafePointer()})
	}
}

// IsScalar reports whether a kind is that of a bool, a number or a string, which has no state to keep.
func IsScalar(k reflect.Kind) bool { return k <= reflect.Complex128 || k == reflect.String }

// isNil also sees a nil pointer in an interface, which is how an optional argument is left out.
func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Interface:
		return v.IsNil() || isNil(v.Elem())
	case reflect.Pointer, reflect.Func, reflect.Chan:
		return v.IsNil()
	default:
		return false
	}
}

func (s *state) refuse(why *callopt.Reason) part {
	s.once = why
	return nil
}

// hold looks after something of which each use gets its own.
func (s *state) hold(h interface {
	holder
	part
},
) part {
	s.holders = append(s.holders, h)
	return h
}

// visitList looks at each of the arguments of a variadic parameter.
func (s *state) visitList(list reflect.Value, pointersForEach int) part {
	var own *composite
	for i := range list.Len() {
		s.pointersLeft, s.earlier = pointersForEach, len(s.glimpses)
		if p := s.visit(list.Index(i), place{}); p != nil {
			own = own.with(list, []int{i}, p)
		}
	}
	return own.orNil()
}

func (s *state) visitStruct(v reflect.Value, known *shape, at place) part {
	at.inField, at.besideLock = true, at.besideLock || known.locked
	var own *composite
	for _, path := range known.fields {
		field := v.FieldByIndex(path)
		if at.besideLock && at.behindPointer {
			if !shapeOf(field.Type()).spends {
				continue // Only a glimpse may read it.
			}
			if field.Kind() == reflect.Interface {
				s.glimpseStream(field)
				continue
			}
		}
		if p := s.visit(field, at); p != nil {
			own = own.with(v, path, p)
		}
	}
	return own.orNil()
}

func (s *state) visitPointer(v reflect.Value, known *shape, at place) part {
	target := known.target
	isFar := at.behindPointer && !target.isCollection
	switch {
	case s.how&Overlapping != 0:
	case isFar, at.inOpaque, at.besideLock, target.locked:
		s.glimpse(v.UnsafePointer(), target)
	default:
		s.watch(v, target, at)
	}
	if isFar && !known.streams || at.inOpaque || !target.worthALook {
		return nil
	}
	if s.pointersLeft--; s.pointersLeft < 0 {
		return s.refuse(errTooDeep)
	}
	// A pointer to a pointer is how a callee is let make the destination, or use the one that is there.
	at.behindPointer = at.behindPointer || v.Elem().Kind() != reflect.Pointer
	inner := s.visit(v.Elem(), at)
	switch {
	case inner == nil:
		return nil
	case target.locked:
		return s.refuse(errNoStandIn)
	}
	return s.hold(&pointee{original: v, layout: target, inner: inner})
}

// composite is a struct or a variadic list, some of whose members each use gets its own of.
type composite struct {
	original reflect.Value
	members  []member
}

type member struct {
	path []int
	part part
}

// with adds a member to c, which is nil before the first.
func (c *composite) with(original reflect.Value, path []int, p part) *composite {
	if c == nil {
		c = &composite{original: original}
	}
	c.members = append(c.members, member{path, p})
	return c
}

func (c *composite) orNil() part {
	if c == nil {
		return nil
	}
	return c
}

func (c *composite) lend() reflect.Value {
	t := c.original.Type()
	if t.Kind() == reflect.Slice {
		own := reflect.MakeSlice(t, c.original.Len(), c.original.Len())
		reflect.Copy(own, c.original)
		for _, m := range c.members {
			own.Index(m.path[0]).Set(m.part.lend())
		}
		return own
	}
	own := reflect.New(t).Elem()
	own.Set(c.original)
	for _, m := range c.members {
		own.FieldByIndex(m.path).Set(m.part.lend())
	}
	return own
}

// pointee gives each use a copy of what a pointer points to. Changing the caller's struct in place
// would not do: a goroutine of an earlier attempt may yet pick the reader out of it.
type pointee struct {
	original reflect.Value
	layout   *layout
	inner    part
	// given points to the last copy as it was handed over, and last to the one that the callee has.
	given, last reflect.Value
}

func (p *pointee) lend() reflect.Value {
	own := p.inner.lend()
	t := p.original.Type()
	p.given, p.last = reflect.New(t.Elem()), reflect.New(t.Elem())
	p.given.Elem().Set(own)
	p.last.Elem().Set(own)
	return p.last.Convert(t)
}

func (*pointee) check() error                 { return nil }
func (*pointee) rewind(context.Context) error { return nil }

// release carries over what the callee wrote to its copy.
func (p *pointee) release() {
	if !p.last.IsValid() {
		return
	}
	for _, f := range p.layout.all {
		if f.differs(p.given, p.last) {
			f.in(p.original).Set(f.in(p.last))
		}
	}
}
