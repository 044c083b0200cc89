package resil

import "github.com/resilgen/resilgen/internal/settings"

// Kind is a kind of policy, as events and snapshots name it.
type Kind uint8

// The kinds.
const (
	KindCache          = Kind(settings.Cache)
	KindRetry          = Kind(settings.Retry)
	KindHedge          = Kind(settings.Hedge)
	KindThrottle       = Kind(settings.Throttle)
	KindCircuitBreaker = Kind(settings.CircuitBreaker)
	KindRateLimiter    = Kind(settings.RateLimiter)
	KindTimeout        = Kind(settings.TimeLimiter)
	KindBulkhead       = Kind(settings.Bulkhead)
	KindThreadPool     = Kind(settings.ThreadPool)
	KindBalancer       = Kind(settings.Balancer)
	KindFallback       = Kind(settings.NumPolicies)
)

// String returns the kind's section in a configuration file, such as "circuitbreaker", or "fallback".
func (k Kind) String() string {
	if k >= KindFallback {
		return "fallback"
	}
	return settings.Policy(k).Section()
}
