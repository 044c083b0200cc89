package resil

import (
	"io"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// CallOption tells a pipeline something about one call's arguments.
type CallOption callopt.Option

// Key gives the call's value for the policies that say "key=" and this name. Each value has
// instances of its own.
func Key(name, value string) CallOption { return CallOption(callopt.Key(name, value)) }

// Rewind returns r to where it stands now before each retry and before the fallback. If r cannot
// seek after all, because it is a pipe or has been closed, the call is not repeated. Attempts that
// overlap, under a hedge or after being abandoned, must not share a reader.
func Rewind(r io.Seeker) CallOption {
	if r == nil {
		return CallOption{}
	}
	start, err := position(r)
	return CallOption(callopt.Replay(func() bool {
		if err != nil {
			return false
		}
		_, err := r.Seek(start, io.SeekStart)
		return err == nil
	}))
}

// position survives a nil pointer in an interface, which the callee may well accept.
func position(r io.Seeker) (offset int64, err error) {
	defer func() {
		if recover() != nil {
			err = io.ErrUnexpectedEOF
		}
	}()
	return r.Seek(0, io.SeekCurrent)
}
