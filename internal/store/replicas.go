package store

import "context"

// Beat records that replica is alive. It is for a shared store only.
func (s *Store) Beat(ctx context.Context, replica string) error {
	return s.pulse.exec(ctx, `INSERT INTO replicas (name, seen_at) VALUES ($1, `+s.dialect.now+`)
		ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at`, replica)
}

// Retire lets the other replicas take over replica's tasks at once.
func (s *Store) Retire(ctx context.Context, replica string) error {
	return s.exec(ctx, `DELETE FROM replicas WHERE name = $1`, replica)
}
