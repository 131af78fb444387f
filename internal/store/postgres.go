package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

func openPostgres(ctx context.Context, o Options) (*Store, error) {
	cfg, err := pgxpool.ParseConfig(o.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("database_url is not a PostgreSQL URL such as postgres://user:password@host/agent99: %w", err)
	}
	if !strings.Contains(o.DatabaseURL, "pool_max_conns") {
		cfg.MaxConns = 16
	}
	conn := cfg.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	conn.RuntimeParams["application_name"] = "agent99"
	// A replica that freezes inside a transaction must not keep its locks from the others.
	conn.RuntimeParams["idle_in_transaction_session_timeout"] = "5s"
	conn.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(eofAsNetError{r}, w)
	}
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	spare := cfg.Copy()
	spare.MinConns, spare.MaxConns = 0, 1
	pulse, err := pgxpool.NewWithConfig(ctx, spare)
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	db := stdlib.OpenDBFromPool(pool)
	return &Store{
		queries: queries{read: postgresPool{pool}, write: postgresPool{pool}, dialect: postgresDialect},
		begin:   postgresPool{pool}.begin,
		writer:  db, reader: db, pool: pool, release: func() error { pool.Close(); pulse.Close(); return nil },
		pulse: queries{read: postgresPool{pulse}, write: postgresPool{pulse}, dialect: postgresDialect},
	}, nil
}

// eofAsNetError reports a server that went away as a network error. DBOS retries those, and gives up
// on the unexpected EOF that pgx would report.
type eofAsNetError struct{ io.Reader }

func (r eofAsNetError) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = &net.OpError{Op: "read", Net: "tcp", Err: errors.New("the server closed the connection")}
	}
	return n, err
}
