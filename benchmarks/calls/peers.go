package calls

import (
	"context"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/fallback"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// The peers get the settings that the annotations have by default.
const (
	attempts  = 3
	retryWait = 500 * time.Millisecond
	perSecond = 1_000_000_000
	slots     = 25
	timeLimit = time.Second
)

func failsafeBreaker() circuitbreaker.CircuitBreaker[int] {
	return circuitbreaker.NewBuilder[int]().WithFailureThresholdRatio(50, 100).Build()
}

func failsafeRetry() retrypolicy.RetryPolicy[int] {
	return retrypolicy.NewBuilder[int]().WithMaxAttempts(attempts).WithDelay(retryWait).Build()
}

// failsafeFour is failsafe-go's executor.
type failsafeFour struct {
	next     Getter
	executor failsafe.Executor[int]
}

func newFailsafeFour(next Getter) Getter {
	return &failsafeFour{next, failsafe.With(
		failsafeRetry(), failsafeBreaker(), ratelimiter.NewBursty[int](perSecond, time.Second), bulkhead.New[int](slots))}
}

func (f *failsafeFour) Get(ctx context.Context, id int) (int, error) {
	return f.executor.WithContext(ctx).Get(func() (int, error) { return f.next.Get(ctx, id) })
}

// failsafeFive is the executor with a timeout, whose context it passes on, and a fallback.
type failsafeFive failsafeFour

func newFailsafeFive(next Getter) Getter {
	return &failsafeFive{next, failsafe.With(
		fallback.NewWithResult(0), failsafeRetry(), failsafeBreaker(), ratelimiter.NewBursty[int](perSecond, time.Second),
		timeout.New[int](timeLimit), bulkhead.New[int](slots))}
}

func (f *failsafeFive) Get(ctx context.Context, id int) (int, error) {
	return f.executor.WithContext(ctx).GetWithExecution(func(e failsafe.Execution[int]) (int, error) {
		return f.next.Get(e.Context(), id)
	})
}

// failsafePermits uses failsafe-go's policies without its executor. It times no call, and a panic
// would leak its permits.
type failsafePermits struct {
	next     Getter
	breaker  circuitbreaker.CircuitBreaker[int]
	limiter  ratelimiter.RateLimiter[int]
	bulkhead bulkhead.Bulkhead[int]
}

func newFailsafePermits(next Getter) Getter {
	return retrying{&failsafePermits{next, failsafeBreaker(), ratelimiter.NewBursty[int](perSecond, time.Second), bulkhead.New[int](slots)}}
}

func (f *failsafePermits) Get(ctx context.Context, id int) (int, error) {
	switch {
	case !f.breaker.TryAcquirePermit():
		return 0, circuitbreaker.ErrOpen
	case !f.limiter.TryAcquirePermit():
		return 0, ratelimiter.ErrExceeded
	case !f.bulkhead.TryAcquirePermit():
		return 0, bulkhead.ErrFull
	}
	v, err := f.next.Get(ctx, id)
	f.bulkhead.ReleasePermit()
	if err != nil {
		f.breaker.RecordFailure()
	} else {
		f.breaker.RecordSuccess()
	}
	return v, err
}

// retrying is a retry loop by hand.
type retrying struct{ next Getter }

func (r retrying) Get(ctx context.Context, id int) (int, error) {
	for attempt := 1; ; attempt++ {
		v, err := r.next.Get(ctx, id)
		if err == nil || attempt == attempts {
			return v, err
		}
		time.Sleep(retryWait)
	}
}

// byHand composes gobreaker, x/time/rate and x/sync/semaphore, and context.WithTimeout if limited.
type byHand struct {
	next    Getter
	breaker *gobreaker.CircuitBreaker[int]
	limiter *rate.Limiter
	slots   *semaphore.Weighted
	limited bool
}

func newByHand(limited bool) func(Getter) Getter {
	return func(next Getter) Getter {
		return retrying{&byHand{
			next, gobreaker.NewCircuitBreaker[int](gobreaker.Settings{}),
			rate.NewLimiter(perSecond, perSecond), semaphore.NewWeighted(slots), limited,
		}}
	}
}

func (h *byHand) Get(ctx context.Context, id int) (int, error) {
	return h.breaker.Execute(func() (int, error) {
		if err := h.limiter.Wait(ctx); err != nil {
			return 0, err
		}
		ctx := ctx
		if h.limited {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeLimit)
			defer cancel()
		}
		if err := h.slots.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer h.slots.Release(1)
		return h.next.Get(ctx, id)
	})
}

type goBreaker struct {
	next    Getter
	breaker *gobreaker.CircuitBreaker[int]
}

func newGoBreaker(next Getter) Getter {
	return &goBreaker{next, gobreaker.NewCircuitBreaker[int](gobreaker.Settings{})}
}

func (g *goBreaker) Get(ctx context.Context, id int) (int, error) {
	return g.breaker.Execute(func() (int, error) { return g.next.Get(ctx, id) })
}

type timeRate struct {
	next    Getter
	limiter *rate.Limiter
}

func newTimeRate(next Getter) Getter { return &timeRate{next, rate.NewLimiter(perSecond, perSecond)} }

func (t *timeRate) Get(ctx context.Context, id int) (int, error) {
	if err := t.limiter.Wait(ctx); err != nil {
		return 0, err
	}
	return t.next.Get(ctx, id)
}

type syncSemaphore struct {
	next  Getter
	slots *semaphore.Weighted
}

func newSyncSemaphore(next Getter) Getter { return &syncSemaphore{next, semaphore.NewWeighted(slots)} }

func (s *syncSemaphore) Get(ctx context.Context, id int) (int, error) {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.slots.Release(1)
	return s.next.Get(ctx, id)
}
