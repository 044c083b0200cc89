// Package limiter is Resilience4j's rate limiter, in a few words of memory.
//
// A limiter has a balance, and the instant at which its period ends. Each new period adds the limit
// to the balance, up to the limit, so unused permits lapse. A caller that finds too few permits may
// take them anyway, which makes the balance negative, and waits for the period that pays that off.
package limiter

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/clock"
)

const (
	// Never is the wait for permits that do not come.
	Never time.Duration = math.MaxInt64
	// largest bounds a debt and a wait, so that no sum overflows.
	largest = 1 << 62
)

// Rate is a limiter's settings. It is not changed once a limiter has it. A Limit of 0 gives nothing.
type Rate struct {
	Limit  int64
	Period time.Duration
}

// account is a limiter's state in one period.
type account struct {
	*Rate
	end     time.Duration
	balance int64
}

// at returns the account of the period that holds the instant now.
func (a account) at(now time.Duration) account {
	if now < a.end {
		return a
	}
	periods := int64((now-a.end)/a.Period) + 1
	a.end += time.Duration(periods) * a.Period
	if a.Limit > 0 && periods <= (a.Limit-a.balance)/a.Limit {
		a.balance += periods * a.Limit
	} else {
		a.balance = a.Limit
	}
	return a
}

// paidAt returns the start of the period in which a negative balance is paid off. For any other
// balance that is the current period.
func (a account) paidAt(balance int64) time.Duration {
	if balance >= 0 {
		return a.end - a.Period
	}
	if a.Limit == 0 || balance < -largest {
		return Never
	}
	further := (-balance - 1) / a.Limit
	if further >= int64(largest/a.Period) {
		return Never
	}
	return a.end + time.Duration(further)*a.Period
}

// wait returns the time from now until n more permits have been paid for.
func (a account) wait(n int64, now time.Duration) time.Duration {
	if n <= a.balance {
		return 0
	}
	if at := a.paidAt(a.balance - min(n, largest)); n < largest && at != Never {
		return at - now
	}
	return Never
}

// Limiter is safe for concurrent use. Within a period, neither a permit that is at hand nor a
// refusal takes the lock.
type Limiter struct {
	end     atomic.Int64
	balance atomic.Int64
	rate    atomic.Pointer[Rate]

	// mu is held for every change but Take's.
	mu   sync.Mutex
	used bool // before the balance was last refilled
	// counted is what the balance would be if only the permits that a store knows of had been taken.
	counted int64
}

// Init readies a zero Limiter, whose first period starts at the instant now.
func (l *Limiter) Init(rate *Rate, now time.Duration) {
	l.rate.Store(rate)
	l.balance.Store(rate.Limit)
	l.counted = rate.Limit
	l.end.Store(int64(now + rate.Period))
}

func (l *Limiter) read() account {
	return account{l.rate.Load(), time.Duration(l.end.Load()), l.balance.Load()}
}

// write replaces the account that was read with one of the instant now, unless Take has changed the balance
// since. The end comes last, so that whoever sees a new period sees its balance too. l.mu is held.
func (l *Limiter) write(old, next account, now time.Duration) bool {
	if !l.balance.CompareAndSwap(old.balance, next.balance) {
		return false
	}
	l.used = l.used || old.balance != old.Limit
	l.counted = account{old.Rate, old.end, l.counted}.at(now).balance
	l.end.Store(int64(next.end))
	return true
}

// Take takes n permits if they are at hand at the instant now. It may fail where Reserve would not,
// as it does for the first call of each period.
func (l *Limiter) Take(now time.Duration, n int64) bool {
	for int64(now) < l.end.Load() {
		balance := l.balance.Load()
		if balance < n {
			break
		}
		if l.balance.CompareAndSwap(balance, balance-n) {
			return true
		}
	}
	return false
}

// Reservation is permits that may be used after Wait.
type Reservation struct {
	Wait    time.Duration
	permits int64
	after   account
}

// Reserve takes n permits unless the wait for them would exceed maxWait. A refusal takes
// nothing, and its Wait is what the wait would have been.
func (l *Limiter) Reserve(c *clock.Clock, n int64, maxWait time.Duration) (Reservation, bool) {
	// The clock is read after the account, so that the account is never from a later period.
	if a := l.read(); a.balance < n && a.balance != away && a.Rate == l.rate.Load() {
		if now := c.Now(); now < a.end {
			if wait := a.wait(n, now); wait > maxWait {
				return Reservation{Wait: wait}, false
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		old, now := l.read(), c.Now()
		if old.balance == away {
			return Reservation{Wait: HandedOver}, false
		}
		a := old.at(now)
		wait := a.wait(n, now)
		if wait > maxWait || wait == Never {
			return Reservation{Wait: wait}, false
		}
		if a.balance -= n; l.write(old, a, now) {
			return Reservation{wait, n, a}, true
		}
	}
}

// Cancel returns a reservation's permits as far as that is safe: while nobody has reserved in a
// later period. Permits of one period are alike, so it does not matter who took which.
func (l *Limiter) Cancel(r Reservation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		old := l.read()
		if old.balance == away || *old.Rate != *r.after.Rate || old.paidAt(old.balance) != r.after.paidAt(r.after.balance) {
			return
		}
		a, back := old, r.permits
		if own := r.after.inLastPeriod(); old.inLastPeriod() != own {
			back = min(back, own) // Others stand behind it, so the earlier periods' part stays spent.
		}
		if a.balance = min(a.balance+back, a.Limit); l.write(old, a, a.end-1) {
			return
		}
	}
}

// inLastPeriod returns the permits that have been taken from the last period drawn on.
func (a account) inLastPeriod() int64 {
	if a.balance >= 0 {
		return a.Limit - a.balance
	}
	return (-a.balance-1)%a.Limit + 1
}

// Status is the limiter at one instant.
type Status struct {
	Limit    int64
	Balance  int64         // negative when callers have reserved ahead
	NextWait time.Duration // for one more permit
}

// Status reads the limiter.
func (l *Limiter) Status(now time.Duration) Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.read()
	if a.balance == away {
		return Status{Limit: a.Limit}
	}
	a = a.at(now)
	return Status{a.Limit, a.balance, a.wait(1, now)}
}

// SettledAt returns the end of the last period that was drawn on. From then on the limiter
// remembers nothing.
func (l *Limiter) SettledAt() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.read()
	if a.balance == away {
		return 0
	}
	if at := a.paidAt(a.balance); at != Never {
		return at + min(a.Period, Never-at)
	}
	return Never
}

// Configure changes the refills at the instant now. The current balance stays, whether spare or
// owed, unless the limiter has never been used, or is being shut or opened by a limit of 0: then it
// is as if made with these settings.
func (l *Limiter) Configure(rate *Rate, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for old := l.read(); old.balance != away && *old.Rate != *rate; old = l.read() {
		a := old.at(now)
		a.end += rate.Period - a.Period
		anew := !l.used && old.balance == old.Limit || old.Limit == 0 || rate.Limit == 0
		if anew {
			a.balance = rate.Limit
		}
		if l.write(old, a, now) {
			if anew {
				l.counted = a.balance
			}
			break
		}
	}
	l.rate.Store(rate) // Even an equal one, so that the old settings can be freed.
}
