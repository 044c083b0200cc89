// Package batches shows what a retry and a hedge do to a method that sends what its receiver has queued.
package batches

import (
	"context"
	"errors"
)

var errShelved = errors.New("shelved")

//resil:retry waitDuration=0
type OnType interface {
	Add(item string)
	Exec() error
}

type Option func(*int)

type Batch interface {
	Append(item string) error
	//resil:retry waitDuration=0
	Exec() error
	//resil:protect
	Flush(ctx context.Context) error
	//resil:hedge delay=1ms
	Submit(ctx context.Context) error
	//resil:retry waitDuration=0
	//resil:fallback func=shelve
	SendAll(ctx context.Context, options ...Option) error

	//resil:retry waitDuration=0 replay=safe
	Commit(ctx context.Context) error
	//resil:retry waitDuration=0
	SendOne(ctx context.Context, item string) error
	//resil:retry waitDuration=0
	Ping(ctx context.Context) error
}

func shelve(context.Context, ...Option) error { return errShelved }

// Remote has no method that queues.
type Remote interface {
	Subscribe(ctx context.Context, address string) error
	//resil:retry waitDuration=0
	SendDigest(ctx context.Context) error
}
