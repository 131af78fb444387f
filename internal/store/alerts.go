package store

import (
	"context"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
)

// Sighting is an alert in the latest incident that had it.
type Sighting struct {
	incident.Member
	Incident incident.ID
	row      int64
	identity string
}

// Sightings returns the latest sighting of each identity that has one.
func (tx *Tx) Sightings(ctx context.Context, identities []string) (map[string]*Sighting, error) {
	rows, err := list(ctx, tx.queries, func(s *Sighting) []any { return []any{&s.row, &s.Incident, &s.identity, asJSON(&s.Member)} },
		`SELECT id, incident_id, identity, body FROM alerts
		WHERE id IN (SELECT max(id) FROM alerts WHERE identity `+tx.dialect.in(1)+` GROUP BY identity)`, tx.dialect.list(identities))
	sightings := make(map[string]*Sighting, len(rows))
	for i := range rows {
		sightings[rows[i].identity] = &rows[i]
	}
	return sightings, err
}

// UpdateSighting writes a change to an alert.
func (tx *Tx) UpdateSighting(ctx context.Context, s *Sighting) error {
	return tx.exec(ctx, `UPDATE alerts SET firing = $2, body = $3 WHERE id = $1`, s.row, s.Status == alert.Firing, asJSON(s.Member))
}

// AddAlerts adds members to an incident.
func (tx *Tx) AddAlerts(ctx context.Context, id incident.ID, members []incident.Member) error {
	rows := make([][]any, len(members))
	for i, m := range members {
		rows[i] = []any{int64(id), m.Identity(), fmt.Sprint(m.NoData, " ", m.Service, " ", m.Name), m.Status == alert.Firing, asJSON(m)}
	}
	return tx.insert(ctx, `INSERT INTO alerts (incident_id, identity, symptom, firing, body)`, rows, "")
}

// MoveAlerts gives one incident's alerts, and its anchors' future ones, to another.
func (tx *Tx) MoveAlerts(ctx context.Context, from, to incident.ID) error {
	if err := tx.exec(ctx, `UPDATE alerts SET incident_id = $2 WHERE incident_id = $1`, int64(from), int64(to)); err != nil {
		return err
	}
	return tx.exec(ctx, `
		INSERT INTO anchors (environment, name, incident_id, first_start, last_start, touched_at)
		SELECT environment, name, CAST($2 AS BIGINT), first_start, last_start, touched_at FROM anchors WHERE incident_id = $1
		ON CONFLICT DO NOTHING`, int64(from), int64(to))
}

// Alerts returns the first alerts of an incident, in the order they joined.
func (q queries) Alerts(ctx context.Context, id incident.ID, limit int) ([]incident.Member, error) {
	return list(ctx, q, encoded[incident.Member], alertsInOrder, int64(id), limit)
}

const alertsInOrder = `SELECT body FROM alerts WHERE incident_id = $1 ORDER BY id LIMIT $2`

// AlertsAhead is Alerts with no round trip of its own. They are there once the transaction's next read or its commit returns.
func (tx *Tx) AlertsAhead(ctx context.Context, id incident.ID, limit int, alerts *[]incident.Member) error {
	return listAhead(ctx, tx, alerts, encoded[incident.Member], alertsInOrder, int64(id), limit)
}

// WithSymptoms returns an incident, and the first alert of each name on each service, which in a storm is far fewer than all.
func (q queries) WithSymptoms(ctx context.Context, id incident.ID, onlyFiring bool) (inc *incident.Incident, symptoms []alert.Alert, err error) {
	r, found, err := q.record(ctx, func(*Record) []any { return encoded(&symptoms) }, ", "+bodies(`
		SELECT id, body FROM alerts WHERE id IN (
			SELECT min(id) FROM alerts WHERE incident_id = $1 AND (firing OR NOT $2) GROUP BY symptom
		) ORDER BY id LIMIT 5000`)+` FROM incidents WHERE id = $1`, int64(id), onlyFiring)
	return &r.Incident, symptoms, missingUnless(id, found, err)
}

// Anchors returns the named anchors of an environment that alerts starting in from..to could match.
func (tx *Tx) Anchors(ctx context.Context, environment string, names []string, from, to time.Time) ([]incident.Anchor, error) {
	return list(ctx, tx.queries, anchorFields, tx.anchorsNamed(), environment, tx.dialect.list(names), from, to)
}

// AnchorsAhead is Anchors with no round trip of its own, like AlertsAhead.
func (tx *Tx) AnchorsAhead(ctx context.Context, environment string, names []string, from, to time.Time, anchors *[]incident.Anchor) error {
	return listAhead(ctx, tx, anchors, anchorFields, tx.anchorsNamed(), environment, tx.dialect.list(names), from, to)
}

func anchorFields(a *incident.Anchor) []any {
	return []any{&a.Name, &a.Incident, millis{&a.First}, millis{&a.Last}}
}

func (tx *Tx) anchorsNamed() string {
	return `SELECT name, incident_id, first_start, last_start FROM anchors
		WHERE environment = $1 AND name ` + tx.dialect.in(2) + ` AND last_start >= $3 AND first_start <= $4 ORDER BY incident_id`
}

// SaveAnchors adds or replaces anchors.
func (tx *Tx) SaveAnchors(ctx context.Context, environment string, anchors []incident.Anchor, now time.Time) error {
	rows := make([][]any, len(anchors))
	for i, a := range anchors {
		rows[i] = []any{environment, a.Name, int64(a.Incident), a.First, a.Last, now}
	}
	return tx.insert(ctx, `INSERT INTO anchors (environment, name, incident_id, first_start, last_start, touched_at)`, rows, `
		ON CONFLICT (environment, name, incident_id) DO UPDATE
		SET first_start = excluded.first_start, last_start = excluded.last_start, touched_at = excluded.touched_at`)
}
