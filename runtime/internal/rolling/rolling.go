// Package rolling counts recent events without a lock, and keeps the retry budget on such counts.
package rolling

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	buckets   = 10
	countBits = 36
	countMask = 1<<countBits - 1
	tagMask   = 1<<(64-countBits) - 1
)

// Counter counts the events of the last nine to ten tenths of a span. Each bucket packs the
// number of its tenth above its count. Its zero value is ready to use.
type Counter struct{ words [buckets]atomic.Uint64 }

func tenth(now, span time.Duration) uint64 { return uint64(max(now, 0) / (span / buckets)) }

// Add counts one event at the instant now.
func (c *Counter) Add(now, span time.Duration) {
	n := tenth(now, span)
	word, tag := &c.words[n%buckets], n<<countBits
	for {
		old := word.Load()
		next := tag + 1
		if old&^countMask == tag {
			next = old + 1
		}
		if word.CompareAndSwap(old, next) {
			return
		}
	}
}

// Sum returns the count at the instant now, and that of the next tenth if now is a little stale.
func (c *Counter) Sum(now, span time.Duration) (sum int64) {
	n := tenth(now, span)
	for i := range c.words {
		if word := c.words[i].Load(); (n+1-word>>countBits)&tagMask <= buckets {
			sum += int64(word & countMask)
		}
	}
	return sum
}

// Allowance is a budget's settings.
type Allowance struct {
	Share float64 // extra attempts for each call; 0 means there is no budget
	Floor int64   // extra attempts allowed however few the calls
	Span  time.Duration
}

// Budget limits extra attempts to a share of recent calls. Its zero value is ready to use.
type Budget struct {
	calls, extras Counter
	mu            sync.Mutex
}

// Earn counts a call.
func (b *Budget) Earn(a *Allowance, now time.Duration) { b.calls.Add(now, a.Span) }

// Spend counts an extra attempt, unless the budget has no room for one.
func (b *Budget) Spend(a *Allowance, now time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Spent(a, now) {
		return false
	}
	b.extras.Add(now, a.Span)
	return true
}

// Spent reports whether Spend would fail.
func (b *Budget) Spent(a *Allowance, now time.Duration) bool {
	return b.extras.Sum(now, a.Span) >= max(a.Floor, int64(a.Share*float64(b.calls.Sum(now, a.Span))))
}
