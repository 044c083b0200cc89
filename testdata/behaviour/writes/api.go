// Package writes has each shape of a write under //resil:protect. Each interface has a method of a
// name of its own, so that it has only the implementations that follow it.
package writes

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"sync"

	"example.test/m/behaviour/writes/other"
)

//resil:protect
//resil:balance
type Shop interface {
	Place(ctx context.Context) error
}

//resil:protect
type Delegating struct{ next Shop }

func (d *Delegating) Delegate(ctx context.Context) error { return d.next.Place(ctx) }

//resil:protect
type Hooked struct{ place func(context.Context) error }

func (h *Hooked) Hook(ctx context.Context) error { return h.place(ctx) }

//resil:protect
type Appender interface {
	Append(ctx context.Context) error
}

type appender struct{ shop *other.Shop }

func (a appender) Append(ctx context.Context) error { return a.shop.Place(ctx) }

// Session connects, writes a line, and then tells a second server.
//
//resil:protect
type Session struct {
	file          *os.File
	first, second string
}

func (s *Session) Open(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.first)
	if err != nil {
		return err
	}
	defer conn.Close()
	s.file.WriteString("a")
	_, err = net.Dial("tcp", s.second)
	return err
}

//resil:protect
type Poster interface {
	Post(ctx context.Context) error
}

type poster struct{ url string }

func (p poster) Post(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

//resil:protect
type Counter struct {
	sync.Mutex
	calls int
	err   error
}

func (c *Counter) Add(context.Context) error {
	c.Lock()
	defer c.Unlock()
	c.calls++
	return c.err
}

//resil:protect
type Saver interface {
	Save() error
}

//resil:protect
type Trigger struct{ url string }

func (t *Trigger) Pull(context.Context) error {
	_, err := http.Get(t.url)
	return err
}

// Wallet changes its own state before it makes its one request.
//
//resil:protect
type Wallet struct {
	poster
	balance int
	pending []string
}

func (w *Wallet) Spend(ctx context.Context, n int) error {
	w.balance -= n
	return w.poster.Post(ctx)
}

func (w *Wallet) Flush(ctx context.Context) error {
	if w.pending == nil {
		return nil
	}
	w.pending = nil
	return w.poster.Post(ctx)
}

func (w *Wallet) Drop(ctx context.Context) error {
	rest := append(w.pending[:0], w.pending[1:]...)
	if err := w.poster.Post(ctx); err != nil {
		return err
	}
	w.pending = rest
	return nil
}

// Submit's body is one that the wrapper rewinds.
func (w *Wallet) Submit(ctx context.Context, body io.Reader) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, body)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func (w *Wallet) Earn(ctx context.Context) error {
	if err := w.poster.Post(ctx); err != nil {
		return err
	}
	w.balance++
	return nil
}
