package resil_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

func TestAProbesOwnCallsAreNotRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg, _ := resil.NewRegistry()
		p, err := reg.Pipeline("shop", resil.UseCircuitBreaker("consecutiveFailures=1", "permittedNumberOfCallsInHalfOpenState=1"), resil.UseTimeout())
		if err != nil {
			t.Fatal(err)
		}
		cb, _ := reg.CircuitBreaker("shop")
		do := func(ctx context.Context, callee func(context.Context) error) error {
			_, err := resil.Do(ctx, p, func(ctx context.Context) (int, error) { return 0, callee(ctx) })
			return err
		}
		logIn := func(context.Context) error { return nil }
		down := errors.New("down")
		if err := cb.TransitionTo(resil.StateOpen); err != nil {
			t.Fatal(err)
		}

		time.Sleep(2 * time.Minute)
		var earlier context.Context
		err = do(t.Context(), func(ctx context.Context) error {
			earlier = context.WithoutCancel(ctx)
			return do(ctx, func(context.Context) error { return down })
		})
		if !errors.Is(err, down) || cb.State() != resil.StateOpen {
			t.Fatalf("a probe whose own call failed: %v, %v", err, cb.State())
		}

		time.Sleep(2 * time.Minute)
		err = do(t.Context(), func(ctx context.Context) error {
			for name, other := range map[string]context.Context{"another caller": t.Context(), "an earlier probe": earlier} {
				if err := do(other, logIn); !errors.Is(err, resil.ErrCircuitOpen) {
					t.Errorf("%s got %v", name, err)
				}
			}
			return errors.Join(do(ctx, logIn), do(ctx, logIn))
		})
		if err != nil || cb.State() != resil.StateClosed {
			t.Errorf("a probe whose own calls succeeded: %v, %v", err, cb.State())
		}
	})
}
