package balance

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"reflect"
	"slices"
	"time"
)

// closerOf returns the client's Close method, or nil if it has none.
func closerOf(client any) func() error {
	switch c := client.(type) {
	case io.Closer:
		return c.Close
	case interface{ Close() }:
		return func() error { c.Close(); return nil }
	}
	return nil
}

// Closes reports whether the client has a Close method.
func (in *Instance[X]) Closes() bool { return in.closer != nil }

// RequireDrain records that the attempt in flight has returned streams or handles, which may go on
// using the client. Nothing tells for certain when that use ends, so the client gets the drain time.
//
// That time can end early only for handles that the garbage collector shows to be dropped. Below a
// refresh interval of a second, where clients could pile up by the hundred thousand, it can also end for
// a channel or a handle that is no stream: a client may keep those itself, and return them from every call.
func (in *Instance[X]) RequireDrain(handles []any, isStream bool) {
	flags, veryFast := needsDrain, in.pool.config.Load().RefreshInterval < soonest
	if isStream && len(handles) == 0 { // Only the directive says so, and there is nothing to watch.
		flags |= needsFullDrain
	}
	for _, handle := range handles {
		mayBeKept := !isStream || reflect.TypeOf(handle).Kind() == reflect.Chan
		if watched := in.handles.add(handle); !watched && (!veryFast || !mayBeKept) {
			flags |= needsFullDrain
		}
	}
	in.calls.Or(flags)
}

// remove lets no further attempt begin on the address's instance. p.mu is held.
func (p *Pool[X]) remove(address string) *Instance[X] {
	in := p.dialled[address]
	delete(p.dialled, address)
	p.bitUsers[bits.TrailingZeros(uint(in.bit.Load()))]--
	in.removedAt = p.clock.Now()
	if in.closer != nil {
		p.draining[address] = in
	}
	in.calls.Or(removed)
	return in
}

// restore takes back the instance of an address that has returned before its client was closed, and
// reports whether there was one. So an address has one client however often it comes and goes. Its
// health starts afresh, as that of a new client would. p.mu is held.
func (p *Pool[X]) restore(address string) bool {
	in := p.draining[address]
	if in == nil {
		return false
	}
	delete(p.draining, address)
	in.stopClosing()
	in.breaker.Configure(&p.config.Load().Breaker)
	in.breaker.Reset() // The observer is not told, since the instance still counts as removed.
	in.hangsAt.Store(0)
	in.losses.Store(0)
	in.avoidUntil.Store(0)
	in.announced = false
	p.add(in)
	in.calls.And(^removed)
	return true
}

// closeIfIdle closes a removed instance that has no attempt in flight: at once, or after the drain
// time if it needs that.
func (p *Pool[X]) closeIfIdle(in *Instance[X]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := in.calls.Load()
	if p.draining[in.address] != in || in.closing != nil || calls&inFlight != 0 {
		return
	}
	var wait time.Duration
	if calls&needsDrain != 0 {
		wait = p.config.Load().DrainTime
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		p.mu.Lock()
		due := in.closing == timer // It may have been stopped too late, or reset as it fired.
		if due {
			in.closing = nil
			delete(p.draining, in.address)
		}
		p.mu.Unlock()
		if due {
			p.closeAndReport(in)
		}
	})
	in.closing = timer
}

// listsInAMinute is how many times over the list may be replaced in a minute before clients are closed
// early. Only the refreshes that the interval itself brings count, and the default one allows two.
const listsInAMinute = 8

// closeSurplus keeps removed clients from piling up behind a list that changes very quickly, by ending
// the drain time of the older ones. It spares those that may still be in use; see RequireDrain.
func (p *Pool[X]) closeSurplus() {
	if c := p.config.Load(); c.DrainsInFull || c.RefreshInterval >= time.Minute/listsInAMinute {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var waiting []*Instance[X]
	since := p.clock.Now() - time.Minute
	for _, in := range p.draining {
		if in.removedAt > since && in.calls.Load()&drainFlags == needsDrain && !in.handles.anyReachable() {
			waiting = append(waiting, in)
		}
	}
	slices.SortFunc(waiting, func(a, b *Instance[X]) int { return cmp.Compare(a.removedAt, b.removedAt) })
	for _, in := range waiting[:max(len(waiting)-listsInAMinute*p.longestList, 0)] {
		if in.closing != nil { // It has no timer while an attempt is in flight.
			in.closing.Reset(0)
		}
	}
}

// stopClosing undoes closeIfIdle. Pool.mu is held.
func (in *Instance[X]) stopClosing() {
	if in.closing != nil {
		in.closing.Stop()
		in.closing = nil
	}
}

// Close closes every instance at once, in use or not, and refuses further picks.
func (p *Pool[X]) Close() error {
	p.mu.Lock()
	p.closed.Store(true)
	p.reschedule()
	stop := p.schedule.stop
	open := slices.Collect(maps.Values(p.dialled))
	for _, in := range p.draining {
		open = append(open, in)
		in.stopClosing()
	}
	clear(p.dialled)
	clear(p.draining)
	p.mu.Unlock()

	if stop != nil {
		stop()
	}
	slices.SortFunc(open, func(a, b *Instance[X]) int { return cmp.Compare(a.address, b.address) })
	var errs []error
	for _, in := range open {
		errs = append(errs, in.close())
	}
	return errors.Join(errs...)
}

// closeAndReport closes an instance when no caller waits for the error.
func (p *Pool[X]) closeAndReport(in *Instance[X]) {
	if err := in.close(); err != nil {
		p.observer.Failed(in.address, err)
	}
}

func (in *Instance[X]) close() (err error) {
	if in.closer != nil {
		runUserCode(in.closer, func(failure error) {
			if failure != nil {
				err = fmt.Errorf("closing %s: %w", in.address, failure)
			}
		})
	}
	return err
}
