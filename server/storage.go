package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

// Storage says where a server keeps its state.
type Storage struct {
	// DataDir holds the SQLite database and copies of git repositories.
	DataDir string
}

var errNoStorage = diag.WithHint(errors.New("no place for the server's data was given"), "pass --data DIR")

func (s Storage) open(ctx context.Context) (*store.Store, error) {
	if s.DataDir == "" {
		return nil, errNoStorage
	}
	return store.OpenSQLite(ctx, s.DataDir)
}

// claim returns a directory that no other server is using, and the function that gives it up.
func (s Storage) claim() (dir string, release func() error, err error) {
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
