package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/remit/remit/internal/diag"
)

// SQLiteFile is the database's name inside the data directory.
const SQLiteFile = "remit.db"

// OpenSQLite opens the database in dir, creating both if need be.
func OpenSQLite(ctx context.Context, dir string) (*Store, error) {
	file, err := filepath.Abs(filepath.Join(dir, SQLiteFile))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	if err := createPrivate(file); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("create the database: %w", err)
	}
	options := url.Values{
		"_pragma": {"busy_timeout(20000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(1)"},
		"_txlock": {"immediate"}, // A transaction reads what no other writer can change under it.
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	s, err := open(ctx, db, dialect{serial: "INTEGER PRIMARY KEY AUTOINCREMENT", writers: 1})
	if err != nil {
		if cause, ok := errors.AsType[*sqlite.Error](err); ok && (cause.Code() == sqlite3.SQLITE_NOTADB || cause.Code() == sqlite3.SQLITE_CORRUPT) {
			err = diag.WithHint(err, "restore a backup, or move the file away to start afresh; clients keep their bundles meanwhile")
		}
		return nil, fmt.Errorf("open %s: %w", file, err)
	}
	return s, nil
}

// createPrivate makes an empty file for SQLite, which would let everybody read one of its own making.
func createPrivate(file string) error {
	f, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}
