package policies

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var errDown = errors.New("connection reset")

// backend implements every interface of the package with one behaviour.
type backend func(context.Context) error

func (b backend) Get(ctx context.Context, _ string) (string, error)         { return "", b(ctx) }
func (b backend) Balance(ctx context.Context, _ string) (int, error)        { return 0, b(ctx) }
func (b backend) Charge(ctx context.Context, _ string, _ int) error         { return b(ctx) }
func (b backend) Locate(ctx context.Context, _ string) (string, error)      { return "", b(ctx) }
func (b backend) Render(ctx context.Context, _ string) ([]byte, error)      { return nil, b(ctx) }
func (b backend) Recommend(ctx context.Context, _ string) ([]string, error) { return nil, b(ctx) }

func (backend) Bestsellers(context.Context, string, error) ([]string, error) {
	return []string{"tea"}, nil
}

func healthy(context.Context) error { return nil }
func down(context.Context) error    { return errDown }

func hung(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func wrap[I, W any](t *testing.T, construct func(I, *resil.Registry) (W, error), b backend) W {
	t.Helper()
	reg, err := resil.NewRegistry()
	if err != nil {
		t.Fatal(err)
	}
	wrapper, err := construct(any(b).(I), reg)
	if err != nil {
		t.Fatal(err)
	}
	return wrapper
}

func expect(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestAllAttemptsShareTheTotalTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := wrap(t, NewResilientReports, hung).Get(t.Context(), "q1")
		expect(t, err, resil.ErrTimeout)
		expect(t, err, context.DeadlineExceeded)
		if took := time.Since(start); took < 4*time.Second || took > 5*time.Second {
			t.Errorf("took %v, want two attempts of 2s within 5s", took)
		}
	})
}

func TestTheLastAttemptGivesItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		last := 0
		_, err := wrap(t, NewResilientOrders, func(ctx context.Context) error {
			last = resil.Attempt(ctx)
			return errDown
		}).Get(t.Context(), "1")
		expect(t, err, errDown)
		if last != 4 {
			t.Errorf("the last attempt was number %d, want 4", last)
		}
	})
}

func TestMethodsShareANamedBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		billing := wrap(t, NewResilientBilling, down)
		for range 20 {
			_, err := billing.Balance(t.Context(), "a")
			expect(t, err, errDown)
		}
		expect(t, billing.Charge(t.Context(), "a", 1), resil.ErrCircuitOpen)
		time.Sleep(11 * time.Second)
		expect(t, billing.Charge(t.Context(), "a", 1), errDown)
	})
}

func TestASpentLimitSaysWhenToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		geocoder := wrap(t, NewResilientGeocoder, healthy)
		for range 50 {
			_, err := geocoder.Locate(t.Context(), "here")
			expect(t, err, nil)
		}
		_, err := geocoder.Locate(t.Context(), "here")
		expect(t, err, resil.ErrRateLimited)
		wait, _ := resil.RetryAfter(err)
		time.Sleep(wait)
		_, err = geocoder.Locate(t.Context(), "here")
		expect(t, err, nil)
	})
}

func TestTheNinthCallIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		printer := wrap(t, NewResilientPrinter, hung)
		for range 8 {
			go func() { _, _ = printer.Render(t.Context(), "page") }()
		}
		synctest.Wait()
		_, err := printer.Render(t.Context(), "page")
		expect(t, err, resil.ErrBulkheadFull)
	})
}

func TestTheFallbackAnswersAfterATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items, err := wrap(t, NewResilientAdvisor, hung).Recommend(t.Context(), "ann")
		if err != nil || len(items) != 1 {
			t.Errorf("got %v, %v; want the bestsellers", items, err)
		}
	})
}

// brokenArchive moves all of the data in each attempt, and then fails.
type brokenArchive struct{ received []string }

func (a *brokenArchive) Put(_ context.Context, _ string, body io.Reader) error {
	data, err := io.ReadAll(body)
	a.received = append(a.received, string(data))
	return errors.Join(err, errDown)
}

func (*brokenArchive) Get(_ context.Context, name string, w io.Writer) error {
	_, err := io.WriteString(w, name)
	return errors.Join(err, errDown)
}

func TestAReaderIsSentWholeAndAWriterIsWrittenOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg, err := resil.NewRegistry()
		expect(t, err, nil)
		remote := new(brokenArchive)
		archive, err := NewResilientArchive(remote, reg)
		expect(t, err, nil)

		expect(t, archive.Put(t.Context(), "menu", strings.NewReader("tea")), errDown)
		if !slices.Equal(remote.received, []string{"tea", "tea", "tea"}) {
			t.Errorf("the attempts sent %q, want tea three times", remote.received)
		}
		var written strings.Builder
		expect(t, archive.Get(t.Context(), "menu", &written), errDown)
		if written.String() != "menu" {
			t.Errorf("the writer got %q, want menu once", &written)
		}
	})
}
