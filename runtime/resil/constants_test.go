package resil

import (
	"testing"

	"github.com/resilgen/resilgen/runtime/internal/argument"
	"github.com/resilgen/resilgen/runtime/internal/breaker"
)

func TestPublicConstantsConvertToTheirInternalTwins(t *testing.T) {
	for public, internal := range map[State]breaker.State{
		StateClosed: breaker.Closed, StateOpen: breaker.Open, StateHalfOpen: breaker.HalfOpen,
		StateDisabled: breaker.Disabled, StateForcedOpen: breaker.ForcedOpen, StateMetricsOnly: breaker.MetricsOnly,
	} {
		if breaker.State(public) != internal {
			t.Errorf("state %v is %d here and %d inside", internal, public, internal)
		}
	}
	for public, internal := range map[Handling]argument.Handling{
		ReplaySafe: argument.Safe, ReplayUntouched: argument.Untouched, Variadic: argument.Variadic, Overlapping: argument.Overlapping,
		Destination: argument.Destination, Input: argument.Input,
	} {
		if argument.Handling(public) != internal {
			t.Errorf("a handling is %d here and %d inside", public, internal)
		}
	}
}
