package stores

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Orders has writes of which the generator sees no body.
//
//resil:protect
type Orders interface {
	PlaceOrder(ctx context.Context) error
	PlaceBlindly() error
}

// Tally has writes that each make one request, by their own directives.
type Tally interface {
	//resil:retry preset=protect onlyIf=neverSent
	Add(ctx context.Context) error
	//resil:retry preset=protect onlyIf=neverSent
	AddBlindly() error
	//resil:retry preset=protect retryErrors=resil.NeverSent
	AddByList(ctx context.Context) error
	//resil:retry preset=protect retryErrors=resil.NeverSent
	AddBlindlyByList() error
}

// Till has a database, and a pool to another.
//
//resil:protect
type Till struct {
	db   *sql.DB
	pool *pgxpool.Pool
}

// Sell inserts an order in both, the first time without a context.
func (t *Till) Sell(ctx context.Context) error {
	if _, err := t.db.Exec("insert into orders values (1)"); err != nil { //nolint:noctx // That is what is tested.
		return err
	}
	return t.Copy(ctx)
}

// Copy inserts an order through the pool.
func (t *Till) Copy(ctx context.Context) error {
	_, err := t.pool.Exec(ctx, "insert into orders values (1)")
	return err
}

// Journal writes a file, which no context shows, and then tells a server.
//
//resil:protect
type Journal struct {
	file   *os.File
	server string
}

// Append adds a line, and announces it.
func (j *Journal) Append(ctx context.Context, line string) error {
	if _, err := fmt.Fprintln(j.file, line); err != nil {
		return err
	}
	return j.announce(ctx, line)
}

// Announce only tells the server.
func (j *Journal) Announce(ctx context.Context, line string) error { return j.announce(ctx, line) }

func (j *Journal) announce(ctx context.Context, line string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", j.server)
	if err != nil {
		return fmt.Errorf("announcing: %w", err)
	}
	defer conn.Close()
	_, err = fmt.Fprintln(conn, line)
	return err
}
