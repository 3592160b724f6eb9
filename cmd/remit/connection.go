package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/source"
)

// serverFlags say how to reach a Remit server.
type serverFlags struct {
	address, tokenFile, caFile string
	oidc                       bool
}

func (f *serverFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.address, "server", "", "`URL` of the Remit server")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` that holds the server's token (or set REMIT_TOKEN)")
	flags.BoolVar(&f.oidc, "oidc", false, "in a GitHub Actions job that has no token, sign in with the job's OIDC token")
	flags.StringVar(&f.caFile, "ca-file", "", "PEM `file` of the authority behind the server's TLS certificate (default: the system's)")
}

func (f *serverFlags) connect() (*source.Connection, error) {
	if f.address == "" {
		return nil, diag.WithHint(errors.New("no server given"), "pass --server URL, or set REMIT_SERVER")
	}
	token, err := readSecret("REMIT_TOKEN", f.tokenFile)
	if err != nil {
		return nil, fmt.Errorf("reading the token: %w", err)
	}
	authorities, err := f.authorities()
	if err != nil {
		return nil, err
	}
	conn, err := source.Connect(f.address, token, authorities)
	if err == nil && f.tokenFile != "" {
		followTokenFile(conn, f.tokenFile)
	}
	if err == nil && f.oidc && token == "" {
		err = signInAsJob(conn)
	}
	return conn, err
}

// signInAsJob has the connection present a GitHub Actions job's tokens. Their
// audience is the server's address, so that no other service accepts one.
func signInAsJob(conn *source.Connection) error {
	tokens, err := source.NewActionsTokens(os.Getenv, conn.URL)
	if err != nil {
		return err
	}
	conn.Renew(tokens.Token)
	// Asking now keeps a fault of the runner from being reported as the server's.
	_, err = tokens.Token(context.Background())
	return err
}

// authorities is nil for those of the system.
func (f *serverFlags) authorities() ([]byte, error) {
	if f.caFile == "" {
		return nil, nil
	}
	text, err := readSmallFile(f.caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the CA file: %w", err)
	}
	// Never nil: an empty file must not mean the system's authorities.
	return append(text, '\n'), nil
}

func (f *serverFlags) registry(address string) (*source.Registry, error) {
	authorities, err := f.authorities()
	if err != nil {
		return nil, err
	}
	return source.OpenRegistry(address, authorities)
}
