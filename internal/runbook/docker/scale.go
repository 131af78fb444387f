package docker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agent99/agent99/internal/runbook"
)

func (t *Target) planScale(members []Container) (runbook.Plan, error) {
	last := members[len(members)-1]
	if t.config.Container != "" {
		return runbook.Plan{}, runbook.Unsupported("only a Compose service has replicas")
	}
	if obstacle := singleton(last); obstacle != "" {
		return runbook.Plan{}, runbook.Unsupported("a second container cannot run, because the service %s", obstacle)
	}
	to, err := t.limits.Next(len(members))
	if err != nil {
		return runbook.Plan{}, err
	}
	var pinned identity
	for _, c := range members {
		pinned.Containers = append(pinned.Containers, pin{ID: c.ID, Name: Name(c)})
	}
	pinned.FirstNumber = number(last) + 1
	for i := range to - len(members) {
		pinned.Added = append(pinned.Added, strings.TrimSuffix(Name(last), strconv.Itoa(number(last)))+strconv.Itoa(pinned.FirstNumber+i))
	}
	return runbook.Plan{
		Action: fmt.Sprintf("Scale Compose service %s from %d to %d containers", t.config.name(), len(members), to),
		Params: runbook.Params{Identity: pinned.String(), FromReplicas: len(members), ToReplicas: to},
	}, nil
}

// singleton says what c has that only one container can have, if anything.
func singleton(c Container) string {
	if n := strconv.Itoa(number(c)); !strings.HasSuffix(c.Name, "-"+n) && !strings.HasSuffix(c.Name, "_"+n) {
		return "sets container_name"
	}
	if mode := c.HostConfig.NetworkMode; mode.IsHost() || mode.IsContainer() {
		return "shares the network of the host or of another container"
	}
	for _, bindings := range c.HostConfig.PortBindings {
		for _, b := range bindings {
			if port, _ := strconv.Atoi(b.HostPort); port != 0 { // Not a range, and not left to the engine.
				return "publishes host port " + b.HostPort
			}
		}
	}
	if c.NetworkSettings != nil {
		for _, n := range c.NetworkSettings.Networks {
			if n.IPAMConfig != nil && (n.IPAMConfig.IPv4Address.IsValid() || n.IPAMConfig.IPv6Address.IsValid()) {
				return "has a fixed IP address"
			}
		}
	}
	return ""
}

// scale adds copies that Compose takes for its own. Calling it again adds only those that are missing.
func (t *Target) scale(ctx context.Context, p runbook.Proposal, pinned identity) error {
	was := pinned.Containers[len(pinned.Containers)-1]
	model, found, err := t.inspect(ctx, was.ID)
	if err != nil {
		return err
	}
	if !found {
		return runbook.Failed("container %s was removed", was.Name)
	}
	for i, name := range pinned.Added {
		b, err := t.blueprint(ctx, model)
		if err != nil {
			return err
		}
		b.ownVolumes()
		b.config.Image = t.imageRef(ctx, b.config.Image, model.Image)
		b.config.Labels[numberLabel], b.config.Labels[proposalLabel] = strconv.Itoa(pinned.FirstNumber+i), p.Hash
		for _, endpoint := range b.networks {
			if own := slices.Index(endpoint.Aliases, was.Name); own >= 0 {
				endpoint.Aliases[own] = name
			}
		}
		if err := t.addReplica(ctx, name, b); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) addReplica(ctx context.Context, name string, b blueprint) error {
	c, err := e.create(ctx, name, b)
	switch {
	case err != nil:
		return err
	case c.Config.Labels[proposalLabel] != b.config.Labels[proposalLabel]:
		return runbook.Failed("another container has the name %s", name)
	case !when(c.State.StartedAt).IsZero():
		return nil
	}
	if err := e.join(ctx, c, b); err != nil {
		return err
	}
	return e.start(ctx, c)
}

func (t *Target) finishScale(ctx context.Context, p runbook.Proposal, pinned identity) (runbook.Finding, error) {
	begun, err := t.made(ctx, p, pinned.Added...)
	switch {
	case err != nil:
		return runbook.CannotTell, err
	case begun:
		return finished(t.scale(ctx, p, pinned))
	}
	return runbook.NotDone, nil
}
