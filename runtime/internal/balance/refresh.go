package balance

import (
	"cmp"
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
	ejection bool               // an instance has been ejected since the last one began

	// awaited is nil unless calls wait for the running refresh, and is closed when that ends. They
	// wait no longer than the instant awaitUntil.
	awaited    chan struct{}
	awaitUntil time.Duration
}

// reschedule publishes when the next refresh is due. p.mu is held.
func (p *Pool[X]) reschedule() {
	s, wait := &p.schedule, p.config.Load().RefreshInterval
	switch {
	case p.closed.Load(), s.running && s.awaited == nil:
		p.due.Store(never)
		return
	case s.running:
		wait = 0 // Each call has to stop and wait.
	case s.ejection:
		wait = min(wait, soonest)
	case s.failures > 0:
		wait = min(wait, soonest<<min(s.failures-1, 20))
	}
	p.due.Store(int64(s.last + wait))
}

// refreshSoon brings the next refresh forward after an ejection, because an instance that stops
// answering has often moved.
func (p *Pool[X]) refreshSoon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.schedule.ejection = true
	p.reschedule()
}

// refreshIfDue starts a refresh if one is due, waits for it if the list is too old to use, and
// returns the instant after that. The error is that of a context that ended during the wait.
func (p *Pool[X]) refreshIfDue(ctx context.Context) (time.Duration, error) {
	now := p.clock.Now()
	if int64(now) < p.due.Load() {
		return now, nil
	}
	done, wait := p.startRefresh(now)
	if done == nil || wait <= 0 || ctx.Err() != nil { // A late fallback runs although its context has ended.
		return now, nil
	}
	if deadline, ok := ctx.Deadline(); ok {
		// The old list may well be right, so a slow resolver must leave the call time to try it.
		wait = min(wait, time.Until(deadline)/2)
	}
	waiting, stop := p.source.Interruptible(ctx)
	defer stop()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
		p.publish() // The refresh may be waiting for only one of the new addresses.
	case <-waiting.Done():
	}
	return p.clock.Now(), ctx.Err()
}

// startRefresh starts a refresh unless another call has. If calls should wait for it, it returns
// a channel that is closed at its end, and the longest wait.
//
// They should if nothing has asked the resolver for more than two intervals. That happens only after
// a quiet spell, so steady traffic never waits, even for a resolver that is down.
func (p *Pool[X]) startRefresh(now time.Duration) (done <-chan struct{}, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, config := &p.schedule, p.config.Load()
	if !s.running && int64(now) >= p.due.Load() {
		s.running, s.ejection = true, false
		if (now-s.last)/2 > config.RefreshInterval {
			s.awaited, s.awaitUntil = make(chan struct{}), now+config.ResolveTimeout
		}
		p.reschedule()
		go func() { _ = p.refresh() }() // The observer hears of each error.
	}
	return s.awaited, s.awaitUntil - now
}

// refresh asks the resolver, dials the new addresses and puts the list in use.
func (p *Pool[X]) refresh() (err error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p.mu.Lock()
	p.schedule.stop = stop
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s := &p.schedule
		s.running, s.stop, s.last = false, nil, p.clock.Now()
		if s.failures++; err == nil {
			s.failures = 0
		}
		if s.awaited != nil {
			close(s.awaited)
			s.awaited = nil
		}
		p.reschedule()
	}()
	if p.closed.Load() {
		return nil
	}

	tiers, err := p.resolve(ctx)
	if err != nil {
		if !p.closed.Load() {
			p.observer.Failed("", err)
		}
		return err
	}
	err = p.dialNew(ctx, tiers)
	p.publish()
	return err
}

// dialNew dials, all at once, the addresses that have no instance. One that takes longer than the
// resolve timeout is left to join when it is ready.
func (p *Pool[X]) dialNew(ctx context.Context, tiers [][]string) error {
	p.mu.Lock()
	p.wanted, p.isWanted = tiers, map[string]bool{}
	var fresh []string
	for _, address := range slices.Concat(tiers...) {
		p.isWanted[address] = true
		if p.dialled[address] == nil && !p.dialling[address] && !p.restore(address) {
			p.dialling[address] = true
			fresh = append(fresh, address)
		}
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
	runUserCode(func() (err error) {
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
	in := newInstance(p, address, client)
	keep := p.isWanted[address] && !p.closed.Load()
	if keep {
		p.add(in)
	}
	p.mu.Unlock()
	if !keep {
		p.closeAndReport(in)
	}
}

// add readies an instance for the next publish, and gives it the least used bit. p.mu is held.
func (p *Pool[X]) add(in *Instance[X]) {
	position := slices.Index(p.bitUsers[:], slices.Min(p.bitUsers[:]))
	p.bitUsers[position]++
	in.bit.Store(1 << position)
	p.dialled[in.address] = in
}

// publish puts in use the wanted addresses that have an instance, and removes the others. If none
// has one, the old list stays.
func (p *Pool[X]) publish() {
	p.mu.Lock()
	var next lineup[X]
	var added, dropped []string // for the observer
	var gone []*Instance[X]
	for _, addresses := range p.wanted {
		var tier []*Instance[X]
		for _, address := range addresses {
			if in := p.dialled[address]; in != nil {
				tier = append(tier, in)
				next.ranked = append(next.ranked, []*Instance[X]{in})
				if !in.announced {
					in.announced = true
					added = append(added, address)
				}
			}
		}
		if len(tier) > 0 {
			// Sorting keeps the turns even when the resolver shuffles its answers.
			slices.SortFunc(tier, func(a, b *Instance[X]) int { return cmp.Compare(a.address, b.address) })
			next.tiers = append(next.tiers, tier)
		}
	}
	if len(next.tiers) > 0 {
		// The list changes first, so that a pick that finds an instance removed finds a new list too.
		p.serving.Store(&next)
		p.longestList = max(p.longestList, len(next.ranked))
		for _, address := range slices.Sorted(maps.Keys(p.dialled)) {
			if !p.isWanted[address] {
				in := p.remove(address)
				if gone = append(gone, in); in.announced {
					dropped = append(dropped, address)
				}
			}
		}
	}
	p.mu.Unlock()

	for _, address := range added {
		p.observer.Added(address)
	}
	for _, address := range dropped {
		p.observer.Removed(address)
	}
	for _, in := range gone {
		p.closeIfIdle(in)
	}
	p.closeSurplus()
}

// runUserCode calls run and gives done its error, however it ends. A panic becomes an error, because
// the pool's own goroutines have no caller for it to reach.
func runUserCode(run func() error, done func(error)) {
	err := errors.New("the function ended its goroutine")
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the function panicked: %v", value)
		}
		done(err)
	}()
	err = run()
}
