package resil

import (
	"io"
	"reflect"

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
	// A nil pointer in the interface is how an optional reader is left out.
	if v := reflect.ValueOf(r); r == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return CallOption{}
	}
	start, err := r.Seek(0, io.SeekCurrent)
	if err != nil {
		return CallOption(callopt.Once())
	}
	return CallOption(callopt.Rewinding(func() bool {
		_, err := r.Seek(start, io.SeekStart)
		return err == nil
	}))
}
