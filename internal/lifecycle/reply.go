package lifecycle

import (
	"context"
	"errors"

	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/store"
)

func replyTask(notifier string) store.TaskKind { return store.TaskKind("reply/" + notifier) }

func (e *Engine) addReplier(name string, r notify.Replier) {
	e.addLane(replyTask(name), 4, worker{handle: func(ctx context.Context, t store.Task) error { return e.reply(ctx, t, r) }})
}

// reply delivers the oldest answer that waits for t.
func (e *Engine) reply(ctx context.Context, t store.Task, r notify.Replier) error {
	f, found, err := e.Store.NextFollowUp(ctx, t.Incident, t.Kind)
	if err != nil {
		return err
	}
	if !found {
		return e.finish(ctx, t, nothing)
	}
	call, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	err = r.Reply(call, notify.Reply{Incident: t.Incident, Key: e.Key(t.Incident), Place: f.ReplyAt, Exchange: f.Exchange})
	if errors.Is(err, notify.ErrRefused) { // Trying again would hold up the answers behind it.
		e.Logger.WarnContext(ctx, "an answer could not be delivered; it is in the console", "incident", t.Incident, "kind", t.Kind, "error", err)
	} else if err != nil {
		return err
	}
	return e.finish(ctx, t, func(c *change) error { return c.passOn(ctx, f, "") })
}
