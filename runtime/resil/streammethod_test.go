package resil_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// wrapperRig has the pipeline that a wrapper would build for a method. One of the first version gives no StreamMethod.
func wrapperRig(t *testing.T, method string, policies ...resil.Policy) *rig {
	t.Helper()
	r := newRig(t)
	b := resil.NewBuilder(r.reg, "example.com/pkg")
	r.p = b.Pipeline("pkg.Type."+method, policies...)
	r.wantErr(b.Err(), nil)
	return r
}

func TestAStreamMethodIsKnownByItsNameAndResult(t *testing.T) {
	onFakeClock(t, "moved bytes", func(t *testing.T) {
		for _, method := range []string{"Read", "ReadAt", "Write", "WriteAt", "WriteString"} {
			wantAttempts(wrapperRig(t, method, resil.UseRetry()), 3, 1)
			wantAttempts(wrapperRig(t, method), 3, 1)
			wantAttempts(wrapperRig(t, method, resil.UseRetry()), 0, 4)
		}
		wantAttempts(wrapperRig(t, "Count", resil.UseRetry()), 3, 4)
		wantAttempts(wrapperRig(t, "Read", resil.UseRetry()), "text", 4)
		wantAttempts(wrapperRig(t, "Read", resil.UseRetry(), resil.NoStreamMethod()), 3, 4)
	})
	onFakeClock(t, "the end", func(t *testing.T) {
		for _, policies := range [][]resil.Policy{nil, {resil.UseBulkhead()}, {resil.UseRetry(), resil.UseCircuitBreaker()}} {
			calls := 0
			_, err := resil.DoWithFallback(t.Context(), wrapperRig(t, "Read", policies...).p, counting(&calls, returning(io.EOF)),
				func(context.Context, error) (int, error) { return 1, nil })
			wantSame(t, "error", err, io.EOF)
			wantSame(t, "calls", calls, 1)
		}
	})
	onFakeClock(t, "attempts left running", func(t *testing.T) {
		for _, policy := range []resil.Policy{resil.UseHedge("delay=1ms"), resil.UseTimeout("timeoutDuration=1ms", "abandon=true")} {
			var calls atomic.Int32
			read := func(context.Context) (int, error) {
				calls.Add(1)
				time.Sleep(time.Minute)
				return 1, nil
			}
			_, _ = resil.DoDetached(context.Background(), wrapperRig(t, "Read", resil.UseRetry(), policy).p, read,
				func(ctx context.Context, _ error) (int, error) { return read(ctx) })
			time.Sleep(time.Hour)
			wantSame(t, "calls", calls.Load(), 1)
		}
	})
}

// A wrapper of the first version may have a Write(ctx, record) (id int, err error).
func TestAWriteThatIsNoStreamsIsStillRetried(t *testing.T) {
	onFakeClock(t, "after a dropped connection, on any goroutine", func(t *testing.T) {
		for _, policy := range []resil.Policy{resil.UseTimeout(), resil.UseTimeout("abandon=true")} {
			var calls atomic.Int32
			id, err := resil.DoDetached(t.Context(), wrapperRig(t, "Write", resil.UseRetry(), policy).p, func(context.Context) (int, error) {
				if calls.Add(1) == 1 {
					return 0, io.EOF
				}
				return 7, nil
			}, nil)
			wantSame(t, "error", err, nil)
			wantSame(t, "id", id, 7)
		}
	})
}
