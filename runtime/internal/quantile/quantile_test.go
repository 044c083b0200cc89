package quantile

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestBucketsBoundEveryLatency(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		latency := time.Duration(random.Int64N(1 << random.IntN(46)))
		if bound := upperBound(bucketOf(latency)); bound <= latency || bound > latency+latency/8+time.Microsecond {
			t.Fatalf("%v is in the bucket that ends at %v", latency, bound)
		}
	}
	if low, high := bucketOf(-time.Hour), bucketOf(1<<63-1); low != 0 || high != buckets-1 {
		t.Errorf("the extremes are in buckets %d and %d", low, high)
	}
}

func TestEstimateFollowsAShift(t *testing.T) {
	var e Estimator
	if _, ok := e.Estimate(); ok {
		t.Error("an estimate from nothing")
	}
	random := rand.New(rand.NewPCG(2, 2))
	for _, scale := range []time.Duration{time.Second, 10 * time.Millisecond, time.Minute} {
		for range 20_000 {
			e.Observe(time.Duration(random.Int64N(int64(scale))), 0.9)
		}
		if got, _ := e.Estimate(); got < scale*85/100 || got > scale*105/100 {
			t.Errorf("the 0.9 quantile of up to %v is put at %v", scale, got)
		}
	}
}
