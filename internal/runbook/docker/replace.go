package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/agent99/agent99/internal/runbook"
)

// A replacement must stay up for settle, and pass its health check, if it has one, within healthLimit.
const (
	settle      = 3 * time.Second
	healthLimit = 90 * time.Second
)

// Replacement swaps a container for a copy that runs another image.
type Replacement struct {
	// ID and Name are those of the container to replace.
	ID, Name string
	// Key sets this replacement apart from others of the same container.
	Key string
	// ImageID is the image to run. Image is its name, which is used only while it still means that id.
	Image, ImageID string
	// Labels are set on the copy.
	Labels map[string]string
	// Unchecked keeps the copy even if it does not stay up.
	Unchecked bool
	// mayCreate, if set, is asked when there is no copy yet.
	mayCreate func() error
}

// draft is the copy's name until the old container is gone.
func (r Replacement) draft() string { return r.Name + "-next-" + shortID(r.Key) }

// Replace creates the copy, stops the old container and starts the copy. If the copy stays up it
// takes the old one's place; if not, the old one is started again and the error is ErrFailed.
// Each step is read from the engine, so calling it again goes on from wherever it was cut short.
func (t *Target) Replace(ctx context.Context, r Replacement) error {
	old, found, err := t.inspect(ctx, r.ID)
	if err != nil {
		return err
	}
	if found {
		if err := t.takeOver(ctx, old, r); err != nil {
			return err
		}
		if err := t.remove(ctx, old); err != nil {
			return err
		}
	}
	next, found, err := t.inspect(ctx, r.draft())
	if err != nil || !found {
		return err
	}
	if when(next.State.StartedAt).IsZero() {
		return errors.Join(runbook.Failed("someone else removed %s", r.Name), t.remove(ctx, next))
	}
	_, err = t.api.ContainerRename(ctx, next.ID, client.ContainerRenameOptions{NewName: r.Name})
	if now, _, _ := t.inspect(ctx, next.ID); err != nil && Name(now) == r.Name {
		return nil // An earlier request for the same arrived first.
	}
	return outcome("rename "+r.draft(), err)
}

func (t *Target) takeOver(ctx context.Context, old Container, r Replacement) error {
	b, err := t.blueprint(ctx, old)
	if err != nil {
		return err
	}
	b.keepVolumes(old)
	b.config.Image = t.imageRef(ctx, r.Image, r.ImageID)
	if b.config.Labels[imageLabel] != "" {
		b.config.Labels[imageLabel] = r.ImageID
	}
	maps.Copy(b.config.Labels, r.Labels)
	next, found, err := t.inspect(ctx, r.draft())
	if err == nil && !found && r.mayCreate != nil {
		err = r.mayCreate()
	}
	if err == nil && !found {
		next, err = t.create(ctx, r.draft(), b)
	}
	if err != nil {
		return err
	}
	if when(next.State.StartedAt).IsZero() {
		err = t.switchOver(ctx, old, next, b)
	}
	if err == nil && !r.Unchecked {
		err = t.awaitSteady(ctx, next)
	}
	if errors.Is(err, runbook.ErrFailed) {
		return t.restore(ctx, old, next, err)
	}
	return err
}

// switchOver stops first, because the two would contend for ports and volumes.
func (e *engine) switchOver(ctx context.Context, old, next Container, b blueprint) error {
	if err := e.join(ctx, next, b); err != nil {
		return err
	}
	if err := e.stop(ctx, old); err != nil {
		return err
	}
	return e.start(ctx, next)
}

func (e *engine) awaitSteady(ctx context.Context, next Container) error {
	steady := false
	var since time.Time
	err := poll(ctx, healthLimit, func() (bool, error) {
		c, found, err := e.inspect(ctx, next.ID)
		switch {
		case err != nil:
			return false, err
		case !found:
			return false, runbook.Failed("the new container was removed")
		case !c.State.Running || c.State.Restarting || c.RestartCount > 0:
			return false, runbook.Failed("the new container did not stay up (exit code %d)", c.State.ExitCode)
		case c.State.Health != nil && c.State.Health.Status == container.Unhealthy:
			return false, runbook.Failed("the new container fails its health check")
		case since.IsZero():
			since = time.Now()
		}
		steady = time.Since(since) >= settle && (c.State.Health == nil || c.State.Health.Status != container.Starting)
		return steady, nil
	})
	if err == nil && !steady {
		return runbook.Failed("the new container was not healthy after %s", healthLimit)
	}
	return err
}

// restore puts the old container back and returns cause. The copy goes last: while it is there,
// a run that was cut short can still see that this attempt failed.
func (e *engine) restore(ctx context.Context, old, next Container, cause error) error {
	err := e.stop(ctx, next)
	if err == nil && old.State.Paused {
		_, _ = e.api.ContainerUnpause(ctx, old.ID, client.ContainerUnpauseOptions{}) // Fails if it was stopped since, as is usual.
	}
	if err == nil {
		err = e.start(ctx, old)
	}
	if err == nil {
		err = e.remove(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("put %s back after its replacement failed (%s): %w", Name(old), cause.Error(), err)
	}
	return fmt.Errorf("%w; %s runs its old image again", cause, Name(old))
}

func (e *engine) start(ctx context.Context, c Container) error {
	_, err := e.api.ContainerStart(ctx, c.ID, client.ContainerStartOptions{})
	return outcome("start "+Name(c), err)
}

func (e *engine) stop(ctx context.Context, c Container) error {
	_, err := e.api.ContainerStop(ctx, c.ID, client.ContainerStopOptions{Timeout: new(stopSeconds(c))})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return outcome("stop "+Name(c), err)
}

// remove keeps the container's volumes, and waits for a removal that is already under way.
func (e *engine) remove(ctx context.Context, c Container) error {
	var err error
	waited := poll(ctx, underWay, func() (bool, error) {
		_, err = e.api.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{Force: true})
		return !errdefs.IsConflict(err), nil
	})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return errors.Join(waited, outcome("remove "+Name(c), err))
}
