package resilredis

import "github.com/resilgen/resilgen/runtime/internal/adapter/share"

// TakeOver implements share.Handover. The permits are reported like those used in an outage.
func (l *sharedLimiter) TakeOver(spent share.Spent) {
	ls := l.limiters()
	if spent.Used > 0 {
		l.noteUsedAlone(spent.Used, ls.clock.Now())
		ls.main.reportDue.Store(true)
		ls.main.wake.send()
	}
	if spent.Reserved > 0 {
		l.enqueue(l.shard(), spent.Reserved, never) // Their calls are waiting already, so nobody needs the answer.
	}
}

// HandOver implements share.Handover.
func (l *sharedLimiter) HandOver() share.Remainder {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, r := l.serverTime(l.limiters().clock.Now()), l.rate()
	known, uncounted := l.knownAt(at)
	known.used = min(known.used+l.state().asked, known.limit) // Redis will give these to calls that are under way.
	if known.used == 0 {
		return share.Remainder{}
	}
	l.ownShare().unreported = unreported{} // They are the local limiter's to report now.
	end := known.end
	if known.start > at {
		end = r.open(at).end
	}
	return share.Remainder{Balance: known.balance(at, r), Lasts: (end - at).duration(), Uncounted: uncounted}
}
