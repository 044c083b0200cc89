package resil_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

// twice passes v to a first attempt that fails, and to a second if the pipeline makes one. It
// returns the reasons given for making none.
func twice[T any](t *testing.T, v T, first, second func(T), how ...resil.Handling) (reasons string) {
	t.Helper()
	r := newRig(t, resil.UseRetry("maxAttempts=2", "waitDuration=0"))
	r.reg.Subscribe(func(_ context.Context, e resil.Event) { reasons += e.Cause() }, resil.EventNotRepeated)
	kept, attempts := resil.Keep(v, how...), 0
	defer kept.Release()
	_, err := resil.Do(t.Context(), r.p, func(context.Context) (int, error) {
		if attempts++; attempts == 1 {
			first(kept.Use())
			return 0, errUnwell
		}
		second(kept.Use())
		return 0, nil
	}, kept.Option())
	if (reasons != "") != errors.Is(err, errUnwell) {
		t.Errorf("got %v with the reasons %q", err, reasons)
	}
	return reasons
}

func ignoring[T any](T) {}

func rest(r io.Reader) string {
	text, err := io.ReadAll(r)
	if err != nil {
		return "error"
	}
	return string(text)
}

func fileHolding(t *testing.T, text string) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	err := os.WriteFile(path, []byte(text), 0o600)
	f, openErr := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil || openErr != nil {
		t.Fatal(err, openErr)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

type (
	onlySeeks  struct{ io.ReadSeeker }
	withLength struct{ *strings.Reader }
	withFile   struct{ *os.File }
	withName   struct{ io.ReadSeeker }
)

func (withName) Name() string { return "name" }

// traits lists what callees look for in a reader.
func traits(r io.Reader) string {
	_, at := r.(io.ReaderAt)
	_, described := r.(interface{ Stat() (fs.FileInfo, error) })
	_, named := r.(interface{ Name() string })
	length := -1
	if measured, ok := r.(interface{ Len() int }); ok {
		length = measured.Len()
	}
	return fmt.Sprint(at, described, named, length)
}

func TestEachAttemptFindsWhatTheCallersReaderHas(t *testing.T) {
	const text = "content"
	for i, body := range []io.Reader{
		bytes.NewReader([]byte(text)), strings.NewReader(text), io.NewSectionReader(strings.NewReader(text), 0, 7), fileHolding(t, text),
		onlySeeks{strings.NewReader(text)}, withLength{strings.NewReader(text)}, withFile{fileHolding(t, text)}, withName{strings.NewReader(text)},
	} {
		t.Run(fmt.Sprintf("%T", body), func(t *testing.T) {
			want := traits(body)
			look := func(r io.Reader) {
				if isStandard := i < 4; isStandard {
					wantSame(t, "type", fmt.Sprintf("%T", r), fmt.Sprintf("%T", body))
				}
				wantSame(t, "traits", traits(r), want)
				wantSame(t, "bytes", rest(r), text)
			}
			wantSame(t, "reasons", twice(t, body, look, look), "")
			wantSame(t, "what is left", rest(body), "")
		})
	}
}

func TestAnEarlierAttemptGetsItsOwnBytesOrAnError(t *testing.T) {
	for want, body := range map[string]io.Reader{"text": strings.NewReader("text"), "error": withLength{strings.NewReader("text")}} {
		var earlier io.Reader
		twice(t, body, func(r io.Reader) { earlier = r }, func(r io.Reader) {
			wantSame(t, "the second attempt's bytes", rest(r), "text")
		})
		wantSame(t, "the first attempt's length", earlier.(interface{ Len() int }).Len(), 4)
		wantSame(t, "the first attempt's bytes", rest(earlier), want)
	}
}

// Under the race detector this fails if Release reads the offset as ordinary code would.
func TestTheLastAttemptMayGoOnReading(t *testing.T) {
	var reading sync.WaitGroup
	twice(t, io.Reader(strings.NewReader("text")), ignoring, func(r io.Reader) {
		reading.Go(func() { wantSame(t, "bytes", rest(r), "text") })
	})
	reading.Wait()
}

func TestACalleeMayDropThePointerToADestination(t *testing.T) {
	type query struct{ Into *[]int }
	var rows []int
	add := func(q *query) { *q.Into, q.Into = append(*q.Into, 1), nil }
	twice(t, &query{&rows}, add, add, resil.ReplaySafe)
	wantSame(t, "rows", len(rows), 1)
}

func TestAWriterToIsAReader(t *testing.T) {
	send := func(body io.WriterTo) {
		n, _ := body.WriteTo(io.Discard)
		wantSame(t, "bytes", n, 4)
	}
	wantSame(t, "reasons", twice[io.WriterTo](t, strings.NewReader("text"), send, send), "")
	wantSame(t, "reasons", twice[io.WriterTo](t, bytes.NewBufferString("text"), send, send), "a reader cannot seek")
}

func TestADestinationBehindTwoPointersIsPutBack(t *testing.T) {
	into := new(order)
	add := func(o **order) { (*o).Items = append((*o).Items, 1) }
	twice(t, &into, add, add)
	wantSame(t, "items", len(into.Items), 1)
}

func TestACachesFallbackFindsAnArgumentAsItWas(t *testing.T) {
	r := newRig(t, resil.UseCache())
	cache, err := resil.NewCache[int, int](r.p, nil)
	r.wantErr(err)
	for want, in := range map[int]*order{0: {}, -1: {Items: []int{1}}} {
		kept := resil.Keep(in)
		got, _ := cache.Do(t.Context(), want, func(context.Context) (int, error) {
			o := kept.Use()
			o.Items = append(o.Items, 2)
			return -1, errUnwell
		}, func(context.Context, error) (int, error) { return len(kept.Use().Items), nil }, kept.Option())
		kept.Release()
		wantSame(t, "result", got, want)
	}
}

func TestOnlyTheLastAttemptClosesAReader(t *testing.T) {
	file := fileHolding(t, "text")
	var last io.ReadCloser
	twice(t, io.ReadCloser(withFile{file}), func(r io.ReadCloser) { _ = r.Close() }, func(r io.ReadCloser) { last = r })
	wantSame(t, "bytes", rest(last), "text")
	wantSame(t, "closing after the call, as net/http may", last.Close(), nil)
	wantSame(t, "the file", rest(file), "error")
}

type blockedSeeker struct{ io.Seeker }

func (blockedSeeker) Read([]byte) (int, error) { time.Sleep(time.Hour); return 0, io.EOF }

func TestWaitingForAnEarlierReadEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseRetry("waitDuration=1ms"))
		body := resil.Keep[io.Reader](blockedSeeker{strings.NewReader("")})
		defer body.Release()
		r.wantAfter(time.Second, func() error {
			return r.doIn(r.deadlineIn(time.Second), func(context.Context) (int, error) {
				go rest(body.Use())
				return 0, errUnwell
			}, body.Option())
		}, errUnwell)
		time.Sleep(time.Hour)
	})
}

