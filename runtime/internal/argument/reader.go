package argument

import (
	"bytes"
	"context"
	"io"
	"os"
	"reflect"
	"strings"
)

// visitReader picks the way to give each use the same bytes. Callees look at a reader's type for
// its length, as net/http does, so the standard library's readers keep theirs. slot is the type of
// the variable that holds v.
func (s *state) visitReader(v reflect.Value, slot reflect.Type) part {
	if s.how&Overlapping != 0 {
		return s.refuse(errNoStandIn)
	}
	switch r := v.Interface().(type) {
	case *bytes.Reader:
		return s.hold(&inMemory[bytes.Reader, *bytes.Reader]{original: r})
	case *strings.Reader:
		return s.hold(&inMemory[strings.Reader, *strings.Reader]{original: r})
	case *io.SectionReader:
		return s.hold(&inMemory[io.SectionReader, *io.SectionReader]{original: r})
	case *os.File:
		if f := newFile(r, s.how&Safe != 0); f != nil {
			return s.hold(f)
		}
	case io.ReadSeeker:
		start, ok := position(r)
		if !ok {
			break
		}
		// A callee that takes an any is likely to look for the caller's own type.
		if shared := newSharedSeeker(r, start); slot.NumMethod() > 0 && shared.fits(slot) {
			return s.hold(shared)
		}
		// The generator asks for the user's word only where it sees the reader's own type.
		if s.how&Safe == 0 || slot.Kind() == reflect.Interface {
			return s.refuse(errNoStandIn)
		}
		s.holders = append(s.holders, inPlace{r, start})
		return nil
	}
	return s.refuse(errCannotSeek)
}

// position reports where r stands, if it can seek after all.
func position(r io.Seeker) (offset int64, ok bool) {
	// The AWS SDK's ReaderSeekerCloser has a Seek that does nothing and succeeds if its reader has none.
	if wrapper, ok := r.(interface{ IsSeeker() bool }); ok && !wrapper.IsSeeker() {
		return 0, false
	}
	offset, err := r.Seek(0, io.SeekCurrent)
	return offset, err == nil
}

// inMemory is a reader whose copies read independently of each other. Each use gets one.
type inMemory[R any, P interface {
	*R
	io.Seeker
}] struct {
	original, last P
}

func (m *inMemory[R, P]) lend() reflect.Value {
	m.last = new(*m.original)
	return reflect.ValueOf(m.last)
}

func (*inMemory[R, P]) check() error                 { return nil }
func (*inMemory[R, P]) rewind(context.Context) error { return nil }

func (m *inMemory[R, P]) release() {
	if m.last == nil {
		return
	}
	// Seek writes to a reader, and one that is only read through ReadAt may be in use elsewhere.
	before, after := *m.original, glance[R](m.last)
	from, _ := position(P(&before))
	if to, _ := position(P(&after)); to != from {
		_, _ = m.original.Seek(to, io.SeekStart) // It cannot fail: a copy got there.
	}
}

// glance copies a reader that a goroutine of the callee may still be reading from, as net/http's
// does after an early answer. Reading changes only the offset, of which any value will do then.
//
//go:norace
//go:noinline
func glance[R any](r *R) R { return *r }

func seekTo(r io.Seeker, offset int64) error {
	if _, err := r.Seek(offset, io.SeekStart); err != nil {
		return errCannotSeek
	}
	return nil
}
