package store

import (
	"context"
	"errors"
	"time"
)

// Prune drops the telemetry and the changes from before cutoff, except an open incident's, and
// bookkeeping that has served its purpose. Incidents, episodes and the audit log are kept.
func (s *Store) Prune(ctx context.Context, cutoff, anchorsBefore time.Time) error {
	// In batches, so that SQLite's one writer is never held for long.
	for {
		n, err := s.count(ctx, `DELETE FROM telemetry WHERE incident_id IN (
			SELECT incident_id FROM telemetry JOIN incidents ON incidents.id = incident_id
			WHERE stored_at < $1 AND closed_at IS NOT NULL LIMIT 200)`, cutoff)
		if err != nil {
			return err
		}
		if n == 0 {
			break
		}
	}
	return errors.Join(
		s.exec(ctx, `DELETE FROM changes WHERE at < $1`, cutoff),
		s.exec(ctx, `DELETE FROM anchors WHERE touched_at < $1`, anchorsBefore),
		s.exec(ctx, `DELETE FROM replicas WHERE seen_at < `+s.dialect.now+` - $1`, time.Hour.Milliseconds()),
		// What is left waiting this long belongs to a notifier that is no longer configured, unless a question is open.
		s.exec(ctx, `DELETE FROM tasks WHERE owner IS NULL AND due_at < $1
			AND incident_id IN (SELECT id FROM incidents WHERE closed_at < $1)
			AND incident_id NOT IN (SELECT incident_id FROM exchanges WHERE task IS NOT NULL AND draft IS NOT NULL)`, cutoff),
	)
}
