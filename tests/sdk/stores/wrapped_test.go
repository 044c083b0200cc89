package stores

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilredis/redistest"
	"github.com/resilgen/resilgen/tests/internal/pgtest"
	"github.com/resilgen/resilgen/tests/internal/treatment"
)

// sqlCounters keeps counters through either driver. Its function runs a query that returns one number.
type sqlCounters func(ctx context.Context, query, key string) (int, error)

func (q sqlCounters) Get(ctx context.Context, key string) (int, error) {
	return q(ctx, "select n from named where key = $1", key)
}

func (q sqlCounters) Create(ctx context.Context, key string) error {
	return treatment.Err(q(ctx, "insert into named values ($1, 0) returning n", key))
}

func (q sqlCounters) Increment(ctx context.Context, key string) error {
	return treatment.Err(q(ctx, "update named set n = n + 1 where key = $1 returning n", key))
}

func throughSQL(db interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
},
) sqlCounters {
	return func(ctx context.Context, query, key string) (n int, err error) {
		err = db.QueryRowContext(ctx, query, key).Scan(&n)
		return n, err
	}
}

func throughPgx(db interface {
	QueryRow(context.Context, string, ...any) pgx.Row
},
) sqlCounters {
	return func(ctx context.Context, query, key string) (n int, err error) {
		err = db.QueryRow(ctx, query, key).Scan(&n)
		return n, err
	}
}

// watched returns a registry, and the number of retries that it has made.
func watched() (*resil.Registry, *int) {
	reg, retries := must(resil.NewRegistry()), new(int)
	reg.Subscribe(func(context.Context, resil.Event) { *retries++ }, resil.EventRetry)
	return reg, retries
}

func sqlState(err error) string {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pg.Code
	}
	return ""
}

func TestWrappersOnPostgreSQL(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.Start(t)
	db, pool := open(t, "pgx", url), must(pgxpool.New(ctx, url))
	defer pool.Close()
	must(pool.Exec(ctx, "create table named (key text primary key, n int); insert into named values ('a', 0)"))

	t.Run("answers are not retried, and leave the breaker closed", func(t *testing.T) {
		for name, bare := range map[string]Counters{"database/sql": throughSQL(db), "pgx": throughPgx(pool)} {
			reg, retries := watched()
			counters := must(NewResilientCounters(bare, reg))
			for range 5 {
				_, missing := counters.Get(ctx, "missing")
				if taken := counters.Create(ctx, "a"); !errors.Is(missing, sql.ErrNoRows) || sqlState(taken) != "23505" || *retries > 0 {
					t.Fatalf("%s: got %v and %v after %d retries", name, missing, taken, *retries)
				}
			}
		}
	})

	t.Run("a lost race reaches whoever can begin the transaction again", func(t *testing.T) {
		reg, _ := watched()
		for range 5 {
			tx := must(pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable}))
			counters := must(NewResilientCounters(throughPgx(tx), reg))
			_, err := counters.Get(ctx, "a")
			if err = errors.Join(err, throughPgx(pool).Increment(ctx, "a")); err == nil {
				err = counters.Increment(ctx, "a")
			}
			if _ = tx.Rollback(ctx); sqlState(err) != "40001" {
				t.Fatalf("got %v", err)
			}
		}
	})

	t.Run("a transaction is rolled back while the breaker is open", func(t *testing.T) {
		reg, _ := watched()
		tx := must(NewResilientTransaction(must(db.BeginTx(ctx, nil)), reg))
		if err := must(reg.CircuitBreaker("counters")).TransitionTo(resil.StateForcedOpen); err != nil {
			t.Fatal(err)
		}
		_, refusal := tx.ExecContext(ctx, "select")
		if err := tx.Rollback(); err != nil || !errors.Is(refusal, resil.ErrCircuitOpen) || db.Stats().InUse != 0 {
			t.Errorf("got %v, then %v, with %d connections in use", refusal, err, db.Stats().InUse)
		}
	})

	t.Run("an outage is retried, and opens the breaker", func(t *testing.T) {
		reg, retries := watched()
		wantOutage(t, must(NewResilientCounters(throughSQL(open(t, "pgx", "postgres://test@127.0.0.1:"+redistest.FreePort(t))), reg)), retries)
	})
}

func wantOutage(t *testing.T, counters Counters, retries *int) {
	t.Helper()
	if _, err := counters.Get(t.Context(), "a"); !resil.NeverSent(err) || *retries != 2 {
		t.Errorf("got %v after %d retries", err, *retries)
	}
	if _, err := counters.Get(t.Context(), "a"); !errors.Is(err, resil.ErrCircuitOpen) {
		t.Errorf("got %v", err)
	}
}

type redisCounters struct{ client *redis.Client }

func (r redisCounters) Get(ctx context.Context, key string) (int, error) {
	return r.client.Get(ctx, key).Int()
}

func (r redisCounters) Create(ctx context.Context, key string) error {
	return r.client.SetArgs(ctx, key, 0, redis.SetArgs{Mode: "NX"}).Err()
}

func (r redisCounters) Increment(ctx context.Context, key string) error {
	return r.client.Incr(ctx, key).Err()
}

func TestWrappersOnRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	ctx, client := t.Context(), newRedis(t, server.Addr)
	must(client.LPush(ctx, "list", 1).Result())
	reg, retries := watched()
	counters := must(NewResilientCounters(redisCounters{client}, reg))
	for range 5 {
		_, missing := counters.Get(ctx, "missing")
		if misused := counters.Increment(ctx, "list"); missing != redis.Nil || !redis.HasErrorPrefix(misused, "WRONGTYPE") || *retries > 0 { //nolint:errorlint // go-redis's users compare so.
			t.Fatalf("got %v and %v after %d retries", missing, misused, *retries)
		}
	}
	server.Kill()
	wantOutage(t, must(NewResilientCounters(redisCounters{newRedis(t, server.Addr)}, reg)), retries)
}

func TestAPipelineThatFailedDoesNotSucceedEmpty(t *testing.T) {
	t.Parallel()
	pipe := newRedis(t, "127.0.0.1:"+redistest.FreePort(t)).Pipeline()
	pipe.Set(t.Context(), "a", 1, 0)
	if replies, err := must(NewResilientPipeline(pipe, must(resil.NewRegistry()))).Exec(t.Context()); err == nil {
		t.Errorf("%d replies and no error from a server that is down", len(replies))
	}
	if _, err := pipe.Exec(t.Context()); err != nil {
		t.Errorf("the pipeline has kept its commands: %v", err)
	}
}
