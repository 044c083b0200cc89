//go:build cgo

package libraries_test

import (
	"testing"

	_ "github.com/mattn/go-sqlite3"
)

func TestErrorsOfMattnSQLite(t *testing.T) { testSQLite(t, "sqlite3") }
