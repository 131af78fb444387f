package docker

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/agent99/agent99/internal/runbook"
)

// identity is the state that a plan assumes. It travels as JSON in the plan's Params.Identity.
type identity struct {
	Containers []pin `json:"containers"`
	// Image is the id of the image to roll back to.
	Image string `json:"image,omitempty"`
	// Added names the containers that scaling creates, which are numbered from FirstNumber.
	Added       []string `json:"added,omitempty"`
	FirstNumber int      `json:"first_number,omitempty"`
}

// pin is one container as it was when proposed.
type pin struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// StartedAt is empty for a container that is crash-looping, since it then moves by itself.
	StartedAt string `json:"started_at,omitempty"`
}

func identify(members []Container) identity {
	var id identity
	for _, c := range members {
		p := pin{ID: c.ID, Name: Name(c)}
		if !looping(c) {
			p.StartedAt = c.State.StartedAt
		}
		id.Containers = append(id.Containers, p)
	}
	return id
}

func (id identity) String() string {
	text, _ := json.Marshal(id) // Strings and integers always encode.
	return string(text)
}

func (t *Target) pinned(p runbook.Proposal) (identity, error) {
	var id identity
	if p.Target != t.config.Key() || json.Unmarshal([]byte(p.Params.Identity), &id) != nil || len(id.Containers) == 0 {
		return id, runbook.Changed("it was for %s, and the config now names %s", p.Target, t.config.Key())
	}
	return id, nil
}

// unchanged returns ErrChanged unless the target is as it was when p was proposed.
func (t *Target) unchanged(ctx context.Context, p runbook.Proposal, pinned identity) error {
	members, err := t.Containers(ctx)
	if err != nil {
		return err
	}
	// A request of an earlier try may have arrived since, and what it created is no one else's change.
	members = slices.DeleteFunc(members, func(c Container) bool { return c.Config.Labels[proposalLabel] == p.Hash })
	if !slices.EqualFunc(members, pinned.Containers, func(c Container, was pin) bool { return c.ID == was.ID }) {
		return runbook.Changed("the containers of %s were replaced, added or removed", t.config.name())
	}
	if p.Runbook == runbook.Scale {
		return t.limits.Allow(p.Params)
	}
	for i, c := range members {
		finding, err := t.restarted(ctx, c, pinned.Containers[i], p.ProposedAt)
		if err != nil {
			return err
		}
		if finding == runbook.Done {
			return runbook.Changed("someone has restarted %s", Name(c))
		}
	}
	return nil
}
