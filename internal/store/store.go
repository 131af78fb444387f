// Package store holds the SQL and the migrations. One set of statements runs on SQLite and on
// PostgreSQL; dialect.go has the few differences.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Options choose the database.
type Options struct {
	// DatabaseURL names a PostgreSQL database. When empty, a SQLite file in DataDir is used.
	DatabaseURL string
	DataDir     string
	// Scratch marks SQLite data that nobody will need after a power cut, so commits skip the disk flush.
	Scratch bool
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	queries
	writer, reader *sql.DB
	pool           *pgxpool.Pool
	// pulse has a connection of its own, so that a busy replica is never taken for a dead one.
	pulse        queries
	begin        func(context.Context) (transaction, error)
	release      func() error
	installation string
}

// Open connects, and migrates the database to the current format.
func Open(ctx context.Context, o Options) (*Store, error) {
	open := openSQLite
	if o.DatabaseURL != "" {
		open = openPostgres
	}
	s, err := open(ctx, o)
	if err != nil {
		return nil, err
	}
	if err = s.migrate(ctx); err == nil {
		s.installation, err = s.Constant(ctx, "installation", newToken())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the database.
func (s *Store) Close() error {
	return errors.Join(s.reader.Close(), s.writer.Close(), s.release())
}

// Handles returns the connections for the workflow engine, which keeps its checkpoints in the same
// database. Exactly one is not nil.
func (s *Store) Handles() (*sql.DB, *pgxpool.Pool) {
	if s.Shared() {
		return nil, s.pool
	}
	return s.writer, nil
}

// Shared reports whether other replicas may use the database too.
func (s *Store) Shared() bool { return s.pool != nil }

// Installation is a random name that this database got when it was made.
func (s *Store) Installation() string { return s.installation }

// Ping fails if the database does not answer.
func (s *Store) Ping(ctx context.Context) error {
	_, err := scalar[int](ctx, cmp.Or(s.pulse, s.queries), `SELECT count(*) FROM constants`)
	return err
}

// Constant returns the value kept under name. The first caller's initial value is kept for good.
func (s *Store) Constant(ctx context.Context, name, initial string) (value string, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		if err := tx.exec(ctx, `INSERT INTO constants (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, initial); err != nil {
			return err
		}
		value, err = scalar[string](ctx, tx.queries, `SELECT value FROM constants WHERE name = $1`, name)
		return err
	})
	return value, err
}

// Tx is a transaction. Its reads see its own writes.
type Tx struct {
	queries
	open transaction
}

// Write runs fn in a transaction, which commits if fn returns nil. SQLite has one writer, so fn
// must not wait for anything outside the database, nor call Write.
func (s *Store) Write(ctx context.Context, fn func(*Tx) error) error {
	tx, err := s.begin(ctx)
	if err != nil {
		return failed(err)
	}
	defer tx.end()
	if err := fn(&Tx{queries{read: tx, write: tx, dialect: s.dialect}, tx}); err != nil {
		return err
	}
	return failed(tx.commit(ctx))
}

// Lock holds a named lock until the transaction ends, against every replica.
func (tx *Tx) Lock(ctx context.Context, name string) error {
	if tx.dialect.lock == "" {
		return nil
	}
	return tx.exec(ctx, tx.dialect.lock, name)
}
