package store

import (
	"context"
	"fmt"

	"github.com/agent99/agent99/internal/incident"
)

// appendEvents numbers events under the incident's lock, so they become visible in order.
func (tx *Tx) appendEvents(ctx context.Context, r *Record) error {
	rows := make([][]any, len(r.Events))
	for i := range r.Events {
		e := &r.Events[i]
		r.lastEvent++
		e.Incident, e.Seq = r.ID, r.lastEvent
		rows[i] = []any{int64(e.Incident), e.Seq, e.At, string(e.Kind), e.Actor, e.Text}
	}
	return tx.insert(ctx, `INSERT INTO audit (incident_id, seq, at, kind, actor, text)`, rows, "")
}

const eventColumns = `incident_id, seq, at, kind, actor, text`

func eventFields(e *incident.Event) []any {
	return []any{&e.Incident, &e.Seq, millis{&e.At}, &e.Kind, &e.Actor, &e.Text}
}

// Events returns an incident's events that follow the one numbered after, oldest first.
func (q queries) Events(ctx context.Context, id incident.ID, after int64, limit int) ([]incident.Event, error) {
	return list(ctx, q, eventFields, `SELECT `+eventColumns+` FROM audit WHERE incident_id = $1 AND seq > $2 ORDER BY seq LIMIT $3`,
		int64(id), after, limit)
}

// AuditRow is an event with its place in the whole log.
type AuditRow struct {
	ID int64 `json:"id"`
	incident.Event
}

// AuditFilter selects a page of the audit log. Its zero fields select everything.
type AuditFilter struct {
	// Before is the ID of the last row of the previous page.
	Before   int64
	Incident incident.ID
	Kind     incident.EventKind
	// People keeps what people did.
	People bool
	Limit  int
}

// Audit returns a page of the whole log, newest first.
func (s *Store) Audit(ctx context.Context, f AuditFilter) ([]AuditRow, error) {
	var where conditions
	where.add(f.Before > 0, "id < $%d", f.Before)
	where.add(f.Incident > 0, "incident_id = $%d", int64(f.Incident))
	where.add(f.Kind != "", "kind = $%d", string(f.Kind))
	where.add(f.People, "actor <> $%d", "")
	return list(ctx, s.queries, func(r *AuditRow) []any { return append(eventFields(&r.Event), &r.ID) },
		fmt.Sprintf(`SELECT %s, id FROM audit WHERE %s ORDER BY id DESC LIMIT %d`, eventColumns, where, f.Limit), where.args...)
}

// LastAudit is the ID of the newest row. It moves whenever any incident changes.
func (s *Store) LastAudit(ctx context.Context) (int64, error) {
	return scalar[int64](ctx, s.queries, `SELECT coalesce(max(id), 0) FROM audit`)
}
