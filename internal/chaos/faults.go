package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/agent99/agent99/internal/runbook/docker"
)

// cpuLimit is Quota microseconds of CPU time in every Period, or Nano billionths of a CPU. The
// engine does not let a container change from the one form to the other.
type cpuLimit struct {
	Quota  int64 `json:"quota,omitempty"`
	Period int64 `json:"period,omitempty"`
	Nano   int64 `json:"nano,omitempty"`
}

var (
	// The least that the kernel and the engine allow, in each form.
	starved     = cpuLimit{Quota: 1_000, Period: 1_000_000}
	starvedNano = cpuLimit{Nano: 10_000_000}
	// hogPen keeps a hog from slowing the rest of the host: a fifth of a CPU.
	hogPen = cpuLimit{Quota: 100_000, Period: 500_000}
)

// limitOf spells out the defaults, because an update takes zero for "no change".
func limitOf(c docker.Container) cpuLimit {
	if c.HostConfig.NanoCPUs > 0 {
		return cpuLimit{Nano: c.HostConfig.NanoCPUs}
	}
	return cpuLimit{Quota: cmp.Or(c.HostConfig.CPUQuota, -1), Period: cmp.Or(c.HostConfig.CPUPeriod, 100_000)}
}

func (l cpuLimit) String() string {
	switch {
	case l.Nano > 0:
		return fmt.Sprintf("%g CPUs", float64(l.Nano)/1e9)
	case l.Quota < 0:
		return "none"
	}
	return fmt.Sprintf("%d ms in every %d ms", l.Quota/1000, l.Period/1000)
}

// plan returns the steps that bring the fault to c, and notes in d how to reverse them.
func (s subject) plan(ctx context.Context, f Fault, c docker.Container, d *damage) ([]step, error) {
	switch {
	case f.Kind == BadDeploy:
		return s.badDeploy(ctx, f.Image, c, d)
	case f.Kind == Kill && !c.State.Running, f.Kind == StarveDB && c.State.Paused:
		return nil, nil
	}
	if err := mustRun(c); err != nil {
		return nil, err
	}
	switch f.Kind {
	case Kill:
		d.Stopped = true
		return []step{call("kill", c, s.API().ContainerKill, client.ContainerKillOptions{})}, nil
	case StarveDB:
		d.Stopped = true
		return []step{insist(call("pause", c, s.API().ContainerPause, client.ContainerPauseOptions{}))}, nil
	case Latency:
		d.CPU = cmp.Or(d.CPU, new(limitOf(c)))
		if limitOf(c).Nano > 0 {
			return s.limit(c, starvedNano), nil
		}
		return s.limit(c, starved), nil
	case CPUHog:
		var steps []step
		if limitOf(c).Quota < 0 {
			d.CPU, steps = cmp.Or(d.CPU, new(limitOf(c))), s.limit(c, hogPen)
		}
		d.Hogged = true
		if !s.hogged(ctx, c) {
			steps = append(steps, step{"start a busy loop in container " + docker.Name(c), func(ctx context.Context) error { return s.startHog(ctx, c) }})
		}
		return steps, nil
	}
	return nil, fmt.Errorf("there is no fault named %q", f.Kind)
}

func (s subject) badDeploy(ctx context.Context, image string, c docker.Container, d *damage) ([]step, error) {
	if image == "" {
		return nil, errors.New("a bad deploy needs the image to deploy; give --image")
	}
	bad, err := s.API().ImageInspect(ctx, image)
	switch {
	case err != nil:
		return nil, fmt.Errorf("find image %s on the host: %w", image, err)
	case bad.ID == c.Image:
		return nil, nil
	case c.HostConfig.AutoRemove:
		return nil, fmt.Errorf("container %s runs with --rm, so it could not be put back", docker.Name(c))
	case !slices.Contains(d.BadImages, c.Image):
		d.Image, d.ImageID = c.Config.Image, c.Image
	}
	d.BadImages = append(d.BadImages, bad.ID)
	return []step{s.deploy(c, image, bad.ID)}, nil
}

// cure returns the steps that reverse what is left of d. A runbook may have reversed some of it.
func (s subject) cure(ctx context.Context, d damage) ([]step, error) {
	members, err := s.Containers(ctx)
	if err != nil {
		return nil, err
	}
	var steps []step
	for _, c := range members {
		if d.CPU != nil {
			steps = append(steps, s.limit(c, *d.CPU)...)
		}
		if d.Stopped && c.State.Paused {
			steps = append(steps, call("unpause", c, s.API().ContainerUnpause, client.ContainerUnpauseOptions{}))
		}
		switch {
		case c.Image != d.ImageID && slices.Contains(d.BadImages, c.Image):
			steps = append(steps, s.deploy(c, d.Image, d.ImageID))
		case d.Hogged && s.hogged(ctx, c): // The engine has no call that ends one process.
			steps = append(steps, call("restart", c, s.API().ContainerRestart, client.ContainerRestartOptions{}))
		case !c.State.Running && (d.Stopped || d.ImageID != ""):
			steps = append(steps, call("start", c, s.API().ContainerStart, client.ContainerStartOptions{}))
		}
	}
	return steps, nil
}

func call[Options, Result any](verb string, c docker.Container, do func(context.Context, string, Options) (Result, error), options Options) step {
	return step{verb + " container " + docker.Name(c), func(ctx context.Context) error {
		_, err := do(ctx, c.ID, options)
		return err
	}}
}

// insist repeats a step that the engine fails. With cgroup v1 a freeze gives up when the container's
// processes get no CPU time at that moment, as on a busy host.
func insist(s step) step {
	return step{s.text, func(ctx context.Context) error {
		err := s.take(ctx)
		for tries := 1; tries < 30 && errdefs.IsInternal(err); tries++ {
			time.Sleep(300 * time.Millisecond)
			err = s.take(ctx)
		}
		return err
	}}
}

func (s subject) limit(c docker.Container, to cpuLimit) []step {
	if limitOf(c) == to {
		return nil
	}
	update := call("set the CPU limit of", c, s.API().ContainerUpdate,
		client.ContainerUpdateOptions{Resources: &container.Resources{CPUQuota: to.Quota, CPUPeriod: to.Period, NanoCPUs: to.Nano}})
	update.text += " to " + to.String()
	return []step{update}
}

func (s subject) deploy(c docker.Container, image, id string) step {
	return step{fmt.Sprintf("replace container %s with one that runs %s", docker.Name(c), image), func(ctx context.Context) error {
		return s.Replace(ctx, docker.Replacement{ID: c.ID, Name: docker.Name(c), Key: id, Image: image, ImageID: id, Unchecked: true})
	}}
}
