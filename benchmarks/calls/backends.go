package calls

import (
	"context"
	"errors"
)

var errBackend = errors.New("backend failed")

// healthy answers at once and never looks at its context.
type healthy struct{}

func (healthy) Get(_ context.Context, id int) (int, error) { return id, nil }

// flaky fails one call in ten.
type flaky struct{}

func (flaky) Get(_ context.Context, id int) (int, error) {
	if id%10 == 9 {
		return 0, errBackend
	}
	return id, nil
}

// down fails every call.
type down struct{}

func (down) Get(context.Context, int) (int, error) { return 0, errBackend }

// watchful selects on its context, as net/http does.
type watchful struct{}

func (watchful) Get(ctx context.Context, id int) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	default:
		return id, nil
	}
}
