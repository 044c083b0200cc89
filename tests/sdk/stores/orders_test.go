package stores

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilgrpc"
	"github.com/resilgen/resilgen/runtime/resilredis/redistest"
	"github.com/resilgen/resilgen/tests/internal/pgtest"
	"github.com/resilgen/resilgen/tests/internal/treatment"
	"github.com/resilgen/resilgen/tests/sdk/stores/shop"
)

type step = func(context.Context) error

// oneStep is a fake of Orders.
type oneStep step

func (s oneStep) PlaceOrder(ctx context.Context) error { return s(ctx) }
func (s oneStep) PlaceBlindly() error                  { return s(context.Background()) }

// underTimeout hides from the caller's context all that s does with its own.
func underTimeout(s step) step {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 9*time.Second)
		defer cancel()
		return s(ctx)
	}
}

type tally step

func (t tally) Add(ctx context.Context) error       { return t(ctx) }
func (t tally) AddByList(ctx context.Context) error { return t(ctx) }
func (t tally) AddBlindly() error                   { return t(context.Background()) }
func (t tally) AddBlindlyByList() error             { return t(context.Background()) }

func dialRPC(t *testing.T, address string, options ...grpc.DialOption) step {
	conn := must(grpc.NewClient(address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context) error {
		return conn.Invoke(ctx, "/Shop/Insert", new(emptypb.Empty), new(emptypb.Empty))
	}
}

func TestAnOrderIsInsertedOnceWhenALaterDialFails(t *testing.T) {
	t.Parallel()
	ctx, url, down := t.Context(), pgtest.Start(t), "127.0.0.1:"+redistest.FreePort(t)
	pool, conn, downPool := must(pgxpool.New(ctx, url)), must(pgx.Connect(ctx, url)), must(pgxpool.New(ctx, "postgres://test@"+down))
	defer pool.Close()
	defer conn.Close(ctx)
	defer downPool.Close()
	must(pool.Exec(ctx, "create table orders (n int)"))
	const insert = "insert into orders values (1)"
	rows := func() (n int) {
		if err := pool.QueryRow(ctx, "select count(*) from orders").Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	throughSQL := func(driver string) step {
		db := open(t, driver, url)
		return func(ctx context.Context) error { return treatment.Err(db.ExecContext(ctx, insert)) }
	}

	reg, retries := watched()
	till := must(NewResilientTill(&Till{open(t, "pgx", url), downPool}, reg))
	if err := till.Sell(ctx); rows() != 1 || err == nil || resil.NeverSent(err) {
		t.Errorf("a statement without a context: %d orders and %v", rows(), err)
	}
	if err := till.Copy(ctx); *retries != 2 || !resil.NeverSent(err) {
		t.Errorf("a pool alone: %d retries, and %v", *retries, err)
	}

	cache := newRedis(t, redistest.Start(t).Addr)
	items := func() int { return int(must(cache.LLen(ctx, "orders").Result())) }

	var served atomic.Int32
	requests, listener := func() int { return int(served.Load()) }, must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		served.Add(1)
		return stream.SendMsg(new(emptypb.Empty))
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	classified := grpc.WithUnaryInterceptor(resilgrpc.ClassifyUnary)

	inserts := map[string]struct {
		insert step
		count  func() int
	}{
		"database/sql on pgx": {throughSQL("pgx"), rows},
		"database/sql on pq":  {throughSQL("postgres"), rows},
		"pgxpool":             {func(ctx context.Context) error { return treatment.Err(pool.Exec(ctx, insert)) }, rows},
		"pgx":                 {func(ctx context.Context) error { return treatment.Err(conn.Exec(ctx, insert)) }, rows},
		"go-redis":            {func(ctx context.Context) error { return cache.RPush(ctx, "orders", 1).Err() }, items},
		"gRPC":                {dialRPC(t, listener.Addr().String()), requests},
		"classified gRPC":     {dialRPC(t, listener.Addr().String(), classified), requests},
	}
	failures := map[string]step{
		"net.Dialer": func(ctx context.Context) error { return treatment.Err(new(net.Dialer).DialContext(ctx, "tcp", down)) },
		"net/http": func(ctx context.Context) error {
			client := http.Client{Timeout: 9 * time.Second}
			return treatment.Err(client.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, "http://"+down, nil)))) //nolint:bodyclose // Nothing listens there.
		},
		"pgxpool": func(ctx context.Context) error { return treatment.Err(downPool.Exec(ctx, insert)) },
		"gRPC":    dialRPC(t, down, classified),
	}
	for failure, tell := range failures {
		reg, retries := watched()
		alone := must(NewResilientOrders(oneStep(tell), reg))
		if err := alone.PlaceOrder(ctx); *retries != 2 || !resil.NeverSent(err) {
			t.Errorf("%s alone: %d retries, and %v", failure, *retries, err)
		}
		// All but the first time round, each client has its connection open.
		for name, c := range inserts {
			orders := must(NewResilientOrders(shop.Shop{Insert: c.insert, Tell: tell}, must(resil.NewRegistry())))
			timed := must(NewResilientOrders(shop.Shop{Insert: underTimeout(c.insert), Tell: tell}, must(resil.NewRegistry())))
			for _, place := range []func() error{
				func() error { return orders.PlaceOrder(ctx) }, func() error { return timed.PlaceOrder(ctx) }, orders.PlaceBlindly,
			} {
				before := c.count()
				if err := place(); c.count() != before+1 || resil.NeverSent(err) {
					t.Errorf("%s, then %s: %d orders and %v, of which NeverSent says %v", name, failure, c.count()-before, err, resil.NeverSent(err))
				}
			}
		}
	}
}

func TestAWriteOfOneRequestIsRepeatedWhenItCannotConnect(t *testing.T) {
	t.Parallel()
	down := "127.0.0.1:" + redistest.FreePort(t)
	throughSQL := func(driver string) step {
		db := open(t, driver, "postgres://test@"+down)
		return func(ctx context.Context) error {
			return treatment.Err(db.ExecContext(ctx, "insert into orders values (1)"))
		}
	}
	cache := newRedis(t, down)
	for name, add := range map[string]step{
		"database/sql on pgx": throughSQL("pgx"),
		"database/sql on pq":  throughSQL("postgres"),
		"under a timeout":     underTimeout(throughSQL("pgx")),
		"go-redis":            func(ctx context.Context) error { return cache.Incr(ctx, "orders").Err() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reg, retries := watched()
			guarded := must(NewResilientTally(tally(add), reg))
			for i, call := range []func() error{
				func() error { return guarded.Add(t.Context()) }, func() error { return guarded.AddByList(t.Context()) },
				guarded.AddBlindly, guarded.AddBlindlyByList,
			} {
				*retries = 0
				if err := call(); *retries != 2 || !resil.NeverSent(err) {
					t.Errorf("method %d: %d retries, and %v", i, *retries, err)
				}
			}
		})
	}
}

func TestALineIsWrittenOnceWhenALaterDialFails(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "journal")))
	defer file.Close()
	reg, retries := watched()
	journal := must(NewResilientJournal(&Journal{file, "127.0.0.1:" + redistest.FreePort(t)}, reg))
	err := journal.Append(t.Context(), "a")
	if text := string(must(os.ReadFile(file.Name()))); text != "a\n" || err == nil || resil.NeverSent(err) {
		t.Errorf("the file holds %q after %v, of which NeverSent says %v", text, err, resil.NeverSent(err))
	}
	if err := journal.Announce(t.Context(), "a"); *retries != 2 || !resil.NeverSent(err) {
		t.Errorf("a dial alone had %d retries, and gave %v", *retries, err)
	}
}
