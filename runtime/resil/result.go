package resil

import (
	"reflect"

	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/live"
)

// Results is embedded first in a struct that stands for the several results of one call, which
// are its other fields and are exported. Each is then treated as a lone result would be.
type Results = live.Results

// shapeOf returns what is known of T. A pipeline nearly always has one result type, so the last
// answer is kept at hand.
func shapeOf[T any](p *Pipeline) *live.Shape {
	shape := p.shape.Load()
	if t := reflect.TypeFor[T](); shape == nil || shape.Type != t {
		shape = live.Of(t)
		p.shape.Store(shape)
	}
	return shape
}

// livenessOf says whether the pipeline's results go on using the call's context.
func livenessOf[T any](p *Pipeline) live.Liveness {
	switch p.result {
	case "":
		return shapeOf[T](p).Liveness
	case "live":
		return live.Live
	}
	return live.Plain
}

// keepAlive lets the result of a finished call go on using its context, or cancels the context if
// the result has no use for it. It returns false if the deadline has already cut the result short.
func keepAlive[T any](f *frame, p *Pipeline, lease *deadline.Lease, v T, err error) (T, bool) {
	shape := shapeOf[T](p)
	if (p.result != "live" || err != nil) && (livenessOf[T](p) == live.Plain || !shape.InUse(&v)) {
		lease.Cancel()
		return v, true
	}
	f.lease = lease
	if !lease.Keep() {
		return v, false
	}
	shape.OnClose(&v, lease.Cancel)
	return v, true
}

// holdingsOf returns what discard must spare so that v stays whole.
func holdingsOf[T any](p *Pipeline, v *T) live.Holdings {
	if livenessOf[T](p) == live.Plain {
		return nil
	}
	return shapeOf[T](p).Holdings(v)
}

// discard closes a result that the caller will never see, but for what is spared, and returns the
// zero one in its place.
func discard[T any](f *frame, p *Pipeline, v T, spared live.Holdings) (zero T) {
	if livenessOf[T](p) != live.Plain {
		closing := v // so that v reaches the heap only here
		shapeOf[T](p).Close(&closing, spared)
	}
	if f.lease != nil {
		f.lease.Cancel()
		f.lease = nil
	}
	return zero
}
