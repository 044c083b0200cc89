package resil_test

// These tests are of results whose types do not say whether they are live.

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

type listing struct {
	Items []fmt.Stringer
	Rest  any
}

func longListing(rest any) *listing {
	l := &listing{Items: make([]fmt.Stringer, 5000), Rest: rest}
	for i := range l.Items {
		l.Items[i] = time.Duration(i)
	}
	return l
}

func TestStreamBehindManyPartsIsNeitherCutNorCached(t *testing.T) {
	r := newRig(t, resil.UseTimeout("timeoutDuration=1h"), resil.UseCache())
	var given context.Context
	loads := 0
	load := func(ctx context.Context) (*listing, error) {
		given = ctx
		loads++
		return longListing(io.NopCloser(strings.NewReader("rest"))), nil
	}
	_, err := resil.Do(t.Context(), r.p, load)
	r.wantErr(err, nil)
	r.wantErr(given.Err(), nil)

	cache := cacheOf[int, *listing](r, nil)
	for range 2 {
		_, _ = cache.Do(t.Context(), 1, load, nil)
	}
	wantSame(t, "loads", loads, 3)
	for range 2 {
		_, _ = cache.Do(t.Context(), 2, func(context.Context) (*listing, error) {
			loads++
			return longListing(nil), nil
		}, nil)
	}
	wantSame(t, "loads, with a listing that is only data", loads, 4)
}

func TestLateLoserKeepsOffTheWinnersResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int32
		shared, own := new(body), new(body)
		got, err := resil.DoDetached(t.Context(), newRig(t, resil.UseHedge()).p, func(context.Context) (map[string]io.Reader, error) {
			if attempts.Add(1) == 1 {
				time.Sleep(time.Minute)
				return map[string]io.Reader{"shared": shared, "own": own, "own again": own}, nil
			}
			return map[string]io.Reader{"shared": shared}, nil
		}, nil)
		clear(got)
		time.Sleep(time.Hour)
		wantSame(t, "error", err, nil)
		wantSame(t, "closes of the shared stream and of the loser's", [2]int32{shared.closes.Load(), own.closes.Load()}, [2]int32{0, 1})
	})
}

type body struct{ handle }

func (*body) Read([]byte) (int, error) { return 0, io.EOF }

type directory struct {
	mu      sync.Mutex
	entries map[int]fmt.Stringer
	latest  atomic.Value
}

func TestResultThatLeadsToSharedStateIsNotRead(t *testing.T) {
	type record struct {
		From   *directory
		Latest *atomic.Value
	}
	r := newRig(t, resil.UseTimeout("timeoutDuration=1h"), resil.UseRetry("waitDuration=0"), resil.UseCache())
	d, cache := &directory{entries: map[int]fmt.Stringer{}}, cacheOf[int, record](r, nil)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 20000 {
			d.mu.Lock()
			d.entries[i%100] = time.Duration(i)
			d.mu.Unlock()
			d.latest.Store(i)
		}
	})
	for key := range 200 {
		failure := errUnwell
		_, err := cache.Do(t.Context(), key, func(ctx context.Context) (record, error) {
			return resil.Do(ctx, r.p, func(context.Context) (_ record, err error) {
				err, failure = failure, nil
				return record{d, &d.latest}, err
			})
		}, nil)
		r.wantErr(err, nil)
	}
}

func TestStaleAnswerClosesWhatItReplaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, failed := ownCache[int, any](t, nil), new(body)
		_, _ = cache.Do(t.Context(), 1, func(context.Context) (any, error) { return "old", nil }, nil)
		time.Sleep(2 * time.Minute)
		got, _ := cache.Do(t.Context(), 1, func(context.Context) (any, error) { return failed, errUnwell }, nil)
		wantSame(t, "answer", got, any("old"))
		wantSame(t, "closes", failed.closes.Load(), 1)
	})
}
