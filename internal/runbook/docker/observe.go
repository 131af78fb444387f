package docker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

// A container counts as crash-looping until it has stayed up this long after a restart by its policy.
const loopWindow = 2 * time.Minute

func looping(c Container) bool {
	return c.State.Restarting || c.State.Running && c.RestartCount > 1 && time.Since(when(c.State.StartedAt)) < loopWindow
}

// Observe implements runbook.Target. Of several replicas it reports the first that is unwell.
func (t *Target) Observe(ctx context.Context, r telemetry.Range) (runbook.Observation, error) {
	members, err := t.Containers(ctx)
	if err != nil {
		return runbook.Observation{}, err
	}
	if len(members) == 0 {
		return runbook.Observation{}, t.errMissing()
	}
	shown := members[max(0, slices.IndexFunc(members, func(c Container) bool { return workload(c).Condition != telemetry.Running }))]
	w := workload(shown)
	if len(members) > 1 {
		w.Detail += fmt.Sprintf(" (one of %d replicas)", len(members))
	}
	w.Host = t.host(ctx)
	changes, err := t.changes(ctx, members[0], r)
	return runbook.Observation{Workloads: []telemetry.Workload{w}, Changes: changes}, err
}

func workload(c Container) telemetry.Workload {
	w := telemetry.Workload{Origin: origin(c), Since: when(c.State.FinishedAt)}
	switch {
	case c.State.Status == container.StatePaused: // Running is true as well.
		w.Condition, w.Since, w.Detail = telemetry.Paused, time.Time{}, "is paused"
	case c.State.OOMKilled && (!c.State.Running || c.State.Restarting):
		w.Condition, w.Detail = telemetry.OOMKilled, "was killed for using too much memory"
	case looping(c):
		w.Condition, w.Since, w.Detail = telemetry.CrashLooping, time.Time{}, fmt.Sprintf("was restarted %d times by its restart policy", c.RestartCount)
	case !c.State.Running:
		w.Condition, w.Detail = telemetry.Exited, fmt.Sprintf("is %s, with exit code %d", c.State.Status, c.State.ExitCode)
	case c.State.Health != nil && c.State.Health.Status == container.Unhealthy:
		w.Condition, w.Since, w.Detail = telemetry.Running, when(c.State.StartedAt), "is running and fails its health check"
	default:
		w.Condition, w.Since, w.Detail = telemetry.Running, when(c.State.StartedAt), "is running"
	}
	w.Detail = "container " + Name(c) + " " + w.Detail
	return w
}

func origin(c Container) telemetry.Origin {
	return telemetry.Origin{Query: "docker inspect " + Name(c)}
}

// changes reports c if it replaced another container during r. A first start and our own rollback are not changes.
func (t *Target) changes(ctx context.Context, c Container, r telemetry.Range) ([]telemetry.Change, error) {
	created := when(c.Created)
	if created.Before(r.From) || created.After(r.To) || rolledBack(c) {
		return nil, nil
	}
	log, err := t.history(ctx)
	if err != nil {
		return nil, err
	}
	_, replaced := log.predecessor(c)
	if !replaced && log.reaches(created) {
		return nil, nil
	}
	old, found, err := t.previous(ctx, log, c)
	if err != nil || !found && !replaced {
		return nil, err
	}
	change := telemetry.Change{Time: created, Kind: telemetry.Deploy, Origin: origin(c)}
	switch {
	case !found || old.inferred:
		change.Description = fmt.Sprintf("container %s was created anew from image %s", Name(c), c.Config.Image)
	case old.id == c.Image:
		change.Kind, change.Description = telemetry.ConfigChange, fmt.Sprintf("container %s was created anew from the same image", Name(c))
	default:
		change.Description = fmt.Sprintf("image changed from %s to %s", old.name, c.Config.Image)
	}
	return []telemetry.Change{change}, nil
}
