package calls

import "context"

//go:generate go tool resilgen

// Getter is the call that is timed.
type Getter interface {
	Get(ctx context.Context, id int) (int, error)
}

// Four has the four policies of the headline. Its limits are set so as never to be reached.
//
//resil:retry
//resil:circuitbreaker
//resil:ratelimit limitForPeriod=1000000000
//resil:bulkhead
type Four interface{ Getter }

// Five has all five policies and a fallback.
type Five interface {
	//resil:retry
	//resil:circuitbreaker
	//resil:ratelimit limitForPeriod=1000000000
	//resil:timeout
	//resil:bulkhead
	//resil:fallback func=nothing
	Get(ctx context.Context, id int) (int, error)
}

func nothing(context.Context, int) (int, error) { return 0, nil }

// Breaker has a circuit breaker alone.
//
//resil:circuitbreaker name=breaker
type Breaker interface{ Getter }

// Limiter has a rate limiter alone.
//
//resil:ratelimit limitForPeriod=1000000000
type Limiter interface{ Getter }

// Bulkhead has a bulkhead alone.
//
//resil:bulkhead
type Bulkhead interface{ Getter }
