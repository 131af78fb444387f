// Package targets turns the operator's config into the inventory that runbooks may act on.
package targets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/custom"
	"github.com/agent99/agent99/internal/runbook/docker"
	"github.com/agent99/agent99/internal/runbook/kubernetes"
	"github.com/agent99/agent99/internal/telemetry"
)

// Config holds the top-level keys `targets` and `runbooks`.
type Config struct {
	Targets  []Target         `yaml:"targets"`
	Runbooks []custom.Runbook `yaml:"runbooks"`
}

// Target allows runbooks on the workload that runs Service.
type Target struct {
	// Service is the name in alerts and telemetry.
	Service string `yaml:"service"`
	// For lists other services, or "*", whose incidents may also touch this target.
	For         []string              `yaml:"for"`
	Environment telemetry.Environment `yaml:"environment"`
	Docker      *docker.Config        `yaml:"docker"`
	Kubernetes  *kubernetes.Config    `yaml:"kubernetes"`
	// Runbooks are tried in this order. Unset allows the built-in ones, and an empty list none.
	Runbooks []runbook.ID   `yaml:"runbooks"`
	Scale    runbook.Limits `yaml:"scale"`
	// Params gives values to the parameters of the operator's runbooks.
	Params map[string]string `yaml:"params"`
	// TestTarget lets `agent99 chaos` break it.
	TestTarget bool `yaml:"test_target"`
}

// answers reports whether an incident in env may touch the target. What one side states, the other
// must state too: an alert with no environment may be staging's, and a target with none production's.
// Only a Kubernetes namespace may go unstated, unless the target asks for it.
func (t Target) answers(env telemetry.Environment) bool {
	return env == t.Environment || env == t.place()
}

// place is the target's environment with the namespace that it runs in.
func (t Target) place() telemetry.Environment {
	env := t.Environment
	if t.Kubernetes != nil {
		env.Namespace = t.Kubernetes.Namespace
	}
	return env
}

// key identifies the workload, so that its own runbooks and the built-in ones share one lock.
func (t Target) key() string {
	switch {
	case t.Docker != nil:
		return t.Docker.Key()
	case t.Kubernetes != nil:
		return t.Kubernetes.Key()
	}
	return strings.TrimSuffix("service/"+t.Service+"@"+t.Environment.String(), "@")
}

// Validate reports every mistake, each with its key.
func (c Config) Validate() error {
	var errs []error
	for i, r := range c.Runbooks {
		err := r.Validate()
		if slices.ContainsFunc(c.Runbooks[:i], func(other custom.Runbook) bool { return other.Name == r.Name }) {
			err = errors.New("the name is used twice")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("runbooks[%d] (%s): %w", i, cmp.Or(r.Name, "no name"), err))
		}
	}
	earlier := map[string][]Target{}
	for i, t := range c.Targets {
		err := c.validate(t)
		if slices.ContainsFunc(earlier[t.Service], func(other Target) bool { return other.answers(t.Environment) || other.answers(t.place()) }) {
			err = errors.New("an earlier target answers the same alerts; give each its own environment (name, cluster or namespace)")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("targets[%d] (%s): %w", i, cmp.Or(t.Service, "no service"), err))
		}
		earlier[t.Service] = append(earlier[t.Service], t)
	}
	return errors.Join(errs...)
}

func (c Config) validate(t Target) error {
	var err error
	switch {
	case t.Service == "":
		return errors.New("set service to the name that alerts and telemetry use")
	case strings.EqualFold(t.Service, telemetry.OwnService):
		return errors.New("remove this target: Agent 99 never acts on itself")
	case t.Docker != nil && t.Kubernetes != nil:
		return errors.New("set docker or kubernetes, not both")
	case t.TestTarget && t.Docker == nil:
		return errors.New("test_target needs docker, since chaos acts only on containers")
	case t.Docker != nil:
		err = t.Docker.Validate()
	case t.Kubernetes != nil:
		err = t.Kubernetes.Validate()
		if stated := t.Environment.Namespace; err == nil && stated != "" && stated != t.Kubernetes.Namespace {
			err = fmt.Errorf("environment.namespace is %q and kubernetes.namespace is %q; a target answers only its own namespace", stated, t.Kubernetes.Namespace)
		}
	case len(t.Runbooks) == 0:
		return errors.New("set docker or kubernetes, or list runbooks of your own")
	}
	if err = cmp.Or(err, t.Scale.Validate()); err != nil {
		return err
	}
	_, _, err = c.resolve(t)
	return err
}

// resolve returns the runbooks that t allows, and those of them that are the operator's, with their values filled in.
func (c Config) resolve(t Target) ([]runbook.Definition, map[runbook.ID]*custom.Action, error) {
	ids := t.Runbooks
	if ids == nil {
		for _, d := range runbook.BuiltIn {
			ids = append(ids, d.ID)
		}
	}
	allowed, own, declared := []runbook.Definition{}, map[runbook.ID]*custom.Action{}, map[string]bool{}
	for _, id := range ids {
		if i := slices.IndexFunc(runbook.BuiltIn, func(d runbook.Definition) bool { return d.ID == id }); i >= 0 {
			if reason := t.lacks(id); reason != "" && t.Runbooks != nil {
				return nil, nil, fmt.Errorf("runbooks lists %s, which %s", id, reason)
			}
			allowed = append(allowed, runbook.BuiltIn[i])
			continue
		}
		i := slices.IndexFunc(c.Runbooks, func(r custom.Runbook) bool { return r.Name == id })
		if i < 0 {
			return nil, nil, fmt.Errorf("runbooks lists %q; use restart-service, rollback, scale or a name from the top-level runbooks", id)
		}
		action, err := c.Runbooks[i].Bind(custom.Subject{Key: t.key(), Service: t.Service, Environment: t.place(), Params: t.Params})
		if err != nil {
			return nil, nil, fmt.Errorf("runbook %s: %w", id, err)
		}
		allowed, own[id] = append(allowed, c.Runbooks[i].Definition()), action
		for name := range c.Runbooks[i].Params {
			declared[name] = true
		}
	}
	for name := range t.Params {
		if !declared[name] {
			return nil, nil, fmt.Errorf("params.%s is not a parameter of any runbook that the target lists", name)
		}
	}
	return allowed, own, nil
}

// lacks says why the target can never run a built-in runbook, if that is so.
func (t Target) lacks(id runbook.ID) string {
	switch {
	case t.Docker == nil && t.Kubernetes == nil:
		return "needs docker or kubernetes"
	case id == runbook.Rollback && t.Kubernetes != nil && t.Kubernetes.StatefulSet != "":
		return "works on Deployments only"
	case id == runbook.Scale && t.Scale.MaxReplicas == 0:
		return "needs scale.max_replicas"
	}
	return ""
}
