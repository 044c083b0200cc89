package argument

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"sync/atomic"
)

// errSuperseded is what an attempt gets from a reader, a writer or a callback that has passed to the
// next. It is not io.EOF, so that the attempt cannot take what it has read for the whole.
var errSuperseded = errors.New("resil: the call has gone on to another attempt")

// sharedSeeker gives each use a view of one reader. Only the latest view works.
type sharedSeeker struct {
	source io.ReadSeeker
	start  int64
	length int // what the source's Len gave at the start, if it has one
	// turn is full while the source is in use. A mutex could not be waited for under a context, and
	// would stop the clock of a test that uses testing/synctest.
	turn chan struct{}
	last *view
	// final is the last view once the call has ended. Closing that one closes the source.
	final  atomic.Pointer[view]
	closed atomic.Bool
}

func newSharedSeeker(source io.ReadSeeker, start int64) *sharedSeeker {
	s := &sharedSeeker{source: source, start: start, turn: make(chan struct{}, 1)}
	if m, ok := source.(measured); ok {
		s.length = m.Len()
	}
	return s
}

// fits reports whether a view can stand in a variable of type slot.
func (s *sharedSeeker) fits(slot reflect.Type) bool {
	return reflect.TypeOf((&view{shared: s}).withMethods()).AssignableTo(slot)
}

func (s *sharedSeeker) lend() reflect.Value {
	if s.last == nil || s.last.superseded.Load() { // An attempt may ask twice.
		s.last = &view{shared: s}
	}
	return reflect.ValueOf(s.last.withMethods())
}

func (*sharedSeeker) check() error { return nil }

func (s *sharedSeeker) rewind(ctx context.Context) error {
	if s.last != nil {
		s.last.superseded.Store(true)
	}
	select {
	case s.turn <- struct{}{}: // A fallback runs even if ctx has ended.
	default:
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return errStillRead
		}
	}
	defer func() { <-s.turn }()
	return seekTo(s.source, s.start)
}

func (s *sharedSeeker) release() {
	if s.final.Store(s.last); s.last != nil && s.last.closed.Load() {
		_ = s.close()
	}
}

func (s *sharedSeeker) close() error {
	if closer, ok := s.source.(io.Closer); ok && !s.closed.Swap(true) {
		return closer.Close()
	}
	return nil
}

// view is what one use has of a sharedSeeker.
type view struct {
	shared             *sharedSeeker
	superseded, closed atomic.Bool
}

// enter takes the source for one operation. If it succeeds, leave must follow.
func (v *view) enter() error {
	v.shared.turn <- struct{}{}
	switch {
	case v.superseded.Load():
		v.leave()
		return errSuperseded
	case v.closed.Load():
		v.leave()
		return fs.ErrClosed
	}
	return nil
}

func (v *view) leave() { <-v.shared.turn }

func (v *view) Read(p []byte) (int, error) {
	if err := v.enter(); err != nil {
		return 0, err
	}
	defer v.leave()
	return v.shared.source.Read(p)
}

func (v *view) Seek(offset int64, whence int) (int64, error) {
	if err := v.enter(); err != nil {
		return 0, err
	}
	defer v.leave()
	return v.shared.source.Seek(offset, whence)
}

// Close reaches the source only when no other attempt can need it.
func (v *view) Close() error {
	if _, ok := v.shared.source.(io.Closer); !ok {
		return nil
	}
	if v.closed.Store(true); v.shared.final.Load() == v {
		return v.shared.close()
	}
	return nil
}

// viewLength adds Len to a view whose source has it.
type viewLength struct{ view *view }

// Len cannot fail, so a view that no longer works gives the first length. Told 0, its attempt would
// send an empty body without reading.
func (l viewLength) Len() int {
	if l.view.enter() != nil {
		return l.view.shared.length
	}
	defer l.view.leave()
	return l.view.shared.source.(measured).Len()
}
