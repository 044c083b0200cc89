package argument

import (
	"context"

	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// Batch speaks for a receiver whose queue a use may have emptied.
type Batch struct{}

var errBatch = callopt.NewReason("the batch may have been emptied")

// Again implements callopt.Argument.
func (Batch) Again(use callopt.Use) error {
	if use == callopt.Repeat {
		return errBatch
	}
	return nil
}

// Rewind implements callopt.Argument.
func (Batch) Rewind(context.Context) error { return nil }
