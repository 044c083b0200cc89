//go:build !race

// Under the race detector a sync.Pool drops some of what it is given.

package argument_test

import (
	"io/fs"
	"sync"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/argument"
)

type request struct {
	ID     string
	Since  time.Time
	Labels map[string]string
	Extra  any
	notes  int
}

func allocations[T any](v T, how argument.Handling) float64 {
	return testing.AllocsPerRun(100, func() {
		kept := argument.Keep(v, how)
		kept.Option()
		kept.Use()
		kept.Release()
	})
}

func TestKeepingDataAllocatesNothing(t *testing.T) {
	in := request{ID: "a", Labels: map[string]string{"a": "b"}, Extra: 7, notes: 1}
	for name, got := range map[string]float64{
		"a pointer":        allocations(&in, 0),
		"a struct":         allocations(in, 0),
		"a destination":    allocations(new([]int), 0),
		"a map":            allocations(in.Labels, 0),
		"a nested pointer": allocations(&struct{ Inner *request }{&in}, 0),
		"a lock": allocations(&struct {
			sync.Mutex
			Rows []int
		}{}, 0),
		"an interface": allocations[error](&fs.PathError{Err: fs.ErrClosed}, 0),
		"an any":       allocations[any](&in, 0),
		"a list":       allocations([]any{1, "a", new(int), &in, new([]string)}, argument.Variadic),
	} {
		if got != 0 {
			t.Errorf("%s: %v allocations", name, got)
		}
	}
}
