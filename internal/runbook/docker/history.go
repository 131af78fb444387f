package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// history is the engine's event log, oldest first. It holds the last 256 events since the engine started.
type history []events.Message

func (e *engine) history(ctx context.Context) (history, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// No filter, since the oldest event of any kind shows how far back the log reaches.
	stream := e.api.Events(ctx, client.EventsListOptions{Since: "1", Until: time.Now().Format(time.RFC3339Nano)})
	var log history
	for {
		select {
		case m := <-stream.Messages:
			log = append(log, m)
		case err := <-stream.Err:
			if errors.Is(err, io.EOF) {
				return log, nil
			}
			return nil, fmt.Errorf("read the engine's events: %w", err)
		}
	}
}

func at(m events.Message) time.Time { return time.Unix(0, m.TimeNano) }

// reaches reports whether the log holds every event since t.
func (h history) reaches(t time.Time) bool { return len(h) > 0 && at(h[0]).Before(t) }

// predecessor returns the container that c replaced. That container is usually
// gone, but its events carry its labels and the name of its image.
func (h history) predecessor(c Container) (events.Actor, bool) {
	later := map[string]bool{c.ID: true}
	for _, m := range h {
		if m.Action == events.ActionCreate && at(m).After(when(c.Created)) {
			later[m.Actor.ID] = true
		}
	}
	for _, m := range slices.Backward(h) {
		if m.Type == events.ContainerEventType && !later[m.Actor.ID] && samePlace(c, m.Actor.Attributes) {
			return m.Actor, true
		}
	}
	return events.Actor{}, false
}

func samePlace(c Container, other map[string]string) bool {
	if other["name"] == Name(c) || other["oldName"] == c.Name {
		return true
	}
	return c.Config.Labels[projectLabel] != "" && !slices.ContainsFunc([]string{projectLabel, serviceLabel, numberLabel, oneOffLabel},
		func(label string) bool { return other[label] != c.Config.Labels[label] })
}

// retagged reports whether the name of a container's image was tagged or pulled after the container
// was created, so that it may now mean an image that the container never ran.
func (h history) retagged(c events.Actor) bool {
	name := c.Attributes["image"]
	for _, m := range slices.Backward(h) {
		switch {
		case m.Action == events.ActionCreate && m.Actor.ID == c.ID:
			return false
		case m.Action == events.ActionTag && sameTag(m.Actor.Attributes["name"], name), m.Action == events.ActionPull && sameTag(m.Actor.ID, name):
			return true
		}
	}
	return false
}

func sameTag(a, b string) bool {
	short := func(ref string) string { return strings.TrimSuffix(familiar(ref), ":latest") }
	return short(a) == short(b)
}

// version is an image that a container ran before.
type version struct {
	// id is empty when the image is no longer on the host.
	id, name string
	// inferred is set when the engine has no record that the container ran it.
	inferred bool
}

// previous finds the image that ran before c's. Where the log cannot say, as with a tag that was
// moved, it is the newest older image of the same repository.
func (e *engine) previous(ctx context.Context, log history, c Container) (v version, found bool, err error) {
	if before, ok := log.predecessor(c); ok {
		ref := before.Attributes[imageLabel]
		if ref == "" && before.Attributes["image"] != c.Config.Image && !log.retagged(before) {
			ref = before.Attributes["image"]
		}
		if ref != "" {
			old, err := e.api.ImageInspect(ctx, ref)
			if err != nil && !errdefs.IsNotFound(err) {
				return v, false, fmt.Errorf("inspect image %s: %w", ref, err)
			}
			v = version{id: old.ID, name: before.Attributes["image"]}
			if err == nil && !slices.Contains(old.RepoTags, v.name) {
				v.name = imageName(old.ID, old.RepoTags)
			}
			return v, true, nil
		}
	}
	return e.olderImage(ctx, c)
}

func (e *engine) olderImage(ctx context.Context, c Container) (v version, found bool, err error) {
	list, err := e.api.ImageList(ctx, client.ImageListOptions{})
	if err != nil {
		return v, false, fmt.Errorf("list images: %w", err)
	}
	current := slices.IndexFunc(list.Items, func(i image.Summary) bool { return i.ID == c.Image })
	if current < 0 {
		return v, false, nil
	}
	var best image.Summary
	for _, i := range list.Items {
		// An image that lost its tag to a newer pull keeps its repository in its digest.
		related := slices.ContainsFunc(slices.Concat(i.RepoTags, i.RepoDigests), func(ref string) bool { return repository(ref) == repository(c.Config.Image) })
		if related && i.Created < list.Items[current].Created && i.Created > best.Created {
			best = i
		}
	}
	return version{id: best.ID, name: imageName(best.ID, best.RepoTags), inferred: true}, best.ID != "", nil
}

func imageName(id string, tags []string) string {
	if len(tags) > 0 && tags[0] != "<none>:<none>" {
		return slices.Min(tags)
	}
	return shortID(id)
}

// repository is an image's name without its tag or digest, as the engine lists it.
func repository(ref string) string {
	ref, _, _ = strings.Cut(ref, "@")
	if colon := strings.LastIndex(ref, ":"); colon > strings.LastIndex(ref, "/") {
		ref = ref[:colon]
	}
	return familiar(ref)
}

func familiar(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "docker.io/"), "library/")
}
