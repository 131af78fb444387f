package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry"
)

// SaveTelemetry keeps what an incident's investigation gathered, for follow-ups and export.
func (q queries) SaveTelemetry(ctx context.Context, id incident.ID, data *telemetry.Data, now time.Time) error {
	text, err := json.Marshal(data)
	if err != nil {
		return fmt.Errorf("encode the telemetry: %w", err)
	}
	return q.exec(ctx, `INSERT INTO telemetry (incident_id, stored_at, compressed) VALUES ($1, $2, $3)
		ON CONFLICT (incident_id) DO UPDATE SET stored_at = excluded.stored_at, compressed = excluded.compressed`,
		int64(id), now, snappy.Encode(nil, text))
}

// Telemetry returns what was saved, and nil if nothing was or it has been pruned.
func (q queries) Telemetry(ctx context.Context, id incident.ID) (*telemetry.Data, error) {
	compressed, err := scalar[[]byte](ctx, q, `SELECT compressed FROM telemetry WHERE incident_id = $1`, int64(id))
	if compressed == nil {
		return nil, err
	}
	var data telemetry.Data
	text, err := snappy.Decode(nil, compressed)
	if err == nil {
		err = json.Unmarshal(text, &data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the telemetry of %s: %w", id, err)
	}
	return &data, nil
}

// Change is a deploy or a config change that a pipeline reported.
type Change struct {
	telemetry.Change
	Environment telemetry.Environment `json:"environment,omitzero"`
}

// AddChange keeps a change. The same one reported twice is kept once.
func (s *Store) AddChange(ctx context.Context, c Change) error {
	identity := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", c.Service, c.Kind, c.Description, c.Environment))
	return s.exec(ctx, `INSERT INTO changes (at, identity, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		c.Time, fmt.Sprintf("%x", identity[:12]), asJSON(c))
}

// Changes returns the latest changes during r that could have been made in env.
func (s *Store) Changes(ctx context.Context, env telemetry.Environment, r telemetry.Range) ([]telemetry.Change, error) {
	all, err := list(ctx, s.queries, encoded[Change], `SELECT body FROM changes WHERE at >= $1 AND at <= $2 ORDER BY at DESC LIMIT 5000`, r.From, r.To)
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	var changes []telemetry.Change
	for _, c := range all {
		if e := c.Environment; agree(e.Name, env.Name) && agree(e.Cluster, env.Cluster) && agree(e.Namespace, env.Namespace) {
			changes = append(changes, c.Change)
		}
	}
	return changes, err
}
