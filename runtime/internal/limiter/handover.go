package limiter

import (
	"math"
	"time"
)

const (
	// HandedOver is the wait in a refusal by a limiter whose count a store has.
	HandedOver time.Duration = -1
	// away is the balance of such a limiter. It is too low for Take, which so needs no check of its own.
	away = math.MinInt64
)

// Spent is what a limiter has given out. It is zero if that is nothing.
type Spent struct {
	// Used and Reserved are the permits that no store has counted, of the current period and of later ones.
	Used, Reserved int64
	// Balance is what is left, if Drawn says that this is less than the limit.
	Balance int64
	Drawn   bool
}

// HandOver gives the count to a store at the instant now. The limiter then gives nothing and remembers
// nothing until TakeOver.
func (l *Limiter) HandOver(now time.Duration) Spent {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.read()
	if a.balance = l.balance.Swap(away); a.balance == away {
		return Spent{}
	}
	counted := account{a.Rate, a.end, l.counted}.at(now).balance
	a = a.at(now)
	all := max(counted-a.balance, 0)
	reserved := min(all, max(-a.balance, 0))
	spent := Spent{Used: all - reserved, Reserved: reserved}
	if a.balance < a.Limit {
		spent.Balance, spent.Drawn = a.balance, true
	}
	return spent
}

// Remainder is what a store has left of a limit. It is zero if the store knows of no spending.
type Remainder struct {
	Balance int64
	// Lasts is the time until the store's period ends.
	Lasts time.Duration
	// Uncounted is the permits that have been taken from Balance and have yet to reach the store.
	Uncounted int64
}

// TakeOver goes on from a store's period at the instant now. It does nothing unless it follows HandOver.
func (l *Limiter) TakeOver(r Remainder, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.read()
	if a.balance != away {
		return
	}
	if l.used = r.Lasts > 0 && a.Limit > 0; !l.used {
		r = Remainder{Balance: a.Limit, Lasts: a.Period}
	}
	balance := min(r.Balance, a.Limit)
	l.counted = balance + r.Uncounted
	l.end.Store(int64(now + min(r.Lasts, a.Period)))
	l.balance.Store(balance) // This lets Take in, so it comes last.
}
