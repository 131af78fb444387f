package docker

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// blueprint is what it takes to create a container like another.
type blueprint struct {
	config   container.Config
	host     container.HostConfig
	networks map[string]*network.EndpointSettings
}

// blueprint copies what the operator set on c. It leaves out what came from c's image, so that
// another image brings its own entrypoint and environment, and what the engine made up for c alone.
func (e *engine) blueprint(ctx context.Context, c Container) (blueprint, error) {
	b := blueprint{config: *c.Config, host: *c.HostConfig, networks: map[string]*network.EndpointSettings{}}
	b.config.Labels = map[string]string{}
	maps.Copy(b.config.Labels, c.Config.Labels)
	img, err := e.api.ImageInspect(ctx, c.Image)
	if err != nil {
		return b, fmt.Errorf("inspect the image of %s: %w", Name(c), err)
	}
	if own := img.Config; own != nil {
		b.config.Env = slices.DeleteFunc(slices.Clone(b.config.Env), func(v string) bool { return slices.Contains(own.Env, v) })
		maps.DeleteFunc(b.config.Labels, func(k, v string) bool {
			was, ok := own.Labels[k]
			return ok && was == v && !strings.HasPrefix(k, "com.docker.compose.")
		})
		// An entrypoint of the operator's own turns off the image's command, which must then be kept.
		if slices.Equal(b.config.Entrypoint, own.Entrypoint) {
			b.config.Entrypoint = nil
			dropIfEqual(&b.config.Cmd, own.Cmd)
		}
		dropIfEqual(&b.config.User, own.User)
		dropIfEqual(&b.config.WorkingDir, own.WorkingDir)
		dropIfEqual(&b.config.StopSignal, own.StopSignal)
		dropIfEqual(&b.config.Healthcheck, own.Healthcheck)
	}
	mode := b.host.NetworkMode
	if b.config.Hostname == shortID(c.ID) || mode.IsContainer() {
		b.config.Hostname = ""
	}
	// The engine reports a link as "/db:/web/alias", and takes it as "db:alias".
	b.host.Links = slices.Clone(b.host.Links)
	for i, link := range b.host.Links {
		from, to, _ := strings.Cut(link, ":")
		b.host.Links[i] = strings.TrimPrefix(from, "/") + ":" + to[strings.LastIndex(to, "/")+1:]
	}
	if c.NetworkSettings != nil && !mode.IsHost() && !mode.IsNone() && !mode.IsContainer() {
		for name, was := range c.NetworkSettings.Networks {
			b.networks[name] = &network.EndpointSettings{
				IPAMConfig: was.IPAMConfig, Links: was.Links, DriverOpts: was.DriverOpts, GwPriority: was.GwPriority,
				Aliases: slices.DeleteFunc(slices.Clone(was.Aliases), func(alias string) bool { return alias == shortID(c.ID) }),
			}
		}
	}
	return b, nil
}

// imageRef prefers an image's name, which reads better in `docker ps`, unless the name has moved to another image.
func (e *engine) imageRef(ctx context.Context, name, id string) string {
	if named, err := e.api.ImageInspect(ctx, name); err == nil && named.ID == id {
		return name
	}
	return id
}

func dropIfEqual[T any](setting *T, ofImage T) {
	if reflect.DeepEqual(*setting, ofImage) {
		var unset T
		*setting = unset
	}
}

// keepVolumes mounts c's anonymous volumes by name, since a new container would get empty ones.
func (b *blueprint) keepVolumes(c Container) {
	b.host.Mounts = slices.Clone(b.host.Mounts)
	for _, m := range c.Mounts {
		bound := slices.ContainsFunc(b.host.Binds, func(bind string) bool { return strings.HasPrefix(bind, m.Name+":") })
		if m.Type != mount.TypeVolume || bound {
			continue
		}
		if i := slices.IndexFunc(b.host.Mounts, func(set mount.Mount) bool { return set.Target == m.Destination }); i >= 0 {
			b.host.Mounts[i].Source = m.Name
		} else {
			b.host.Mounts = append(b.host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: m.Name, Target: m.Destination, ReadOnly: !m.RW})
		}
	}
}

// ownVolumes gives a replica fresh anonymous volumes. A container that replaced another, by Compose or
// by a rollback, mounts its own by name, and two processes would otherwise write to one data folder.
func (b *blueprint) ownVolumes() {
	b.host.Mounts = slices.Clone(b.host.Mounts)
	for i, m := range b.host.Mounts {
		if m.Type == mount.TypeVolume && madeUpName.MatchString(m.Source) {
			b.host.Mounts[i].Source = ""
		}
	}
}

// madeUpName is how the engine names an anonymous volume. Before version 23 nothing else marks one.
var madeUpName = regexp.MustCompile(`^[0-9a-f]{64}$`)

// create returns the container of that name, creating it if there is none. The engine gives a name
// out once, so a request that arrives late or twice does nothing. It takes the name before it shows
// the container, and frees it if the creation fails, so an earlier request is waited out.
func (e *engine) create(ctx context.Context, name string, b blueprint) (Container, error) {
	options := client.ContainerCreateOptions{Name: name, Config: &b.config, HostConfig: &b.host}
	// Before API 1.44 a container is created on one network, and joins the others afterwards.
	first := b.host.NetworkMode.NetworkName()
	if endpoint := b.networks[first]; endpoint != nil {
		options.NetworkingConfig = &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{first: endpoint}}
	}
	var c Container
	found := false
	err := poll(ctx, underWay, func() (_ bool, err error) {
		if _, err = e.api.ContainerCreate(ctx, options); err != nil && !errdefs.IsConflict(err) {
			return false, outcome("create container "+name, err)
		}
		c, found, err = e.inspect(ctx, name)
		return found, err
	})
	if err == nil && !found {
		err = fmt.Errorf("container %s is still being created", name)
	}
	return c, err
}

// join connects c to those of b's networks that it is not on yet.
func (e *engine) join(ctx context.Context, c Container, b blueprint) error {
	for name, endpoint := range b.networks {
		if c.NetworkSettings != nil && c.NetworkSettings.Networks[name] != nil {
			continue
		}
		if _, err := e.api.NetworkConnect(ctx, name, client.NetworkConnectOptions{Container: c.ID, EndpointConfig: endpoint}); err != nil {
			return outcome("connect "+Name(c)+" to "+name, err)
		}
	}
	return nil
}
