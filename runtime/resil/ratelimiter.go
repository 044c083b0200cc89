package resil

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/internal/deadline"
	"github.com/resilgen/resilgen/runtime/internal/fault"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/limiter"
)

// LimiterMetrics is a rate limiter's balance. Over several keys it is that of the poorest, and the
// waiting calls of all.
type LimiterMetrics struct {
	Limit int64
	// AvailablePermits is what the current period has left. It is negative when callers have
	// reserved permits of later periods.
	AvailablePermits int64
	WaitingCalls     int
	// NextWait is how long one more call would have to wait.
	NextWait time.Duration
}

type limiterSpec struct {
	rate       *limiter.Rate
	maxWait    time.Duration
	shared     bool
	localShare float64 // negative if not set
}

func newLimiterSpec(v settings.Values) *limiterSpec {
	rate := &limiter.Rate{Limit: v.Int("limitForPeriod"), Period: v.Duration("limitRefreshPeriod")}
	s := &limiterSpec{rate, v.Duration("timeoutDuration"), isShared(v), -1}
	if percent, set := v["localShare"]; set {
		s.localShare = percent.Float
	}
	return s
}

// neverHas reports whether a call would have to wait too long for its permits even if it came as
// a period ends, with none of that period's permits used. A limit of 0 is meant to be lifted.
func (s *limiterSpec) neverHas(permits int64) bool {
	if permits > settings.MaxPermits {
		return true
	}
	return s.rate.Limit > 0 && permits > s.rate.Limit && float64((permits-1)/s.rate.Limit-1)*float64(s.rate.Period) >= float64(s.maxWait)
}

func (s *limiterSpec) create(id identity) instance {
	rl := &RateLimiter{identity: id}
	rl.spec.Store(s)
	rl.local.Init(s.rate, id.clock.Now())
	rl.share(s)
	rl.initKeys()
	return rl
}

func (s *limiterSpec) update(in instance) {
	rl := in.(*RateLimiter)
	rl.spec.Store(s)
	rl.local.Configure(s.rate, rl.clock.Now())
	rl.share(s)
	rl.updateKeys()
}

// usesStore reports whether permits come from the store. A limit of 0 needs none.
func (s *limiterSpec) usesStore() bool { return s.shared && s.rate.Limit > 0 }

// permitSource is where the permits of a limiter or of one key come from. One of its fields is set.
type permitSource struct {
	local  *limiter.Limiter
	shared share.Limiter
}

func (rl *RateLimiter) ownPermits() permitSource {
	if shared := rl.shared.current.Load(); shared != nil {
		return permitSource{shared: *shared}
	}
	return permitSource{local: &rl.local}
}

func (p permitSource) metrics(now time.Duration) LimiterMetrics {
	var status limiter.Status
	var waiting int
	if p.shared != nil {
		status, waiting = p.shared.Status()
	} else {
		status = p.local.Status(now)
	}
	return LimiterMetrics{status.Limit, status.Balance, waiting, status.NextWait}
}

// RateLimiter gives out a fixed number of permits in each period.
type RateLimiter struct {
	// The permits of calls without a key come from the store if there is a link to it.
	shared link[share.Limiter]
	local  limiter.Limiter

	localKeys  keyed.Table[string, keyPermits]
	sharedKeys sharedKeys // nil without a store
	spec       atomic.Pointer[limiterSpec]
	// waiting counts the calls that sleep for local permits, those of keys included.
	waiting  atomic.Int32
	refusals timedRefusals
	// moving is held while a count moves between local permits and the store, and while a key is added.
	// The side that has the count stops giving before the other starts, and sends its calls there.
	moving sync.Mutex
	identity
}

// RateLimiter returns the limiter with the given name, creating it from the settings if need be.
func (r *Registry) RateLimiter(name string) (*RateLimiter, error) {
	return instanceOf[*RateLimiter](r, settings.RateLimiter, name)
}

// Acquire takes permits, waiting for them if they come within timeoutDuration and before ctx's
// deadline. Otherwise it returns [ErrRateLimited] at once.
func (rl *RateLimiter) Acquire(ctx context.Context, permits int64) error {
	if permits < 1 || permits > settings.MaxPermits {
		return rl.group.def.id.errorf("permits must be from 1 to %d", int64(settings.MaxPermits))
	}
	if err := ctx.Err(); err != nil || !rl.group.enabled() {
		return err
	}
	rl.group.scope.use()
	return rl.acquire(ctx, new(frame), rl.ownAccount(), permits, 0)
}

// Metrics reads the balance.
func (rl *RateLimiter) Metrics() LimiterMetrics {
	m := rl.ownPermits().metrics(rl.clock.Now())
	m.WaitingCalls += int(rl.waiting.Load())
	return m
}

// take is the quick way to local permits that are at hand: for the key with the given name among the
// options, or for the limiter itself if there is no name. If it fails, acquire decides.
func (rl *RateLimiter) take(now time.Duration, permits int64, keyName string, options []CallOption) bool {
	local := &rl.local
	if keyName != "" {
		if local = rl.peek(keyName, options); local == nil {
			return false
		}
	}
	return permits > 0 && !rl.spec.Load().shared && local.Take(now, permits)
}

// admit takes the permits for an attempt of the pipeline of which the limiter is the member m.
func (rl *RateLimiter) admit(ctx context.Context, f *frame, m *member, permits int64) error {
	switch {
	case permits == 0:
		return nil
	case permits < 0:
		f.origin = fromBarrier
		return fault.Mark(rl.group.def.id.errorf("a call cannot take %d permits", permits), fault.Invalid)
	case !rl.events.wants(EventSuccessfulAcquire) && rl.take(f.time.now(rl.clock), permits, m.key, f.options):
		return nil
	case m.key != "":
		return rl.acquireForKey(ctx, f, m, permits)
	}
	return rl.acquire(ctx, f, rl.ownAccount(), permits, 0)
}

