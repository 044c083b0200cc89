package batches

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

var errDown = errors.New("down")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// batch fails after a second with what it has taken from its queue, and succeeds at once with an empty one.
type batch struct{ queued, attempts atomic.Int32 }

func (b *batch) Add(string)          { b.queued.Add(1) }
func (b *batch) Append(string) error { panic("unused") }

func (b *batch) Exec() error {
	if b.attempts.Add(1); b.queued.Swap(0) == 0 {
		return nil
	}
	time.Sleep(time.Second)
	return errDown
}

func (b *batch) Flush(context.Context) error              { return b.Exec() }
func (b *batch) Submit(context.Context) error             { return b.Exec() }
func (b *batch) SendAll(context.Context, ...Option) error { return b.Exec() }
func (b *batch) Commit(context.Context) error             { return b.Exec() }
func (b *batch) SendOne(context.Context, string) error    { return b.Exec() }
func (b *batch) Ping(context.Context) error               { return b.Exec() }

type remote struct{ *batch }

func (remote) Subscribe(context.Context, string) error { panic("unused") }
func (r remote) SendDigest(context.Context) error      { return r.Exec() }

func TestAFailedBatchDoesNotBecomeAnEmptySuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, reg, impl := t.Context(), must(resil.NewRegistry()), new(batch)
		reasons := reg.Stream(10, resil.EventNotRepeated)
		defer reasons.Close()
		b := must(NewResilientBatch(impl, reg))
		for name, c := range map[string]struct {
			call func() error
			want error
		}{
			"a type's retry":    {must(NewResilientOnType(impl, reg)).Exec, errDown},
			"a method's retry":  {b.Exec, errDown},
			"protect":           {func() error { return b.Flush(ctx) }, errDown},
			"a hedge":           {func() error { return b.Submit(ctx) }, errDown},
			"with a fallback":   {func() error { return b.SendAll(ctx) }, errShelved},
			"replay=safe":       {func() error { return b.Commit(ctx) }, nil},
			"with its own data": {func() error { return b.SendOne(ctx, "a") }, nil},
			"no sending verb":   {func() error { return b.Ping(ctx) }, nil},
			"no queue":          {func() error { return must(NewResilientRemote(remote{impl}, reg)).SendDigest(ctx) }, nil},
		} {
			impl.attempts.Store(0)
			impl.Add("a")
			err := c.call()
			attempts, events := int32(2), 0
			if c.want != nil {
				attempts, events = 1, 1
			}
			if !errors.Is(err, c.want) || impl.attempts.Load() != attempts || len(reasons.Events()) != events {
				t.Errorf("%s: %v after %d attempts, with %d events", name, err, impl.attempts.Load(), len(reasons.Events()))
			}
			for len(reasons.Events()) > 0 {
				<-reasons.Events()
			}
		}
	})
}
