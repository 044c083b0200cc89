package calls

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/panjf2000/ants/v2"

	"github.com/resilgen/resilgen/runtime/resil"
)

// This file has the paths that a call which waits for I/O takes: its callee asks for Done.

// Timeout has a timeout alone.
//
//resil:timeout
type Timeout interface{ Getter }

// Fetcher has a timeout on a call that returns a response.
type Fetcher interface {
	//resil:timeout
	Fetch(ctx context.Context, id int) (*http.Response, error)
}

// Hedge has a hedge alone, whose first attempt always wins.
//
//resil:hedge delay=1s
type Hedge interface{ Getter }

// Pool has a thread pool alone.
//
//resil:bulkhead type=threadpool coreThreadPoolSize=25 maxThreadPoolSize=25
type Pool interface{ Getter }

func waitingPaths() []Path {
	return []Path{
		{"timeout", watchful{}, generated[Timeout](NewResilientTimeout), 7, []Peer{
			{"failsafe-go", newFailsafeOne(timeout.New[int](timeLimit)), 2, 0},
			{"context.WithTimeout", newWithTimeout, 0, 0},
		}},
		{"timeout, response", watchful{}, newFetcher, 9, []Peer{{"failsafe-go", newFailsafeFetcher, 2, 0}}},
		{"hedge, first wins", watchful{}, generated[Hedge](NewResilientHedge), 4, []Peer{
			{"failsafe-go", newFailsafeOne(hedgepolicy.NewWithDelay[int](time.Second)), 2, 0},
		}},
		{"thread pool", watchful{}, generated[Pool](NewResilientPool), 3, []Peer{
			{"ants", newAnts, 2, 0},
			{"a goroutine", newGoroutine, 0, 0},
		}},
	}
}

func newFailsafeOne(policy failsafe.Policy[int]) func(Getter) Getter {
	return func(next Getter) Getter { return &failsafeFive{next, failsafe.With(policy)} }
}

func newWithTimeout(next Getter) Getter {
	return getterFunc(func(ctx context.Context, id int) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		return next.Get(ctx, id)
	})
}

// responder puts a backend's answer in a response.
type responder struct{ next Getter }

func (r responder) Fetch(ctx context.Context, id int) (*http.Response, error) {
	v, err := r.next.Get(ctx, id)
	return &http.Response{StatusCode: http.StatusOK, ContentLength: int64(v), Body: emptyBody}, err
}

var emptyBody = io.NopCloser(http.NoBody)

// closed takes the answer out of a response again.
func closed(resp *http.Response, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return int(resp.ContentLength), resp.Body.Close()
}

func newFetcher(next Getter) Getter {
	w := must(NewResilientFetcher(responder{next}, must(resil.NewRegistry())))
	return getterFunc(func(ctx context.Context, id int) (int, error) { return closed(w.Fetch(ctx, id)) })
}

// newFailsafeFetcher does less than ours: it cancels the context on return, which ends a real body.
func newFailsafeFetcher(next Getter) Getter {
	executor := failsafe.With(timeout.New[*http.Response](timeLimit)) //nolint:bodyclose // No response is made here.
	return getterFunc(func(ctx context.Context, id int) (int, error) {
		return closed(executor.WithContext(ctx).GetWithExecution(func(e failsafe.Execution[*http.Response]) (*http.Response, error) { //nolint:bodyclose // closed does.
			return responder{next}.Fetch(e.Context(), id)
		}))
	})
}

// newAnts submits each call to a pool, and waits for it as long as the caller's context lasts.
func newAnts(next Getter) Getter {
	pool := must(ants.NewPool(slots))
	return getterFunc(func(ctx context.Context, id int) (int, error) {
		done := make(chan result, 1)
		if err := pool.Submit(func() {
			v, err := next.Get(ctx, id)
			done <- result{v, err}
		}); err != nil {
			return 0, err
		}
		return await(ctx, done)
	})
}

// newGoroutine has no pool and no limit. It is the least that lets a caller leave before its callee.
func newGoroutine(next Getter) Getter {
	return getterFunc(func(ctx context.Context, id int) (int, error) {
		done := make(chan result, 1)
		go func() {
			v, err := next.Get(ctx, id)
			done <- result{v, err}
		}()
		return await(ctx, done)
	})
}

type result struct {
	v   int
	err error
}

func await(ctx context.Context, done <-chan result) (int, error) {
	select {
	case r := <-done:
		return r.v, r.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}
