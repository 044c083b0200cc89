package resil

import (
	"context"

	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

// A half-open breaker's probe may itself make calls through that breaker, such as a login or a
// connection's handshake. They are part of the probe. Refusing them for want of a slot would fail
// every probe, and keep the breaker open over a healthy backend.

type probeKey struct{ breaker *CircuitBreaker }

// markProbe returns the context for a call that has been given permit.
func (cb *CircuitBreaker) markProbe(ctx context.Context, permit breaker.Permit) context.Context {
	if permit.State() != breaker.HalfOpen {
		return ctx
	}
	return context.WithValue(ctx, probeKey{cb}, permit)
}

// isInsideProbe reports whether ctx comes from a probe whose round is still undecided.
func (cb *CircuitBreaker) isInsideProbe(ctx context.Context) bool {
	permit, marked := ctx.Value(probeKey{cb}).(breaker.Permit)
	return marked && cb.machine.IsCurrent(permit)
}
