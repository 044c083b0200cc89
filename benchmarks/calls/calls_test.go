package calls

import (
	"errors"
	"slices"
	"testing"
)

func BenchmarkPaths(b *testing.B) {
	for _, path := range Paths() {
		b.Run(path.Name+"/resilgen", func(b *testing.B) { Time(b, path.Ours(path.Backend)) })
		for _, peer := range path.Peers {
			b.Run(path.Name+"/"+peer.Name, func(b *testing.B) { Time(b, peer.Wrap(path.Backend)) })
		}
	}
}

// TestContendersDoTheSameWork guards the comparison: nobody is fast by refusing calls, or slow by
// making those that the others refuse.
func TestContendersDoTheSameWork(t *testing.T) {
	for _, path := range Paths() {
		for _, peer := range path.Peers {
			ours, theirs := path.Ours(path.Backend), peer.Wrap(path.Backend)
			for id := range 1000 {
				v, err := ours.Get(t.Context(), id)
				peerV, peerErr := theirs.Get(t.Context(), id)
				settled := id >= 100 // by when either breaker has opened, if it is to
				if settled && (v != peerV || (err == nil) != (peerErr == nil) || errors.Is(err, errBackend) != errors.Is(peerErr, errBackend)) {
					t.Fatalf("%s, call %d: ours gave %v, %v and %s gave %v, %v", path.Name, id, v, err, peer.Name, peerV, peerErr)
				}
			}
		}
	}
}

func TestAllocations(t *testing.T) {
	for _, path := range Paths() {
		g, id := path.Ours(path.Backend), 0
		// The median, since under the race detector a sync.Pool drops a quarter of what it is given.
		counts := make([]float64, 501)
		for i := range counts {
			counts[i] = testing.AllocsPerRun(1, func() {
				id++
				_, _ = g.Get(t.Context(), id)
			})
		}
		slices.Sort(counts)
		if got := counts[len(counts)/2]; got > path.Allocs {
			t.Errorf("%s: %v allocations a call, want at most %v", path.Name, got, path.Allocs)
		}
	}
}
