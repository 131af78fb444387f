package targets

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/custom"
	"github.com/agent99/agent99/internal/runbook/docker"
	"github.com/agent99/agent99/internal/runbook/kubernetes"
	"github.com/agent99/agent99/internal/telemetry"
)

const checkTimeout = 10 * time.Second

// Inventory is the configured targets. It implements runbook.Inventory.
type Inventory struct {
	targets []*target
}

// platform is Docker or Kubernetes.
type platform interface {
	runbook.Target
	Check(ctx context.Context) (string, error)
}

// target sends each runbook to the platform, or to the operator's own action.
type target struct {
	config  Target
	allowed []runbook.Definition
	// platform is nil for a service that has only the operator's runbooks.
	platform platform
	own      map[runbook.ID]*custom.Action
}

// New checks the config and returns its inventory. It makes no call.
func New(c Config) (*Inventory, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	var engines docker.Engines
	var clusters kubernetes.Clusters
	inventory := &Inventory{}
	for i, config := range c.Targets {
		t := &target{config: config}
		var err error
		t.allowed, t.own, err = c.resolve(config)
		switch {
		case err != nil:
		case config.Docker != nil:
			t.platform, err = engines.Target(*config.Docker, config.Scale)
		case config.Kubernetes != nil:
			t.platform = clusters.Target(*config.Kubernetes, config.Scale, t.builtIn())
		}
		if err != nil {
			return nil, fmt.Errorf("targets[%d] (%s): %w", i, config.Service, err)
		}
		inventory.targets = append(inventory.targets, t)
	}
	return inventory, nil
}

// Bindings implements runbook.Inventory.
func (inv *Inventory) Bindings(env telemetry.Environment) []runbook.Binding {
	var bindings []runbook.Binding
	for _, t := range inv.targets {
		if t.config.answers(env) {
			bindings = append(bindings, runbook.Binding{Service: t.config.Service, For: t.config.For, Runbooks: t.allowed, Target: t})
		}
	}
	return bindings
}

// Status is the result of a real call to one target.
type Status struct {
	Service string
	// Target identifies the workload, as in "docker/payment".
	Target string
	// Detail describes a target that works. Err says what is wrong with one that does not, and how to fix it.
	Detail string
	Err    error
}

// Check calls every target and changes nothing.
func (inv *Inventory) Check(ctx context.Context) []Status {
	statuses := make([]Status, len(inv.targets))
	var group errgroup.Group
	group.SetLimit(16)
	for i, t := range inv.targets {
		group.Go(func() error {
			statuses[i] = t.check(ctx)
			return nil
		})
	}
	_ = group.Wait() // Each error is in its status.
	return statuses
}

func (t *target) check(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var details []string
	var errs []error
	note := func(detail string, err error) {
		if errs = append(errs, err); err == nil {
			details = append(details, detail)
		}
	}
	if t.platform != nil {
		note(t.platform.Check(ctx))
	}
	for _, d := range t.allowed {
		if action := t.own[d.ID]; action != nil {
			note(action.Check(ctx))
		}
	}
	return Status{Service: t.config.Service, Target: t.config.key(), Detail: strings.Join(details, "; "), Err: errors.Join(errs...)}
}

func (t *target) builtIn() []runbook.ID {
	var ids []runbook.ID
	for _, d := range t.allowed {
		if t.own[d.ID] == nil && t.config.lacks(d.ID) == "" {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

func (t *target) Observe(ctx context.Context, r telemetry.Range) (runbook.Observation, error) {
	if t.platform == nil {
		return runbook.Observation{}, nil
	}
	return t.platform.Observe(ctx, r)
}

func (t *target) Plan(ctx context.Context, id runbook.ID) (runbook.Plan, error) {
	if action := t.own[id]; action != nil {
		return action.Plan(), nil
	}
	return t.platform.Plan(ctx, id)
}

func (t *target) Run(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	if action := t.own[p.Runbook]; action != nil {
		return action.Run(ctx, p, begin)
	}
	return t.platform.Run(ctx, p, begin)
}

func (t *target) Happened(ctx context.Context, p runbook.Proposal) (runbook.Finding, error) {
	if action := t.own[p.Runbook]; action != nil {
		return action.Happened(ctx, p)
	}
	return t.platform.Happened(ctx, p)
}
