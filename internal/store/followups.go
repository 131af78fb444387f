package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/incident"
)

// AddExchange keeps a follow-up, and reports false if one with its question's key is kept already.
func (tx *Tx) AddExchange(ctx context.Context, id incident.ID, x incident.Exchange) (added bool, err error) {
	n, err := tx.count(ctx, `INSERT INTO exchanges (incident_id, identity, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		int64(id), cmp.Or(x.Question.Key, newToken()), asJSON(x))
	return n == 1, err
}

// Exchanges returns an incident's latest 200 follow-ups, oldest first.
func (q queries) Exchanges(ctx context.Context, id incident.ID) ([]incident.Exchange, error) {
	exchanges, err := list(ctx, q, encoded[incident.Exchange], `SELECT body FROM exchanges WHERE incident_id = $1 ORDER BY id DESC LIMIT 200`, int64(id))
	slices.Reverse(exchanges)
	return exchanges, err
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// SpendTokens adds to the spend of now's UTC day, which tokens below zero take back. It reports
// false, and adds nothing, if the total would pass limit.
func (q queries) SpendTokens(ctx context.Context, now time.Time, tokens, limit int) (spent bool, err error) {
	if tokens > limit {
		return false, nil
	}
	n, err := q.count(ctx, `INSERT INTO token_spend (day, tokens) VALUES ($1, $2)
		ON CONFLICT (day) DO UPDATE SET tokens = token_spend.tokens + excluded.tokens WHERE token_spend.tokens + excluded.tokens <= CAST($3 AS BIGINT)`,
		day(now), tokens, limit)
	return n == 1, err
}

// TokensSpent is the spend of now's UTC day.
func (s *Store) TokensSpent(ctx context.Context, now time.Time) (int, error) {
	return scalar[int](ctx, s.queries, `SELECT tokens FROM token_spend WHERE day = $1`, day(now))
}