// An account is what a call draws on: the limiter itself, or one of its keys.
type account struct {
	identity // by value, since that of a key would otherwise be allocated
	permitSource
	spec *limiterSpec
}

func (rl *RateLimiter) ownAccount() account {
	return account{rl.identity, rl.ownPermits(), rl.spec.Load()}
}

// acquire is the whole way to permits, for a call that has already waited so long for them.
func (rl *RateLimiter) acquire(ctx context.Context, f *frame, a account, permits int64, waited time.Duration) error {
	if a.spec.neverHas(permits) {
		err := a.refuse(ctx, f, EventFailedAcquire)
		f.origin = fromBarrier
		return fmt.Errorf("%w: the call needs %d permits and a period has %d, so it can never pass", err, permits, a.spec.rate.Limit)
	}
	maxWait := f.patience(max(a.spec.maxWait-waited, 0))
	if rl.group.core.drain.begun.Load() {
		maxWait = 0
	}
	if maxWait > 0 {
		// A permit that comes just as the deadline does is of no use.
		maxWait = max(min(maxWait, deadline.Remaining(ctx)-1), 0)
	}
	if a.shared != nil {
		return rl.acquireShared(ctx, f, a, permits, maxWait, waited)
	}
	reservation, ok := a.local.Reserve(rl.clock, permits, maxWait)
	if !ok {
		if reservation.Wait == limiter.HandedOver {
			return rl.followCount(ctx, f, a, permits, waited)
		}
		return rl.refuseFor(ctx, f, a, reservation.Wait)
	}
	if reservation.Wait > 0 && rl.group.core.rehearsal != nil {
		a.local.Cancel(reservation) // The wait is skipped, so the debt would never be paid off.
	} else if reservation.Wait > 0 {
		f.time.passed()
		rl.waiting.Add(1)
		slept := rl.group.core.drain.sleep(ctx, reservation.Wait)
		rl.waiting.Add(-1)
		if !slept {
			a.local.Cancel(reservation)
			return a.interrupted(ctx, f)
		}
	}
	a.emit(ctx, Event{Type: EventSuccessfulAcquire, Duration: reservation.Wait})
	return nil
}

func (rl *RateLimiter) acquireShared(ctx context.Context, f *frame, a account, permits int64, maxWait, waited time.Duration) error {
	asking := ctx
	if f.role == lateFallback {
		asking = context.WithoutCancel(ctx) // maxWait is 0, and the store bounds its own round trip.
	}
	wait, ok, err := a.shared.Acquire(asking, permits, maxWait, &rl.group.core.drain)
	f.time.passed()
	switch {
	case errors.Is(err, share.ErrHandedOver):
		return rl.followCount(ctx, f, a, permits, waited+wait)
	case err != nil:
		return a.interrupted(ctx, f)
	case !ok:
		return rl.refuseFor(ctx, f, a, wait)
	}
	a.emit(ctx, Event{Type: EventSuccessfulAcquire, Duration: wait})
	return nil
}

// followCount is acquire for a call whose account has given its count away in a reload.
func (rl *RateLimiter) followCount(ctx context.Context, f *frame, a account, permits int64, waited time.Duration) error {
	if a.perKey {
		return rl.placeAndAcquire(ctx, f, a.key, a.spec, permits, waited)
	}
	rl.moving.Lock()
	a = rl.ownAccount()
	rl.moving.Unlock()
	return rl.acquire(ctx, f, a, permits, waited)
}

// refuseFor refuses a call whose permits would come after wait.
func (rl *RateLimiter) refuseFor(ctx context.Context, f *frame, a account, wait time.Duration) error {
	err := a.refuse(ctx, f, EventFailedAcquire)
	if wait <= 0 || wait > settings.MaxDuration {
		return err
	}
	return rl.refusals.until(&rl.identity, f.time.now(rl.clock)+wait)
}

// interrupted returns the error of a wait that its caller or a drain ended.
func (a account) interrupted(ctx context.Context, f *frame) error {
	if f.origin = fromLimit; ctx.Err() != nil {
		return ctx.Err()
	}
	return a.refuse(ctx, f, EventFailedAcquire)
}

// settledAt returns the instant from which the permits remember nothing. Only the store knows that of
// a shared limit, so until it says so this is merely the time to ask again.
func (p permitSource) settledAt(now, period time.Duration) time.Duration {
	switch {
	case p.shared == nil:
		return p.local.SettledAt()
	case p.shared.Idle():
		return now
	}
	return now + max(period/16, time.Millisecond)
}

func (rl *RateLimiter) worth() keyed.Worth {
	now := rl.clock.Now()
	if rl.keyCount() > 0 || rl.ownPermits().settledAt(now, rl.spec.Load().rate.Period) > now {
		return keyed.Busy
	}
	return keyed.Blank
}

func (rl *RateLimiter) addTo(s *Snapshot) { s.addLimiter(rl.Metrics()) }

func (s *Snapshot) addLimiter(m LimiterMetrics) {
	waiting := s.Limiter.WaitingCalls + m.WaitingCalls
	if s.parts == 0 || m.AvailablePermits < s.Limiter.AvailablePermits {
		s.Limiter = m
	}
	s.Limiter.WaitingCalls = waiting
}
