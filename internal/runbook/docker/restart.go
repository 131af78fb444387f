package docker

import (
	"context"
	"slices"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/agent99/agent99/internal/runbook"
)

// restartMargin is what the engine may need, beyond the stop timeout, to kill a container and start it.
const restartMargin = 5 * time.Second

func planRestart(members []Container) runbook.Plan {
	action := "Restart " + names(members)
	if len(members) > 1 {
		action += ", one at a time"
	}
	return runbook.Plan{Action: action, Params: runbook.Params{Identity: identify(members).String()}}
}

// restart also starts a container that has exited, and thaws one that is paused.
func (e *engine) restart(ctx context.Context, pins []pin) error {
	for _, was := range pins {
		c, found, err := e.inspect(ctx, was.ID)
		if err != nil {
			return err
		}
		if !found {
			return runbook.Failed("container %s was removed", was.Name)
		}
		if _, err := e.api.ContainerRestart(ctx, c.ID, client.ContainerRestartOptions{Timeout: new(stopSeconds(c))}); err != nil {
			return outcome("restart "+was.Name, err)
		}
	}
	return nil
}

// restarted says whether anyone, as opposed to its restart policy, has restarted c since it was pinned.
func (e *engine) restarted(ctx context.Context, c Container, was pin, since time.Time) (runbook.Finding, error) {
	switch {
	case c.State.StartedAt == was.StartedAt:
		return runbook.NotDone, nil
	case c.RestartCount == 0: // The policy counts its restarts, and a request sets the count back to zero.
		return runbook.Done, nil
	}
	// The policy has acted last, so only the event log can say whether a request came before.
	log, err := e.history(ctx)
	switch {
	case err != nil:
		return runbook.CannotTell, err
	case slices.ContainsFunc(log, func(m events.Message) bool {
		return m.Actor.ID == c.ID && m.Action == events.ActionRestart && !at(m).Before(since)
	}):
		return runbook.Done, nil
	case log.reaches(since):
		return runbook.NotDone, nil
	}
	return runbook.CannotTell, nil
}

// finishRestart finds how far the restarts got, and does the rest once any has happened.
func (t *Target) finishRestart(ctx context.Context, p runbook.Proposal, pinned identity) (runbook.Finding, error) {
	for i, was := range pinned.Containers {
		finding, err := t.awaitRestart(ctx, was, p.ProposedAt)
		switch {
		case err != nil:
			return runbook.CannotTell, err
		case finding == runbook.NotDone && i > 0:
			return finished(t.restart(ctx, pinned.Containers[i:]))
		case finding != runbook.Done:
			return finding, nil
		}
	}
	return runbook.Done, nil
}

// awaitRestart waits out the stop timeout, because the engine goes on with a restart after its
// caller has died and shows nothing of it until the container has ended.
func (e *engine) awaitRestart(ctx context.Context, was pin, since time.Time) (runbook.Finding, error) {
	c, found, err := e.inspect(ctx, was.ID)
	if err != nil || !found {
		return runbook.CannotTell, err
	}
	finding := runbook.CannotTell
	err = poll(ctx, time.Duration(stopSeconds(c))*time.Second+restartMargin, func() (bool, error) {
		if c, found, err = e.inspect(ctx, was.ID); err != nil || !found {
			finding = runbook.CannotTell
			return true, err
		}
		finding, err = e.restarted(ctx, c, was, since)
		return finding == runbook.Done, err
	})
	return finding, err
}
