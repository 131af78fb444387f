package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	sourceName = "the simulator"
	// retention is how far back from the end of a range the simulator answers.
	retention = 6 * time.Hour
)

// recording is the frames of a range, oldest first.
type recording struct {
	*World
	frames  []*frame
	actions []Action
}

// replay computes the ticks that lie wholly within r and have ended.
func (w *World) replay(r telemetry.Range) recording {
	r = w.clip(r)
	rec := recording{World: w, actions: w.Actions()}
	for tick := w.tickAt(r.From.Add(step - 1)); tick < w.tickAt(r.To); tick++ {
		rec.frames = append(rec.frames, w.frame(tick, rec.actions))
	}
	return rec
}

func (w *World) clip(r telemetry.Range) telemetry.Range {
	if now := w.clock.Now(); r.To.After(now) {
		r.To = now
	}
	if oldest := r.To.Add(-retention); r.From.Before(oldest) {
		r.From = oldest
	}
	return r
}

// Gather implements telemetry.Source.
func (w *World) Gather(_ context.Context, q telemetry.Query) (*telemetry.Data, error) {
	rec := w.replay(q.Range)
	data := &telemetry.Data{Source: sourceName, Range: w.clip(q.Range)}
	data.Series = read(data, "metrics", "metrics of every service", "series", rec.series)
	data.Operations = read(data, "spans", "spans by operation and parent", "operations", rec.operations)
	data.Edges = read(data, "dependencies", "who calls whom", "edges", edges)
	data.Logs = read(data, "logs", "log lines by template", "patterns", rec.logs)
	data.Changes = read(data, "changes", "deploys and config changes", "changes", func() []telemetry.Change { return rec.changesIn(data.Range) })
	return data, nil
}

// read runs one query and notes it among the calls.
func read[T any](data *telemetry.Data, tool, purpose, unit string, query func() []T) []T {
	began := time.Now()
	found := query()
	if len(found) == 1 && unit != "series" {
		unit = strings.TrimSuffix(unit, "s")
	}
	data.Calls = append(data.Calls, telemetry.Call{
		Tool: "sim_" + tool, Purpose: purpose, Result: fmt.Sprintf("%d %s", len(found), unit), Took: time.Since(began),
	})
	return found
}

// Check implements telemetry.Source.
func (w *World) Check(_ context.Context, _ telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	rec := w.replay(c.Range)
	data := &telemetry.Data{Source: sourceName, Range: w.clip(c.Range)}
	purpose := fmt.Sprintf("%s of %s", c.Signal, c.Service)
	c.Range = telemetry.Range{} // The recording is already cut to it.
	switch c.Signal {
	case telemetry.Metrics:
		data.Series = read(data, "metrics", purpose, "series", func() []telemetry.Series {
			return (&telemetry.Data{Series: rec.series()}).Select(c).Series
		})
	case telemetry.Traces:
		data.Operations = read(data, "spans", purpose, "operations", func() []telemetry.Operation {
			return (&telemetry.Data{Operations: rec.operations()}).Select(c).Operations
		})
	case telemetry.Logs:
		data.Logs = read(data, "logs", purpose, "patterns", func() []telemetry.LogPattern {
			return (&telemetry.Data{Logs: rec.logs()}).Select(c).Logs
		})
	default:
		return nil, fmt.Errorf("%w: %q", telemetry.ErrUnsupported, c.Signal)
	}
	return data, nil
}

// Health implements telemetry.Source. A tick that is partly in the range counts in part.
func (w *World) Health(_ context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	r, actions := w.clip(q.Range), w.Actions()
	health := map[string]telemetry.Health{}
	for tick := w.tickAt(r.From); w.timeOf(tick).Before(r.To); tick++ {
		f, began := w.frame(tick, actions), w.timeOf(tick)
		part := float64(min(step, r.To.Sub(began))-max(0, r.From.Sub(began))) / float64(step)
		for s, svc := range services {
			served := &f.served[s]
			if svc.role != app || served.requests == 0 || part <= 0 || !slices.Contains(q.Services, svc.name) {
				continue
			}
			h, requests := health[svc.name], part*float64(served.requests)
			h.P99 = (h.P99*h.Requests + served.p99*requests) / (h.Requests + requests)
			h.Requests += requests
			h.Errors += part * float64(served.errors)
			health[svc.name] = h
		}
	}
	return health, nil
}

// Dependencies implements telemetry.Source.
func (w *World) Dependencies(context.Context, telemetry.Query) ([]telemetry.Edge, error) {
	return edges(), nil
}

func edges() []telemetry.Edge {
	list := make([]telemetry.Edge, callCount)
	for i, c := range calls {
		list[i] = telemetry.Edge{Caller: services[c.from].name, Callee: services[c.to].name}
	}
	return list
}

func (r recording) changesIn(within telemetry.Range) []telemetry.Change {
	var list []telemetry.Change
	add := func(at time.Time, service string, kind telemetry.ChangeKind, description string) {
		if !at.Before(within.From) && !at.After(within.To) {
			list = append(list, telemetry.Change{
				Time: at, Service: service, Kind: kind, Description: description,
				Origin: telemetry.Origin{Query: "changes of " + service},
			})
		}
	}
	for _, c := range r.changes {
		if c.description == "" {
			add(r.origin.Add(c.at), services[c.service].name, telemetry.Deploy, r.version(c.service, 0))
		} else {
			add(r.origin.Add(c.at), services[c.service].name, telemetry.ConfigChange, c.description)
		}
	}
	for _, a := range r.actions {
		if a.Runbook == runbook.Rollback && !a.Refused {
			add(a.At, a.Service, telemetry.Deploy, "rollback to "+a.Params.ToVersion)
		}
	}
	return list
}

// collected reports whether the resource metrics and logs of s are collected.
func (w *World) collected(s int) bool {
	return services[s].role != external && (!w.spec.Sparse || s != w.culprit)
}
