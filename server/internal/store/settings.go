package store

import (
	"context"
	"errors"
)

// Setting returns a small value that replicas share, or "" if it was never set.
func (q Queries) Setting(ctx context.Context, name string) (string, error) {
	value, err := selectOne(ctx, q, only[string], `SELECT value FROM settings WHERE name = $1`, name)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return value, err
}

// SetSetting stores a value for [Queries.Setting].
func (tx *Tx) SetSetting(ctx context.Context, name, value string) error {
	_, err := tx.exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
	return err
}
