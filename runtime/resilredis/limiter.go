package resilredis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
)

// A sharedLimiter is one replica's side of a limit. It serves a call from spare permits if it can,
// refuses it if the count that it last saw settles the matter, and otherwise asks Redis.
//
// There may be a million, so it is kept to 48 bytes. The rest is in its state, which quiet limiters share.
type sharedLimiter struct {
	key   string // the value of key=
	place int32  // in limiters.members, or -1 after Close; guarded by limiters.mu
	// usedWhileQuiet is the count of lastSeen while the state is a shared one. It is guarded by mu.
	usedWhileQuiet uint32

	mu sync.Mutex
	// current is replaced under mu. Without mu, only its family may be read.
	current atomic.Pointer[state]
	born    micros // when the limiter's hash was made, as Redis last said
}

// A family is the limiters of one instance's keys, or the one that serves its calls without a key.
type family struct {
	limiters    *limiters
	name, scope string
	perKey      bool
}

// terms are a limiter's settings.
type terms struct {
	rate         rate
	sharePercent float64 // the localShare setting, or negative if there is none
}

func termsOf(r share.Rate) terms {
	return terms{rate{r.Limit, toMicros(r.Period + time.Microsecond - 1)}, r.LocalShare}
}

func (l *sharedLimiter) limiters() *limiters { return l.state().limiters }

func (l *sharedLimiter) rate() rate { return l.state().rate }

func (l *sharedLimiter) sharePercent() float64 { return l.state().sharePercent }

func (l *sharedLimiter) redisKey() string {
	f := &l.state().family
	return f.limiters.keys.limiter(share.Instance{Name: f.name, Scope: f.scope, Key: l.key, PerKey: f.perKey})
}

// A grant is permits of one period that Redis has counted. They are good from one instant of the
// store's clock until another, both surely inside that period.
type grant struct {
	period      micros // its start
	from, until time.Duration
	permits     int64
}

type decision uint8

const (
	refused decision = iota
	granted
	undecided // Redis could not say, so the call starts over
)

// An answer is a decision and the permits. In a refusal, from is when they would have come.
type answer struct {
	decision decision
	grant
}

func refusal(now, wait time.Duration) answer {
	return answer{refused, grant{from: now + min(wait, never-now)}}
}

func (l *sharedLimiter) shard() *shard {
	ls := l.limiters()
	if ls.cluster == nil {
		return ls.main
	}
	return ls.shardOf(l.redisKey())
}

// Acquire implements share.Limiter.
func (l *sharedLimiter) Acquire(ctx context.Context, n int64, maxWait time.Duration, sleeper share.Sleeper) (time.Duration, bool, error) {
	now := l.limiters().clock.Now()
	latest := now + maxWait
	var waited time.Duration
	var asked turn // that of the local share's permits
	// Each pass reads the health anew, so that a call that has waited for the local share is counted
	// by a Redis that has come back meanwhile.
	for hasShare := false; ; now = l.limiters().clock.Now() {
		l.mu.Lock()
		current := l.state().turn
		if current.handedOver() {
			l.mu.Unlock()
			return now - (latest - maxWait), false, share.ErrHandedOver
		}
		a, ok := l.answerLocally(n, now, latest)
		l.mu.Unlock()
		hasShare, asked = hasShare && asked == current, current
		if !ok {
			s := l.shard()
			h := s.health.Load()
			if !hasShare && l.needsShare(h, now) {
				r := l.takeShare(h, n, now, latest)
				if r.decision == refused {
					return r.wait, false, nil
				}
				if err := l.sleep(ctx, sleeper, r.wait); err != nil {
					l.returnShare(r, n, asked)
					return 0, false, err
				}
				hasShare, waited = r.decision == granted, waited+r.wait
				continue
			}
			if h.mode == alone {
				if !l.useAlone(n, now, asked) {
					continue
				}
				return waited, true, nil
			}
			var err error
			if a, err = l.await(ctx, l.enqueue(s, n, latest)); err != nil {
				return 0, false, err
			}
			now = l.limiters().clock.Now()
		}
		wait := max(a.from-now, 0)
		switch a.decision {
		case undecided:
			continue
		case refused:
			return wait, false, nil
		case granted:
		}
		if wait > max(latest-now, 0) { // The reply took the time that was left.
			l.giveBack(a.grant)
			return wait, false, nil
		}
		if err := l.sleep(ctx, sleeper, wait); err != nil {
			l.giveBack(a.grant)
			return 0, false, err
		}
		return waited + wait, true, nil
	}
}

