package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // Registers the driver.
)

// FileName is the SQLite database within the data folder.
const FileName = "agent99.db"

func openSQLite(_ context.Context, o Options) (*Store, error) {
	lock, err := lockFolder(o.DataDir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(o.DataDir, FileName)
	// SQLite would make the file readable by all, and gives its log the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database: %w", err), lock.Unlock())
	}
	_ = file.Close() // Nothing was written.

	flush := "synchronous(FULL)"
	if o.Scratch {
		flush = "synchronous(OFF)"
	}
	writer := connectSQLite(path, 1, url.Values{"_txlock": {"immediate"}, "_pragma": {"journal_mode(WAL)", flush, "foreign_keys(1)"}})
	reader := connectSQLite(path, 4, url.Values{"_pragma": {"query_only(1)"}})
	return &Store{
		queries: queries{read: sqliteConnection{reader}, write: sqliteConnection{writer}, dialect: sqliteDialect},
		begin: func(ctx context.Context) (transaction, error) {
			tx, err := writer.BeginTx(ctx, nil)
			return sqliteTx{sqliteConnection{tx}, tx}, err
		},
		writer: writer, reader: reader, release: lock.Unlock,
	}, nil
}

func connectSQLite(path string, connections int, settings url.Values) *sql.DB {
	settings.Add("_pragma", "busy_timeout(10000)")
	uri := url.URL{Scheme: "file", Opaque: (&url.URL{Path: path}).EscapedPath(), RawQuery: settings.Encode()}
	db, _ := sql.Open("sqlite", uri.String()) // Open fails only on an unknown driver.
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// lockFolder keeps a second process out of dir. The kernel drops the lock when its holder dies.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "agent99.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("another agent99 is using %s: a SQLite store takes one process, so stop that one, or set AGENT99_DATABASE_URL to run replicas on PostgreSQL", dir)
	}
	return lock, nil
}

type sqliteConnection struct {
	db interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (c sqliteConnection) exec(ctx context.Context, query string, args []any) error {
	_, err := c.count(ctx, query, args)
	return err
}

func (c sqliteConnection) count(ctx context.Context, query string, args []any) (int64, error) {
	result, err := c.db.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c sqliteConnection) query(ctx context.Context, query string, args []any, read func(rows) error) error {
	r, err := c.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer r.Close()
	return read(r)
}

type sqliteTx struct {
	sqliteConnection
	tx *sql.Tx
}

func (t sqliteTx) ahead(ctx context.Context, query string, args []any, read func(rows) error) error {
	return t.query(ctx, query, args, read)
}

func (t sqliteTx) commit(context.Context) error { return t.tx.Commit() }

func (t sqliteTx) end() { _ = t.tx.Rollback() } // After a commit this does nothing.
