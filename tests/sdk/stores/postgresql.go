package stores

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/tests/sdk/stores/ledger"
)

// This file is the code of docs/recipes/postgresql.md.

// Ledger is the queries that sqlc wrote.
//
//resil:protect name=postgres
//resil:retry methods=AddToBalance name=postgres preset=protect onlyIf=neverSent
type Ledger = ledger.Queries

func newLedger(pool *pgxpool.Pool, reg *resil.Registry) (*ResilientLedger, error) {
	return NewResilientLedger(ledger.New(pool), reg)
}

// Accounts is a repository on database/sql.
//
//resil:protect name=postgres
type Accounts struct{ db *sql.DB }

// GetBalance returns what an account holds.
func (a *Accounts) GetBalance(ctx context.Context, name string) (balance int64, err error) {
	err = a.db.QueryRowContext(ctx, "select balance from accounts where name = $1", name).Scan(&balance)
	return balance, err
}

// InTx runs work in a serializable transaction.
//
//resil:protect name=postgres
//resil:retry name=transactions retryErrors=resil.IsContention,resil.NeverSent replay=safe maxAttempts=10 waitDuration=20ms enableRandomizedWait=true
func InTx(ctx context.Context, pool *pgxpool.Pool, work func(context.Context, *ledger.Queries) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
		return work(ctx, ledger.New(tx))
	})
}
