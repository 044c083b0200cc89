package stores

import (
	"context"
	"database/sql"

	"github.com/redis/go-redis/v9"
)

// Counters is a repository in the manner of sqlc's Querier, which is wrapped again for each transaction.
//
//resil:retry methods=* waitDuration=0
//resil:circuitbreaker name=counters consecutiveFailures=4
//resil:timeout timeoutDuration=1m
type Counters interface {
	Get(ctx context.Context, key string) (int, error)
	Create(ctx context.Context, key string) error
	Increment(ctx context.Context, key string) error
}

// Transaction is part of an *sql.Tx.
//
//resil:circuitbreaker name=counters consecutiveFailures=4
type Transaction interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Rollback() error
}

// Pipeline is part of a redis.Pipeliner.
//
//resil:retry waitDuration=0
type Pipeline interface {
	Exec(ctx context.Context) ([]redis.Cmder, error)
}
