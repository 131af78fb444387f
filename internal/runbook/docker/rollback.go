package docker

import (
	"context"
	"fmt"
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/agent99/agent99/internal/runbook"
)

// The labels on containers that a runbook created.
const (
	proposalLabel = "agent99.proposal"
	// rollbackLabel holds the image's id, so that a tool which copies labels to the next deploy does not hide that deploy.
	rollbackLabel = "agent99.rolled-back-to"
)

func rolledBack(c Container) bool { return c.Config.Labels[rollbackLabel] == c.Image }

// replaceable returns ErrUnsupported if swapping the containers for copies would do harm.
func (e *engine) replaceable(ctx context.Context, members []Container) error {
	all, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true})
	if err != nil {
		return fmt.Errorf("list containers: %w", err)
	}
	for _, c := range members {
		switch {
		case rolledBack(c):
			return runbook.Unsupported("it was already rolled back, and the version before is the one that was taken away")
		case c.HostConfig.AutoRemove:
			return runbook.Unsupported("it runs with --rm, so it could not be put back if the rollback failed")
		case c.Image != members[0].Image:
			return runbook.Unsupported("its replicas run different images")
		case slices.ContainsFunc(all.Items, func(other container.Summary) bool {
			host := container.NetworkMode(other.HostConfig.NetworkMode).ConnectedContainer()
			return host == c.ID || host == Name(c)
		}):
			return runbook.Unsupported("another container uses the network of %s, and would lose it", Name(c))
		}
	}
	return nil
}

func (t *Target) planRollback(ctx context.Context, members []Container) (runbook.Plan, error) {
	if err := t.replaceable(ctx, members); err != nil {
		return runbook.Plan{}, err
	}
	c := members[0]
	log, err := t.history(ctx)
	if err != nil {
		return runbook.Plan{}, err
	}
	old, found, err := t.previous(ctx, log, c)
	switch {
	case err != nil:
		return runbook.Plan{}, err
	case !found:
		return runbook.Plan{}, runbook.Unsupported("the host has no image of %s older than the one that runs", repository(c.Config.Image))
	case old.id == "":
		return runbook.Plan{}, runbook.Unsupported("the previous image, %s, is no longer on the host", old.name)
	case old.id == c.Image:
		return runbook.Plan{}, runbook.Unsupported("the container before it ran the same image")
	}
	action := fmt.Sprintf("Roll back %s from image %s to %s", names(members), c.Config.Image, old.name)
	if old.inferred {
		action += " (the newest older image on the host; the engine has no record of what ran before)"
	}
	pinned := identify(members)
	pinned.Image = old.id
	return runbook.Plan{Action: action, Params: runbook.Params{Identity: pinned.String(), FromVersion: c.Config.Image, ToVersion: old.name}}, nil
}

func (t *Target) rollBack(ctx context.Context, p runbook.Proposal, pinned identity) error {
	for _, was := range pinned.Containers {
		r := Replacement{
			ID: was.ID, Name: was.Name, Key: p.Hash, Image: p.Params.ToVersion, ImageID: pinned.Image,
			Labels:    map[string]string{proposalLabel: p.Hash, rollbackLabel: pinned.Image},
			mayCreate: func() error { return t.untried(ctx, p, was) },
		}
		if err := t.Replace(ctx, r); err != nil {
			return err
		}
		if made, err := t.made(ctx, p, was.Name); err != nil {
			return err
		} else if !made {
			return runbook.Failed("someone else removed or replaced %s", was.Name)
		}
	}
	return nil
}

// made reports whether p created a container that has one of these names.
func (e *engine) made(ctx context.Context, p runbook.Proposal, names ...string) (bool, error) {
	for _, name := range names {
		c, found, err := e.inspect(ctx, name)
		if err != nil || found && c.Config.Labels[proposalLabel] == p.Hash {
			return err == nil, err
		}
	}
	return false, nil
}

func (t *Target) finishRollback(ctx context.Context, p runbook.Proposal, pinned identity) (runbook.Finding, error) {
	first := pinned.Containers[0]
	// In this order, since a rename that is under way turns the one into the other.
	begun, err := t.made(ctx, p, Replacement{Name: first.Name, Key: p.Hash}.draft(), first.Name)
	if err != nil {
		return runbook.CannotTell, err
	}
	if begun {
		return finished(t.rollBack(ctx, p, pinned))
	}
	if err := t.untried(ctx, p, first); err != nil {
		return runbook.CannotTell, err
	}
	return runbook.NotDone, nil
}

// untried tells apart the two reasons for a container to have no copy: none was made yet, or one
// failed and was removed after the container had been started again. The second is ErrFailed.
func (e *engine) untried(ctx context.Context, p runbook.Proposal, was pin) error {
	c, found, err := e.inspect(ctx, was.ID)
	if err != nil {
		return err
	}
	if !found {
		return runbook.Failed("someone else removed or replaced %s", was.Name)
	}
	// A crash loop soon hides the start from the container's own state.
	log, err := e.history(ctx)
	if err != nil {
		return err
	}
	draft := Replacement{Name: was.Name, Key: p.Hash}.draft()
	if c.RestartCount == 0 && c.State.StartedAt != was.StartedAt || slices.ContainsFunc(log, func(m events.Message) bool {
		return m.Actor.Attributes["name"] == draft && (m.Action == events.ActionDie || m.Action == events.ActionDestroy)
	}) {
		return runbook.Failed("%s was started again on its old image, as it is after a rollback that fails", was.Name)
	}
	return nil
}
