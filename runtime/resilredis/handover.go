package resilredis

import "github.com/resilgen/resilgen/runtime/internal/adapter/share"

// A turn numbers the times for which a limiter has had the count, and the odd ones those in between.
// What Redis or the local share grants is good only in the turn in which it was asked for, since the
// count that was handed over does not include it.
type turn uint32

func (t turn) handedOver() bool { return t%2 == 1 }

// TakeOver implements share.Handover. The permits are reported like those used in an outage.
func (l *sharedLimiter) TakeOver(spent share.Spent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state().turn.handedOver() {
		l.ownState().turn++
		l.markRecent()
	}
	ls := l.limiters()
	now := ls.clock.Now()
	if spent.Used > 0 {
		l.noteUsedAlone(spent.Used, now)
	}
	if spent.Drawn {
		local, r := l.ownShare(), l.rate()
		local.carried, _ = ledger{}.take(max(r.limit-spent.Balance, 0), l.serverTime(now), r)
		local.reserved = spent.Reserved
	}
	if spent.Used > 0 || spent.Reserved > 0 {
		ls.main.reportDue.Store(true)
		ls.main.wake.send()
	}
}

// HandOver implements share.Handover. The limiter then gives nothing until TakeOver.
func (l *sharedLimiter) HandOver() share.Remainder {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state().turn.handedOver() {
		return share.Remainder{}
	}
	at, r := l.serverTime(l.limiters().clock.Now()), l.rate()
	known, uncounted := l.knownAt(at)
	uncounted += l.reservedAt(at)
	*l.ownShare() = localShare{} // They are the local limiter's to report now.
	l.ownState().turn++
	if known.used == 0 {
		return share.Remainder{}
	}
	end := known.end
	if known.start > at {
		end = r.open(at).end
	}
	return share.Remainder{Balance: known.balance(at, r), Lasts: (end - at).duration(), Uncounted: uncounted}
}

// reservedAt returns the carried reservations that Redis has yet to count, less those whose periods
// are over at the given time. l.mu is held.
func (l *sharedLimiter) reservedAt(at micros) int64 {
	local := &l.state().local
	if local.reserved == 0 || at >= local.carried.end {
		return 0
	}
	return min(local.reserved, l.rate().limit-local.carried.balance(at, l.rate()))
}
