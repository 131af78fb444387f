package reason

import (
	"context"
	"errors"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

// Refiner runs a model on snapshots, so that it can be scored beside the engine.
type Refiner struct {
	Config    Config
	Provider  Provider
	Diagnosis diagnose.Config
}

// Refine deepens the engine's brief of a snapshot, and fails if no model reached a conclusion. Other
// MCP servers are left out: they know the present, and a snapshot is the past.
func (r Refiner) Refine(ctx context.Context, s *snapshot.Snapshot, first investigate.Result) (b brief.Brief, tokens int, err error) {
	r.Config.MCPServers = nil
	agent, err := New(Options{Config: r.Config, Provider: r.Provider, Source: s, Investigator: investigate.New(s, r.Diagnosis)})
	if err != nil {
		return first.Brief, 0, err
	}
	inc := &incident.Incident{Summary: incident.Summary{ID: 1, AlertCount: len(s.Alerts), Firing: len(s.Alerts)}, Brief: &first.Brief}
	for _, a := range s.Alerts {
		inc.Alerts = append(inc.Alerts, incident.Member{Alert: a})
	}
	result, err := agent.Deepen(ctx, Case{Incident: inc, Data: first.Data, Now: first.Data.Range.To}, Unrecorded{})
	if err == nil && result.Problem != "" {
		err = errors.New(result.Problem)
	}
	return result.Brief, result.Tokens, err
}
