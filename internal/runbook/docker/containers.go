package docker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// The labels that Compose puts on its containers.
const (
	projectLabel = "com.docker.compose.project"
	serviceLabel = "com.docker.compose.service"
	numberLabel  = "com.docker.compose.container-number"
	oneOffLabel  = "com.docker.compose.oneoff"
	imageLabel   = "com.docker.compose.image"
)

// Container is what the engine knows of a container.
type Container = container.InspectResponse

// Containers returns the target's containers, running or not, in Compose's order.
func (t *Target) Containers(ctx context.Context) ([]Container, error) {
	refs := []string{t.config.Container}
	if t.config.Container == "" {
		list, err := t.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label",
			projectLabel+"="+t.config.Compose.Project, serviceLabel+"="+t.config.Compose.Service, oneOffLabel+"=False")})
		if err != nil {
			return nil, fmt.Errorf("list the containers of %s: %w", t.config.name(), err)
		}
		refs = nil
		for _, c := range list.Items {
			refs = append(refs, c.ID)
		}
	}
	var members []Container
	for _, ref := range refs {
		c, found, err := t.inspect(ctx, ref)
		if err != nil {
			return nil, err
		}
		if found {
			members = append(members, c)
		}
	}
	slices.SortFunc(members, func(a, b Container) int { return cmp.Or(number(a)-number(b), cmp.Compare(a.Created, b.Created)) })
	return members, nil
}

// inspect finds a container by its whole name or id. The engine alone would also take a name such
// as "db" for the start of some other container's id.
func (e *engine) inspect(ctx context.Context, ref string) (c Container, found bool, err error) {
	result, err := e.api.ContainerInspect(ctx, ref, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return c, false, nil
	}
	if err != nil {
		return c, false, fmt.Errorf("inspect container %s: %w", ref, err)
	}
	c = result.Container
	return c, (c.ID == ref || Name(c) == ref) && c.State != nil && c.Config != nil && c.HostConfig != nil, nil
}

// Name is the container's name, without the slash that the engine puts before it.
func Name(c Container) string { return strings.TrimPrefix(c.Name, "/") }

func names(members []Container) string {
	var all []string
	for _, c := range members {
		all = append(all, Name(c))
	}
	if len(all) == 1 {
		return "container " + all[0]
	}
	return "containers " + strings.Join(all, ", ")
}

func number(c Container) int {
	n, _ := strconv.Atoi(c.Config.Labels[numberLabel]) // Zero outside Compose.
	return n
}

// when reads one of the engine's times, which is zero for what has not happened.
func when(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}

func shortID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(12, len(id))]
}

// stopSeconds is how long a container gets to end by itself. One that asks for ever gets five minutes.
func stopSeconds(c Container) int {
	switch own := c.Config.StopTimeout; {
	case own == nil:
		return 10
	case *own < 0:
		return 300
	default:
		return *own
	}
}

// underWay is how long to wait for a request that the engine goes on with after its caller has died.
const underWay = 30 * time.Second

// poll calls done until it reports true or fails, or until the time is up.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(limit); ; {
		last := time.Now().After(deadline)
		if ok, err := done(); ok || err != nil || last {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}