func (l *sharedLimiter) sleep(ctx context.Context, sleeper share.Sleeper, d time.Duration) error {
	if d == 0 {
		return nil
	}
	l.addWaiting(1)
	defer l.addWaiting(-1)
	return sleeper.Sleep(ctx, d)
}

func (l *sharedLimiter) addWaiting(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ownState().waiting += n
	l.markRecent()
}

// answerLocally serves a call from spare permits, or refuses it if Redis would: other replicas can
// only have added to the count since it was last seen. l.mu is held.
func (l *sharedLimiter) answerLocally(n int64, now, latest time.Duration) (answer, bool) {
	latest = max(latest, now)
	if l.state().spareWhileQuiet > 0 {
		l.markRecent() // That gives it a state of its own, from which they can be taken.
	}
	st := l.state()
	for i := range st.spare {
		if spare := &st.spare[i]; spare.permits >= n && now < spare.until && spare.from <= latest {
			spare.permits -= n
			st.givenSinceDraw += n
			return answer{granted, grant{spare.period, spare.from, spare.until, n}}, true
		}
	}
	if _, wait := l.lastSeen().take(n, l.serverTime(now)+st.slack, l.rate()); wait > latest-now {
		return refusal(now, wait), true
	}
	return answer{}, false
}

// serverTime returns the earliest that the server's clock can be at an instant of the store's.
func (l *sharedLimiter) serverTime(instant time.Duration) micros {
	return toMicros(instant) + l.state().offset
}

// giveBack keeps the permits of a call that will not use them, for this replica's other calls.
func (l *sharedLimiter) giveBack(g grant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addSpare(g)
	l.markRecent()
}

// addSpare adds to the spare permits, and drops those whose period is over. l.mu is held.
func (l *sharedLimiter) addSpare(g grant) {
	st := l.ownState()
	i := 0
	for i < len(st.spare) && st.spare[i].period < g.period {
		i++
	}
	if i < len(st.spare) && st.spare[i].period == g.period {
		st.spare[i].permits += g.permits
	} else if g.permits > 0 {
		st.spare = slices.Insert(st.spare, i, g)
	}
	now := l.limiters().clock.Now()
	st.spare = slices.DeleteFunc(st.spare, func(spare grant) bool { return spare.permits == 0 || spare.until <= now })
}

// remembers reports what the limiter knows of a period that is not over: a count from Redis, and
// permits used alone that Redis has not counted.
func (l *sharedLimiter) remembers() (hasCount, hasUnreported bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.serverTime(l.limiters().clock.Now())
	local := &l.state().local
	return now < max(l.lastSeen().end, local.carried.end), local.unreported.permits > 0 && now < local.unreported.until || l.reservedAt(now) > 0
}

// Idle implements share.Limiter.
func (l *sharedLimiter) Idle() bool {
	hasCount, hasUnreported := l.remembers()
	l.mu.Lock()
	defer l.mu.Unlock()
	return !hasCount && !hasUnreported && l.state().waiting == 0
}

// Status implements share.Limiter.
func (l *sharedLimiter) Status() (share.Status, int) {
	now, h := l.limiters().clock.Now(), l.shard().health.Load()
	onShare := l.needsShare(h, now)
	l.mu.Lock()
	defer l.mu.Unlock()
	var s share.Status
	if onShare {
		s = l.shareStatus(h, now)
	} else {
		s = l.lastSeen().status(l.serverTime(now), l.rate())
	}
	if spare := l.state().spareGrants(); len(spare) > 0 && spare[0].permits > 0 && spare[0].from <= now && now < spare[0].until {
		s.Balance, s.NextWait = s.Balance+spare[0].permits, 0
	}
	return s, l.state().waiting
}

// Configure implements share.Limiter. The period in force runs its course.
func (l *sharedLimiter) Configure(r share.Rate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if terms := termsOf(r); terms != l.state().terms {
		l.ownState().terms = terms
		l.markRecent()
	}
}

// Close implements share.Limiter.
func (l *sharedLimiter) Close() { l.limiters().leave(l) }
