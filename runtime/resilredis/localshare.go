package resilredis

import (
	"math"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
)

const (
	// A call that the local share cannot serve waits for Redis until the outage is this old, if its
	// own limit on waiting allows. Most outages are pauses that end sooner.
	shortOutage = time.Second
	// recheckEvery is how often a call that waits for Redis, or for the share to grow, looks again.
	recheckEvery = 25 * time.Millisecond
)

// localShare is what a limiter has given out without Redis.
//
// A replica that is alone cannot know how much of the period the others have used. So unless the
// user has set a percentage, its share is earned: after an outage of length d it may give out
// limit × d / period / replicas in a period, rounded down, and all replicas together put no period
// over its limit by more than limit × d / period.
type localShare struct {
	outage     int64 // the number of the outage that the ledger belongs to
	ledger     ledger
	unreported unreported
	// carried is the whole count from when the limiter takes over until Redis answers it, and reserved
	// the permits of later periods in it that Redis must count.
	carried  ledger
	reserved int64
}

// unreported is permits used alone, which Redis must count if it is back before their period ends.
type unreported struct {
	permits int64
	until   micros
}

// A shareAnswer says whether a call has permits of the local share after the wait. If it is
// undecided, the call asks again after the wait.
type shareAnswer struct {
	decision decision
	wait     time.Duration
	after    ledger // with the permits, if they are granted
}

// ownShare returns the limiter's local share, for changing. l.mu is held.
func (l *sharedLimiter) ownShare() *localShare {
	l.markRecent()
	return &l.ownState().local
}

// shareOf returns this replica's part of some permits, rounded down. l.mu is held.
func (l *sharedLimiter) shareOf(permits int64) int64 {
	if l.sharePercent() < 0 {
		return permits / l.limiters().replicas.Load()
	}
	return int64(float64(permits) * l.sharePercent() / 100)
}

// shareRate returns the rate of the full local share. l.mu is held.
func (l *sharedLimiter) shareRate() rate {
	if l.sharePercent() == 0 || l.rate().limit == 0 {
		return rate{0, l.rate().period}
	}
	return rate{max(l.shareOf(l.rate().limit), 1), l.rate().period}
}

// earned returns how many permits of a period the replica may give out so far, and whether that is
// the full share. l.mu is held.
func (l *sharedLimiter) earned(h *health, now time.Duration) (permits int64, full bool) {
	most := l.shareRate().limit
	if l.sharePercent() >= 0 {
		return most, true
	}
	length := h.length
	if h.closed { // No round trip will confirm it.
		length += now - h.failedAt
	}
	permits = int64(min(float64(l.rate().limit)*float64(toMicros(length))/l.earningTime(), float64(most)))
	return permits, permits == most
}

// earningTime is the length of outage, in microseconds, that earns a replica the whole limit.
func (l *sharedLimiter) earningTime() float64 {
	return float64(l.rate().period) * float64(l.limiters().replicas.Load())
}

// untilEarned returns how much longer the outage must last to earn so many permits. l.mu is held.
func (l *sharedLimiter) untilEarned(h *health, permits int64, now time.Duration) time.Duration {
	length := min(float64(permits)*l.earningTime()/float64(l.rate().limit), math.MaxInt64/4000)
	return max(micros(length).duration()-h.length-(now-h.failedAt), recheckEvery)
}

