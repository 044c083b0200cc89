package writes

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resiltest"

	"example.test/m/behaviour/writes/other"
)

var errDial = &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func closedAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

type call = func(context.Context) error

func balanced(t *testing.T, shop Shop, reg *resil.Registry) call {
	w := must(NewBalancedShop(resil.StaticResolver("a", "b"), func(string) (Shop, error) { return shop, nil }, reg))
	t.Cleanup(func() { w.Close() })
	return w.Place
}

func TestALineIsWrittenOnceWhenALaterDialFails(t *testing.T) {
	up := must(net.Listen("tcp", "127.0.0.1:0"))
	defer up.Close()
	for name, wrap := range map[string]func(*other.Shop, *resil.Registry) call{
		"another package": func(s *other.Shop, reg *resil.Registry) call { return must(NewResilientShop(s, reg)).Place },
		"balanced":        func(s *other.Shop, reg *resil.Registry) call { return balanced(t, s, reg) },
		"a wrapper": func(s *other.Shop, reg *resil.Registry) call {
			return must(NewResilientShop(must(NewResilientShop(s, reg)), reg)).Place
		},
		"an interface field": func(s *other.Shop, reg *resil.Registry) call {
			return must(NewResilientDelegating(&Delegating{s}, reg)).Delegate
		},
		"a func field": func(s *other.Shop, reg *resil.Registry) call {
			return must(NewResilientHooked(&Hooked{s.Place}, reg)).Hook
		},
		"a body that is read": func(s *other.Shop, reg *resil.Registry) call {
			return must(NewResilientAppender(appender{s}, reg)).Append
		},
		"after a connection": func(s *other.Shop, reg *resil.Registry) call {
			return must(NewResilientSession(&Session{s.File, up.Addr().String(), s.Server}, reg)).Open
		},
	} {
		file := must(os.Create(filepath.Join(t.TempDir(), "orders")))
		defer file.Close()
		err := wrap(&other.Shop{File: file, Server: closedAddress()}, resiltest.NewRegistry(t))(t.Context())
		if text := string(must(os.ReadFile(file.Name()))); text != "a" || err == nil || resil.NeverSent(err) {
			t.Errorf("%s: the file holds %q after %v", name, text, err)
		}
	}
}

func TestMemoryChangesOnceWhenALaterDialFails(t *testing.T) {
	wallet := &Wallet{poster: poster{"http://" + closedAddress()}, balance: 100, pending: []string{"a"}}
	w := must(NewResilientWallet(wallet, resiltest.NewRegistry(t)))
	if err := w.Spend(t.Context(), 10); err == nil || wallet.balance != 90 {
		t.Errorf("the balance is %d after %v", wallet.balance, err)
	}
	if w.Flush(t.Context()) == nil {
		t.Error("a batch that was never sent has no error")
	}
	wallet.pending = []string{"a", "b", "c"}
	if err := w.Drop(t.Context()); err == nil || wallet.pending[0] != "b" {
		t.Errorf("the list is %q after %v", wallet.pending, err)
	}
}

type (
	fake      struct{ err error }
	fakeFunc  call
	embedding struct{ Shop }
)

func (f fake) Place(context.Context) error         { return f.err }
func (f fake) Save() error                         { return f.err }
func (f fakeFunc) Place(ctx context.Context) error { return f(ctx) }

func TestAWriteOfOneRequestIsRepeatedWhenItCannotConnect(t *testing.T) {
	down := closedAddress()
	dial := fakeFunc(func(context.Context) error { _, err := net.Dial("tcp", down); return err })
	redirecting := httptest.NewServer(http.RedirectHandler("http://"+down, http.StatusSeeOther))
	defer redirecting.Close()
	reg, retries := resiltest.NewRegistry(t), 0
	reg.Subscribe(func(context.Context, resil.Event) { retries++ }, resil.EventRetry)
	scope := reg.Scope
	for name, c := range map[string]struct {
		call    call
		retries int
	}{
		"a fake":                 {must(NewResilientShop(fake{errDial}, scope("a"))).Place, 2},
		"a pointer to one":       {must(NewResilientShop(&fake{errDial}, scope("b"))).Place, 2},
		"a function":             {must(NewResilientShop(dial, scope("c"))).Place, 2},
		"an embedding":           {must(NewResilientShop(embedding{dial}, scope("d"))).Place, 2},
		"a balanced fake":        {balanced(t, dial, scope("e")), 2},
		"a fake's other error":   {must(NewResilientShop(fake{errors.New("lost")}, scope("f"))).Place, 0},
		"a fake with no context": {func(context.Context) error { return must(NewResilientSaver(fake{errDial}, reg)).Save() }, 2},
		"a redirected http.Get":  {must(NewResilientTrigger(&Trigger{redirecting.URL}, reg)).Pull, 0},
		"a counter":              {must(NewResilientCounter(&Counter{err: errDial}, reg)).Add, 2},
		"a first dial":           {must(NewResilientSession(&Session{first: down}, reg)).Open, 2},
		"a request":              {must(NewResilientPoster(poster{"http://" + down}, reg)).Post, 2},
		"a change after it":      {must(NewResilientWallet(&Wallet{poster: poster{"http://" + down}}, reg)).Earn, 2},
		"a request with a body": {func(ctx context.Context) error {
			return must(NewResilientWallet(&Wallet{poster: poster{"http://" + down}}, scope("g"))).Submit(ctx, strings.NewReader("a"))
		}, 2},
		"a redirected request": {must(NewResilientPoster(poster{redirecting.URL}, reg)).Post, 0},
	} {
		retries = 0
		if err := c.call(t.Context()); err == nil || retries != c.retries {
			t.Errorf("%s: %d retries and %v, want %d", name, retries, err, c.retries)
		}
	}
}
