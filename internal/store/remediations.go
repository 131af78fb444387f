package store

import (
	"context"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
)

// Recent is what limits a new remediation.
type Recent struct {
	// Started counts the remediations, on any target, since the time asked for.
	Started int
	// Incident made the last remediation of the target, and is zero if there was none. FinishedAt is
	// zero while that runs.
	Incident   incident.ID
	FinishedAt time.Time
}

// RecentRemediations looks at every remediation but that of p itself.
func (tx *Tx) RecentRemediations(ctx context.Context, p runbook.Proposal, since time.Time) (Recent, error) {
	recent, _, err := first(ctx, tx.queries, func(r *Recent) []any { return []any{&r.Started, &r.Incident, millis{&r.FinishedAt}} }, `
		SELECT started.total, coalesce(latest.incident_id, 0), latest.finished_at
		FROM (SELECT count(*) AS total FROM remediations WHERE started_at > $3 AND proposal_hash <> $1) AS started
		LEFT JOIN (
			SELECT incident_id, finished_at FROM remediations WHERE target = $2 AND proposal_hash <> $1
			ORDER BY finished_at IS NULL DESC, started_at DESC LIMIT 1
		) AS latest ON TRUE`, p.Hash, p.Target, since)
	return recent, err
}

// StartRemediation takes the target. A unique index refuses a second unfinished remediation on it.
func (tx *Tx) StartRemediation(ctx context.Context, id incident.ID, p runbook.Proposal, now time.Time) error {
	return tx.exec(ctx, `INSERT INTO remediations (proposal_hash, incident_id, target, started_at) VALUES ($1, $2, $3, $4)`,
		p.Hash, int64(id), p.Target, now)
}

// FinishRemediation frees the target.
func (tx *Tx) FinishRemediation(ctx context.Context, p runbook.Proposal, now time.Time) error {
	return tx.exec(ctx, `UPDATE remediations SET finished_at = $2 WHERE proposal_hash = $1`, p.Hash, now)
}
