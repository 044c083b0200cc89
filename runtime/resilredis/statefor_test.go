package resilredis

import (
	"math/rand/v2"
	"testing"
)

func TestSlowRepliesShareFewStatesThatHoldTheirBounds(t *testing.T) {
	const offset, slowest micros = 1_234_567, 250_000
	random := rand.New(rand.NewPCG(1, 2))
	var q quietLimiters
	states := map[*state]bool{}
	for range 100_000 {
		trip := 1 + micros(random.Int64N(int64(slowest)))
		o := outlook{offset: offset - micros(random.Int64N(int64(trip))), slack: trip}
		st := q.stateFor(o)
		if st.offset > o.offset || st.offset+st.slack < o.offset+o.slack || st.slack > trip+max(trip/2, 2*finestStep) {
			t.Fatalf("the bounds %d and %d more became %d and %d more", o.offset, o.slack, st.offset, st.slack)
		}
		states[st] = true
	}
	if len(states) > mostSharedStates/2 {
		t.Errorf("%d states", len(states))
	}
}
