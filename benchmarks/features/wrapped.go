// Package features times, through generated wrappers, the features that have no peer to be
// compared with, each on small and large inputs.
package features

import (
	"context"
	"io"
)

//go:generate go tool resilgen

// Service has one method for each feature. Sizes come from each benchmark's configuration.
type Service interface {
	//resil:circuitbreaker name=window
	Window(ctx context.Context, id int) (int, error)

	//resil:bulkhead name=waiting maxConcurrentCalls=1 maxWaitDuration=1h
	Waiting(ctx context.Context, id int) (int, error)

	//resil:bulkhead type=threadpool queueCapacity=100000
	Pooled(ctx context.Context, id int) (int, error)

	//resil:timeout abandon=true
	Abandoning(ctx context.Context, id int) (int, error)

	//resil:timeout
	Live(ctx context.Context) (io.ReadCloser, error)

	//resil:circuitbreaker name=keyed key=host
	Keyed(ctx context.Context, host string) (int, error)

	//resil:hedge delay=1s
	Hedged(ctx context.Context, id int) (int, error)

	//resil:retry budget=10%
	Budgeted(ctx context.Context, id int) (int, error)

	//resil:throttle
	Throttled(ctx context.Context, id int) (int, error)

	//resil:bulkhead type=adaptive
	Adaptive(ctx context.Context, id int) (int, error)

	//resil:cache name=cached scope=all ttl=1h
	Cached(ctx context.Context, host string) (int, error)

	//resil:retry waitDuration=0
	//resil:fallback func=nothing
	Failing(ctx context.Context, id int) (int, error)

	//resil:retry
	//resil:circuitbreaker
	//resil:ratelimit limitForPeriod=1000000000
	//resil:bulkhead
	Many(ctx context.Context, id int) (int, string, []byte, float64, bool, error)
}

func nothing(context.Context, int) (int, error) { return 0, nil }

// Store is generic, with the four policies of the headline.
//
//resil:retry
//resil:circuitbreaker
//resil:ratelimit limitForPeriod=1000000000
//resil:bulkhead
type Store[K comparable, V any] interface {
	Load(ctx context.Context, key K) (V, error)
}

// Balanced is spread over several instances.
//
//resil:balance
//resil:retry
type Balanced interface {
	Window(ctx context.Context, id int) (int, error)
}
