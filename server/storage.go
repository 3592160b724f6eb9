package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

// Storage says where a server keeps its state.
type Storage struct {
	// DataDir holds copies of git repositories and, without Database, the SQLite database.
	DataDir string
	// Database is the URL of a PostgreSQL database, which any number of servers
	// may share. DataDir is then optional, and holds nothing that must be kept.
	Database string
	// DatabasePassword outranks one in the URL, PGPASSWORD and a .pgpass file.
	DatabasePassword string
}

// PasswordInURL reports whether Database is itself a secret.
func (s Storage) PasswordInURL() bool { return store.HoldsPassword(s.Database) }

var errNoStorage = diag.WithHint(errors.New("no place for the server's data was given"), "pass --data DIR, or --database with a PostgreSQL URL")

func (s Storage) open(ctx context.Context) (*store.Store, error) {
	if s.Database != "" {
		return store.OpenPostgres(ctx, s.Database, s.DatabasePassword)
	}
	if s.DataDir == "" {
		return nil, errNoStorage
	}
	return store.OpenSQLite(ctx, s.DataDir)
}

// Missing reports whether the SQLite database is yet to be made. If it is, nearby
// may name a folder that holds one: in DataDir or, if that does not exist, above or beside it.
func (s Storage) Missing() (missing bool, nearby string) {
	if s.Database != "" || s.DataDir == "" {
		return false, ""
	}
	if _, err := os.Stat(filepath.Join(s.DataDir, store.SQLiteFile)); !errors.Is(err, fs.ErrNotExist) {
		return false, ""
	}
	around := s.DataDir
	if _, err := os.Stat(around); err != nil {
		around = filepath.Dir(filepath.Clean(around))
	}
	for _, pattern := range []string{store.SQLiteFile, "*/" + store.SQLiteFile} {
		if found, _ := fs.Glob(os.DirFS(around), pattern); len(found) > 0 { // The patterns are well formed.
			return true, filepath.Join(around, filepath.Dir(found[0]))
		}
	}
	return true, ""
}

// claim returns a directory that no other server is using, and the function that gives it up.
func (s Storage) claim() (dir string, release func() error, err error) {
	if s.DataDir == "" && s.Database != "" {
		dir, err := os.MkdirTemp("", "remit-serve-")
		return dir, func() error { return os.RemoveAll(dir) }, diag.WithHint(err, "give --data a writable folder for copies of git repositories")
	}
	if s.DataDir == "" {
		return "", nil, errNoStorage
	}
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return "", nil, fmt.Errorf("make the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(s.DataDir, "serve.lock"))
	locked, err := lock.TryLock()
	switch {
	case err != nil:
		return "", nil, fmt.Errorf("lock the data directory: %w", err)
	case !locked:
		return "", nil, diag.WithHint(fmt.Errorf("another remit serve is using %s", s.DataDir), "stop it, or give this one its own --data")
	}
	return s.DataDir, lock.Unlock, nil
}

// BackUp copies the SQLite database to a new file, whether or not a server is using it.
func (s Storage) BackUp(ctx context.Context, file string) error {
	if s.Database != "" {
		return diag.WithHint(errors.New("PostgreSQL has its own tools for backups"), "run: pg_dump --format custom --file FILE URL")
	}
	if _, err := os.Stat(filepath.Join(s.DataDir, store.SQLiteFile)); err != nil && s.DataDir != "" {
		return diag.WithHint(fmt.Errorf("no database to back up: %w", err), "give --data the folder that remit serve uses")
	}
	db, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.BackUpSQLite(ctx, file)
}