// needsShare reports whether a call must fit in the local share.
func (l *sharedLimiter) needsShare(h *health, now time.Duration) bool {
	if h.mode != rejoining {
		return h.mode == alone
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, full := l.earned(h, now); full {
		return true // Other replicas may still be alone, with full shares of their own.
	}
	// After a shorter outage Redis's count is good enough, unless it has forgotten some of this period.
	return h.dataLost && l.lastSeen().at(l.serverTime(now), l.rate()).start <= l.serverTime(h.rejoinedAt)+l.state().slack
}

// knownAt returns the ledger that Redis last gave, as it is at the given time, with the permits that have been
// used alone since, or else the one that was carried here. It also returns the number of those permits. l.mu is held.
func (l *sharedLimiter) knownAt(at micros) (known ledger, uncounted int64) {
	known = l.lastSeen().at(at, l.rate())
	if alone := l.state().local.unreported; at < alone.until && known.start <= at {
		known.used, uncounted = min(known.used+alone.permits, known.limit), alone.permits
	}
	if carried := l.state().local.carried; at < carried.end {
		known = carried
	}
	return known, uncounted
}

// shareLedger returns the ledger of the local share in the present outage. An outage starts with a
// share of what its first period had left. l.mu is held.
func (l *sharedLimiter) shareLedger(h *health, now time.Duration) ledger {
	if local := l.state().local; local.outage >= h.outage {
		return local.ledger
	}
	seen, _ := l.knownAt(l.serverTime(now))
	if seen.used == 0 {
		return ledger{}
	}
	return ledger{start: seen.start, end: seen.end, limit: l.shareOf(seen.limit - seen.used)}
}

// takeShare reserves permits of the local share, unless they come after latest.
func (l *sharedLimiter) takeShare(h *health, n int64, now, latest time.Duration) shareAnswer {
	l.mu.Lock()
	defer l.mu.Unlock()
	timeLeft := max(latest-now, 0)
	after, wait := l.shareLedger(h, now).take(n, l.serverTime(now), l.shareRate())
	earned, full := l.earned(h, now)
	if full && wait <= timeLeft || wait == 0 && after.used <= earned {
		local := l.ownShare()
		local.outage, local.ledger = max(local.outage, h.outage), after
		return shareAnswer{granted, wait, after}
	}
	if full {
		return shareAnswer{decision: refused, wait: wait}
	}
	wait = max(wait, l.untilEarned(h, after.used, now))
	redisIsNear := h.mode == rejoining || !h.closed && now-h.lostAt < shortOutage
	if timeLeft > 0 && (wait <= timeLeft || redisIsNear) {
		return shareAnswer{decision: undecided, wait: min(recheckEvery, timeLeft)}
	}
	return shareAnswer{decision: refused, wait: min(wait, shortOutage)} // Redis may be back at any time.
}

// returnShare undoes takeShare, unless another call has reserved in a later period.
func (l *sharedLimiter) returnShare(r shareAnswer, n int64, asked turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if local := l.ownShare(); r.decision == granted && l.state().turn == asked && local.ledger.start == r.after.start {
		local.ledger.used = max(local.ledger.used-min(n, r.after.used), 0)
	}
}

// useAlone lets a call use the permits that it has from the local share, unless their turn is over.
func (l *sharedLimiter) useAlone(n int64, now time.Duration, asked turn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state().turn != asked {
		return false
	}
	l.noteUsedAlone(n, now)
	return true
}

// noteUsedAlone adds to the permits that Redis has not counted. l.mu is held.
func (l *sharedLimiter) noteUsedAlone(n int64, now time.Duration) {
	local, at := l.ownShare(), l.serverTime(now)
	if at >= local.unreported.until {
		local.unreported = unreported{until: l.rate().open(at).end}
	}
	local.unreported.permits += n
	if at < local.carried.end {
		local.carried, _ = local.carried.take(n, at, l.rate())
	}
}

// shareStatus describes the local share, as far as it is earned. l.mu is held.
func (l *sharedLimiter) shareStatus(h *health, now time.Duration) share.Status {
	at, r := l.serverTime(now), l.shareRate()
	current := l.shareLedger(h, now).at(at, r)
	s := current.status(at, r)
	if earned, full := l.earned(h, now); !full {
		s.Limit, s.Balance = earned, min(s.Balance, earned-current.used)
		if s.Balance <= 0 {
			s.NextWait = max(s.NextWait, l.untilEarned(h, current.used+1, now))
		}
	}
	return s
}
