// Package policies has the sample of each policy's page in the manual. Its tests check what those pages say.
package policies

import (
	"context"
	"io"
)

//go:generate go tool resilgen

// Reports is slow at times.
type Reports interface {
	//resil:timeout timeoutDuration=2s totalTimeout=5s
	//resil:retry
	Get(ctx context.Context, id string) (string, error)
}

// Orders fails at times.
type Orders interface {
	//resil:retry maxAttempts=4 waitDuration=100ms enableExponentialBackoff=true enableRandomizedWait=true budget=10%
	Get(ctx context.Context, id string) (string, error)
}

// Billing goes down as a whole.
//
//resil:circuitbreaker name=billing slidingWindowSize=20 waitDurationInOpenState=10s
type Billing interface {
	Balance(ctx context.Context, account string) (int, error)
	Charge(ctx context.Context, account string, cents int) error
}

// Geocoder has a quota.
//
//resil:ratelimit name=geocoder limitForPeriod=50 limitRefreshPeriod=1s timeoutDuration=0
type Geocoder interface {
	Locate(ctx context.Context, address string) (string, error)
}

// Printer takes much memory for each call.
//
//resil:bulkhead name=pdf maxConcurrentCalls=8 maxWaitDuration=100ms
type Printer interface {
	Render(ctx context.Context, page string) ([]byte, error)
}

// Advisor has a second-best answer.
type Advisor interface {
	//resil:timeout
	//resil:fallback=Bestsellers
	Recommend(ctx context.Context, user string) ([]string, error)

	Bestsellers(ctx context.Context, user string, cause error) ([]string, error)
}

// Archive takes arguments that an attempt uses up.
type Archive interface {
	//resil:retry
	Put(ctx context.Context, name string, body io.Reader) error

	//resil:retry replay=untouched
	Get(ctx context.Context, name string, w io.Writer) error
}
