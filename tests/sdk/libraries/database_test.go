package libraries_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/gorm"
	_ "modernc.org/sqlite"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

func TestErrorsOfModerncSQLite(t *testing.T) { testSQLite(t, "sqlite") }

func testSQLite(t *testing.T, driver string) {
	ctx, file := t.Context(), filepath.Join(t.TempDir(), "db")
	open := func() *sql.DB {
		db := must(sql.Open(driver, file))
		t.Cleanup(func() { _ = db.Close() })
		db.SetMaxOpenConns(1) // A pragma holds for one connection.
		must(db.ExecContext(ctx, "pragma busy_timeout = 0; pragma max_page_count = 10"))
		return db
	}
	db, other := open(), open()
	must(db.ExecContext(ctx, "create table users (id integer primary key, name unique); insert into users values (1, 'a')"))
	for query, want := range map[string]want{
		"insert into users values (2, 'a')":               {Class: answer, Cause: "SQLite 19"},
		"insert into users values ('two', 'b')":           {Class: answer, Cause: "SQLite 20"},
		"insert into users values (2, zeroblob(1 << 40))": {Class: answer, Cause: "SQLite 18"},
		"insert into users values (2, zeroblob(1 << 20))": {Class: failure, Cause: "SQLite 13"},
	} {
		treatment.Expect(t, query, treatment.Err(db.ExecContext(ctx, query)), want)
	}
	must(other.ExecContext(ctx, "begin immediate"))
	treatment.Expect(t, "busy", treatment.Err(db.ExecContext(ctx, "delete from users")), want{Class: contention, Cause: "SQLite 5"})
}

func TestErrorsOfGORM(t *testing.T) {
	for err, cause := range map[error]string{
		gorm.ErrRecordNotFound:          "no rows",
		gorm.ErrDuplicatedKey:           "constraint violation",
		gorm.ErrForeignKeyViolated:      "constraint violation",
		gorm.ErrCheckConstraintViolated: "constraint violation",
	} {
		treatment.Expect(t, err.Error(), err, want{Class: answer, Cause: cause})
	}
}

func TestAMissingCertificateOfPgxIsAFailure(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "root.crt")
	t.Setenv("PGSSLROOTCERT", missing)
	_, err := pgconn.ParseConfig("host=127.0.0.1 sslmode=verify-full")
	treatment.Expect(t, "the file alone", treatment.Err(os.ReadFile(missing)), want{Class: answer, Cause: "no such file or directory"})
	treatment.Expect(t, "inside pgx", err, want{Class: failure, Cause: "no such file or directory"})
}
