package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/store"
)

const (
	announceTimeout = time.Minute
	announcedAlerts = 20
	// coalesce is how long an update that nobody has to act on waits for more of its kind.
	coalesce = 3 * time.Second
	// brisk is that wait for one that a person is watching for. A quick runbook's start and end make one update.
	brisk = 500 * time.Millisecond
)

func (e *Engine) addNotifier(n notify.Notifier) {
	kind := store.TaskKind("announce/" + n.Name())
	e.announces = append(e.announces, kind)
	e.addLane(kind, 16, worker{handle: func(ctx context.Context, t store.Task) error { return e.announce(ctx, t, n) }})
}

// Link opens an incident in the console.
func (e *Engine) Link(id incident.ID) string {
	return strings.TrimRight(e.PublicURL, "/") + "/incidents/" + id.String()
}

func (e *Engine) announce(ctx context.Context, t store.Task, n notify.Notifier) error {
	heldAt := time.Now()
	inc, receipt, err := e.Store.ToAnnounce(ctx, t, announcedAlerts)
	if err != nil {
		return err
	}
	if !e.inTouchSince(heldAt) {
		return errOutOfTouch
	}
	call, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	next, failed := n.Announce(call, notify.Announcement{
		Incident: inc, Key: e.Key(inc.ID), Receipt: receipt, InDoubt: t.Interruptions > 0 || t.Failures > 0, Link: e.Link(inc.ID),
	})

	if next == receipt {
		next = ""
	}
	again, err := e.Store.Announced(ctx, t, next, failed == nil)
	for _, at := range again {
		e.lanes[t.Kind].expect(at)
	}
	return errors.Join(failed, err)
}

// OutboxDepth counts the announcements that are due and not yet delivered.
func (e *Engine) OutboxDepth(ctx context.Context) (int, error) {
	kinds := []string{}
	for _, kind := range e.announces {
		kinds = append(kinds, string(kind))
	}
	return e.Store.Depth(ctx, kinds, e.Clock.Now())
}

// Retry tries an incident's failing tasks now rather than at the end of their back-off.
func (e *Engine) Retry(ctx context.Context, id incident.ID, by incident.Actor) error {
	return e.update(ctx, id, func(c *change) error {
		kinds, err := c.tx.Hasten(ctx, id, c.now)
		if err == nil && len(kinds) == 0 {
			return fmt.Errorf("%w: %s has no failed task waiting", incident.ErrConflict, id)
		}
		for _, kind := range kinds {
			if e.lanes[kind] != nil {
				c.noteBy(by, incident.Retried, "%s asked for %s to be tried again.", by.Name, kind)
				c.schedule(kind, c.now)
			}
		}
		return err
	})
}
