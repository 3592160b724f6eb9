package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Queries holds the reads, which work the same inside a transaction and outside one.
type Queries struct {
	conn interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// exec runs a statement and returns the number of rows that it changed.
func (tx *Tx) exec(ctx context.Context, query string, args ...any) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	result, err := tx.conn.ExecContext(ctx, query, portable(args)...)
	if err != nil {
		return 0, failure(err)
	}
	changed, err := result.RowsAffected()
	return changed, failure(err)
}

// rowsAtOnce is how many rows one statement inserts.
const rowsAtOnce = 50

// insert adds rows to a table, which is written with its columns. The clause says what to do on a conflict.
func (tx *Tx) insert(ctx context.Context, table string, rows [][]any, clause string) error {
	for chunk := range slices.Chunk(rows, rowsAtOnce) {
		values, args := valuesOf(chunk)
		if _, err := tx.exec(ctx, `INSERT INTO `+table+` `+values+` `+clause, args...); err != nil {
			return err
		}
	}
	return nil
}

func valuesOf(rows [][]any) (clause string, args []any) {
	c, tuples := &conditions{}, make([]string, len(rows))
	for i, row := range rows {
		placeholders := make([]string, len(row))
		for j, value := range row {
			placeholders[j] = c.arg(value)
		}
		tuples[i] = "(" + strings.Join(placeholders, ", ") + ")"
	}
	return "VALUES " + strings.Join(tuples, ", "), c.args
}

// snapshot runs reads that must agree with each other. Inside a transaction they already do, under its locks.
func (q Queries) snapshot(ctx context.Context, read func(Queries) error) error {
	db, outside := q.conn.(*sql.DB)
	if !outside {
		return read(q)
	}
	begun, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return failure(err)
	}
	defer func() { _ = begun.Rollback() }() // It has written nothing.
	return read(Queries{begun})
}

// preparingTx compiles each statement once in a transaction, which PostgreSQL's driver does by itself and SQLite's does not.
type preparingTx struct {
	tx         *sql.Tx
	statements map[string]*sql.Stmt // They are closed with the transaction.
}

func (p preparingTx) prepare(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = p.statements[query]; statement == nil {
		statement, err = p.tx.PrepareContext(ctx, query)
		p.statements[query] = statement
	}
	return statement, err
}

func (p preparingTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := p.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (p preparingTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := p.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

// selectAll scans each row into the places that columns gives. The result is never nil.
func selectAll[T any](ctx context.Context, q Queries, columns func(*T) []any, query string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, err := q.conn.QueryContext(ctx, query, portable(args)...)
	if err != nil {
		return nil, failure(err)
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, failure(err)
		}
		all = append(all, row)
	}
	return all, failure(rows.Err())
}

// selectOne is selectAll for one row, or [ErrNotFound].
func selectOne[T any](ctx context.Context, q Queries, columns func(*T) []any, query string, args ...any) (T, error) {
	var none T
	all, err := selectAll(ctx, q, columns, query, args...)
	switch {
	case err != nil:
		return none, err
	case len(all) == 0:
		return none, ErrNotFound
	}
	return all[0], nil
}

// only is the columns function of a query with one column.
func only[T any](value *T) []any { return []any{value} }

// portable converts arguments to what both databases store alike. PostgreSQL
// refuses text with a NUL or a broken character, and text here comes from anywhere.
func portable(args []any) []any {
	converted := make([]any, len(args))
	for i, arg := range args {
		converted[i] = arg
		if t, ok := arg.(time.Time); ok {
			converted[i] = int64(0)
			if !t.IsZero() {
				converted[i] = t.UnixMilli()
			}
		} else if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
			converted[i] = storable(value.String())
		}
	}
	return converted
}

func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}

// indexed stands for text from a cluster in a column that has an index, where PostgreSQL takes no long values.
func indexed(text string) string {
	if len(text) > 600 {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	return text
}

// timeColumn scans milliseconds into a time.
type timeColumn struct{ to *time.Time }

func (c timeColumn) Scan(value any) error {
	var millis sql.NullInt64
	if err := millis.Scan(value); err != nil {
		return err
	}
	if *c.to = (time.Time{}); millis.Int64 != 0 {
		*c.to = time.UnixMilli(millis.Int64).UTC()
	}
	return nil
}

// jsonColumn stores a value in a TEXT column, or scans one into a pointer.
type jsonColumn struct{ value any }

func (c jsonColumn) Value() (driver.Value, error) {
	text, err := json.Marshal(c.value)
	return string(text), err
}

func (c jsonColumn) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", value)
	}
	return json.Unmarshal([]byte(text), c.value)
}
