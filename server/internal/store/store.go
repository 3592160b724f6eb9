// Package store keeps the server's state in SQLite or PostgreSQL.
//
// Reads are methods of [Queries], which both [Store] and [Tx] embed. Writes are
// methods of [Tx], and are durable once [Store.Update] has returned.
//
// To add a table, put a file in migrations/ and its queries in a file of their
// own. Write SQL that SQLite and PostgreSQL both accept: $1 for parameters,
// TEXT, BIGINT, BOOLEAN and BYTEA for columns, {{serial}} for a generated key.
// Pass times as [time.Time] and scan them with timeColumn; they are stored as
// milliseconds. Pass and scan structures with jsonColumn.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrNotFound is returned by a read of one row that is not there.
var ErrNotFound = errors.New("not found")

// statementTimeout keeps a database that has stopped answering from holding callers for ever.
const statementTimeout = 30 * time.Second

// dialect is all that differs between the databases.
type dialect struct {
	serial    string // Replaces {{serial}} in a migration.
	clustered string // Replaces {{clustered}}, after a table that is best stored in the order of its key.
	prepare   bool   // The driver compiles a statement anew each time unless it is prepared.
	// These take a name. They are empty where one process has one writer at a time.
	lock, tryLock, notify string
	isolation             sql.IsolationLevel
	writers               int
	listen                *pgx.ConnConfig // Nil where there are no replicas to hear from.
	// present, unless nil, fails once the database has gone from under its open connections.
	present func() error
}

func (d dialect) txOptions() *sql.TxOptions { return &sql.TxOptions{Isolation: d.isolation} }

// Store is a database. It is safe for concurrent use.
type Store struct {
	Queries
	db      *sql.DB
	dialect dialect
	writers chan struct{}
	topics  topics
	// failedWrites counts the transactions that the database failed.
	failedWrites atomic.Uint64
}

func open(ctx context.Context, db *sql.DB, d dialect) (*Store, error) {
	s := &Store{Queries: Queries{db}, db: db, dialect: d, writers: make(chan struct{}, d.writers)}
	err := s.migrate(ctx)
	if err == nil {
		err = s.reindex(ctx)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the database.
func (s *Store) Close() error { return s.db.Close() }

// Present fails if the database was deleted while open. SQLite would go on taking writes that no restart could find.
func (s *Store) Present() error {
	if s.dialect.present == nil {
		return nil
	}
	return failure(s.dialect.present())
}

// Tx is a transaction. It must not outlive the function that it was given to.
type Tx struct {
	Queries
	dialect dialect
	topics  []Topic
	counts  map[countKey]int // What saveCounts has to add.
}

// Update runs change in a transaction, and commits unless it fails. Inside it,
// use the Tx and never the Store.
func (s *Store) Update(ctx context.Context, change func(tx *Tx) error) error {
	err := s.update(ctx, change)
	if errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
		s.failedWrites.Add(1)
	}
	return err
}

// FailedWrites counts the calls of [Store.Update] that the database has failed. A full disk shows here while reads go on.
func (s *Store) FailedWrites() uint64 { return s.failedWrites.Load() }

func (s *Store) update(ctx context.Context, change func(tx *Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	// Queueing here is fair and cheap, which SQLite's own waiting for its lock is not.
	select {
	case s.writers <- struct{}{}:
		defer func() { <-s.writers }()
	case <-ctx.Done():
		return failure(ctx.Err())
	}
	begun, err := s.db.BeginTx(ctx, s.dialect.txOptions())
	if err != nil {
		return failure(err)
	}
	defer func() { _ = begun.Rollback() }() // Does nothing after a commit.
	tx := &Tx{Queries: Queries{begun}, dialect: s.dialect, counts: map[countKey]int{}}
	if s.dialect.prepare {
		tx.conn = preparingTx{begun, map[string]*sql.Stmt{}}
	}
	if err := change(tx); err != nil {
		return err
	}
	if err := tx.saveCounts(ctx); err != nil {
		return err
	}
	if err := s.Present(); err != nil {
		return err
	}
	if err := begun.Commit(); err != nil {
		return failure(err)
	}
	s.topics.wake(tx.topics...)
	return nil
}

// Lock waits until no other transaction holds the name, on any replica, and
// holds it to the end of this one. Take it before reading what the write depends on.
func (tx *Tx) Lock(ctx context.Context, name string) error {
	if tx.dialect.lock == "" {
		return nil
	}
	_, err := tx.exec(ctx, tx.dialect.lock, name)
	return err
}

// ErrUnavailable marks every failure of the database itself.
var ErrUnavailable = errors.New("the database failed")

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
