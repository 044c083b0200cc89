package main

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver, in pure Go
)

// License is an organization's right to use a product.
type License struct {
	ID      string `json:"id"`
	Product string `json:"product"`
}

// LicenseStore is the licence database. Its results are live: the timeout bounds each call, and the
// rows, the row and the transaction stay usable for as long as the caller's context lasts.
//
//resil:circuitbreaker name=licenseStore
//resil:timeout name=licenseStore
type LicenseStore interface {
	// List selects the id and product of each of an organization's licences.
	List(ctx context.Context, organizationID string) (*sql.Rows, error)
	// Find selects the id and product of one.
	Find(ctx context.Context, organizationID, id string) (*sql.Row, error)
	// Begin starts a transaction.
	Begin(ctx context.Context) (*sql.Tx, error)
}

type sqliteStore struct{ db *sql.DB }

func (s sqliteStore) List(ctx context.Context, organizationID string) (*sql.Rows, error) {
	return s.db.QueryContext(ctx, `SELECT id, product FROM licenses WHERE organization = ? ORDER BY id`, organizationID)
}

func (s sqliteStore) Find(ctx context.Context, organizationID, id string) (*sql.Row, error) {
	row := s.db.QueryRowContext(ctx, `SELECT id, product FROM licenses WHERE organization = ? AND id = ?`, organizationID, id)
	return row, row.Err()
}

func (s sqliteStore) Begin(ctx context.Context) (*sql.Tx, error) { return s.db.BeginTx(ctx, nil) }

// openDatabase makes an empty database in dir.
func openDatabase(ctx context.Context, dir string) (*sql.DB, error) {
	const pragmas = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)"
	db, err := sql.Open("sqlite", filepath.Join(dir, "licensing.db")+pragmas)
	if err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, `
		CREATE TABLE licenses (id TEXT PRIMARY KEY, organization TEXT NOT NULL, product TEXT NOT NULL);
		CREATE TABLE organization_copies (id TEXT PRIMARY KEY, name TEXT NOT NULL);`)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// grant gives an organization all of the licences or none.
func grant(ctx context.Context, store LicenseStore, organizationID string, licenses ...License) error {
	tx, err := store.Begin(ctx)
	if err != nil {
		return err
	}
	for _, l := range licenses {
		if _, err := tx.ExecContext(ctx, `INSERT INTO licenses VALUES (?, ?, ?)`, l.ID, organizationID, l.Product); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}
