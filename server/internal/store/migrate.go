package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
)

// A migration is never edited once released. Those not yet applied run in name order.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies all that is pending in one transaction, so a crash leaves the old schema or the new.
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	return s.Update(ctx, func(tx *Tx) error {
		applied, err := tx.appliedMigrations(ctx)
		if err != nil {
			return err
		}
		for _, name := range applied {
			if !slices.Contains(files, path.Join("migrations", name)) {
				return diag.WithHint(fmt.Errorf("the database was upgraded by a newer remit (migration %s)", name),
					"run that version, or restore a backup from before the upgrade")
			}
		}
		for _, file := range files {
			if slices.Contains(applied, path.Base(file)) {
				continue
			}
			if err := tx.applyMigration(ctx, file); err != nil {
				return fmt.Errorf("apply migration %s: %w", path.Base(file), err)
			}
		}
		return nil
	})
}

func (tx *Tx) appliedMigrations(ctx context.Context) ([]string, error) {
	if err := tx.Lock(ctx, "migrations"); err != nil {
		return nil, err
	}
	if _, err := tx.exec(ctx, `CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, applied BIGINT NOT NULL)`); err != nil {
		return nil, err
	}
	return selectAll(ctx, tx.Queries, only[string], `SELECT name FROM migrations`)
}

func (tx *Tx) applyMigration(ctx context.Context, file string) error {
	script, err := migrations.ReadFile(file)
	if err != nil {
		return err
	}
	if _, err := tx.exec(ctx, strings.NewReplacer("{{serial}}", tx.dialect.serial, "{{clustered}}", tx.dialect.clustered).Replace(string(script))); err != nil {
		return err
	}
	_, err = tx.exec(ctx, `INSERT INTO migrations (name, applied) VALUES ($1, $2)`, path.Base(file), time.Now())
	return err
}