func TestRewindWaitsForAReaderToStandStill(t *testing.T) {
	for late, want := range map[int]string{5: "whole", 5000: ""} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, resil.UseRetry("waitDuration=0"))
			file, got := fileHolding(t, "whole"+strings.Repeat(".", 5000)), ""
			var reading sync.WaitGroup
			defer reading.Wait()
			first := true
			_ = r.do(func(context.Context) (int, error) {
				if !first {
					reading.Wait()
					got = rest(io.LimitReader(file, 5))
					return 0, nil
				}
				first = false
				_, _ = file.Read(make([]byte, 1))
				reading.Go(func() {
					for range late {
						time.Sleep(time.Millisecond)
						_, _ = file.Read(make([]byte, 1))
					}
				})
				return 0, errUnwell
			}, resil.Rewind(file))
			wantSame(t, "the second attempt's bytes", got, want)
		})
	}
}

// net/http reads once more to find the end, after a write that may have blocked.
func TestRewindOutwaitsAnAttemptThatIsBlockedInAWrite(t *testing.T) {
	for _, sent := range []int{2, len("whole")} {
		synctest.Test(t, func(t *testing.T) {
			r, body, got := newRig(t, resil.UseRetry("waitDuration=0")), &lockedReader{Reader: strings.NewReader("whole")}, ""
			r.wantErr(r.do(func(ctx context.Context) (int, error) {
				if resil.Attempt(ctx) == 1 {
					_, _ = body.Read(make([]byte, sent))
					time.AfterFunc(50*time.Millisecond, func() { _, _ = body.Read(make([]byte, 1)) })
					return 0, errUnwell
				}
				time.Sleep(time.Second)
				got = rest(body)
				return 0, nil
			}, resil.Rewind(body)), nil)
			wantSame(t, "the second attempt's bytes", got, "whole")
		})
	}
}

