package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	fastjson "github.com/segmentio/encoding/json"
)

// connection runs statements on one of the two databases, alone or within a transaction.
type connection interface {
	// exec may put its statement off until the transaction next needs an answer, and fail only then.
	exec(ctx context.Context, query string, args []any) error
	// count returns how many rows the statement changed.
	count(ctx context.Context, query string, args []any) (int64, error)
	// query calls read with the rows.
	query(ctx context.Context, query string, args []any, read func(rows) error) error
}

type rows interface {
	Next() bool
	Scan(dest ...any) error
	Err() error
}

type transaction interface {
	connection
	// ahead is query, but may put off calling read until the transaction next needs an answer.
	ahead(ctx context.Context, query string, args []any, read func(rows) error) error
	commit(ctx context.Context) error
	// end rolls back what is not committed.
	end()
}

// queries holds the statements that work both alone, on a Store, and inside a Tx.
type queries struct {
	read, write connection
	dialect     *dialect
}

// writing is q for a statement that both writes and returns rows.
func (q queries) writing() queries {
	q.read = q.write
	return q
}

func (q queries) exec(ctx context.Context, query string, args ...any) error {
	return failed(q.write.exec(ctx, query, storable(args)))
}

// count runs a statement and returns how many rows it changed.
func (q queries) count(ctx context.Context, query string, args ...any) (int64, error) {
	n, err := q.write.count(ctx, query, storable(args))
	return n, failed(err)
}

func failed(err error) error {
	if err != nil {
		return fmt.Errorf("the database failed: %w", err)
	}
	return nil
}

// insert runs head + VALUES rows + tail, in as few statements as is quick.
func (q queries) insert(ctx context.Context, head string, rows [][]any, tail string) error {
	// The SQLite driver takes time that grows with the square of a statement's arguments.
	for chunk := range slices.Chunk(rows, 20) {
		var (
			tuples []string
			args   []any
		)
		for _, row := range chunk {
			marks := make([]string, len(row))
			for i := range row {
				marks[i] = fmt.Sprintf("$%d", len(args)+i+1)
			}
			args = append(args, row...)
			tuples = append(tuples, "("+strings.Join(marks, ", ")+")")
		}
		if err := q.exec(ctx, head+" VALUES "+strings.Join(tuples, ", ")+" "+tail, args...); err != nil {
			return err
		}
	}
	return nil
}

// list runs a query, and scans each row into the places that fields gives.
func list[T any](ctx context.Context, q queries, fields func(*T) []any, query string, args ...any) ([]T, error) {
	items := []T{}
	if err := q.read.query(ctx, query, storable(args), collect(&items, fields)); err != nil {
		return nil, failed(err)
	}
	return items, nil
}

// listAhead is list for rows that cost no round trip of their own. They are in items once a later
// statement has answered, or the transaction has committed.
func listAhead[T any](ctx context.Context, tx *Tx, items *[]T, fields func(*T) []any, query string, args ...any) error {
	*items = []T{}
	return failed(tx.open.ahead(ctx, query, storable(args), collect(items, fields)))
}

func collect[T any](items *[]T, fields func(*T) []any) func(rows) error {
	return func(r rows) error {
		for r.Next() {
			var item T
			if err := r.Scan(fields(&item)...); err != nil {
				return err
			}
			*items = append(*items, item)
		}
		return r.Err()
	}
}

// first is list for one row. With no row it returns the zero value and false.
func first[T any](ctx context.Context, q queries, fields func(*T) []any, query string, args ...any) (item T, found bool, err error) {
	items, err := list(ctx, q, fields, query, args...)
	if len(items) == 0 {
		return item, false, err
	}
	return items[0], true, nil
}

// scalar returns the one value that a query selects, or the zero value when there is no row.
func scalar[T any](ctx context.Context, q queries, query string, args ...any) (T, error) {
	value, _, err := first(ctx, q, plain[T], query, args...)
	return value, err
}

// plain, encoded and instant are the fields of a row with one column.
func instant(t *time.Time) []any { return []any{millis{t}} }
func plain[T any](v *T) []any    { return []any{v} }
func encoded[T any](v *T) []any  { return []any{asJSON(v)} }

// storable writes times as Unix milliseconds, and drops the bytes that PostgreSQL refuses in text.
func storable(args []any) []any {
	for i, arg := range args {
		switch v := arg.(type) {
		case string:
			args[i] = strings.ToValidUTF8(strings.ReplaceAll(v, "\x00", ""), "\uFFFD")
		case time.Time:
			if args[i] = v.UnixMilli(); v.IsZero() {
				args[i] = nil
			}
		}
	}
	return args
}

// millis scans what storable made of a time.
type millis struct{ to *time.Time }

func (m millis) Scan(src any) error {
	var n sql.NullInt64
	err := n.Scan(src)
	if n.Valid {
		*m.to = time.UnixMilli(n.Int64).UTC()
	}
	return err
}

// jsonColumn stores a value as JSON text. To be scanned into, it must hold a pointer.
type jsonColumn[T any] struct{ v T }

func asJSON[T any](v T) jsonColumn[T] { return jsonColumn[T]{v} }

func (c jsonColumn[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(c.v)
	return string(text), err
}

func (c jsonColumn[T]) Scan(src any) error {
	var text sql.Null[[]byte]
	if err := text.Scan(src); err != nil || !text.Valid {
		return err
	}
	// Reading incidents back is a sixth of the lifecycle's work with the standard decoder. Scan has
	// copied the text, so strings may point into it.
	_, err := fastjson.Parse(text.V, c.v, fastjson.ZeroCopy)
	return err
}

func newToken() string { return strings.ToLower(rand.Text()[:16]) }

// conditions builds a WHERE clause from the filters that are set.
type conditions struct {
	parts []string
	args  []any
}

// add appends condition, in which %d stands for the number of arg, if set is true.
func (c *conditions) add(set bool, condition string, arg any) {
	if set {
		c.args = append(c.args, arg)
		c.parts = append(c.parts, fmt.Sprintf(condition, len(c.args)))
	}
}

func (c conditions) String() string { return cmp.Or(strings.Join(c.parts, " AND "), "TRUE") }
