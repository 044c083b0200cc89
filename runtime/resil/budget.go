package resil

import (
	"context"
	"sync/atomic"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/rolling"
)

type allowance = rolling.Allowance

func newAllowance(v settings.Values) allowance {
	return allowance{Share: v.Float("budget") / 100, Floor: v.Int("budgetFloor"), Span: v.Duration("budgetWindow")}
}

// budgeted is the part of a retry or a hedge that limits extra attempts.
type budgeted struct {
	allowance atomic.Pointer[allowance] // nil if there is no budget
	identity
	budget rolling.Budget
}

func (b *budgeted) allow(a *allowance) {
	if a.Share == 0 {
		a = nil
	}
	b.allowance.Store(a)
}

// earn counts a call, and reports whether there is a budget.
func (b *budgeted) earn(f *frame) bool {
	a := b.allowance.Load()
	if a != nil {
		b.budget.Earn(a, f.time.now(b.clock))
	}
	return a != nil
}

// spend pays for an extra attempt, or reports that it cannot. After a drain it never can.
func (b *budgeted) spend(ctx context.Context, f *frame) bool {
	if b.group.core.drain.begun.Load() {
		return false
	}
	if a := b.allowance.Load(); a != nil && !b.budget.Spend(a, f.time.now(b.clock)) {
		b.refuse(ctx)
		return false
	}
	return true
}

// refuse counts an extra attempt that is left out.
func (b *budgeted) refuse(ctx context.Context) {
	b.totals.refused.Add(1)
	b.note(ctx, EventBudgetExhausted)
}

func (b *budgeted) worth() keyed.Worth {
	if a := b.allowance.Load(); a != nil && b.budget.Spent(a, b.clock.Now()) {
		return keyed.Spent
	}
	return keyed.Blank
}

func (*budgeted) addTo(*Snapshot) {}
