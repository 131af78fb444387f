package lifecycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
)

// Commands have a task of their own, so that ruling a hypothesis out never waits for a model.
const (
	askTask     store.TaskKind = "ask"
	commandTask store.TaskKind = "ask/command"
)

// maxWaiting bounds an incident's queue for each of the two, since a question outlasts its asker.
const maxWaiting = 32

// Ask commits a follow-up and waits for its answer, which it passes to stream, if that is not nil, as
// it is written. The answer is finished and stored even if ctx ends or the process dies. A change of
// confidence revises the brief and can replace the proposal, but nothing is ever approved or run.
func (e *Engine) Ask(ctx context.Context, id incident.ID, q incident.Question, stream func(string)) (incident.Exchange, error) {
	identity, err := e.accept(ctx, id, q, notify.Address{})
	if err != nil {
		return incident.Exchange{}, err
	}
	return e.await(ctx, id, identity, stream)
}

// Submit commits a follow-up like Ask, and leaves it to the outbox to deliver the answer.
func (e *Engine) Submit(ctx context.Context, id incident.ID, q incident.Question, to notify.Address) error {
	_, err := e.accept(ctx, id, q, to)
	return err
}

// accept queues a question that makes sense, unless its key is known, and returns its identity.
func (e *Engine) accept(ctx context.Context, id incident.ID, q incident.Question, to notify.Address) (string, error) {
	q.Text = secret.Mask(q.Text)
	f := store.FollowUp{Identity: cmp.Or(q.Key, rand.Text()), ReplyBy: to.Notifier, ReplyAt: to.Place}
	return f.Identity, e.update(ctx, id, func(c *change) error {
		_, known, err := c.tx.FollowUp(ctx, id, f.Identity)
		if err != nil || known {
			return err
		}
		if c.MergedInto != 0 {
			return fmt.Errorf("%w: %s was merged into %s; ask there", incident.ErrConflict, id, c.MergedInto)
		}
		if f.Question, err = reason.Admit(q, &c.Incident); err != nil {
			return err
		}
		f.At, f.Task = c.now, askTask
		if f.Question.Kind != incident.FreeForm {
			f.Task, f.Brief, f.Briefs = commandTask, c.Brief, c.Briefs
		}
		waiting, err := c.tx.CountFollowUps(ctx, id, f.Task)
		if err != nil {
			return err
		}
		if waiting >= maxWaiting {
			return fmt.Errorf("%w: %s has %d questions waiting; ask again when they are answered", incident.ErrConflict, id, waiting)
		}
		c.schedule(f.Task, c.now)
		return c.tx.AddFollowUp(ctx, id, f)
	})
}

// await follows a question's row, so it does not matter which replica answers.
func (e *Engine) await(ctx context.Context, id incident.ID, identity string, stream func(string)) (incident.Exchange, error) {
	var sent string
	send := func(text string) {
		// A call that is made again may be worded otherwise. The stored answer is then the one that counts.
		if more, continues := strings.CutPrefix(text, sent); continues && more != "" && stream != nil {
			sent = text
			stream(more)
		}
	}
	for {
		written := e.written.next()
		// The answer outlasts an outage of the database, so the wait does too.
		if f, found, _ := e.Store.FollowUp(ctx, id, identity); found && f.Answered {
			send(f.Answer)
			return f.Exchange, nil
		} else if found {
			send(f.Draft)
		}
		select {
		case <-ctx.Done():
			return incident.Exchange{}, ctx.Err()
		case <-e.work.Done():
			return incident.Exchange{}, fmt.Errorf("the server is stopping; the question is kept, and its answer will be among the follow-ups of %s", id)
		case <-written:
		case <-time.After(2 * draftInterval):
		}
	}
}
