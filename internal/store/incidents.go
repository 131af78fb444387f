package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
)

// Record is an incident as stored, without its alerts.
type Record struct {
	incident.Incident
	// Events are appended to the audit log by Save.
	Events    []incident.Event
	lastEvent int64
	// stored is the brief in the database. Briefs are large and are replaced rather than edited, so
	// Save writes one only when the pointer has changed.
	stored *brief.Brief
}

// bodies is a column that holds, as one JSON list, what a query for id and body selects.
func bodies(query string) string {
	return `(SELECT coalesce('[' || string_agg(body, ',' ORDER BY id) || ']', '[]') FROM (` + query + `) AS listed)`
}

// firstAlerts is a column that lists as many of incident $1's alerts as the numbered argument says.
func firstAlerts(argument int) string {
	return bodies(fmt.Sprintf(`SELECT id, body FROM alerts WHERE incident_id = $1 ORDER BY id LIMIT $%d`, argument))
}

// record reads an incident with the statement that goes on with rest, and scans any further columns into more.
func (q queries) record(ctx context.Context, more func(*Record) []any, rest string, args ...any) (*Record, bool, error) {
	r, found, err := first(ctx, q, func(r *Record) []any {
		return append([]any{&r.lastEvent, asJSON(&r.Incident), asJSON(&r.Brief)}, more(r)...)
	}, `SELECT last_event, body, brief`+rest, args...)
	r.stored = r.Brief
	return &r, found, err
}

func missingUnless(id incident.ID, found bool, err error) error {
	if err == nil && !found {
		return fmt.Errorf("%w: %s", incident.ErrNotFound, id)
	}
	return err
}

// Incident returns an incident with the first maxAlerts of its alerts, as of one moment.
func (q queries) Incident(ctx context.Context, id incident.ID, maxAlerts int) (*incident.Incident, error) {
	r, found, err := q.record(ctx, func(r *Record) []any { return encoded(&r.Alerts) },
		", "+firstAlerts(2)+` FROM incidents WHERE id = $1`, int64(id), maxAlerts)
	if err := missingUnless(id, found, err); err != nil {
		return nil, err
	}
	return &r.Incident, nil
}

// LockIncident returns an incident that nobody else can change until the transaction ends.
func (tx *Tx) LockIncident(ctx context.Context, id incident.ID) (*Record, error) {
	r, found, err := tx.record(ctx, func(*Record) []any { return nil }, ` FROM incidents WHERE id = $1`+tx.dialect.forUpdate, int64(id))
	return r, missingUnless(id, found, err)
}

// NewIncident gives inc its id. It must be saved in the same transaction.
func (tx *Tx) NewIncident(ctx context.Context, inc *incident.Incident) (*Record, error) {
	id, err := scalar[int64](ctx, tx.queries, `
		INSERT INTO incidents (state, needs_person, severity, own, opened_at, outcome, briefed, last_event, search, summary, body)
		VALUES ($1, FALSE, '', FALSE, $2, '', FALSE, 0, '', '{}', '{}') RETURNING id`, string(inc.State), inc.OpenedAt)
	inc.ID = incident.ID(id)
	return &Record{Incident: *inc}, err
}

// Save writes a locked or new incident, and its new events.
func (tx *Tx) Save(ctx context.Context, r *Record) error {
	if err := tx.appendEvents(ctx, r); err != nil {
		return err
	}
	r.Version++
	body := r.Incident
	body.Alerts, body.Brief = nil, nil
	var newBrief any
	if r.Brief != r.stored {
		newBrief, r.stored = asJSON(r.Brief), r.Brief
	}
	right, known := r.LeadRight()
	return tx.exec(ctx, `
		UPDATE incidents SET state = $2, needs_person = $3, severity = $4, own = $5, closed_at = $6, outcome = $7, briefed = $8,
			mttr = $9, lead_right = $10, last_event = $11, search = $12, summary = $13, body = $14, brief = coalesce($15, brief)
		WHERE id = $1`,
		int64(r.ID), string(r.State), r.NeedsPerson(), string(r.Severity), r.Own(), r.ClosedAt, string(r.Outcome), r.Brief != nil,
		sql.NullInt64{Int64: r.MTTR().Milliseconds(), Valid: r.MTTR() > 0}, sql.NullBool{Bool: right, Valid: known},
		r.lastEvent, searchText(r.Summary), asJSON(r.Summary), asJSON(body), newBrief)
}

// searchText is capped because it is indexed, and PostgreSQL limits the size of an index entry.
func searchText(s incident.Summary) string {
	words := []string{s.ID.String(), s.Title, s.Environment.String()}
	if s.Lead != nil {
		words = append(words, s.Lead.Service, s.Lead.Cause.Label())
	}
	text := strings.ToLower(strings.Join(append(words, s.Services...), " "))
	return text[:min(len(text), 2000)]
}

// Decide records a decision, and reports false if the proposal has one already.
func (tx *Tx) Decide(ctx context.Context, id incident.ID, d incident.Decision) (won bool, err error) {
	n, err := tx.count(ctx, `INSERT INTO decisions (proposal_hash, incident_id, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		d.ProposalHash, int64(id), asJSON(d))
	return n == 1, err
}
