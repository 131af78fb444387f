package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

// args are the arguments of all the tools. Each takes a few.
type args struct {
	Service string      `json:"service"`
	Match   string      `json:"match"`
	Fresh   bool        `json:"fresh"`
	Cause   brief.Cause `json:"cause"`
	Name    string      `json:"name"`
}

type tool struct {
	name, description  string
	required, optional []string
	run                func(*Session, context.Context, args) Result
}

const queryHelp = " before and after the onset. match filters by substring. Data in hand is free; fresh spends a source call for more detail."

var (
	service      = []string{"service"}
	queryOptions = []string{"match", "fresh"}
	builtIn      = []tool{
		{"get_alerts", "The incident's alerts, with labels.", nil, service, (*Session).alerts},
		{"get_recent_deploys", "Deploys and config changes around the onset.", nil, service, (*Session).changes},
		{"get_service_dependencies", "A service's callers and callees, or the whole graph.", nil, service, (*Session).dependencies},
		{"get_runbook", "The runbooks allowed in this incident, and the team's notes. name reads or searches the notes.", nil, []string{"name"}, (*Session).runbooks},
		{"verify_hypothesis", "The evidence for and against a cause in a service, from all data in hand. Free.", []string{"service", "cause"}, nil, (*Session).verify},
		{"query_metrics", "A service's metrics" + queryHelp, service, queryOptions, query(telemetry.Metrics)},
		{"query_logs", "A service's log patterns" + queryHelp, service, queryOptions, query(telemetry.Logs)},
		{"query_traces", "A service's spans by operation" + queryHelp, service, queryOptions, query(telemetry.Traces)},
	}
)

// Property is the JSON Schema of one argument.
type Property struct {
	Type        string        `json:"type"`
	Description string        `json:"description,omitempty"`
	Enum        []brief.Cause `json:"enum,omitempty"`
}

// Specs describes the built-in tools. Each also takes the extra arguments, which its caller reads.
func Specs(extra map[string]Property) []Spec {
	specs := make([]Spec, len(builtIn))
	for i, t := range builtIn {
		properties := map[string]Property{}
		maps.Copy(properties, extra)
		for _, name := range slices.Concat(t.required, t.optional) {
			switch name {
			case "fresh":
				properties[name] = Property{Type: "boolean"}
			case "cause":
				properties[name] = Property{Type: "string", Enum: brief.Causes}
			default:
				properties[name] = Property{Type: "string"}
			}
		}
		schema, _ := json.Marshal(struct { // Strings always encode.
			Type       string              `json:"type"`
			Properties map[string]Property `json:"properties"`
			Required   []string            `json:"required,omitempty"`
		}{"object", properties, t.required})
		specs[i] = Spec{Name: t.name, Description: t.description, Schema: schema}
	}
	return specs
}

func (s *Session) alerts(_ context.Context, a args) Result {
	lines := []string{fmt.Sprintf("%d alerts, %d firing.", s.incident.AlertCount, s.incident.Firing)}
	for _, m := range s.incident.Alerts {
		if a.Service != "" && m.Service != a.Service {
			continue
		}
		parts := []string{AlertLine(m.Alert)}
		for _, name := range slices.Sorted(maps.Keys(m.Labels)) {
			parts = append(parts, name+"="+Line(secret.MaskField(name, m.Labels[name]), 60))
		}
		lines = append(lines, strings.Join(parts, " "))
	}
	return Result{Text: Fit(lines, resultTokens)}
}

// AlertLine is an alert as a model reads it.
func AlertLine(a alert.Alert) string {
	return fmt.Sprintf("%s %s %s %s on %s: %s", clockTime(a.StartsAt), a.Status, a.Severity, Line(a.Name, 80), a.Service, Line(a.Summary, 160))
}

func (s *Session) changes(_ context.Context, a args) Result {
	found := s.changesOf(a.Service)
	if len(found) == 0 {
		return s.report(nil, "No deploy or config change is on record. Changes that nobody reported would not show.")
	}
	return s.report(found)
}

func (s *Session) dependencies(_ context.Context, a args) Result {
	var near, far []string
	for _, e := range s.Data.Edges {
		line := e.Caller + " -> " + e.Callee
		switch {
		case e.Caller == a.Service || e.Callee == a.Service:
			near = append(near, line)
		case a.Service != "":
		case slices.Contains(s.incident.Services, e.Caller) || slices.Contains(s.incident.Services, e.Callee):
			near = append(near, line)
		default:
			far = append(far, line)
		}
	}
	if len(near)+len(far) == 0 {
		return s.report(nil, "No dependency is known.")
	}
	return s.report(nil, slices.Concat([]string{"caller -> callee"}, near, far)...)
}

