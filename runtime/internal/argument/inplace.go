package argument

import (
	"context"
	"io"
	"os"
	"reflect"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// inPlace is a reader that every use shares, and that the user has said each is done with when it returns.
type inPlace struct {
	reader io.Seeker
	start  int64
}

func (inPlace) check() error                   { return nil }
func (p inPlace) rewind(context.Context) error { return seekTo(p.reader, p.start) }
func (inPlace) release()                       {}

// unattended is a reader that every use shares, and that an earlier one may still be reading.
type unattended struct {
	inPlace
	// failed is when the last use ended.
	failed time.Time
}

// InPlace returns an option that seeks r back to where it stands now. r may be nil.
func InPlace(r io.Seeker) callopt.Option {
	if isNil(reflect.ValueOf(&r).Elem()) {
		return callopt.Option{}
	}
	start, ok := position(r)
	if !ok {
		return callopt.For(errCannotSeek)
	}
	return callopt.For(&unattended{inPlace: inPlace{r, start}})
}

// Again implements callopt.Argument.
func (u *unattended) Again(callopt.Use) error {
	u.failed = time.Now()
	return nil
}

// Rewind implements callopt.Argument. After an early answer net/http goes on sending for up to 50ms
// before it drops the connection, and would take bytes from the next attempt. It may be blocked in a
// write meanwhile, so a reader that stands still, even at its end, proves nothing until that time
// has passed. The waits ignore the context, because a fallback runs after that has ended.
func (u *unattended) Rewind(ctx context.Context) error {
	const grace, pause, mostPauses = 100 * time.Millisecond, 25 * time.Millisecond, 20
	time.Sleep(grace - time.Since(u.failed))
	// A sendfile that waits for its peer stands still too, but holds the file.
	if f, ok := u.reader.(*os.File); ok {
		release, held := holdFile(f)
		if !held {
			return errStillRead
		}
		release()
	}
	last := int64(-1)
	for range mostPauses {
		offset, _ := position(u.reader)
		if offset == last || isAtEnd(u.reader, offset) {
			return u.rewind(ctx)
		}
		last = offset
		time.Sleep(pause)
	}
	return errStillRead
}

// isAtEnd does not seek to find out, which would cut short whoever still reads.
func isAtEnd(r io.Seeker, offset int64) bool {
	switch r := r.(type) {
	case interface{ Size() int64 }:
		return offset >= r.Size()
	case described:
		info, err := r.Stat()
		return err != nil || offset >= info.Size()
	}
	return false
}
