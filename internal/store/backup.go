package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

// Inspect says what the database holds, changing nothing in it. It works beside a running server.
func Inspect(ctx context.Context, o Options) (string, error) {
	if o.DatabaseURL != "" {
		return inspectPostgres(ctx, o)
	}
	path := filepath.Join(o.DataDir, FileName)
	if err := canWrite(o.DataDir); err != nil {
		return "", fmt.Errorf("the data folder cannot be written; fix its owner, or set AGENT99_DATA_DIR: %w", err)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "SQLite, to be made at " + path, nil
	}
	db := connectSQLite(path, 1, url.Values{"mode": {"ro"}})
	defer db.Close()
	summary, err := summarise(ctx, db)
	return "SQLite at " + path + ", " + summary, err
}

func canWrite(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func inspectPostgres(ctx context.Context, o Options) (string, error) {
	s, err := openPostgres(ctx, o)
	if err != nil {
		return "", fmt.Errorf("%w; check AGENT99_DATABASE_URL, and that the server is up", err)
	}
	defer s.Close()
	var vector, migrated bool
	if err := s.reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM pg_available_extensions WHERE name = 'vector'),
		to_regclass('goose_db_version') IS NOT NULL`).Scan(&vector, &migrated); err != nil {
		return "", err
	}
	switch {
	case !vector:
		return "", errors.New("this PostgreSQL has no pgvector; install it, or use the pgvector/pgvector image")
	case !migrated:
		return "PostgreSQL, empty until the first start", nil
	}
	summary, err := summarise(ctx, s.reader)
	return "PostgreSQL, " + summary, err
}

// summarise fails on a database that this version could not open.
func summarise(ctx context.Context, db *sql.DB) (string, error) {
	var format, incidents int64
	if err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM goose_db_version`).Scan(&format); err != nil {
		return "", fmt.Errorf("this is not a database of Agent 99: %w", err)
	}
	if err := checkFormat(format); err != nil {
		return "", err
	}
	err := db.QueryRowContext(ctx, `SELECT count(*) FROM incidents`).Scan(&incidents)
	return fmt.Sprintf("format %d, incidents: %d", format, incidents), err
}

// Backup copies the SQLite database in dataDir to a new file, as of one moment. It works beside a running server.
func Backup(ctx context.Context, dataDir, to string) (summary string, err error) {
	return copyDatabase(ctx, filepath.Join(dataDir, FileName), to)
}

// Restore makes a backup the database of dataDir, which must have none and no running server.
func Restore(ctx context.Context, dataDir, from string) (summary string, err error) {
	lock, err := lockFolder(dataDir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	to := filepath.Join(dataDir, FileName)
	// The log of an earlier database would be replayed into this one.
	for _, path := range []string{to, to + "-wal"} {
		if _, err := os.Stat(path); err == nil {
			return "", fmt.Errorf("%s exists; move %s* away first, or restore into another AGENT99_DATA_DIR", path, to)
		}
	}
	return copyDatabase(ctx, from, to)
}

// copyDatabase gives the copy its name only once it is whole and on disk.
func copyDatabase(ctx context.Context, from, to string) (summary string, err error) {
	if _, err := os.Stat(from); err != nil {
		return "", fmt.Errorf("find the database: %w", err)
	}
	if _, err := os.Stat(to); err == nil {
		return "", fmt.Errorf("%s exists already; choose a new name", to)
	}
	db := connectSQLite(from, 1, url.Values{"mode": {"ro"}})
	defer db.Close()
	if summary, err = summarise(ctx, db); err != nil {
		return "", err
	}
	partial, err := os.CreateTemp(filepath.Dir(to), ".agent99-partial")
	if err != nil {
		return "", fmt.Errorf("write in the folder %s: %w", filepath.Dir(to), errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	_, err = db.ExecContext(ctx, `VACUUM INTO $1`, partial.Name())
	if err := cmp.Or(err, partial.Sync(), partial.Close()); err != nil {
		return "", fmt.Errorf("copy the database: %w", err)
	}
	return summary, os.Rename(partial.Name(), to)
}
