package runbook

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// Catalog is the allowlist: it decides which runbook may answer a brief, and on which target.
type Catalog struct {
	inventory Inventory
}

// NewCatalog returns the catalog of an inventory.
func NewCatalog(inventory Inventory) *Catalog { return &Catalog{inventory: inventory} }

// Scope is what an incident may touch: the services that alert in it, in its environment.
type Scope struct {
	Environment telemetry.Environment
	Services    []string
}

// Fix is a runbook on a service.
type Fix struct {
	Runbook ID     `json:"runbook"`
	Service string `json:"service"`
}

// Request asks for the proposal that answers a brief.
type Request struct {
	Incident string
	Scope    Scope
	Brief    *brief.Brief
	// Prefer is tried first and Avoid not at all. Both come from memory or a model, so Prefer counts
	// only if it is in scope, on the top hypothesis's service and in the allowlist.
	Prefer, Avoid []Fix
	Now           time.Time
	Expiry        time.Duration
}

// Answer is a proposal, or the reason that there is none.
type Answer struct {
	Proposal *Proposal `json:"proposal,omitempty"`
	// Refusal tells a person why nothing is proposed, with the config that would allow a fix.
	Refusal string `json:"refusal,omitempty"`
}

// Entry describes an allowed runbook.
type Entry struct {
	Fix
	Causes      []brief.Cause `json:"causes"`
	Description string        `json:"description"`
}

var builtIn = []Entry{
	{Fix{Runbook: Restart}, []brief.Cause{brief.Crash, brief.CPU, brief.Memory, brief.ExhaustedPool, brief.SlowDependency, brief.NoisyNeighbour}, "Restart the service"},
	{Fix{Runbook: Rollback}, []brief.Cause{brief.BadDeploy}, "Go back to the previous version"},
	{Fix{Runbook: Scale}, []brief.Cause{brief.Load}, "Add replicas"},
}

func (c *Catalog) inScope(s Scope) []Binding {
	return slices.DeleteFunc(slices.Clone(c.inventory.Bindings(s.Environment)), func(b Binding) bool {
		return !slices.Contains(s.Services, b.Service) &&
			!slices.ContainsFunc(b.For, func(name string) bool { return name == "*" || slices.Contains(s.Services, name) })
	})
}

// Allowed lists the runbooks that an incident may run.
func (c *Catalog) Allowed(s Scope) []Entry {
	var entries []Entry
	for _, b := range c.inScope(s) {
		for _, e := range builtIn {
			e.Service = b.Service
			entries = append(entries, e)
		}
	}
	return entries
}

// Propose picks the runbook for the brief's top hypothesis and pins its values.
func (c *Catalog) Propose(ctx context.Context, r Request) Answer {
	top, ok := r.Brief.Top()
	if !ok || r.Brief.Verdict != brief.Likely {
		return Answer{Refusal: "The evidence does not single out a cause."}
	}
	for _, e := range c.Allowed(r.Scope) {
		if e.Service != top.Service || !slices.Contains(e.Causes, top.Cause) || slices.Contains(r.Avoid, e.Fix) {
			continue
		}
		p := Proposal{
			Incident: r.Incident, Runbook: e.Runbook, Service: e.Service, Environment: r.Scope.Environment,
			Reason: top.Statement, ProposedAt: r.Now, ExpiresAt: r.Now.Add(r.Expiry),
		}
		target, err := c.Target(p)
		if err == nil {
			p.Plan, err = target.Plan(ctx, e.Runbook)
		}
		if err != nil {
			return Answer{Refusal: fmt.Sprintf("%s on %s could not be planned: %v.", e.Runbook, e.Service, err)}
		}
		p = p.Sealed()
		return Answer{Proposal: &p}
	}
	return Answer{Refusal: fmt.Sprintf("No allowed runbook fixes %s on %s.", top.Cause.Label(), top.Service)}
}

// Target returns the target that carries out p. It fails with ErrChanged if the config no longer allows p.
func (c *Catalog) Target(p Proposal) (Target, error) {
	for _, b := range c.inventory.Bindings(p.Environment) {
		if b.Service == p.Service {
			return b.Target, nil
		}
	}
	return nil, fmt.Errorf("%w: %s is no longer a target in the config", ErrChanged, p.Service)
}

// Observe asks the platforms about the targets of an environment. A target that does not answer is a blind spot.
func (c *Catalog) Observe(ctx context.Context, s Scope, r telemetry.Range) *telemetry.Data {
	data := &telemetry.Data{}
	for _, b := range c.inventory.Bindings(s.Environment) {
		seen, err := b.Target.Observe(ctx, r)
		if err != nil {
			data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("The state of %s could not be read: %v.", b.Service, err))
		}
		for _, w := range seen.Workloads {
			w.Service = b.Service
			data.Workloads = append(data.Workloads, w)
		}
		for _, change := range seen.Changes {
			change.Service = b.Service
			data.Changes = append(data.Changes, change)
		}
	}
	return data
}