func (s *Session) verify(_ context.Context, a args) Result {
	if !slices.Contains(brief.Causes, a.Cause) {
		return Failure("cause must be one of %v.", brief.Causes)
	}
	found := slices.Concat(s.changesOf(a.Service), s.workloadsOf(a.Service))
	for _, signal := range []telemetry.Signal{telemetry.Metrics, telemetry.Traces, telemetry.Logs} {
		found = append(found, s.findings(s.Data.Select(telemetry.Check{Signal: signal, Service: a.Service}))...)
	}
	if len(found) == 0 {
		return s.report(nil, fmt.Sprintf("Nothing is known of %s, which is not to say that it is healthy.", a.Service))
	}
	shown := fmt.Sprintf("Nothing in hand shows %s in %s.", a.Cause.Label(), a.Service)
	for i, f := range found {
		if f.Service == a.Service && Shows(f.Evidence, a.Cause) {
			found[i].weight += strongest
			shown = fmt.Sprintf("The first lines fit %s in %s.", a.Cause.Label(), a.Service)
		}
	}
	ranked := "The engine does not rank it."
	for _, h := range slices.Backward(s.Diagnose(s.Data).Hypotheses) {
		if h.Service == a.Service {
			ranked = fmt.Sprintf("The engine gives it %s, as %s.", brief.Percent(h.Confidence), h.Cause)
		}
	}
	return s.report(found, shown+" "+ranked)
}

func query(signal telemetry.Signal) func(*Session, context.Context, args) Result {
	return func(s *Session, ctx context.Context, a args) Result {
		return s.Check(ctx, telemetry.Check{Signal: signal, Service: a.Service, Match: a.Match}, a.Fresh)
	}
}

// Check answers from the data in hand, and calls the source if that holds nothing or fresh is set.
// The range is always the incident's, whatever c says.
func (s *Session) Check(ctx context.Context, c telemetry.Check, fresh bool) Result {
	if len(c.Service) > 256 || len(c.Match) > 256 {
		return Failure("service and match may be at most 256 bytes long.")
	}
	c.Range = telemetry.Range{}
	held := s.Data.Select(c)
	found := s.findings(held)
	what := fmt.Sprintf("%s of %s", c.Signal, c.Service)
	switch {
	case len(found) > 0 && !fresh:
		return s.report(found, fmt.Sprintf("From data in hand, which ends at %s.", clockTime(s.Data.Range.To)))
	case s.kit.Source == nil:
		return s.report(found, fmt.Sprintf("No source is configured, so the %s are unknown but for what is listed.", what))
	case s.CallsLeft == 0:
		return s.report(found, fmt.Sprintf("No source calls are left, so the %s are unknown but for what is listed.", what))
	}
	answer, err := s.ask(ctx, c, what)
	var r Result
	switch {
	case errors.Is(err, telemetry.ErrUnsupported):
		return s.report(found, fmt.Sprintf("The source holds no %s.", c.Signal))
	case err != nil:
		r = Failure("The %s could not be read, so they are unknown: %v.", what, err)
	default:
		held.Merge(answer)
		found = s.findings(held.Select(c))
		head := "From the source."
		if len(found) == 0 {
			head += fmt.Sprintf(" It returned no %s, which is not to say that all is well.", what)
		}
		r = s.report(found, strings.Join(append([]string{head}, answer.BlindSpots...), " "))
	}
	r.Data = answer
	return r
}

// ask calls the source. The answer is masked, and records the call even if it failed.
func (s *Session) ask(ctx context.Context, c telemetry.Check, what string) (*telemetry.Data, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.Range = s.span()
	start := time.Now()
	read, err := s.kit.Source.Check(ctx, s.incident.Environment, c)
	answer := &telemetry.Data{}
	answer.Merge(read)
	if len(answer.Calls) == 0 {
		call := telemetry.Call{Tool: "check", Purpose: what, Result: "read", Took: time.Since(start)}
		if err != nil {
			call.Result, call.Failed = err.Error(), true
		}
		answer.Calls = []telemetry.Call{call}
	}
	answer.Mask()
	return answer, err
}

func clockTime(t time.Time) string { return t.UTC().Format(time.TimeOnly) }