type (
	upload struct {
		Body  io.Reader
		ID    string
		notes int
	}
	lockedUpload struct {
		sync.Mutex
		Body io.Reader
	}
	order struct {
		Key   string
		Items []int
		notes int
	}
	ring struct {
		Body io.Reader
		Next *ring
	}
	pretender struct{ *strings.Reader }
	ownSeeker struct{ seeker }
	seeker    = io.ReadSeeker
)

func (pretender) IsSeeker() bool { return false }

func TestWhatTheLastAttemptWritesToAStructReachesTheCaller(t *testing.T) {
	body := strings.NewReader("text")
	in := &upload{Body: body}
	twice(t, in, func(u *upload) { u.ID = "lost" }, func(u *upload) { u.ID += "7"; u.notes++ })
	wantSame(t, "the struct", *in, upload{body, "7", 1})
}

func TestAnEventSaysWhyACallIsNotRepeated(t *testing.T) {
	cycle := new(ring)
	cycle.Next = cycle
	text := strings.NewReader("text")
	for reason, values := range map[string][]any{
		"a reader cannot seek":                                             {new(bytes.Buffer), json.NewDecoder(text), &upload{Body: pretender{text}}},
		"a reader cannot be given to two attempts":                         {&ownSeeker{text}, &lockedUpload{Body: text}},
		"a slice or a map holds readers or writers":                        {[]io.Reader{text}},
		"an argument holds a callback, a writer, a channel or an iterator": {func() {}, io.Discard, make(chan int)},
		"a destination was not empty":                                      {&[]int{1}, &map[int]int{1: 1}},
		"an argument is nested too deeply to be checked":                   {cycle},
		"": {nil, 7, (*os.File)(nil), &upload{}, []io.Reader{}, map[string]any{"a": 1}, &order{Key: "a", Items: []int{1}}, time.Now()},
	} {
		for _, v := range values {
			wantSame(t, fmt.Sprintf("%T", v), twice(t, v, ignoring, ignoring), reason)
		}
	}
}

func TestAHedgeAndAFallbackSayWhyToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, resil.UseHedge("delay=1ms"))
		events := r.events(resil.EventNotRepeated)
		body := resil.Keep(&upload{Body: strings.NewReader("text")}, resil.Overlapping)
		defer body.Release()
		cause, err := r.causeOfFallback(t.Context(), taking(time.Second, errUnwell), body.Option())
		r.wantErr(err, errUnwell)
		wantSame(t, "the fallback's cause", cause, nil)
		wantSame(t, "events", strings.Count(events.take(), "NOT_REPEATED"), 2)
	})
}

// A callee may add an idempotency key to its input. Taking it away would double the effect.
func TestAChangedInputIsNotPutBackUnlessVouchedFor(t *testing.T) {
	addKey := func(o *order) { o.Key, o.notes = "key", 1 }
	in := &order{Items: []int{1}}
	wantSame(t, "reasons", twice(t, in, addKey, ignoring), "a destination was not empty")
	wantSame(t, "key", in.Key, "key")

	in = &order{Items: []int{1}}
	wantSame(t, "reasons", twice(t, in, addKey, ignoring, resil.ReplaySafe), "")
	wantSame(t, "key and private field", fmt.Sprint(in.Key, in.notes), "1")
}

