package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	baseReplicas = 2
	// takesEffect is how long new instances need before they serve.
	takesEffect = 20 * time.Second
)

// healed reports whether the right runbook has taken effect on the right service. Scaling needs no
// such rule, as it adds capacity to the model.
func (w *World) healed(at time.Duration, actions []Action) bool {
	return w.truth.Fix != runbook.Scale && slices.ContainsFunc(actions, func(a Action) bool {
		return a.is(w.truth.Fix, w.culprit) && a.At.Sub(w.origin)+takesEffect <= at && !a.At.Before(w.truth.Onset)
	})
}

// replicasOf is how many replicas of s serve at a time.
func replicasOf(s int, actions []Action, at time.Time) int {
	replicas := baseReplicas
	for _, a := range actions {
		if a.is(runbook.Scale, s) && !a.At.Add(takesEffect).After(at) {
			replicas = a.Params.ToReplicas
		}
	}
	return replicas
}

// version names a release of s: the latest when back is 0, the one before when it is 1.
func (w *World) version(s, back int) string { return fmt.Sprintf("v1.%d.0", w.release[s]-back) }

// Bindings implements runbook.Inventory, as the shop's operator would have configured it: each
// workload may be touched for itself and its callers, and the batch job for anyone.
func (w *World) Bindings(env telemetry.Environment) []runbook.Binding {
	if env != w.spec.Environment {
		return nil
	}
	var bindings []runbook.Binding
	for s, svc := range services {
		b := runbook.Binding{Service: svc.name, For: names(callersOf(s)), Target: target{w, s}}
		if svc.role == batch {
			b.For = []string{"*"}
		}
		if svc.role != external {
			bindings = append(bindings, b)
		}
	}
	return bindings
}

// target is one of the shop's workloads.
type target struct {
	w       *World
	service int
}

// Observe implements runbook.Target. Changes reach the product through the source.
func (t target) Observe(context.Context, telemetry.Range) (runbook.Observation, error) {
	w, svc := t.w, services[t.service]
	seen := telemetry.Workload{
		Condition: telemetry.Running, Host: svc.host,
		Origin: telemetry.Origin{Query: "state of workload " + svc.name},
	}
	if svc.role == batch {
		seen.Host = w.batchHost
	}
	now, actions := w.tickAt(w.clock.Now()), w.Actions()
	restarts := 0.0
	var f frame
	for f.tick = now - int(2*time.Minute/step); f.tick <= now; f.tick++ {
		w.setConditions(&f, actions, &noise{})
		restarts += f.of[t.service].restarts
	}
	switch {
	case restarts > 0:
		seen.Condition, seen.Detail = telemetry.CrashLooping, "last exit code 139"
	case f.of[t.service].presence == exited:
		seen.Condition, seen.Since, seen.Detail = telemetry.Exited, w.truth.Onset, "exit code 1"
	}
	return runbook.Observation{Workloads: []telemetry.Workload{seen}}, nil
}

// state returns the version and the number of replicas that the workload is set to.
func (t target) state() (version string, replicas int) {
	actions := t.w.Actions()
	version = t.w.version(t.service, 0)
	for _, a := range actions {
		if a.is(runbook.Rollback, t.service) {
			version = a.Params.ToVersion
		}
	}
	return version, replicasOf(t.service, actions, t.w.clock.Now().Add(takesEffect))
}

// Plan implements runbook.Target.
func (t target) Plan(_ context.Context, id runbook.ID) (runbook.Plan, error) {
	svc := services[t.service]
	version, replicas := t.state()
	plan := runbook.Plan{
		Target: "sim/" + t.w.spec.Environment.String() + "/" + svc.name,
		Params: runbook.Params{Identity: fmt.Sprintf("%s x%d", version, replicas)},
	}
	previous := t.w.version(t.service, 1)
	switch {
	case id == runbook.Restart:
		plan.Action = fmt.Sprintf("Restart %s (%s, %d replicas)", svc.name, version, replicas)
	case id == runbook.Rollback && svc.role != store && version != previous:
		plan.Params.FromVersion, plan.Params.ToVersion = version, previous
		plan.Action = fmt.Sprintf("Roll %s back from %s to %s", svc.name, version, previous)
	case id == runbook.Scale && svc.role == app:
		plan.Params.FromReplicas, plan.Params.ToReplicas = replicas, 2*replicas
		plan.Action = fmt.Sprintf("Scale %s from %d to %d replicas", svc.name, replicas, 2*replicas)
	default:
		return runbook.Plan{}, fmt.Errorf("%w: %s on %s", runbook.ErrUnsupported, id, svc.name)
	}
	return plan, nil
}

// Run implements runbook.Target. It does not protect the product from itself: a restart that is asked
// for twice happens twice, and a run that is refused is recorded too.
func (t target) Run(ctx context.Context, p runbook.Proposal, begin func(context.Context) error) error {
	action := Action{Runbook: p.Runbook, Service: services[t.service].name, Params: p.Params, Proposal: p.Hash}
	if plan, err := t.Plan(ctx, p.Runbook); err != nil || plan.Params != p.Params {
		action.Refused = true
		if err := t.w.record(action); err != nil {
			return err
		}
		return fmt.Errorf("%w: %s is no longer %s", runbook.ErrChanged, action.Service, p.Params.Identity)
	}
	if err := begin(ctx); err != nil {
		return err
	}
	return t.w.record(action)
}

// Happened implements runbook.Target from what a platform would show: start times, version and replicas.
func (t target) Happened(_ context.Context, p runbook.Proposal) (runbook.Finding, error) {
	version, replicas := t.state()
	restarted := slices.ContainsFunc(t.w.Actions(), func(a Action) bool {
		return a.is(runbook.Restart, t.service) && !a.At.Before(p.ProposedAt)
	})
	if p.Runbook == runbook.Restart && restarted || version == p.Params.ToVersion || replicas == p.Params.ToReplicas {
		return runbook.Done, nil
	}
	return runbook.NotDone, nil
}
