package store

import (
	"context"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

// FollowUp is a question from when it is accepted until its answer is delivered.
type FollowUp struct {
	incident.Exchange
	// Identity is unique among the incident's follow-ups.
	Identity string `json:"identity"`
	// Task is the kind that has to answer or deliver it, and is empty when nothing is left to do.
	Task TaskKind `json:"task,omitempty"`
	// Brief and Briefs are the incident's when a question by number was asked, until it is answered.
	Brief  *brief.Brief `json:"brief,omitempty"`
	Briefs int          `json:"briefs,omitempty"`
	// ReplyBy is the notifier that delivers the answer, if any, and ReplyAt where.
	ReplyBy string `json:"reply_by,omitempty"`
	ReplyAt string `json:"reply_at,omitempty"`
	// Draft is the answer so far, until Answered.
	Draft    string `json:"-"`
	Answered bool   `json:"-"`
}

func (q queries) followUp(ctx context.Context, id incident.ID, condition, arg string) (FollowUp, bool, error) {
	return first(ctx, q, func(f *FollowUp) []any { return []any{asJSON(f), &f.Draft, &f.Answered} },
		`SELECT body, coalesce(draft, ''), draft IS NULL FROM exchanges WHERE incident_id = $1 AND `+condition, int64(id), arg)
}

// FollowUp finds a follow-up by its identity.
func (q queries) FollowUp(ctx context.Context, id incident.ID, identity string) (f FollowUp, found bool, err error) {
	return q.followUp(ctx, id, `identity = $2`, identity)
}

// NextFollowUp finds the oldest of an incident's follow-ups that wait for a kind of task.
func (q queries) NextFollowUp(ctx context.Context, id incident.ID, kind TaskKind) (f FollowUp, found bool, err error) {
	return q.followUp(ctx, id, `task = $2 ORDER BY id LIMIT 1`, string(kind))
}

// CountFollowUps counts an incident's follow-ups that wait for a kind of task.
func (tx *Tx) CountFollowUps(ctx context.Context, id incident.ID, kind TaskKind) (int, error) {
	return scalar[int](ctx, tx.queries, `SELECT count(*) FROM exchanges WHERE incident_id = $1 AND task = $2`, int64(id), string(kind))
}

// AddFollowUp keeps a question that has no answer yet.
func (tx *Tx) AddFollowUp(ctx context.Context, id incident.ID, f FollowUp) error {
	return tx.exec(ctx, `INSERT INTO exchanges (incident_id, identity, body, task, draft) VALUES ($1, $2, $3, $4, '')`,
		int64(id), f.Identity, asJSON(f), string(f.Task))
}

// SaveDraft replaces the answer so far, unless the whole has been saved.
func (s *Store) SaveDraft(ctx context.Context, id incident.ID, identity, draft string) error {
	return s.exec(ctx, `UPDATE exchanges SET draft = $3 WHERE incident_id = $1 AND identity = $2 AND draft IS NOT NULL`, int64(id), identity, draft)
}

// SaveAnswer replaces a follow-up with f, which holds its answer.
func (tx *Tx) SaveAnswer(ctx context.Context, id incident.ID, f FollowUp) error {
	return tx.exec(ctx, `UPDATE exchanges SET body = $3, task = nullif($4, ''), draft = NULL WHERE incident_id = $1 AND identity = $2`,
		int64(id), f.Identity, asJSON(f), string(f.Task))
}

// Exchanges returns an incident's latest 200 answered follow-ups, oldest first.
func (q queries) Exchanges(ctx context.Context, id incident.ID) ([]incident.Exchange, error) {
	exchanges, err := list(ctx, q, encoded[incident.Exchange],
		`SELECT body FROM exchanges WHERE incident_id = $1 AND draft IS NULL ORDER BY id DESC LIMIT 200`, int64(id))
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
