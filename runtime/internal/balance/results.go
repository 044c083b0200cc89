package balance

import (
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/resilgen/resilgen/runtime/internal/live"
)

// NeedsClosing reports whether it matters when the instance is idle.
func (in *Instance[X]) NeedsClosing() bool { return in.closer != nil }

// Hold keeps the instance open for the live result that ptr points to: until the result is closed,
// where its type lets that be seen, and otherwise until the collector finds it unreachable. It is
// called before the attempt ends.
func (in *Instance[X]) Hold(shape *live.Shape, ptr any) {
	var held anchors
	shape.OnClose(ptr, sync.OnceFunc(func() {
		in.results.drop(held)
		in.pool.closeIfIdle(in)
	}))
	held.find(reflect.ValueOf(ptr).Elem(), true, 0)
	in.results.add(held)
}

// An anchor is an object through which a result can be used. The zero anchor stands for one that
// the collector cannot watch, and lasts for ever.
type anchor = weak.Pointer[byte]

// liveResults counts, for each anchor, the results that have it and have not been closed.
type liveResults struct {
	mu      sync.Mutex
	held    map[anchor]int
	sweepAt int
}

func (r *liveResults) add(all anchors) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil {
		r.held = map[anchor]int{}
	}
	for _, a := range all {
		r.held[a]++
	}
	if len(r.held) > r.sweepAt {
		r.sweep()
	}
}

func (r *liveResults) drop(all anchors) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range all {
		if r.held[a]--; r.held[a] <= 0 {
			delete(r.held, a)
		}
	}
}

// any reports whether some result may still be in use.
func (r *liveResults) any() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for a := range r.held {
		if !collected(a) {
			return true
		}
		delete(r.held, a)
	}
	return false
}

func (r *liveResults) sweep() {
	maps.DeleteFunc(r.held, func(a anchor, _ int) bool { return collected(a) })
	r.sweepAt = 2*len(r.held) + 64
}

func collected(a anchor) bool { return a != anchor{} && a.Value() == nil }

type anchors []anchor

// maxDepth bounds the search of a result that nests values without end, through a slice.
const maxDepth = 8

// find adds the anchors of v. A caller may keep the Body and drop the response, so if open is set
// it also looks at the exported fields behind a pointer.
func (all *anchors) find(v reflect.Value, open bool, depth int) {
	if !v.IsValid() || depth > maxDepth || v.IsZero() || isReadOnly(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		all.find(v.Elem(), open, depth+1)
	case reflect.Chan, reflect.Map:
		*all = append(*all, weak.Make((*byte)(v.UnsafePointer())))
	case reflect.Func:
		*all = append(*all, anchorFunc(v, open && depth <= 1))
	case reflect.Pointer:
		all.findBehind(v, open, depth)
	case reflect.Struct:
		fields := make([]reflect.Value, v.NumField())
		for i := range fields {
			fields[i] = v.Field(i)
		}
		// A struct that holds no stream is one itself, and any field may be what it reads from.
		holdsStream := slices.ContainsFunc(fields, isLive)
		for _, field := range fields {
			if !holdsStream || isLive(field) {
				all.find(field, open, depth+1)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && live.Of(v.Type().Elem()).Liveness != live.Plain; i++ {
			if element := v.Index(i); isLive(element) {
				all.find(element, open, depth+2) // Elements may be shared, as what is behind a pointer may.
			}
		}
	default:
	}
}

func (all *anchors) findBehind(v reflect.Value, open bool, depth int) {
	target := v.Elem()
	switch {
	case target.Type().Size() == 0:
		return
	case !onlyInGo(target.Type(), 0):
		*all = append(*all, anchor{})
		return
	}
	*all = append(*all, weak.Make((*byte)(v.UnsafePointer())))
	if open && target.Kind() == reflect.Struct {
		for i := range target.NumField() {
			if field := target.Field(i); field.CanInterface() && isLive(field) {
				all.find(field, false, depth+1)
			}
		}
	}
}

func isLive(v reflect.Value) bool {
	if isReadOnly(v.Type()) {
		return false
	}
	liveness := live.Of(v.Type()).Liveness
	return liveness == live.Live || liveness == live.Maybe && v.Kind() == reflect.Interface && !v.IsNil() && isLive(v.Elem())
}

// anchorFunc replaces a function, such as an iterator, with one that holds an anchor. Its own
// closure may lie in read-only memory, where the collector cannot be asked about it.
func anchorFunc(v reflect.Value, ours bool) anchor {
	if !ours || !v.CanSet() {
		return anchor{}
	}
	inner := new(reflect.ValueOf(v.Interface()))
	v.Set(reflect.MakeFunc(v.Type(), func(args []reflect.Value) []reflect.Value {
		defer runtime.KeepAlive(inner)
		if inner.Type().IsVariadic() {
			return inner.CallSlice(args)
		}
		return inner.Call(args)
	}))
	return weak.Make((*byte)(unsafe.Pointer(inner)))
}

// isReadOnly picks out the types that point into the program's read-only data, which holds no
// stream. A weak pointer to it would end the process.
func isReadOnly(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && slices.Contains([]string{"embed", "internal/abi", "reflect", "runtime"}, t.PkgPath())
}

// onlyInGo reports whether a t holds something that C has no counterpart for. A pointer to any
// other type may point outside Go's memory, and a weak pointer to that ends the process.
func onlyInGo(t reflect.Type, depth int) bool {
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Slice, reflect.String:
		return true
	case reflect.Pointer, reflect.Array:
		return depth < maxDepth/2 && onlyInGo(t.Elem(), depth+1)
	case reflect.Struct:
		for field := range t.Fields() {
			if onlyInGo(field.Type, depth) {
				return true
			}
		}
	default:
	}
	return false
}
