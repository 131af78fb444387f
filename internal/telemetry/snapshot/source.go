package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
)

var _ telemetry.Source = (*Snapshot)(nil)

// Gather returns the whole snapshot, whatever the query: whoever saved it chose its range.
func (s *Snapshot) Gather(context.Context, telemetry.Query) (*telemetry.Data, error) {
	d := &telemetry.Data{}
	d.Merge(s.Data)
	d.Calls = []telemetry.Call{{
		Tool: "snapshot", Purpose: "all telemetry",
		Result: fmt.Sprintf("%d series, %d operations, %d log patterns", len(d.Series), len(d.Operations), len(d.Logs)),
	}}
	return d, nil
}

// Check selects from the snapshot.
func (s *Snapshot) Check(_ context.Context, _ telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	return s.Data.Select(c), nil
}

// Health is unsupported: a snapshot ends before any fix, so it can verify none.
func (s *Snapshot) Health(context.Context, telemetry.Query) (map[string]telemetry.Health, error) {
	return nil, telemetry.ErrUnsupported
}

// Dependencies returns the edges of edges.csv and those that the spans show.
func (s *Snapshot) Dependencies(context.Context, telemetry.Query) ([]telemetry.Edge, error) {
	var d telemetry.Data
	d.Merge(&telemetry.Data{Edges: slices.Concat(s.Data.Edges, telemetry.EdgesOf(s.Data.Operations))})
	return d.Edges, nil
}
