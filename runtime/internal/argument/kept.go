// Package argument lets a call pass an argument more than once. Each use gets readers that stand
// where the caller's stood and destinations as they were, or else the call is not repeated.
//
// What an argument holds is decided from types. Only exported fields are looked into, and never
// the elements of a slice or a map.
package argument

import (
	"context"
	"reflect"
	"sync"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// Handling is a set of facts about an argument that its type does not show.
type Handling uint8

// The facts. Package resil documents them.
const (
	Safe Handling = 1 << iota
	Untouched
	Variadic
	Overlapping
	Destination
	Input
)

// The reasons for which an argument cannot be passed again.
var (
	errCannotSeek  = callopt.NewReason("a reader cannot seek")
	errNoStandIn   = callopt.NewReason("a reader cannot be given to two attempts")
	errStillRead   = callopt.NewReason("an earlier attempt is still reading or writing")
	errFileChanged = callopt.NewReason("a file has changed or cannot be opened again")
	errInElements  = callopt.NewReason("a slice or a map holds readers or writers")
	errUsedUp      = callopt.NewReason("an argument holds a callback, a writer, a channel or an iterator")
	errTouched     = callopt.NewReason("a callback or a writer has been used")
	errNotEmpty    = callopt.NewReason("a destination was not empty")
	errChanged     = callopt.NewReason("an argument has changed and cannot be put back")
	errCollects    = callopt.NewReason("an argument holds a collector")
	errTooDeep     = callopt.NewReason("an argument is nested too deeply to be checked")
)

// A holder looks after one thing inside an argument.
type holder interface {
	// check reports why the thing cannot be used again, if it cannot. It changes nothing.
	check() error
	// rewind readies the thing for another use. It may be called again before that use.
	rewind(ctx context.Context) error
	// release leaves the caller's value as the last use would have left it.
	release()
}

// A part is a piece of an argument of which each use gets its own.
type part interface{ lend() reflect.Value }

// Kept is one argument for the length of one call. It is not safe for concurrent use.
type Kept[T any] struct {
	value T
	pool  *sync.Pool
	state
}

type state struct {
	how Handling
	// once is why the argument can be passed only once, if its first look showed that.
	once *callopt.Reason
	// root is nil when every use gets the caller's own value.
	root         part
	holders      []holder
	destinations []destination
	glimpses     []glimpse
	// pointersLeft bounds the look into a value, which may be a cycle.
	pointersLeft int
	// earlier is how many of the glimpses are of a variadic list's earlier arguments. They are not
	// searched for a cycle, which would take quadratic time.
	earlier int
	// spent says that there has been a use since the last rewind.
	spent bool
}

// pools has a *sync.Pool of Kept for each type, by a nil pointer to that type.
var pools sync.Map

// Keep notes the state of v. It allocates only if v holds a reader, or something to be watched
// under Untouched. Release must follow.
func Keep[T any](v T, how Handling) *Kept[T] {
	const mostPointers = 256
	pool, ok := pools.Load((*T)(nil))
	if !ok {
		pool, _ = pools.LoadOrStore((*T)(nil), &sync.Pool{New: func() any { return new(Kept[T]) }})
	}
	k := pool.(*sync.Pool).Get().(*Kept[T])
	k.value, k.pool, k.how, k.pointersLeft = v, pool.(*sync.Pool), how, mostPointers
	if value := reflect.ValueOf(&k.value).Elem(); how&Variadic != 0 && value.Kind() == reflect.Slice {
		k.root = k.visitList(value, mostPointers)
	} else {
		k.root = k.visit(value, place{})
	}
	if k.once != nil {
		k.root, k.holders = nil, nil
	}
	return k
}

// Option tells a pipeline whether, and how, the argument can be passed again.
func (k *Kept[T]) Option() callopt.Option {
	switch {
	case k.once != nil:
		return callopt.For(k.once)
	case k.holders == nil && len(k.destinations) == 0 && len(k.glimpses) == 0:
		return callopt.Option{}
	}
	return callopt.For(&k.state)
}

// Use returns the value for one attempt, or for the fallback.
func (k *Kept[T]) Use() T {
	if k.spent = true; k.root == nil {
		return k.value
	}
	own := new(T)
	reflect.ValueOf(own).Elem().Set(k.root.lend())
	return *own
}

// Release ends the call. k must not be used afterwards.
func (k *Kept[T]) Release() {
	for _, h := range k.holders {
		h.release()
	}
	for i := range k.destinations {
		k.destinations[i].forget()
	}
	clear(k.glimpses)
	pool := k.pool
	*k = Kept[T]{state: state{destinations: k.destinations[:0], glimpses: k.glimpses[:0]}}
	pool.Put(k)
}

// Again implements callopt.Argument.
func (s *state) Again(callopt.Use) error {
	for _, h := range s.holders {
		if err := h.check(); err != nil {
			return err
		}
	}
	for i := range s.destinations {
		if !s.destinations[i].canPutBack(s.how&Safe != 0) {
			return errNotEmpty
		}
	}
	for _, g := range s.glimpses {
		if g.take(s.how) != g.digest {
			return errChanged
		}
	}
	return nil
}

// LeaveOpen implements callopt.Opener.
func (s *state) LeaveOpen() {
	for _, h := range s.holders {
		if f, ok := h.(*file); ok {
			f.leftOpen = true
		}
	}
}

// Rewind implements callopt.Argument.
func (s *state) Rewind(ctx context.Context) error {
	if !s.spent {
		return nil
	}
	for _, h := range s.holders {
		if err := h.rewind(ctx); err != nil {
			return err
		}
	}
	for i := range s.destinations {
		s.destinations[i].putBack()
	}
	s.spent = false
	return nil
}
