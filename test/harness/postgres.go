package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// PostgresPassword is that of the user "remit". A URL must escape it.
const PostgresPassword = "s3cret/of the@test#db"

// Postgres is a PostgreSQL server on loopback that asks for a password.
type Postgres struct {
	*Process
	Address   string
	command   Command
	databases atomic.Int32
}

// StartPostgres makes a new server, with settings written as "name=value".
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	dir := UnprivilegedDir(t)
	data, passwordFile := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	WriteFile(t, passwordFile, PostgresPassword)
	if err := os.Chmod(passwordFile, 0o644); err != nil { // Whatever the umask, initdb's user must read it.
		t.Fatal(err)
	}
	initdb := Program(t, "initdb", "--pgdata", data, "--username", "remit", "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync").In(dir)
	initdb.Unprivileged = true
	initdb.Expect(t, 0)

	p := &Postgres{Address: FreeAddr(t)}
	host, port, _ := net.SplitHostPort(p.Address)
	p.command = Program(t, "postgres", "-D", data, "-h", host, "-p", port, "-k", "").In(dir)
	for _, setting := range settings {
		p.command.Args = append(p.command.Args, "-c", setting)
	}
	p.command.Unprivileged = true
	p.Restart(t)
	return p
}

// Restart starts a server that has crashed, and waits until it takes connections.
func (p *Postgres) Restart(t testing.TB) {
	t.Helper()
	p.Process = p.command.Start(t)
	t.Cleanup(p.Crash) // SIGTERM would wait for every client to leave.
	p.AwaitLog(t, "ready to accept connections")
}

// Crash ends every one of the server's processes without a checkpoint, so that the next start replays its log.
func (p *Postgres) Crash() {
	_ = p.cmd.Process.Signal(syscall.SIGQUIT) // Fails only if it has already exited.
	<-p.exited
}

// NewDatabase makes an empty database, and returns its URL without the password.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("remit", p.databases.Add(1))
	SQL(t, p.url("postgres"), "CREATE DATABASE "+name)
	return p.url(name)
}

func (p *Postgres) url(database string) string {
	return "postgres://remit@" + p.Address + "/" + database + "?sslmode=disable"
}

// SQL runs a statement with psql, and returns its rows.
func SQL(t testing.TB, url, statement string) string {
	t.Helper()
	psql := Program(t, "psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", statement, url)
	return strings.TrimSpace(psql.With("PGPASSWORD="+PostgresPassword).Expect(t, 0).Stdout)
}
