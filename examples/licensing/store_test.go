package main

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resilgen/resilgen/runtime/resil"
)

const storedLicenses = 500

// withStore runs test on the fake clock, with real SQLite behind the generated wrapper and its
// default timeout of a second. Afterwards no connection may be in use.
func withStore(t *testing.T, test func(*testing.T, LicenseStore)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		db, err := openDatabase(t.Context(), dir)
		must(t, err)
		defer db.Close()
		reg, err := resil.NewRegistry()
		must(t, err)
		store, err := NewResilientLicenseStore(sqliteStore{db}, reg)
		must(t, err)
		licenses := make([]License, storedLicenses)
		for i := range licenses {
			licenses[i] = License{strconv.Itoa(i), "Editor"}
		}
		must(t, grant(t.Context(), store, "acme", licenses...))

		test(t, store)
		synctest.Wait()
		if inUse := db.Stats().InUse; inUse != 0 {
			t.Errorf("%d connections are still in use", inUse)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRowsOutliveTheTimeout(t *testing.T) {
	withStore(t, func(t *testing.T, store LicenseStore) {
		rows, err := store.List(t.Context(), "acme")
		must(t, err)
		defer rows.Close()
		n := 0
		for ; rows.Next(); n++ {
			time.Sleep(time.Minute)
			must(t, rows.Scan(new(string), new(string)))
		}
		if n != storedLicenses || rows.Err() != nil {
			t.Errorf("read %d of %d rows: %v", n, storedLicenses, rows.Err())
		}
	})
}

func TestRowOutlivesTheTimeout(t *testing.T) {
	withStore(t, func(t *testing.T, store LicenseStore) {
		row, err := store.Find(t.Context(), "acme", "7")
		must(t, err)
		time.Sleep(time.Minute)
		var l License
		if err := row.Scan(&l.ID, &l.Product); err != nil || l != (License{"7", "Editor"}) {
			t.Errorf("got %v, %v", l, err)
		}
	})
}

func TestTransactionOutlivesTheTimeout(t *testing.T) {
	withStore(t, func(t *testing.T, store LicenseStore) {
		tx, err := store.Begin(t.Context())
		must(t, err)
		time.Sleep(time.Minute)
		_, err = tx.ExecContext(t.Context(), `INSERT INTO licenses VALUES ('g1', 'globex', 'Linker')`)
		must(t, err)
		time.Sleep(time.Minute)
		must(t, tx.Commit())
		if l, err := (&service{store: store}).find(t.Context(), "globex", "g1"); err != nil || l.Product != "Linker" {
			t.Errorf("got %v, %v", l, err)
		}
	})
}

func TestTransactionStillEndsWithTheCallersContext(t *testing.T) {
	withStore(t, func(t *testing.T, store LicenseStore) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tx, err := store.Begin(ctx)
		must(t, err)
		time.Sleep(time.Minute)
		cancel()
		synctest.Wait()
		if err := tx.Commit(); !errors.Is(err, sql.ErrTxDone) {
			t.Errorf("Commit after the caller cancelled: %v", err)
		}
	})
}
