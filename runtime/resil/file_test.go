package resil_test

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// holdForReading keeps f as a sendfile to a stalled peer does, until the test ends.
func holdForReading(t *testing.T, f *os.File) {
	t.Helper()
	raw, err := f.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	held := make(chan struct{})
	go func() {
		_ = raw.Read(func(uintptr) bool {
			close(held)
			<-t.Context().Done()
			return true
		})
	}()
	<-held
}

func TestAFileThatIsStillBeingSentIsNotSentAgain(t *testing.T) {
	t.Run("Keep", func(t *testing.T) {
		t.Parallel()
		reasons := twice(t, fileHolding(t, "text"), func(f *os.File) { holdForReading(t, f) }, ignoring)
		wantSame(t, "reasons", reasons, "an earlier attempt is still reading")
	})
	t.Run("Rewind", func(t *testing.T) {
		t.Parallel()
		r, file, calls := newRig(t, resil.UseRetry("waitDuration=0")), fileHolding(t, "text"), 0
		holdForReading(t, file)
		r.wantErr(r.do(counting(&calls, returning(errUnwell)), resil.Rewind(file)), errUnwell)
		wantSame(t, "calls", calls, 1)
	})
}

func TestAFileThatNeedsNoMovingCostsNoWait(t *testing.T) {
	read := func(f *os.File) { wantSame(t, "bytes", rest(f), "text") }
	for name, first := range map[string]func(*os.File){
		"read to the end": read,
		"closed":          func(f *os.File) { _, _ = io.CopyN(io.Discard, f, 1); _ = f.Close() },
	} {
		onFakeClock(t, name, func(t *testing.T) {
			start := time.Now()
			wantSame(t, "reasons", twice(t, fileHolding(t, "text"), first, read), "")
			wantSame(t, "wait", time.Since(start), 0)
		})
	}
}
