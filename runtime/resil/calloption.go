package resil

import (
	"io"
	"reflect"

	"github.com/resilgen/resilgen/runtime/internal/argument"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// CallOption tells a pipeline something about one call's arguments.
type CallOption callOption

type callOption = callopt.Option

// Key gives the call's value for the policies that say "key=" and this name. Each value has
// instances of its own.
func Key(name, value string) CallOption { return CallOption(callopt.Key(name, value)) }

// Permits says how many of the rate limiter's permits each attempt of the call takes, in place of
// the pipeline's "permits=". With 0 it takes none and is never held back. A negative number fails
// the call.
func Permits(n int64) CallOption { return CallOption(callopt.Permits(n)) }

// Rewind seeks r back to where it stands now before each retry and before the fallback. If r cannot
// seek after all, the call is not repeated. All attempts share r, so each should be done with it when
// it returns. net/http is not, so Rewind waits until 100ms have passed since the failure and r stands
// still. [Keep] needs no such wait, and no attempt can disturb another.
func Rewind(r io.Seeker) CallOption { return CallOption(argument.InPlace(r)) }

// Batch says that the callee sends what was queued before the call, as a batch's Exec does. A second
// attempt might find the queue empty and report success, so once one has begun, only a retry or a hedge
// with replay=safe makes another. A fallback still runs, and may find the queue empty.
//
// The generator gives it to these methods, unless they take data, plainly read, or return a figure or
// exported bytes, as SyncStatus and ExportCSV do:
//
//   - One with Flush in its name, and the Exec of a go-redis pipeline.
//   - One whose name has a sending verb and Batch, Buffer, Buffered, Bulk, Changes, Pending, Queue or Queued.
//   - Any other that starts with a sending verb, if another method of the type queues.
//
// The sending verbs are Apply, Commit, Deliver, Dispatch, Drain, Exec, Execute, Export, Insert, Persist, Post, Publish,
// Push, Save, Send, Store, Submit, Sync, Upload, Upsert and Write. So are Close, Complete, Do, Finalize, Finish, Process,
// Run, Shutdown and Stop, but in the last case only if they stand alone, or as in DoContext.
//
// A context and variadic options are not data. Nor is a bool, a time, a duration, a mode or a struct of options, except
// where the name says what is sent, as SendEmail does. Nor is an int in the first two cases or for Drain, where it is
// a limit, or the string or number of a Flush or a plain Commit beside a method that queues.
//
// A method queues if it takes data and is called Set, or starts with Add, Append, Buffer, Collect, Emit, Enqueue,
// Insert, Produce, Push, Put, Queue, Record, Stage, Track or Write. AddHeader, AddListener and their like do not.
func Batch() CallOption { return CallOption(callopt.For(argument.Batch{})) }

// Handling tells [Keep] something about an argument that its type does not show.
type Handling uint8

const (
	// ReplaySafe vouches that the argument's maps, callbacks, writers, collectors, channels and iterators
	// may be used again. It is what replay=safe says.
	ReplaySafe Handling = 1 << iota
	// ReplayUntouched lets the call be repeated until a callback or a writer is first used. It is
	// what replay=untouched says.
	ReplayUntouched
	// Variadic says that the argument is a list of arguments, each of which is to be kept.
	Variadic
	// Overlapping is for [DoDetached], whose attempts get the argument itself and do not call Use. If
	// it holds a reader, the call is not repeated.
	Overlapping
	// Destination says that the callee fills the argument. If it is a slice or a map with elements,
	// which could be overwritten unseen, the call is not repeated.
	Destination
	// Input says that the callee only reads the argument's collectors, as Save does a cart that has
	// an Add method.
	Input
)

// Argument is an argument that one call may pass more than once. It is not safe for concurrent use.
type Argument[T any] struct {
	value T
	kept  *argument.Kept[T] // nil for a number or a string, which a generic wrapper may be given
}

// Keep prepares v to be passed to each attempt and to the fallback. Each gets readers that yield the
// same bytes, and destinations as they were. Where that cannot be had, the call is not repeated, and
// [EventNotRepeated] says why. It looks at v, at its exported fields, and at what an interface holds.
//
// No attempt can move the next one's offset, though it may read on after failing, as net/http does after
// an early answer. A *bytes.Reader, *strings.Reader or *io.SectionReader is copied. For an *os.File
// each attempt gets another *os.File with the caller's descriptor, and for any other io.Seeker a
// stand-in with its ReadAt, Len, Stat and Name. Both return errors once the next attempt starts. A
// file that an attempt has closed is opened again, and one that has changed ends the call. On Linux an
// unlocked one is opened again under the same descriptor, for an offset that no child process shares.
// A struct that holds a reader is copied, and what the last attempt writes to it reaches the caller.
//
// What v points to, and a *[]T or a *map[K]V in its fields, is emptied again if it was empty. Such a
// slice or map that had elements ends the call, since they may have been overwritten. So does a change
// to a struct or a number that had a value, unless [ReplaySafe] allows it to be undone.
//
// The rest may be shared with other goroutines, and is never written to: a map, what is behind a
// further pointer or in an interface with methods, and a struct that holds a lock. A change to its
// exported fields or to a map's length ends the call; under [ReplaySafe] only the slices and maps
// behind a pointer count. An any in such a place is judged by its value's type alone: a reader or a
// *[]T ends the call, and a struct is taken for input. A collector, which has private fields and a
// method such as Add, is passed once without [ReplaySafe] or [Input].
// A generated wrapper does not watch another module's Request or Input type that is passed to a
// method which returns its answer.
//
// Elements and private fields are never read, so the generator takes them for input unless the
// signature shows that they are filled. Without replay=safe it refuses these:
//
//   - a collector: an interface, or a type with private fields, that has Add, Append, Collect, Push,
//     PushBack or Store, unless that method takes a context or does arithmetic as big.Int's Add does,
//     or the type is a metric or an atomic that is not a number;
//   - an interface with one method that takes data and returns at most an error, such as Visit(Row);
//   - a slice named dst, dest, into or out, and a slice or a map of *[]T;
//   - in the last parameter of a method such as Load or Enrich that returns only an error: elements with
//     slices or maps of their own, and a pointer to one of the module's structs with private ones;
//   - a parameter named into or out that keeps its data in private fields or behind the module's own interface.
//
// It gives [Destination] to any other parameter that has one of the four names. It gives [Input] to
// a collector that is the first thing that a method such as Save takes, or whose type is named as a
// Request, a Query or the like.
//
//	body := resil.Keep(file)
//	defer body.Release()
//	return resil.Do(ctx, p, func(ctx context.Context) (ID, error) {
//		return store.Put(ctx, body.Use())
//	}, body.Option())
func Keep[T any](v T, how ...Handling) Argument[T] {
	if argument.IsScalar(reflect.TypeFor[T]().Kind()) {
		return Argument[T]{value: v}
	}
	var all Handling
	for _, h := range how {
		all |= h
	}
	return Argument[T]{kept: argument.Keep(v, argument.Handling(all))}
}

// Option must be given to the call.
func (a *Argument[T]) Option() CallOption {
	if a.kept == nil {
		return CallOption{}
	}
	return CallOption(a.kept.Option())
}

// Use returns the value for one attempt, or for the fallback.
func (a *Argument[T]) Use() T {
	if a.kept == nil {
		return a.value
	}
	return a.kept.Use()
}

// Release leaves the caller's value as the last use alone would have: a reader as far on, and
// closed if that use closed it. The Argument must not be used afterwards.
func (a *Argument[T]) Release() {
	if a.kept != nil {
		a.kept.Release()
		a.kept = nil
	}
}

// Copies gives each attempt of a [DoDetached] a copy of an argument. It is safe for concurrent use.
type Copies[T any] struct{ copies *argument.Copies[T] }

// CopiesOf prepares to copy v with clone, as clone= does.
func CopiesOf[T any](v T, clone func(T) T) Copies[T] { return Copies[T]{argument.NewCopies(v, clone)} }

// Next returns a copy for one attempt. It fails after Release, and the attempt must then return
// its error as it is.
func (c Copies[T]) Next() (T, error) { return c.copies.Next() }

// Release gives the original back to the caller. It must be called before the call returns.
func (c Copies[T]) Release() { c.copies.Release() }
