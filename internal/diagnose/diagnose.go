// Package diagnose turns telemetry into a brief. It is pure: the same data give the same brief.
package diagnose

import (
	"fmt"
	"slices"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// Config is the `diagnosis` section of the settings.
type Config struct{}

// DefaultConfig returns the built-in vocabulary alone.
func DefaultConfig() Config { return Config{} }

// Validate checks the settings.
func (Config) Validate() error { return nil }

// Diagnose follows failing services down the dependency graph to the last one.
func Diagnose(_ Config, data *telemetry.Data, _ []alert.Alert) brief.Brief {
	b := brief.Brief{BlindSpots: data.BlindSpots, Graph: data.Edges}
	sick := map[string][]string{}
	for _, s := range data.Series {
		n := len(s.Values)
		if n < 2 || !(s.Metric == telemetry.ErrorRatio && s.Values[n-1] > s.Values[0]+0.05 || s.Metric == telemetry.Up && s.Values[n-1] < s.Values[0]) {
			continue
		}
		service, id := s.Service, fmt.Sprintf("E%d", len(b.Evidence)+1)
		if s.Peer != "" {
			service = s.Peer
		}
		b.Evidence = append(b.Evidence, brief.Evidence{
			ID: id, Service: service, Query: s.Origin.Query, From: data.Range.From, To: data.Range.To,
			Text: fmt.Sprintf("%s %s went from %.2g to %.2g", s.Service, s.Metric, s.Values[0], s.Values[n-1]),
		})
		if sick[service] = append(sick[service], id); len(sick[service]) == 1 {
			b.BlastRadius = append(b.BlastRadius, service)
		}
	}
	for _, service := range b.BlastRadius {
		if !slices.ContainsFunc(data.Edges, func(e telemetry.Edge) bool { return e.Caller == service && sick[e.Callee] != nil }) {
			b.Hypotheses = append(b.Hypotheses, brief.Hypothesis{
				Service: service, Cause: brief.Crash, Statement: service + " is failing.", Confidence: 0.8, Supporting: sick[service],
			})
		}
	}
	return brief.Rewrite(b)
}
