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
	present, err := staysAt(file)
	if err != nil {
		return nil, err
	}
	options := url.Values{
		"mode":    {"rw"}, // A new connection must not make an empty database in place of a lost one.
		"_pragma": {"busy_timeout(20000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(1)", "temp_store(MEMORY)", "cache_size(-8000)", "wal_autocheckpoint(8000)"},
		"_txlock": {"immediate"}, // A transaction reads what no other writer can change under it.
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	s, err := open(ctx, db, dialect{serial: "INTEGER PRIMARY KEY AUTOINCREMENT", clustered: "WITHOUT ROWID", prepare: true, writers: 1, present: present})
	if err != nil {
		if cause, ok := errors.AsType[*sqlite.Error](err); ok && (cause.Code() == sqlite3.SQLITE_NOTADB || cause.Code() == sqlite3.SQLITE_CORRUPT) {
			err = diag.WithHint(err, "restore a backup, or move the file away to start afresh; clients keep their bundles meanwhile")
		}
		return nil, fmt.Errorf("open %s: %w", file, err)
	}
	return s, nil
}

func staysAt(file string) (func() error, error) {
	opened, err := os.Stat(file)
	return func() error {
		if now, err := os.Stat(file); err != nil || !os.SameFile(opened, now) {
			return fmt.Errorf("%s was deleted or replaced while in use; restore it, and restart the server", file)
		}
		return nil
	}, err
}

// BackUpSQLite writes a consistent copy of the database to a new file, while others may go on writing.
func (s *Store) BackUpSQLite(ctx context.Context, file string) error {
	if _, err := os.Lstat(file); err == nil {
		return diag.WithHint(fmt.Errorf("%s exists already", file), "give each backup a new name")
	}
	// The name appears only once the copy is whole and on disk.
	partial, err := os.CreateTemp(filepath.Dir(file), "."+filepath.Base(file)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", file, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if _, err := s.db.ExecContext(ctx, `VACUUM INTO $1`, partial.Name()); err != nil {
		return fmt.Errorf("write %s: %w", file, err)
	}
	if err := partial.Sync(); err != nil {
		return err
	}
	return os.Rename(partial.Name(), file)
}

// createPrivate makes an empty file for SQLite, which would let everybody read one of its own making.
func createPrivate(file string) error {
	f, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}
