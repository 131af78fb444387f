// Package chaos breaks containers that the config marks as test targets, and heals them.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/docker"
	"github.com/agent99/agent99/internal/runbook/targets"
)

// Kind is a kind of fault.
type Kind string

// The kinds of fault.
const (
	// Latency leaves the container almost no CPU time, so that its work waits. A restart does not cure it.
	Latency Kind = "latency"
	// Kill sends SIGKILL.
	Kill Kind = "kill"
	// BadDeploy replaces the container with one that runs Fault.Image.
	BadDeploy Kind = "bad-deploy"
	// CPUHog starts a process in the container that uses up its CPU limit. A restart cures it.
	CPUHog Kind = "cpu-hog"
	// StarveDB freezes the container, so that connections to it hang and its callers' pools run dry.
	StarveDB Kind = "starve-db"
)

// Fault is a fault on the test target that runs Service.
type Fault struct {
	Kind    Kind
	Service string
	// Image is the version that BadDeploy deploys. It must be on the host.
	Image string
}

// Options configure a Lab.
type Options struct {
	// Targets are all the config's targets. Those not marked as test targets are never touched.
	Targets []targets.Target
	// Dir holds the journal of what to heal.
	Dir string
	// DryRun lists the steps and takes none.
	DryRun bool
}

// Lab injects faults and heals them. Both are idempotent, and return the steps that they took.
type Lab struct {
	options  Options
	subjects []subject
}

// subject is a test target.
type subject struct {
	*docker.Target
	service, key string
}

// step is one call to the engine.
type step struct {
	text string
	take func(context.Context) error
}

// New returns a lab. It makes no call.
func New(o Options) (*Lab, error) {
	lab := &Lab{options: o}
	var engines docker.Engines
	for _, t := range o.Targets {
		if !t.TestTarget || t.Docker == nil {
			continue
		}
		target, err := engines.Target(*t.Docker, runbook.Limits{})
		if err != nil {
			return nil, err
		}
		lab.subjects = append(lab.subjects, subject{target, t.Service, t.Docker.Key()})
	}
	return lab, nil
}

func (l *Lab) subject(service string) (subject, error) {
	found := slices.DeleteFunc(slices.Clone(l.subjects), func(s subject) bool { return s.service != service })
	if len(found) == 0 {
		return subject{}, fmt.Errorf("%q is not a test target; if it may be broken, give it a docker target with `test_target: true`", service)
	}
	if slices.ContainsFunc(found, func(s subject) bool { return s.key != found[0].key }) {
		return subject{}, fmt.Errorf("%q is a test target in several environments; leave test_target on one", service)
	}
	return found[0], nil
}

// Preflight fails unless each service is a test target whose containers all run.
func (l *Lab) Preflight(ctx context.Context, services ...string) error {
	var errs []error
	for _, service := range services {
		_, members, err := l.containers(ctx, service)
		errs = append(errs, err)
		for _, c := range members {
			errs = append(errs, mustRun(c))
		}
	}
	return errors.Join(errs...)
}

func (l *Lab) containers(ctx context.Context, service string) (subject, []docker.Container, error) {
	s, err := l.subject(service)
	if err != nil {
		return s, nil, err
	}
	members, err := s.Containers(ctx)
	if err == nil && len(members) == 0 {
		err = fmt.Errorf("%s has no container; start it first", s.key)
	}
	return s, members, err
}

func mustRun(c docker.Container) error {
	if c.State.Status != "running" {
		return fmt.Errorf("container %s is %s; run `agent99 chaos heal` or start it", docker.Name(c), c.State.Status)
	}
	return nil
}

// Inject applies a fault to every container of its service. It takes no step if the fault is already there.
func (l *Lab) Inject(ctx context.Context, f Fault) ([]string, error) {
	s, members, err := l.containers(ctx, f.Service)
	if err != nil {
		return nil, err
	}
	j, err := openJournal(ctx, l.options.Dir, l.options.DryRun)
	if err != nil {
		return nil, err
	}
	defer j.close()
	d := j.damage[s.key]
	var steps []step
	for _, c := range members {
		more, err := s.plan(ctx, f, c, &d)
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	if len(steps) == 0 {
		return nil, nil
	}
	// The journal comes first, so that a fault that was cut short can be healed too.
	j.damage[s.key] = d
	if err := j.save(); err != nil {
		return nil, err
	}
	return l.take(ctx, steps)
}

// Heal reverses every fault on the services, or on all test targets if none is named.
func (l *Lab) Heal(ctx context.Context, services ...string) ([]string, error) {
	subjects := l.subjects
	if len(services) > 0 {
		subjects = make([]subject, len(services))
		for i, service := range services {
			var err error
			if subjects[i], err = l.subject(service); err != nil {
				return nil, err
			}
		}
	}
	j, err := openJournal(ctx, l.options.Dir, l.options.DryRun)
	if err != nil {
		return nil, err
	}
	defer j.close()
	var taken []string
	var errs []error
	for _, s := range subjects {
		d, damaged := j.damage[s.key]
		if !damaged {
			continue
		}
		steps, err := s.cure(ctx, d)
		if err == nil {
			var more []string
			more, err = l.take(ctx, steps)
			taken = append(taken, more...)
		}
		if err == nil {
			delete(j.damage, s.key)
			err = j.save()
		}
		errs = append(errs, err)
	}
	return taken, errors.Join(errs...)
}

func (l *Lab) take(ctx context.Context, steps []step) ([]string, error) {
	var taken []string
	for _, s := range steps {
		if err := ctx.Err(); err != nil {
			return taken, err
		}
		if !l.options.DryRun {
			// An interrupt waits for the step, so that no container is left half replaced.
			if err := s.take(context.WithoutCancel(ctx)); err != nil {
				return taken, fmt.Errorf("%s: %w", s.text, err)
			}
		}
		taken = append(taken, s.text)
	}
	return taken, nil
}
