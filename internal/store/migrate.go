package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// Each folder is one version of the format: all.sql runs first, then the file named for the dialect.
//
//go:embed migrations
var migrationFiles embed.FS

func (s *Store) migrate(ctx context.Context) error {
	migrations, err := s.dialect.migrations()
	if err != nil {
		return err
	}
	options := []goose.ProviderOption{goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true)}
	if s.Shared() {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(s.dialect.name, s.writer, nil, options...)
	if err != nil {
		return err
	}
	stored, err := provider.GetDBVersion(ctx)
	if err != nil {
		return fmt.Errorf("read the database's format: %w", err)
	}
	if err := checkFormat(stored); err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func checkFormat(stored int64) error {
	folders, err := migrationFiles.ReadDir("migrations")
	if known := int64(len(folders)); stored > known {
		return fmt.Errorf("the database has format %d, from a newer Agent 99; this one knows up to %d, so upgrade it or restore a backup", stored, known)
	}
	return err
}

func (d *dialect) migrations() ([]*goose.Migration, error) {
	folders, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	types := strings.NewReplacer("{serial}", d.serial, "{bytes}", d.bytes)
	var migrations []*goose.Migration
	for i, folder := range folders {
		var script strings.Builder
		for _, name := range []string{"all", string(d.name)} {
			text, err := migrationFiles.ReadFile(path.Join("migrations", folder.Name(), name+".sql"))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			script.Write(text)
		}
		up := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, types.Replace(script.String()))
			return err
		}
		migrations = append(migrations, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: up}, nil))
	}
	return migrations, nil
}
