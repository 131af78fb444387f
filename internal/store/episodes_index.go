package store

import (
	"context"
	"database/sql"
	"sync"

	"github.com/agent99/agent99/internal/memory"
)

// EpisodeIndex returns a search over the vectors that embedder made.
func (s *Store) EpisodeIndex(embedder string) memory.Index {
	if s.Shared() {
		return pgvectorIndex{s.queries, embedder}
	}
	return &localIndex{queries: s.queries, embedder: embedder}
}

func neighbourFields(n *memory.Neighbour) []any { return []any{&n.Distance, asJSON(&n.Episode)} }

type pgvectorIndex struct {
	queries
	embedder string
}

func (x pgvectorIndex) Nearest(ctx context.Context, to memory.Vector, radius, n int) ([]memory.Neighbour, error) {
	return list(ctx, x.queries, neighbourFields, `SELECT distance, body FROM nearest_episodes($1, $2, $3, $4)`, x.embedder, to[:], radius, n)
}

// localIndex scans a copy of episode_vectors. The table only grows, and SQLite commits its ids in
// order, so reading the rows past the last one seen keeps the copy exact. It is empty until first used.
type localIndex struct {
	queries
	embedder string

	mu      sync.Mutex
	vectors []storedVector
	seen    int64
}

type storedVector struct {
	id     int64
	vector memory.Vector
}

func (x *localIndex) Nearest(ctx context.Context, to memory.Vector, radius, n int) ([]memory.Neighbour, error) {
	vectors, err := x.catchUp(ctx)
	if err != nil {
		return nil, err
	}
	// n vectors give n episodes, unless some have had all theirs forgotten.
	for width := n; ; width *= 4 {
		near := nearestVectors(vectors, &to, radius, width)
		if len(near) == 0 {
			return nil, nil
		}
		found, err := list(ctx, x.queries, neighbourFields, `
			SELECT distance, (SELECT body FROM episodes WHERE id = episode) FROM (
				SELECT near.value ->> 1 AS distance, e.id AS episode
				FROM json_each($1) near
				CROSS JOIN episode_vectors v ON v.id = near.value ->> 0
				CROSS JOIN episodes e ON e.id IN (
					SELECT id FROM episodes WHERE embedder = v.embedder AND vector = v.vector ORDER BY id DESC LIMIT $2)
				ORDER BY distance, episode DESC LIMIT $2
			) ORDER BY distance, episode DESC`, asJSON(near), n)
		if err != nil || len(found) == n || len(near) < width {
			return found, err
		}
	}
}

// catchUp returns every vector so far. Later calls only append, so the result is safe to read unlocked.
func (x *localIndex) catchUp(ctx context.Context) ([]storedVector, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	err := x.read.query(ctx, `SELECT id, vector FROM episode_vectors WHERE id > $1 AND +embedder = $2 ORDER BY id`, []any{x.seen, x.embedder}, func(r rows) error {
		var (
			next storedVector
			raw  sql.RawBytes
		)
		for r.Next() {
			if err := r.Scan(&next.id, &raw); err != nil {
				return err
			}
			copy(next.vector[:], raw)
			x.vectors, x.seen = append(x.vectors, next), next.id
		}
		return r.Err()
	})
	return x.vectors, failed(err)
}

// nearestVectors returns the id and distance of the n nearest within radius, and of all that tie with the last.
func nearestVectors(vectors []storedVector, to *memory.Vector, radius, n int) [][2]int64 {
	var counts [memory.Bits + 1]int
	for i := range vectors {
		counts[to.Distance(&vectors[i].vector)]++
	}
	for distance, count := range counts[:radius] {
		if n -= count; n <= 0 {
			radius = distance
			break
		}
	}
	var near [][2]int64
	for i := range vectors {
		if distance := to.Distance(&vectors[i].vector); distance <= radius {
			near = append(near, [2]int64{vectors[i].id, int64(distance)})
		}
	}
	return near
}
