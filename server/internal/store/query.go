package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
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
			converted[i] = strings.ReplaceAll(strings.ToValidUTF8(value.String(), "\ufffd"), "\x00", "\ufffd")
		}
	}
	return converted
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
