// Package reason puts a language model on top of the engine's brief, and answers follow-up questions
// with or without one. A model chooses what to look at and argues from what it finds; code writes the
// evidence, keeps the budgets and decides what the argument is worth.
package reason

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/tools"
)

// ErrBudget means that the daily cap on tokens does not allow a call.
var ErrBudget = errors.New("the daily token budget is spent")

// Case is what a run starts from. A resumed run must be given the same one.
type Case struct {
	// Incident holds the alerts, the brief with what was recalled, and the tokens spent so far.
	Incident *incident.Incident
	// Data is what was gathered. Its Calls are spent from the investigation's budget.
	Data *telemetry.Data
	Now  time.Time
}

// Journal makes a run durable. Reserve, Settle and Note are called only inside a step.
type Journal interface {
	// Step returns what do returned when the step first finished, and runs it only if it never has.
	// The sequence of steps follows from the Case and the results of earlier steps.
	Step(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error)
	// Reserve takes tokens from the daily cap, or fails with an error that wraps ErrBudget.
	Reserve(ctx context.Context, tokens int) error
	// Settle replaces a reservation with what was used.
	Settle(ctx context.Context, reserved, used int) error
	// Note adds a line to the incident's activity feed.
	Note(ctx context.Context, kind incident.EventKind, text string) error
}

// Unrecorded is a Journal that keeps nothing and has no daily cap, for a run that is not resumed.
type Unrecorded struct{}

// Step runs do.
func (Unrecorded) Step(ctx context.Context, _ string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	return do(ctx)
}

// Reserve allows any number of tokens.
func (Unrecorded) Reserve(context.Context, int) error { return nil }

// Settle does nothing.
func (Unrecorded) Settle(context.Context, int, int) error { return nil }

// Note does nothing.
func (Unrecorded) Note(context.Context, incident.EventKind, string) error { return nil }

// Options configure an Agent. Only Config and Investigator are required.
type Options struct {
	Config Config
	// Provider is nil when the operator has chosen no model.
	Provider     Provider
	Source       telemetry.Source
	Catalog      *runbook.Catalog
	Investigator *investigate.Investigator
	Logger       *slog.Logger
}

// Agent digs into incidents and answers questions on them. It is safe for concurrent use.
type Agent struct {
	config   Config
	provider Provider
	// models are tried in order.
	models []string
	kit    tools.Kit
	log    *slog.Logger
}

// New returns an agent. It calls nothing.
func New(o Options) (*Agent, error) {
	if err := o.Config.Validate(); err != nil {
		return nil, err
	}
	if o.Investigator == nil {
		return nil, errors.New("reason needs an investigator")
	}
	a := &Agent{
		config: o.Config, provider: o.Provider, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		kit: tools.Kit{Source: o.Source, Catalog: o.Catalog, Investigator: o.Investigator, RunbooksDir: o.Config.RunbooksDir},
	}
	if o.Provider != nil {
		name, fallback := o.Provider.DefaultModels()
		a.models = []string{cmp.Or(o.Config.Name, name)}
		if fallback = cmp.Or(o.Config.Fallback, fallback); fallback != "" && fallback != "none" && fallback != a.models[0] {
			a.models = append(a.models, fallback)
		}
	}
	return a, nil
}

// HasModel reports whether the operator has chosen a model.
func (a *Agent) HasModel() bool { return a.provider != nil }

// Kit returns the tools that the agent uses, for the MCP server to offer too.
func (a *Agent) Kit() tools.Kit { return a.kit }

// Result is a brief after a model has worked on it.
type Result struct {
	Brief brief.Brief
	// Prefer is the model's choice among the runbooks allowed for the leading hypothesis.
	Prefer []runbook.Fix
	// Data is what was newly read from the source. It is never nil.
	Data   *telemetry.Data
	Shifts []brief.Shift
	// Tokens is what this run used.
	Tokens int
	// Problem says why no model reached a conclusion. It is in the brief's Notes too.
	Problem string
}

const unaided = " This is the engine's brief."

// Failed reports whether a brief says that a model worked on it and reached no conclusion.
func Failed(b *brief.Brief) bool {
	return b != nil && slices.ContainsFunc(b.Notes, func(note string) bool { return strings.HasSuffix(note, unaided) })
}

// Deepen has the model test the engine's brief. It fails only when the journal does or ctx ends:
// whatever goes wrong with a model leaves the engine's brief, and a line in its Notes.
func (a *Agent) Deepen(ctx context.Context, c Case, j Journal) (Result, error) {
	if c.Incident.Brief == nil {
		return Result{}, fmt.Errorf("%w: %s has no brief yet", incident.ErrConflict, c.Incident.ID)
	}
	c.Data = cmp.Or(c.Data, &telemetry.Data{})
	old := *c.Incident.Brief
	if !a.HasModel() {
		return Result{Brief: old, Data: &telemetry.Data{}}, nil
	}
	ctx, span := startAgentSpan(ctx, c.Incident.ID)
	defer span.End()
	r := a.start(c, j, telemetry.CallBudget-len(c.Data.Calls))
	end, err := r.converse(ctx, task{
		name: "deepen", system: deepenPrompt, budget: a.config.Budgets.IncidentTokens - c.Incident.Tokens,
		investigates: true, concludes: true, open: func(tokens int) string { return r.opening(old, tokens) },
	})
	if err != nil {
		return Result{}, err
	}
	result := Result{Brief: r.remeasure(old), Data: r.session.Gathered, Tokens: r.tokens, Problem: end.problem}
	result.Shifts = brief.Diff(old, result.Brief, "the engine read the data that the model asked for")
	if end.conclusion != nil {
		result.Prefer = preferred(*end.conclusion, result.Brief, r.session.Allowed())
		ruling := judge(result.Brief, *end.conclusion, r.session.Evidence)
		result.Brief, result.Shifts = ruling.brief, ruling.shifts(old, "the engine read the data that the model asked for")
		r.notes = append(r.notes, ruling.notes...)
	} else {
		r.notes[len(r.notes)-1] += unaided
	}
	result.Brief.Notes = slices.Concat(result.Brief.Notes, slices.DeleteFunc(r.notes, func(note string) bool {
		return slices.Contains(result.Brief.Notes, note)
	}))
	return result, nil
}

// Probe is the outcome of trying one model or MCP server.
type Probe struct {
	Name string
	// Detail says what answered, when Err is nil.
	Detail string
	Err    error
}

// Probe makes one tiny real call to each model, with no telemetry in it, and lists each MCP server's tools.
func (a *Agent) Probe(ctx context.Context) []Probe {
	var probes []Probe
	for _, model := range a.models {
		request := Request{Model: model, System: "Reply with one word.", Messages: []Message{{Text: "Ready?"}}, MaxTokens: 64}
		response, err := a.complete(ctx, request, func(string) {})
		probe := Probe{Name: "model " + model, Detail: fmt.Sprintf("answered, using %d tokens", response.InputTokens+response.OutputTokens)}
		if err != nil || response.Stop == Broken {
			probe.Err = errors.New(a.explain(model, response, err))
		}
		probes = append(probes, probe)
	}
	for _, server := range a.config.MCPServers {
		specs, err := server.Specs(ctx)
		probes = append(probes, Probe{Name: "MCP server " + server.Name, Detail: fmt.Sprintf("offers the %d allowed tools", len(specs)), Err: err})
	}
	return probes
}
