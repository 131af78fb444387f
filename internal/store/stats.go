package store

import (
	"context"
	"time"

	"github.com/agent99/agent99/internal/incident"
)

// Stats are figures on the incidents opened since some time.
type Stats struct {
	Incidents int `json:"incidents"`
	// Due counts those that lasted long enough to need a brief, and Briefed those of them that have one.
	Due     int `json:"due_a_brief"`
	Briefed int `json:"briefed"`
	// Remediated counts those whose runbook was run and judged, and Verified those that recovered.
	Remediated int `json:"remediated"`
	Verified   int `json:"verified"`
	// LeadKnown counts those whose top hypothesis was put to the test, and LeadRight those where it held.
	LeadKnown int `json:"lead_known"`
	LeadRight int `json:"lead_right"`
	// MedianMTTRSeconds is over verified incidents, and zero if there are none.
	MedianMTTRSeconds float64 `json:"median_mttr_seconds"`
}

// Stats returns the figures of incidents opened since the given time.
func (s *Store) Stats(ctx context.Context, since time.Time) (Stats, error) {
	stats, _, err := first(ctx, s.queries, func(s *Stats) []any {
		return []any{&s.Incidents, &s.Due, &s.Briefed, &s.Remediated, &s.Verified, &s.LeadKnown, &s.LeadRight}
	}, `SELECT count(*), count(*) FILTER (WHERE briefed OR state = $2), count(*) FILTER (WHERE briefed),
			count(*) FILTER (WHERE outcome IN ($3, $4, $5, $6)), count(*) FILTER (WHERE outcome = $3),
			count(lead_right), count(*) FILTER (WHERE lead_right)
		FROM incidents WHERE opened_at >= $1`,
		since, string(incident.Escalated), string(incident.Verified), string(incident.Failed), string(incident.Unverified), string(incident.Uncertain))
	if err != nil {
		return Stats{}, err
	}
	median, err := scalar[int64](ctx, s.queries,
		`SELECT coalesce(mttr, 0) AS took FROM incidents WHERE opened_at >= $1 AND outcome = $2 ORDER BY took LIMIT 1 OFFSET $3`,
		since, string(incident.Verified), stats.Verified/2)
	stats.MedianMTTRSeconds = float64(median) / 1000
	return stats, err
}

// Rejections counts the webhooks, or single alerts, that were refused for one reason.
type Rejections struct {
	Sender string    `json:"sender"`
	Reason string    `json:"reason"`
	Total  int       `json:"total"`
	LastAt time.Time `json:"last_at"`
	// Detail is the latest refusal's message.
	Detail string `json:"detail"`
}

// CountRejections adds r to the count of its sender and reason.
func (s *Store) CountRejections(ctx context.Context, r Rejections) error {
	return s.exec(ctx, `INSERT INTO rejected_webhooks (sender, reason, total, last_at, detail) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (sender, reason) DO UPDATE
		SET total = rejected_webhooks.total + excluded.total, last_at = excluded.last_at, detail = excluded.detail`,
		r.Sender, r.Reason, r.Total, r.LastAt, r.Detail)
}

// Rejections returns the counts, the most recent first.
func (s *Store) Rejections(ctx context.Context) ([]Rejections, error) {
	return list(ctx, s.queries, func(r *Rejections) []any { return []any{&r.Sender, &r.Reason, &r.Total, millis{&r.LastAt}, &r.Detail} },
		`SELECT sender, reason, total, last_at, detail FROM rejected_webhooks ORDER BY last_at DESC`)
}
