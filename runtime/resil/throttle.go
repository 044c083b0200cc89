package resil

import (
	"context"
	"sync/atomic"

	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/adaptive"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
	"github.com/resilgen/resilgen/runtime/internal/latency"
)

type throttleSpec struct {
	config adaptive.ThrottleConfig
	record errorList
}

func newThrottleSpec(v settings.Values, code code) *throttleSpec {
	return &throttleSpec{
		config: adaptive.ThrottleConfig{
			Multiplier: v.Float("multiplier"),
			Span:       v.Duration("window"),
			Minimum:    v.Int("minimumNumberOfCalls"),
			MaxShare:   v.Float("maxRejectionRate") / 100,
		},
		record: code.errors("recordErrors"),
	}
}

func (s *throttleSpec) create(id identity) instance {
	t := &throttle{identity: id}
	s.update(t)
	return t
}

func (s *throttleSpec) update(in instance) { in.(*throttle).spec.Store(s) }

type throttle struct {
	spec atomic.Pointer[throttleSpec]
	identity
	shedder adaptive.Throttle
}

func (t *throttle) admit(ctx context.Context, f *frame) error {
	if !t.shedder.Admit(&t.spec.Load().config, f.time.now(t.clock), priorityOf(ctx), t.clock.Random) {
		return t.refuse(ctx, f, EventCallRejected)
	}
	return nil
}

// finish learns from an attempt, unless that says nothing of the backend. A few timeouts are enough
// to shed calls for a whole window, so those that may be the callers' fault are left out.
func (t *throttle) finish(ctx context.Context, f *frame, l *layer, err error, badResult bool) {
	if err == nil {
		t.record(ctx, f, !badResult)
	} else if v := l.pipe.judge(ctx, f, l.history(), err, t.spec.Load().record, nil); v != neutral && f.blame != latency.Unknown {
		t.record(ctx, f, v == succeeded)
	}
}

func (t *throttle) record(ctx context.Context, f *frame, accepted bool) {
	t.shedder.Record(&t.spec.Load().config, f.time.now(t.clock), priorityOf(ctx), accepted)
	if accepted {
		t.totals.successful.Count()
	} else {
		t.totals.failed.Count()
	}
}

func (t *throttle) share() float64 { return t.shedder.Share(&t.spec.Load().config, t.clock.Now()) }

func (t *throttle) worth() keyed.Worth {
	if t.share() > 0 {
		return keyed.Spent
	}
	return keyed.Blank
}

func (t *throttle) addTo(s *Snapshot) { s.RejectionRate = max(s.RejectionRate, 100*t.share()) }
