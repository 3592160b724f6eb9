package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server"
)

// storageFlags say where a server keeps its state.
type storageFlags struct {
	dataDir, database, passwordFile string
}

func (f *storageFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.dataDir, "data", "", "`folder` of the server's SQLite database and its copies of git repositories")
	flags.StringVar(&f.database, "database", "", "PostgreSQL `URL` to use in place of SQLite, without its password")
	flags.StringVar(&f.passwordFile, "database-password-file", "", "`file` that holds that password (or set REMIT_DATABASE_PASSWORD)")
}

func (f *storageFlags) read(cmd *cobra.Command) (server.Storage, error) {
	password, err := readSecret("REMIT_DATABASE_PASSWORD", f.passwordFile)
	if err != nil {
		return server.Storage{}, fmt.Errorf("reading the database's password: %w", err)
	}
	storage := server.Storage{DataDir: f.dataDir, Database: f.database, DatabasePassword: password}
	if storage.PasswordInURL() && onCommandLine(cmd, "database") {
		return server.Storage{}, diag.WithHint(errors.New("--database holds a password, which every user of this machine can read there"),
			"give the password in REMIT_DATABASE_PASSWORD or --database-password-file, or the whole URL in REMIT_DATABASE")
	}
	return storage, nil
}