type flusher struct {
	io.Writer
	flushes *int
}

func (f flusher) Flush() { *f.flushes++ }

func TestUntouchedShutsAnEarlierAttemptOut(t *testing.T) {
	var out strings.Builder
	var flushes int
	var earlier io.Writer
	stream := func(w io.Writer) { _, _ = io.WriteString(w, "token"); w.(interface{ Flush() }).Flush() }
	twice(t, io.Writer(flusher{&out, &flushes}), func(w io.Writer) { earlier = w }, stream, resil.ReplayUntouched)
	stream(earlier)
	wantSame(t, "written and flushed", fmt.Sprint(out.String(), flushes), "token1")

	sum := 0
	var late func(...int) error
	each := func(rows ...int) error { sum += len(rows); return nil }
	use := func(f func(...int) error) { _ = f(1, 2) }
	twice(t, each, func(f func(...int) error) { late = f }, use, resil.ReplayUntouched)
	wantMention(t, late(3), "another attempt")
	wantSame(t, "rows", sum, 2)
	wantSame(t, "reasons", twice(t, each, use, ignoring, resil.ReplayUntouched), "a callback or a writer has been used")
}

func TestACalleeMayKeepAnUntouchedCallback(t *testing.T) {
	var heard []string
	subscribe := func(name string) func() {
		kept := resil.Keep(func() { heard = append(heard, name) }, resil.ReplayUntouched)
		defer kept.Release()
		return kept.Use()
	}
	first, second := subscribe("first"), subscribe("second")
	first()
	second()
	wantSame(t, "callbacks", fmt.Sprint(heard), "[first second]")
}

func TestNoCopyIsMadeOnceTheCallerHasLeft(t *testing.T) {
	data := []byte("mine")
	copies := resil.CopiesOf(data, slices.Clone)
	own, err := copies.Next()
	copies.Release()
	copy(data, "gone")
	wantSame(t, "the copy", fmt.Sprint(string(own), err), "mine<nil>")
	_, err = copies.Next()
	wantMention(t, err, "its caller has left")
}

func TestPermitsOfOneCall(t *testing.T) {
	eachWayToRun(t, func(t *testing.T, with func(...resil.Policy) *rig) {
		r := with(resil.UseRateLimiter("limitForPeriod=1000", "limitRefreshPeriod=1h", "timeoutDuration=0", "permits=5"), twitchy())
		calls := 0
		do := func(permits int64) error {
			_, err := resil.DoDetached(t.Context(), r.p, counting(&calls, returning(nil)), nil, resil.Permits(permits))
			return err
		}
		r.wantErr(do(800))
		r.wantErr(do(800), resil.ErrRateLimited)
		r.wantErr(do(200))
		r.wantErr(do(0))

		err := do(1001)
		r.wantErr(err, resil.ErrRateLimited)
		wantMention(t, err, "needs 1001 permits", "never")
		_, lifts := resil.RetryAfter(err)
		wantSame(t, "the refusal lifts", lifts, false)
		wantMention(t, do(-1), "cannot take -1 permits")
		wantSame(t, "calls", calls, 3)
		r.wantState(resil.StateClosed)
	})
}

func TestPermitsOnTheFastPath(t *testing.T) {
	r := newRig(t, resil.UseRateLimiter("limitForPeriod=10", "limitRefreshPeriod=1h", "timeoutDuration=0"))
	for i, permits := range []int64{-5, 7, 0, 4, 3, 1, 0} {
		_, err := resil.Do(t.Context(), r.p, returning(nil), resil.Permits(permits))
		wantSame(t, fmt.Sprint("call ", i, " failed"), err != nil, i == 0 || i == 3 || i == 5)
	}
}
