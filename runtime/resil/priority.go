package resil

import "context"

// Priority says which calls an adaptive bulkhead or a throttle sheds first.
type Priority int8

// The priorities. A call without one is normal.
const (
	PriorityLow    Priority = -1
	PriorityNormal Priority = 0
	PriorityHigh   Priority = 1
)

type priorityKey struct{}

// ContextWithPriority returns a context whose calls have the given priority.
func ContextWithPriority(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, min(max(p, PriorityLow), PriorityHigh))
}

// priorityOf returns a call's rank, from 0 for the lowest.
func priorityOf(ctx context.Context) int {
	p, _ := ctx.Value(priorityKey{}).(Priority)
	return int(p - PriorityLow)
}
