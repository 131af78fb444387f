package runbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

const planTimeout = 15 * time.Second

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

func (s Scope) holds(b Binding) bool {
	return slices.Contains(s.Services, b.Service) ||
		slices.ContainsFunc(b.For, func(name string) bool { return name == "*" || slices.Contains(s.Services, name) })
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
	// DryRun makes a proposal that says so, and that can never be run.
	DryRun bool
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

func (b Binding) allowed() []Definition {
	switch {
	case strings.EqualFold(b.Service, telemetry.OwnService): // An alert about Agent 99 must never end in its own restart.
		return nil
	case b.Runbooks == nil:
		return BuiltIn
	}
	return b.Runbooks
}

func (b Binding) allows(id ID) bool {
	return slices.ContainsFunc(b.allowed(), func(d Definition) bool { return d.ID == id })
}

func (c *Catalog) binding(env telemetry.Environment, service string) (Binding, bool) {
	for _, b := range c.inventory.Bindings(env) {
		if b.Service == service {
			return b, true
		}
	}
	return Binding{}, false
}

// Allowed lists the runbooks that an incident may run.
func (c *Catalog) Allowed(s Scope) []Entry {
	var entries []Entry
	for _, b := range c.inventory.Bindings(s.Environment) {
		if !s.holds(b) {
			continue
		}
		for _, d := range b.allowed() {
			entries = append(entries, Entry{Fix{d.ID, b.Service}, d.Causes, d.Description})
		}
	}
	return entries
}

// Propose picks the runbook for the brief's top hypothesis and pins its values.
func (c *Catalog) Propose(ctx context.Context, r Request) Answer {
	top, ok := r.Brief.Top()
	if !ok || r.Brief.Verdict != brief.Likely {
		return Answer{Refusal: unsettled(r.Brief)}
	}
	if strings.EqualFold(top.Service, telemetry.OwnService) {
		return Answer{Refusal: "The cause is in Agent 99, which never acts on itself."}
	}
	b, configured := c.binding(r.Scope.Environment, top.Service)
	if !configured {
		return Answer{Refusal: noTarget(r.Scope, top)}
	}
	candidates := candidates(b, top.Cause, r.Prefer)
	switch {
	case len(candidates) == 0:
		return Answer{Refusal: notAllowed(r.Scope, b, top)}
	case !r.Scope.holds(b):
		return Answer{Refusal: outOfScope(r.Scope, b)}
	}

	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	var reasons []string
	for _, id := range candidates {
		if slices.Contains(r.Avoid, Fix{id, b.Service}) {
			reasons = append(reasons, fmt.Sprintf("%s on %s is left out, because it did not help before.", id, b.Service))
			continue
		}
		plan, err := b.Target.Plan(ctx, id)
		if err == nil {
			if r.DryRun {
				plan.Action, plan.Params.DryRun = "Dry run: "+plan.Action, true
			}
			p := Proposal{
				Incident: r.Incident, Runbook: id, Service: b.Service, Environment: r.Scope.Environment, Plan: plan,
				Reason: top.Statement, ProposedAt: r.Now, ExpiresAt: r.Now.Add(r.Expiry),
			}.Sealed()
			return Answer{Proposal: &p}
		}
		reasons = append(reasons, fmt.Sprintf("%s on %s could not be planned: %v.", id, b.Service, err))
		if !errors.Is(err, ErrUnsupported) {
			break // A platform that does not answer is no reason to offer the second-best fix.
		}
	}
	return Answer{Refusal: strings.Join(reasons, " ")}
}

// beyondWorkloads are the causes that lie outside a service's containers. Only a runbook that is
// declared for one of them can answer it, whatever helped in a similar incident.
var beyondWorkloads = []brief.Cause{brief.ThirdParty, brief.Certificate, brief.ConfigChange, brief.BadThreshold, brief.Disk}

// candidates lists the runbooks to try: the preferred ones, then the others for the cause.
func candidates(b Binding, cause brief.Cause, prefer []Fix) []ID {
	declared := fixing(b.allowed(), cause)
	var ids []ID
	for _, f := range prefer {
		fits := slices.Contains(declared, f.Runbook) || !slices.Contains(beyondWorkloads, cause)
		if f.Service == b.Service && b.allows(f.Runbook) && fits && !slices.Contains(ids, f.Runbook) {
			ids = append(ids, f.Runbook)
		}
	}
	return append(ids, slices.DeleteFunc(declared, func(id ID) bool { return slices.Contains(ids, id) })...)
}

func fixing(definitions []Definition, cause brief.Cause) []ID {
	var ids []ID
	for _, d := range definitions {
		if slices.Contains(d.Causes, cause) {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// Target returns the target that carries out p. It fails with ErrChanged if the config no longer allows p.
func (c *Catalog) Target(p Proposal) (Target, error) {
	b, ok := c.binding(p.Environment, p.Service)
	if !ok {
		return nil, Changed("%s is no longer a target in the config", p.Service)
	}
	if !b.allows(p.Runbook) {
		return nil, Changed("the config no longer allows %s on %s", p.Runbook, p.Service)
	}
	return b.Target, nil
}
