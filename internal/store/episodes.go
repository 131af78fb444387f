package store

import (
	"context"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/memory"
)

// SaveEpisode adds or replaces an incident's episode, unless it was forgotten.
func (tx *Tx) SaveEpisode(ctx context.Context, e memory.Episode) error {
	var embedder, vector any
	switch {
	case !e.Recallable():
	case e.Embedding.Embedder == "":
		embedder = ""
	default:
		embedder, vector = e.Embedding.Embedder, e.Embedding.Vector[:]
	}
	return tx.exec(ctx, `
		INSERT INTO episodes (id, revision, embedder, vector, body) VALUES ($1, 1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE
		SET revision = episodes.revision + 1, embedder = excluded.embedder, vector = excluded.vector, body = excluded.body
		WHERE episodes.body IS NOT NULL`, int64(e.Incident), embedder, vector, asJSON(e))
}

// ForgetEpisode erases an incident's episode for good.
func (tx *Tx) ForgetEpisode(ctx context.Context, id incident.ID) (found bool, err error) {
	changed, err := tx.count(ctx, `
		UPDATE episodes SET revision = revision + 1, embedder = NULL, vector = NULL, body = NULL
		WHERE id = $1 AND body IS NOT NULL`, int64(id))
	return changed > 0, err
}

// Episodes returns one page of episodes, newest first, and how many there are in all.
func (s *Store) Episodes(ctx context.Context, offset, limit int) (page []memory.Episode, total int, err error) {
	page, err = list(ctx, s.queries, encoded[memory.Episode],
		`SELECT body FROM episodes WHERE body IS NOT NULL ORDER BY id DESC LIMIT $1 OFFSET $2`, max(limit, 0), max(offset, 0))
	if err != nil {
		return nil, 0, err
	}
	total, err = scalar[int](ctx, s.queries, `SELECT count(*) FROM episodes WHERE body IS NOT NULL`)
	return page, total, err
}

// EpisodesToEmbed returns up to limit episodes that have no vector from embedder.
func (s *Store) EpisodesToEmbed(ctx context.Context, embedder string, limit int) ([]memory.Pending, error) {
	// Two ranges rather than <>, so that finding nothing takes two index probes.
	return list(ctx, s.queries, func(p *memory.Pending) []any { return []any{&p.Revision, asJSON(&p.Episode)} }, `
		SELECT * FROM (SELECT revision, body FROM episodes WHERE embedder < $1 ORDER BY embedder LIMIT $2) below
		UNION ALL
		SELECT * FROM (SELECT revision, body FROM episodes WHERE embedder > $1 ORDER BY embedder LIMIT $2) above
		LIMIT $2`, embedder, limit)
}

// SetEmbeddingIfUnchanged stores p's embedding, unless the episode was saved again or forgotten
// since it was read.
func (s *Store) SetEmbeddingIfUnchanged(ctx context.Context, p memory.Pending) error {
	return s.exec(ctx, `UPDATE episodes SET embedder = $1, vector = $2 WHERE id = $3 AND revision = $4`,
		p.Embedding.Embedder, p.Embedding.Vector[:], int64(p.Incident), p.Revision)
}
