package differential

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Case is one random interface. Its call is wrapped unless the registry is nil.
type Case struct {
	Source            string
	Vouched, ReadOnly bool
	Call              func(context.Context, *Scene, *Backend, *resil.Registry) (string, error)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// outcome is all that a caller and a backend can tell of one call.
type outcome struct {
	result         string
	err            error
	state, handles []string
	*Backend
}

func describe(parts []func() string) (texts []string) {
	for _, part := range parts {
		texts = append(texts, part())
	}
	return texts
}

func (c Case) run(ctx context.Context, seed uint64, path string, faults []fault, reg *resil.Registry) outcome {
	s := &Scene{rand: rand.New(rand.NewPCG(seed, 1)), path: path, vouched: c.Vouched}
	o := outcome{Backend: &Backend{faults: faults}}
	o.result, o.err = c.Call(ctx, s, o.Backend, reg)
	if !c.ReadOnly {
		for _, reuse := range s.reuse {
			reuse()
		}
	}
	time.Sleep(time.Minute)
	synctest.Wait()
	o.state, o.handles = describe(s.state), describe(s.handles)
	for _, f := range s.files {
		_ = f.Close()
	}
	return o
}

func TestCases(t *testing.T) {
	path := filepath.Join(t.TempDir(), "content")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	const rounds = 16
	recovered := 0
	synctest.Test(t, func(t *testing.T) {
		for i, c := range cases {
			for round := range rounds {
				seed := uint64(i*rounds + round)
				r := rand.New(rand.NewPCG(seed, 0))
				faults, patience := make([]fault, min(round, 1+r.IntN(3))), time.Hour
				for i := range faults {
					faults[i] = 1 + fault(r.IntN(int(numFaults)-1))
				}
				if round > 0 && r.IntN(5) == 0 {
					patience = 200 * time.Millisecond
				}
				bare := c.run(t.Context(), seed, path, nil, nil)
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				got := c.run(ctx, seed, path, faults, must(resil.NewRegistry()))
				cancel()

				if problem := compare(bare, got, round == 0); problem != "" {
					t.Errorf("%s\nunder the faults %v, in round %d, %s\n got %q, %v, %q, %q, after attempts that saw %q and %q\nwant %q, %v, %q, %q",
						c.Source, faults, round, problem, got.result, got.err, got.state, got.handles, got.whole, got.short,
						bare.result, bare.err, bare.state, bare.handles)
					break
				}
				if got.err == nil && got.attempts > 1 {
					recovered++
				}
			}
		}
	})
	// A wrapper that never repeated anything would pass all the above.
	if t.Logf("%d cases, %d calls recovered", len(cases), recovered); recovered < len(cases)*rounds/8 {
		t.Error("too few calls recovered")
	}
}

func compare(bare, got outcome, healthy bool) string {
	switch {
	case bare.err != nil || healthy && got.err != nil:
		return "a healthy call failed"
	case len(got.short) > 0:
		return "an attempt read a short or a wrong body"
	case slices.ContainsFunc(got.whole, func(saw string) bool { return saw != bare.result }):
		return "an attempt saw other arguments"
	case !slices.Equal(got.handles, bare.handles):
		return "a handle was touched"
	case got.err == nil && got.result != bare.result:
		return "the result differs"
	case got.err == nil && !slices.Equal(got.state, bare.state):
		return "the arguments were left otherwise"
	}
	return ""
}
