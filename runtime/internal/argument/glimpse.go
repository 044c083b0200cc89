package argument

import (
	"math/bits"
	"reflect"
	"slices"
	"unsafe"
)

// A glimpse is a digest of a map's length, or of a variable's exported fields, as they were before
// the call. It is for what other goroutines may share, which must never be written to: a change
// ends the attempts, whoever made it.
//
// No lock can be taken, so memory is read a word at a time, for which the Go memory model promises
// some value that the word has held. Any such value will do. Only pointers, which are one word,
// are followed: half of one interface value and half of another could point anywhere.
type glimpse struct {
	at unsafe.Pointer
	// layout is nil for a map.
	layout *layout
	digest uint64
}

func (s *state) note(g glimpse) {
	g.digest = g.take(s.how)
	s.glimpses = append(s.glimpses, g)
}

// glimpse notes a variable, and those to which its exported fields point.
func (s *state) glimpse(at unsafe.Pointer, l *layout) {
	if at == nil || l.exported == nil || s.once != nil {
		return
	}
	if l.links != nil {
		if slices.ContainsFunc(s.glimpses[s.earlier:], func(g glimpse) bool { return g.at == at && g.layout == l }) {
			return
		}
		if s.pointersLeft--; s.pointersLeft < 0 {
			s.refuse(errTooDeep)
			return
		}
	}
	s.note(glimpse{at: at, layout: l})
	for _, f := range l.links {
		if f.typ.Kind() == reflect.Interface {
			s.judgeUnseen(reflect.TypeOf(peek[any](at, f.offset)))
		} else if next := peek[unsafe.Pointer](at, f.offset); next != nil {
			known := shapeOf(f.typ)
			if s.glimpse(next, known.target); known.collects && s.how&(Safe|Input) == 0 {
				s.refuse(errCollects)
			}
		}
	}
}

// glimpseStream decides on a field such as an io.Reader from its first word, which says whether it is
// nil. The field's struct has a lock, and so cannot be copied to hold a stand-in.
func (s *state) glimpseStream(field reflect.Value) {
	switch {
	case peek[uintptr](field.Addr().UnsafePointer(), 0) == 0:
	case shapeOf(field.Type()).readers:
		s.refuse(errNoStandIn)
	case s.how&Safe == 0:
		s.refuse(errUsedUp)
	}
}

// judgeUnseen decides on what an any holds from its type alone, which is one word of the two. A
// struct there is taken for a message's payload, unless the argument is known to be filled.
func (s *state) judgeUnseen(t reflect.Type) {
	if t == nil || IsScalar(t.Kind()) {
		return
	}
	known := shapeOf(t)
	isFilled := known.kind == pointer && (t.Elem().Kind() != reflect.Struct || s.how&Destination != 0)
	if known.readers || s.how&Safe == 0 && (isFilled || known.collects || known.spends) {
		s.refuse(errTooDeep)
	}
}

// take computes the digest. The user's word leaves all but slices and maps out of it.
func (g glimpse) take(how Handling) (digest uint64) {
	if g.layout == nil {
		return mapLength(g.at)
	}
	// Each step can be undone, so a change to one word always shows.
	add := func(word uint64) { digest = bits.RotateLeft64((digest^word)*0x9e3779b97f4a7c15, 29) }
	const wordSize = unsafe.Sizeof(uintptr(0))
	for _, f := range g.layout.exported {
		switch end := f.offset + f.typ.Size(); {
		case how&Safe != 0 && !isCollection(f.typ):
		case f.typ.Kind() == reflect.Map:
			add(uint64(peek[uintptr](g.at, f.offset)))
			add(mapLength(peek[unsafe.Pointer](g.at, f.offset)))
		case uintptr(f.typ.Align()) == wordSize:
			for offset := f.offset; offset < end; offset += wordSize {
				add(uint64(peek[uintptr](g.at, offset)))
			}
		default:
			for offset := f.offset; offset < end; offset++ {
				add(uint64(peek[byte](g.at, offset)))
			}
		}
	}
	return digest
}

//go:norace
func peek[T any](at unsafe.Pointer, offset uintptr) T { return *(*T)(unsafe.Add(at, offset)) }

// mapLength reads one word, which is the same for every type of map. Unlike a look-up or a range,
// it cannot end the process when it meets a write.
//
//go:norace
func mapLength(m unsafe.Pointer) uint64 { return uint64(len(*(*map[int]int)(unsafe.Pointer(&m)))) }
