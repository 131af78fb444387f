package store

import (
	"context"
	"database/sql/driver"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// postgresPool runs each statement by itself.
type postgresPool struct{ pool *pgxpool.Pool }

func (p postgresPool) exec(ctx context.Context, query string, args []any) error {
	_, err := p.count(ctx, query, args)
	return err
}

func (p postgresPool) count(ctx context.Context, query string, args []any) (int64, error) {
	tag, err := p.pool.Exec(ctx, query, args...)
	return tag.RowsAffected(), err
}

func (p postgresPool) query(ctx context.Context, query string, args []any, read func(rows) error) error {
	r, err := p.pool.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer r.Close()
	return read(r)
}

// pipeline is a PostgreSQL transaction that sends its statements only when it needs an answer. A
// typical one takes two or three round trips rather than ten, and holds its locks for that much less.
type pipeline struct {
	conn   *pgxpool.Conn
	queued *pgx.Batch
}

func (p postgresPool) begin(ctx context.Context) (transaction, error) {
	conn, err := p.pool.Acquire(ctx)
	tx := &pipeline{conn: conn, queued: &pgx.Batch{}}
	tx.queued.Queue("BEGIN")
	return tx, err
}

func (p *pipeline) exec(_ context.Context, query string, args []any) (err error) {
	// Values are taken now, since what they point to may change before they are sent.
	for i, arg := range args {
		if v, ok := arg.(driver.Valuer); ok {
			if args[i], err = v.Value(); err != nil {
				return err
			}
		}
	}
	p.queued.Queue(query, args...)
	return nil
}

func (p *pipeline) count(ctx context.Context, query string, args []any) (n int64, err error) {
	p.queued.Queue(query, args...).Exec(func(tag pgconn.CommandTag) error {
		n = tag.RowsAffected()
		return nil
	})
	err = p.send(ctx)
	return n, err
}

func (p *pipeline) ahead(_ context.Context, query string, args []any, read func(rows) error) error {
	p.queued.Queue(query, args...).Query(func(r pgx.Rows) error { return read(r) })
	return nil
}

func (p *pipeline) query(ctx context.Context, query string, args []any, read func(rows) error) error {
	if err := p.ahead(ctx, query, args, read); err != nil {
		return err
	}
	return p.send(ctx)
}

func (p *pipeline) commit(ctx context.Context) error {
	// PostgreSQL answers the COMMIT of a failed transaction with ROLLBACK, and no error.
	p.queued.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() == "ROLLBACK" {
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	return p.send(ctx)
}

func (p *pipeline) send(ctx context.Context) error {
	batch := p.queued
	p.queued = &pgx.Batch{}
	return p.conn.SendBatch(ctx, batch).Close()
}

func (p *pipeline) end() {
	if p.conn.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = p.conn.Exec(ctx, "ROLLBACK") // If it fails, the pool closes the connection, which rolls back too.
	}
	p.conn.Release()
}
