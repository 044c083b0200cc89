package resil

import (
	"context"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

// verdict is what a call says about the backend.
type verdict uint8

const (
	succeeded verdict = iota
	failed
	neutral
)

// judge classifies the error of a call for a policy that learns from calls.
func (p *Pipeline) judge(ctx context.Context, f *frame, err error, record, ignore errorList) verdict {
	ended := ctx.Err() != nil
	if f.outcome != fromCallee || f.late || ended && cancelled(ctx) || p.ignored.has(err) {
		return neutral
	}
	return classify(err, record, ignore, ended)
}

// classify applies a policy's own lists. An error that they do not excuse is a failure if record
// is empty, or if the call outlasted its deadline.
func classify(err error, record, ignore errorList, overdue bool) verdict {
	switch {
	case ignore.has(err):
		return neutral
	case record.has(err):
		return failed
	case declaresBusiness(err):
		return neutral
	case len(record) == 0, overdue:
		return failed
	}
	return succeeded
}

// isBusiness reports whether err is an answer rather than a failure.
func (p *Pipeline) isBusiness(err error) bool { return p.ignored.has(err) || declaresBusiness(err) }

// unsent reports whether err says that the attempt could not be made, and that no other could be.
func unsent(err error) bool {
	switch err := err.(type) { //nolint:errorlint // Only this call's own, not one that a callee wrapped.
	case *callopt.ReplayError:
		return true
	case *policyError:
		return err.policy == settings.Balancer
	}
	return false
}
