package resil_test

import (
	"context"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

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
		wantSame(t, "reasons", reasons, "an earlier attempt is still reading or writing")
	})
	t.Run("Rewind", func(t *testing.T) {
		t.Parallel()
		r, file, calls := newRig(t, resil.UseRetry("waitDuration=0")), fileHolding(t, "text"), 0
		holdForReading(t, file)
		r.wantErr(r.do(counting(&calls, returning(errUnwell)), resil.Rewind(file)), errUnwell)
		wantSame(t, "calls", calls, 1)
	})
}

func TestTheFirstAttemptCannotReadAFileThatHasBeenMoved(t *testing.T) {
	file := fileHolding(t, "head:tail")
	var earlier *os.File
	twice(t, file, func(f *os.File) { earlier = f }, func(f *os.File) { _, _ = f.Read(make([]byte, len("head:"))) })
	wantSame(t, "the first attempt's bytes", rest(earlier), "error")
	_ = earlier.Close()
	wantSame(t, "what is left", rest(file), "tail")
}

// Under the race detector this fails if the handle is taken away as ordinary code would take it.
func TestAFirstAttemptThatReadsOnGetsAllOfAFileOrAnError(t *testing.T) {
	text := strings.Repeat("text", 1000)
	var reading sync.WaitGroup
	defer reading.Wait()
	twice(t, fileHolding(t, text), func(f *os.File) {
		reading.Go(func() {
			if got := rest(iotest.OneByteReader(f)); got != text && got != "error" {
				t.Errorf("the first attempt took %d bytes for the whole", len(got))
			}
		})
	}, func(f *os.File) { wantSame(t, "the second attempt's bytes", rest(f), text) })
}

func TestAnOnlyAttemptHasTheCallersFile(t *testing.T) {
	file := fileHolding(t, "head:tail")
	kept := resil.Keep(file)
	given := kept.Use()
	kept.Release()
	_, _ = given.Read(make([]byte, len("head:")))
	wantSame(t, "descriptor", given.Fd(), file.Fd())
	wantSame(t, "what is left", rest(file), "tail")
	_ = given.Close()
	wantSame(t, "after Close", rest(file), "error")
}

func TestAStreamMayGoOnReadingTheFileOfALaterAttempt(t *testing.T) {
	r, kept := newRig(t, resil.UseRetry("waitDuration=0")), resil.Keep(fileHolding(t, "text"))
	stream, err := resil.Do(t.Context(), r.p, func(ctx context.Context) (io.ReadCloser, error) {
		file := kept.Use()
		if resil.Attempt(ctx) == 1 {
			_ = file.Close()
			return nil, errUnwell
		}
		return file, nil
	}, kept.Option())
	kept.Release()
	r.wantErr(err, nil)
	wantSame(t, "bytes", rest(stream), "text")
	r.wantErr(stream.Close(), nil)
}

func TestALaterAttemptWritesToTheCallersFile(t *testing.T) {
	file := fileHolding(t, "")
	twice(t, file, ignoring, func(f *os.File) { _, _ = f.WriteString("down") })
	_, _ = file.WriteString("load")
	text, _ := os.ReadFile(file.Name())
	wantSame(t, "content", string(text), "download")
}

func TestAFileIsReadAgainWhateverTheFirstAttemptDid(t *testing.T) {
	read := func(f *os.File) { wantSame(t, "bytes", rest(f), "text") }
	readOne := func(f *os.File) { _, _ = f.Read(make([]byte, 1)) }
	for name, test := range map[string]struct {
		first func(*os.File)
		left  string
	}{
		"read to the end": {first: read},
		"read a part":     {first: readOne},
		"removed it":      {first: func(f *os.File) { readOne(f); _ = os.Remove(f.Name()) }},
		"closed it":       {first: func(f *os.File) { readOne(f); _ = f.Close() }, left: "error"},
	} {
		t.Run(name, func(t *testing.T) {
			file := fileHolding(t, "text")
			wantSame(t, "reasons", twice(t, file, test.first, read), "")
			wantSame(t, "what is left", rest(file), test.left)
		})
	}
}

func TestAFileThatHasChangedIsNotPassedAgain(t *testing.T) {
	for name, change := range map[string]func(*os.File){
		"written to":          func(f *os.File) { _, _ = f.WriteString("longer text") },
		"closed and removed":  func(f *os.File) { _, _ = f.Close(), os.Remove(f.Name()) },
		"closed and replaced": func(f *os.File) { _, _ = f.Close(), os.WriteFile(f.Name(), []byte("longer text"), 0o600) },
	} {
		wantSame(t, name, twice(t, fileHolding(t, "text"), change, ignoring), "a file has changed or cannot be opened again")
	}
}

func TestAnAttemptThatTurnsOutToBeTheLastCanStillCloseTheFile(t *testing.T) {
	file := fileHolding(t, "")
	var given *os.File
	twice(t, file, func(f *os.File) { given = f; _, _ = f.WriteString("half") }, ignoring)
	wantSame(t, "Close", given.Close(), nil)
	wantSame(t, "the caller's file", rest(file), "error")
}

func TestEveryUseThatAnAttemptMadeEndsWithIt(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"a file":         fileHolding(t, "text"),
		"another seeker": struct{ io.ReadSeeker }{strings.NewReader("text")},
	} {
		r, kept := newRig(t, resil.UseRetry("waitDuration=0")), resil.Keep(body)
		var earlier []io.Reader
		_, err := resil.Do(t.Context(), r.p, func(ctx context.Context) (int, error) {
			if resil.Attempt(ctx) == 1 {
				earlier = append(earlier, kept.Use(), kept.Use())
				return 0, errUnwell
			}
			for _, use := range earlier {
				wantSame(t, name+", the first attempt's bytes", rest(use), "error")
			}
			wantSame(t, name, rest(kept.Use()), "text")
			return 0, nil
		}, kept.Option())
		kept.Release()
		r.wantErr(err, nil)
	}
}

// passedOn returns what a callee gets through two more wrappers, the second of which makes two attempts.
func passedOn(t *testing.T, f *os.File) (first, last *os.File) {
	t.Helper()
	kept := resil.Keep(f)
	defer kept.Release()
	twice(t, kept.Use(), func(f *os.File) { first = f }, func(f *os.File) { last = f })
	return first, last
}

func TestAFileThatAnAttemptPassedToAnotherWrapperEndsWithIt(t *testing.T) {
	var inner *os.File
	twice(t, fileHolding(t, "text"), func(f *os.File) {
		runtime.GC()
		_, inner = passedOn(t, f)
	}, func(f *os.File) {
		wantSame(t, "the first attempt's bytes", rest(inner), "error")
		wantSame(t, "the second attempt's bytes", rest(f), "text")
	})
}

func TestAFileThatIsNotPassedAgainStaysWithTheInnerWrappersLastAttempt(t *testing.T) {
	var first, last *os.File
	twice(t, fileHolding(t, ""), func(f *os.File) {
		first, last = passedOn(t, f)
		_, _ = f.WriteString("half")
	}, ignoring)
	wantSame(t, "the first inner attempt", rest(first), "error")
	wantSame(t, "the last inner attempt", last.Close(), nil)
}
