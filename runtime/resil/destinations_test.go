package resil_test

import (
	"container/list"
	"database/sql"
	"expvar"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

const (
	becauseChanged   = "an argument has changed and cannot be put back"
	becauseCollector = "an argument holds a collector"
)

type (
	// account is shared, and guarded by its lock.
	account struct {
		sync.Mutex
		Balance int
		Entries []int
		Totals  map[int]int
		Note    any
		Owner   *customer
	}
	customer struct {
		Tags    []string
		Account *account
	}
	purchase     struct{ Customer *customer }
	rowCollector struct{ rows []int }
	rowAdder     interface{ Add(row int) }
)

func (c *rowCollector) Add(row int) { c.rows = append(c.rows, row) }
func (c *customer) String() string  { return strings.Join(c.Tags, ",") }

// wantChangeSeen checks that v is passed again if it is left alone, and not once change has run.
func wantChangeSeen[T any](t *testing.T, v T, change func(T), how ...resil.Handling) {
	t.Helper()
	wantSame(t, fmt.Sprintf("an unchanged %T", v), twice(t, v, ignoring, ignoring, how...), "")
	wantSame(t, fmt.Sprintf("a changed %T", v), twice(t, v, change, ignoring, how...), becauseChanged)
}

func TestAChangeToWhatMayBeSharedEndsTheCall(t *testing.T) {
	type shared struct {
		Mu   *sync.Mutex
		Into *[]int
	}
	tag := func(c *customer) { c.Tags = append(c.Tags, "tag") }
	wantChangeSeen(t, map[int]int{}, func(m map[int]int) { m[1]++ })
	wantChangeSeen[any](t, map[int]int{2: 1}, func(m any) { m.(map[int]int)[1]++ })
	wantChangeSeen(t, []any{1, url.Values{}}, func(args []any) { args[1].(url.Values).Add("a", "b") }, resil.Variadic)
	sign := func(h http.Header) { h.Set("Authorization", "token") }
	wantSame(t, "a map that is vouched for", twice(t, http.Header{}, sign, sign, resil.ReplaySafe), "")
	for _, how := range []resil.Handling{0, resil.ReplaySafe} {
		wantChangeSeen(t, &purchase{new(customer)}, func(p *purchase) { tag(p.Customer) }, how)
		wantChangeSeen[fmt.Stringer](t, new(customer), func(s fmt.Stringer) { tag(s.(*customer)) }, how)
		wantChangeSeen(t, &account{Totals: map[int]int{}}, func(a *account) { a.Totals[1]++ }, how)
		wantChangeSeen(t, &account{Owner: new(customer)}, func(a *account) { tag(a.Owner) }, how)
		wantChangeSeen(t, shared{new(sync.Mutex), new([]int)}, func(s shared) { *s.Into = append(*s.Into, 1) }, how)
	}
	deposit := func(a *account) { a.Balance++ }
	wantChangeSeen(t, new(account), deposit)
	wantSame(t, "a number that is vouched for", twice(t, new(account), deposit, ignoring, resil.ReplaySafe), "")
	wantSame(t, "a lock that is held", twice(t, new(account), (*account).Lock, (*account).Unlock), "")
}

func TestAnArrayAndATimeArePutBack(t *testing.T) {
	counts, when := new([2]int), new(time.Time)
	count := func(c *[2]int) { c[1]++ }
	twice(t, counts, count, count)
	twice(t, when, func(w *time.Time) { *w = time.Now() }, ignoring)
	wantSame(t, "the count and whether the time is zero", fmt.Sprint(counts[1], when.IsZero()), "1 true")
}

func TestACollectorIsPassedOnceUnlessVouchedFor(t *testing.T) {
	c := new(rowCollector)
	for _, v := range []any{
		c, list.New(), new(sync.Map), struct{ To rowAdder }{c}, &struct{ Rows rowCollector }{}, &struct{ Seen sync.Map }{},
		&struct{ Inner *struct{ To *rowCollector } }{&struct{ To *rowCollector }{c}},
	} {
		wantSame(t, fmt.Sprintf("%T", v), twice(t, v, ignoring, ignoring), becauseCollector)
		wantSame(t, fmt.Sprintf("%T, vouched for", v), twice(t, v, ignoring, ignoring, resil.ReplaySafe), "")
		wantSame(t, fmt.Sprintf("%T, as input", v), twice(t, v, ignoring, ignoring, resil.Input), "")
	}
	wantSame(t, "as an interface", twice[rowAdder](t, c, ignoring, ignoring), becauseCollector)
}

func TestElementsOfADestinationEndTheCall(t *testing.T) {
	for _, v := range []any{[]int{1}, map[int]int{1: 1}} {
		wantSame(t, fmt.Sprintf("%T", v), twice(t, v, ignoring, ignoring, resil.Destination), "a destination was not empty")
	}
	wantSame(t, "an empty map", twice(t, map[int]int{}, ignoring, ignoring, resil.Destination), "")
}

func TestADestinationInAnAnyThatMayBeSharedEndsTheCall(t *testing.T) {
	const because = "an argument is nested too deeply to be checked"
	wantSame(t, "a list", twice(t, &account{Note: new([]int)}, ignoring, ignoring), because)
	wantSame(t, "a struct", twice(t, &account{Note: new(url.URL)}, ignoring, ignoring, resil.Destination), because)
}

func TestInputsAndHandlesArePassedAgain(t *testing.T) {
	cycle := new(customer)
	cycle.Account = &account{Owner: cycle, Note: "text"}
	for _, v := range []any{
		cycle, &purchase{cycle}, big.NewInt(1), new(time.Now()), http.Header{"A": {"b"}}, new(sql.Tx), new(sql.DB), slog.Default(),
		new(atomic.Bool), new(atomic.Pointer[string]), new(expvar.Int), &customer{Account: &account{Note: new(url.URL)}},
		struct{ At io.ReaderAt }{strings.NewReader("text")},
	} {
		wantSame(t, fmt.Sprintf("%T", v), twice(t, v, ignoring, ignoring), "")
	}

	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	get := func(c *http.Client) {
		response, err := c.Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
	}
	wantSame(t, "a client on its first use", twice(t, &http.Client{Transport: new(http.Transport)}, get, get), "")
}

// Under the race detector this fails if a shared value is read as ordinary code would read it.
func TestWhatOthersWriteToIsLeftToThem(t *testing.T) {
	const writes = 20_000
	a := &account{Totals: map[int]int{}}
	p, totals := &purchase{&customer{Account: a}}, a.Totals
	upload := new(lockedUpload)
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := range writes {
			a.Lock()
			a.Balance, a.Entries, a.Totals[i], a.Owner = i, append(a.Entries, i), i, new(customer)
			a.Note = []any{i, "text", nil}[i%3]
			upload.Body = []io.Reader{nil, strings.NewReader("text"), io.MultiReader()}[i%3]
			p.Customer.Tags = make([]string, i%2)
			a.Unlock()
		}
	})
	for range 50 {
		for _, v := range []any{a, p, totals, upload, struct{ Name fmt.Stringer }{p.Customer}} {
			twice(t, v, ignoring, ignoring)
		}
	}
	writing.Wait()
	wantSame(t, "entries and totals", [2]int{len(a.Entries), len(a.Totals)}, [2]int{writes, writes})
}
