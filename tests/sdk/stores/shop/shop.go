// Package shop implements stores.Orders where the generator does not look.
package shop

import (
	"context"
	"fmt"
)

// Shop inserts an order, and then tells someone.
type Shop struct{ Insert, Tell func(context.Context) error }

// PlaceOrder does both.
func (s Shop) PlaceOrder(ctx context.Context) error {
	if err := s.Insert(ctx); err != nil {
		return err
	}
	return fmt.Errorf("telling: %w", s.Tell(ctx))
}

// PlaceBlindly is PlaceOrder without a context.
func (s Shop) PlaceBlindly() error { return s.PlaceOrder(context.Background()) }
