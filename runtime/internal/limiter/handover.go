package limiter

import "time"

// Spent is the permits that a limiter has given out and that no store has counted.
type Spent struct {
	// Used are those of the current period, and Reserved those of later ones.
	Used, Reserved int64
}

// HandOver returns what a store has to count if it takes over at the instant now. No permit is
// returned twice.
func (l *Limiter) HandOver(now time.Duration) Spent {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		old := l.read()
		if a := old.at(now); l.write(old, a, now) {
			all := max(l.counted-a.balance, 0)
			reserved := min(all, max(-a.balance, 0))
			l.counted = a.balance
			return Spent{all - reserved, reserved}
		}
	}
}

// Remainder is what a store has left of a limit. It is zero if the store knows of no spending.
type Remainder struct {
	Balance int64
	// Lasts is the time until the store's period ends.
	Lasts time.Duration
	// Uncounted is the permits that have been taken from Balance and have yet to reach the store.
	Uncounted int64
}

// TakeOver goes on from a store's period at the instant now. It never raises the balance.
func (l *Limiter) TakeOver(r Remainder, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for old := l.read(); r.Lasts > 0 && old.Limit > 0; old = l.read() {
		own := old.at(now)
		a := account{own.Rate, now + min(r.Lasts, own.Period), min(own.balance, r.Balance)}
		if l.write(old, a, now) {
			l.counted = a.balance + max(l.counted-own.balance, 0) + r.Uncounted
			return
		}
	}
}
