package balance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	never = math.MaxInt64
	// soonest is the least time between refreshes that trouble can bring about.
	soonest = time.Second
)

// schedule is what decides when the next refresh is due. Pool.mu guards it.
type schedule struct {
	running  bool
	stop     context.CancelFunc // ends the running refresh
	last     time.Duration      // when the last one ended
	failures int                // how many in a row left an error
	hurried  bool               // an instance has been ejected since the last one began
}

// reschedule publishes when the next refresh is due. p.mu is held.
func (p *Pool[X]) reschedule() {
	s, wait := &p.schedule, p.config.Load().RefreshInterval
	switch {
	case s.running || p.closed.Load():
		p.due.Store(never)
		return
	case s.hurried:
		wait = min(wait, soonest)
	case s.failures > 0:
		wait = min(wait, soonest<<min(s.failures-1, 20))
	}
	p.due.Store(int64(s.last + wait))
}

// hurry brings the next refresh forward: an instance that stops answering has often moved.
func (p *Pool[X]) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.schedule.hurried = true
	p.reschedule()
}

// refreshIfDue starts a refresh, and does not wait for it.
func (p *Pool[X]) refreshIfDue(now time.Duration) {
	if int64(now) >= p.due.Load() {
		p.startRefresh(now)
	}
}

func (p *Pool[X]) startRefresh(now time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if int64(now) >= p.due.Load() {
		p.schedule.running, p.schedule.hurried = true, false
		p.reschedule()
		go func() { _ = p.refresh() }() // The observer hears of each error.
	}
}

// refresh asks the resolver, dials the new addresses and puts the list in use.
func (p *Pool[X]) refresh() (err error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p.mu.Lock()
	p.schedule.stop = stop
	draining := slices.Collect(maps.Keys(p.draining))
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s := &p.schedule
		s.running, s.stop, s.last = false, nil, p.clock.Now()
		if s.failures++; err == nil {
			s.failures = 0
		}
		p.reschedule()
	}()
	if p.closed.Load() {
		return nil
	}
	for _, in := range draining {
		p.settle(in)
	}

	addresses, err := p.resolve(ctx)
	if err != nil {
		if !p.closed.Load() {
			p.observer.Failed("", err)
		}
		return err
	}
	err = p.dialNew(ctx, addresses)
	p.publish()
	return err
}

// resolve returns a list that is sorted, without repeats and not empty. It returns on time even
// if the resolver does not.
func (p *Pool[X]) resolve(ctx context.Context) ([]string, error) {
	limit := p.config.Load().ResolveTimeout
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var addresses []string
	done := make(chan error, 1)
	go guard(func() error {
		answer, err := p.source.Resolve(ctx)
		addresses = slices.Clone(answer)
		return err
	}, func(err error) { done <- err })

	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("resolving: %w", err)
		}
	case <-ctx.Done():
		return nil, fmt.Errorf("resolving: no answer within %v: %w", limit, ctx.Err())
	}
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == "" })
	if len(addresses) == 0 {
		return nil, errors.New("resolving: the answer holds no address")
	}
	return addresses, nil
}

// dialNew dials, all at once, the addresses that have no instance. One that takes longer than the
// resolve timeout is left to join when it is ready.
func (p *Pool[X]) dialNew(ctx context.Context, addresses []string) error {
	p.mu.Lock()
	p.wanted = addresses
	fresh := slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return p.dialled[a] != nil || p.dialling[a] })
	for _, address := range fresh {
		p.dialling[address] = true
	}
	p.mu.Unlock()

	limit := p.config.Load().ResolveTimeout
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan error)
	for _, address := range fresh {
		go p.dial(address, func(err error) {
			select {
			case done <- err:
			case <-ctx.Done():
				p.publish()
			}
		})
	}
	var first error
	failures := 0
	for waiting := len(fresh); waiting > 0; waiting-- {
		select {
		case err := <-done:
			if err != nil {
				if failures++; first == nil {
					first = err
				}
			}
		case <-ctx.Done():
			return errors.Join(first, fmt.Errorf("dialling: %d of %d addresses gave no answer within %v: %w", waiting, len(fresh), limit, ctx.Err()))
		}
	}
	if failures > 1 {
		return fmt.Errorf("%d of %d addresses failed; the first: %w", failures, len(fresh), first)
	}
	return first
}

// dial makes the instance of one address, and then calls done.
func (p *Pool[X]) dial(address string, done func(error)) {
	var client X
	guard(func() (err error) {
		if client, err = p.source.Dial(address); err == nil && any(client) == nil {
			return errors.New("the function returned neither a client nor an error")
		}
		return err
	}, func(err error) {
		if err == nil {
			p.adopt(address, client)
		} else {
			p.mu.Lock()
			delete(p.dialling, address)
			p.mu.Unlock()
			err = fmt.Errorf("dialling %s: %w", address, err)
			p.observer.Failed(address, err)
		}
		done(err)
	})
}

func (p *Pool[X]) adopt(address string, client X) {
	p.mu.Lock()
	delete(p.dialling, address)
	mark := slices.Index(p.marks[:], slices.Min(p.marks[:]))
	in := newInstance(p, address, client, mark)
	_, keep := slices.BinarySearch(p.wanted, address)
	if keep = keep && !p.closed.Load(); keep {
		p.dialled[address] = in
		p.marks[mark]++
	}
	p.mu.Unlock()
	if !keep {
		p.discard(in)
	}
}

// publish puts in use the wanted addresses that have an instance, and removes the others. If none
// has one, the old list stays.
func (p *Pool[X]) publish() {
	p.mu.Lock()
	next := make([]*Instance[X], 0, len(p.wanted))
	var added, gone []*Instance[X]
	for _, address := range p.wanted {
		if in := p.dialled[address]; in != nil {
			if next = append(next, in); !in.announced {
				in.announced = true
				added = append(added, in)
			}
		}
	}
	if len(next) > 0 {
		// The list changes first, so that a pick that finds an instance removed finds a new list too.
		p.serving.Store(&next)
		for _, address := range slices.Sorted(maps.Keys(p.dialled)) {
			if _, stays := slices.BinarySearch(p.wanted, address); !stays {
				gone = append(gone, p.remove(address))
			}
		}
	}
	p.mu.Unlock()

	for _, in := range added {
		p.observer.Added(in.address)
	}
	for _, in := range gone {
		if in.announced {
			p.observer.Removed(in.address)
		}
		p.settle(in)
	}
}

// remove lets no further call have the address's instance. p.mu is held.
func (p *Pool[X]) remove(address string) *Instance[X] {
	in := p.dialled[address]
	delete(p.dialled, address)
	p.marks[in.mark]--
	p.draining[in] = true
	in.calls.Add(removed)
	return in
}

// settle is a refresh's visit to a removed instance. One that Any has lent out stays open until
// the next refresh, since nothing tells when that use ends.
func (p *Pool[X]) settle(in *Instance[X]) {
	if in.calls.Load()&lent != 0 && in.spared.Swap(true) {
		in.calls.And(^lent)
	}
	p.closeIfIdle(in)
}

// guard runs the user's code on a goroutine that has no caller for a panic to reach, and gives
// done its error however it ends.
func guard(run func() error, done func(error)) {
	err := errors.New("the function ended its goroutine")
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the function panicked: %v", value)
		}
		done(err)
	}()
	err = run()
}
