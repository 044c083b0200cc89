package resil

import (
	"context"
	"sync"
)

// A soleAttempt is the group of a pooled or abandoning call, which has one attempt. Once its caller has
// the result it can serve another call, so that starting the goroutine allocates nothing.
type soleAttempt[T any] struct {
	attemptGroup[T]
	ctx    context.Context //nolint:containedctx // A go statement with arguments would allocate.
	worker worker
	body   func()     // of the goroutine
	spares *sync.Pool // nil if it must not be used again
}

// startSole runs rest on a new goroutine, which gives w back when the work ends.
func startSole[T any](ctx context.Context, f *frame, p *Pipeline, rest *segment, call func(context.Context) (T, error), w worker) *soleAttempt[T] {
	var s *soleAttempt[T]
	var spares *sync.Pool
	// The goroutines of a policy further in could refer to the group after the call, and a channel cannot
	// go into or out of a testing/synctest bubble.
	if rest.onlyCallee && !p.clock.IsFake(f.time.now(p.clock)) {
		spares = sparesOf[soleAttempt[T]]()
		s, _ = spares.Get().(*soleAttempt[T])
	}
	if s == nil {
		s = &soleAttempt[T]{spares: spares}
		s.ended = make(chan *attempt[T], 1)
		s.body = func() { s.work(s.ctx, &s.first, s.worker.release) }
	}
	s.pipe, s.rest, s.call, s.ctx, s.worker = p, rest, call, ctx, w
	s.prepare(f, &s.first)
	go s.body()
	return s
}

// recycle follows the delivery of the attempt's result.
func (s *soleAttempt[T]) recycle() {
	if s.spares != nil {
		s.pipe, s.rest, s.call, s.ctx, s.worker, s.first = nil, nil, nil, nil, worker{}, attempt[T]{}
		s.spares.Put(s)
	}
}
