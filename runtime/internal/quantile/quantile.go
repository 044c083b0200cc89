// Package quantile estimates a quantile of recent latencies.
package quantile

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Each doubling of latency has 1<<fineBits buckets, so an estimate is at most an eighth too high.
	fineBits = 3
	// The buckets count microseconds, up to about 19 hours.
	longestBits = 36
	buckets     = (longestBits - fineBits + 1) << fineBits
	// The estimate is renewed after every batch of samples.
	batch = 32
	// The counts are halved when the tail beyond the quantile holds this many, so that old samples
	// fade as fast as the quantile allows.
	tailSamples = 100
)

// Estimator is safe for concurrent use. Its zero value has seen nothing.
type Estimator struct {
	estimate atomic.Int64 // 0 until there is one
	seen     atomic.Uint32
	mu       sync.Mutex
	counts   [buckets]atomic.Uint32
}

// Estimate returns the quantile, or false until enough samples have been seen.
func (e *Estimator) Estimate() (time.Duration, bool) {
	estimate := e.estimate.Load()
	return time.Duration(estimate), estimate > 0
}

// Observe adds a sample. q is the quantile wanted, between 0 and 1.
func (e *Estimator) Observe(latency time.Duration, q float64) {
	e.counts[bucketOf(latency)].Add(1)
	if e.seen.Add(1)%batch == 0 && e.mu.TryLock() {
		defer e.mu.Unlock()
		e.renew(q)
	}
}

func (e *Estimator) renew(q float64) {
	var total float64
	for i := range e.counts {
		total += float64(e.counts[i].Load())
	}
	tail := total * (1 - q)
	if tail < 1 {
		return
	}
	var below float64
	for i := range e.counts {
		if below += float64(e.counts[i].Load()); below >= total*q {
			e.estimate.Store(int64(upperBound(i)))
			break
		}
	}
	if tail >= tailSamples || total > 1<<30 {
		for i := range e.counts {
			e.counts[i].Add(-((e.counts[i].Load() + 1) / 2))
		}
	}
}

func bucketOf(latency time.Duration) int {
	micros := uint64(min(max(latency.Microseconds(), 0), 1<<longestBits-1))
	shift := max(bits.Len64(micros)-fineBits-1, 0)
	return shift<<fineBits + int(micros>>shift)
}

func upperBound(bucket int) time.Duration {
	shift := max(bucket>>fineBits-1, 0)
	return time.Duration(bucket-shift<<fineBits+1) << shift * time.Microsecond
}
