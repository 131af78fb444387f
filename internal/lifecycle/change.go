package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

// change is one transaction's work on one locked incident.
type change struct {
	*store.Record
	engine *Engine
	tx     *store.Tx
	now    time.Time
	due    map[store.TaskKind]time.Time
	// touched is set by any change that makes no event.
	touched bool
	// concluded asks for the postmortem and the episode to be written, or written again.
	concluded bool
	wasOpen   bool
	// also is a change to another incident, which the same transaction has saved.
	also *change
}

func (e *Engine) begin(tx *store.Tx, r *store.Record) *change {
	return &change{Record: r, engine: e, tx: tx, now: e.Clock.Now(), due: map[store.TaskKind]time.Time{}, wasOpen: r.ClosedAt.IsZero()}
}

func (c *change) note(kind incident.EventKind, format string, args ...any) {
	c.noteBy(incident.Actor{}, kind, format, args...)
}

func (c *change) noteBy(by incident.Actor, kind incident.EventKind, format string, args ...any) {
	c.Events = append(c.Events, incident.Event{At: c.now, Kind: kind, Actor: by.String(), Text: fmt.Sprintf(format, args...)})
}

func (c *change) schedule(kind store.TaskKind, at time.Time) {
	if earlier, ok := c.due[kind]; !ok || at.Before(earlier) {
		// Rows keep milliseconds. Rounding down would wake a task before its time.
		c.due[kind] = at.Add(time.Millisecond - 1).Truncate(time.Millisecond)
		if !at.After(c.now) {
			c.due[kind] = at.Truncate(time.Millisecond)
		}
	}
}

// announce tells the notifiers after wait, during which later changes are coalesced. The first card
// waits for the brief.
func (c *change) announce(wait time.Duration) {
	if c.Brief != nil || c.State.Ended() {
		for _, kind := range c.engine.announces {
			c.schedule(kind, c.now.Add(wait))
		}
	}
}

func (c *change) save(ctx context.Context) error {
	if c.concluded {
		if err := c.writeUp(ctx); err != nil {
			return err
		}
	}
	if c.touched || c.concluded || len(c.Events) > 0 {
		c.UpdatedAt = c.now
		if err := c.tx.Save(ctx, c.Record); err != nil {
			return err
		}
	}
	return c.tx.Schedule(ctx, c.Summary, c.due)
}

// committed tells this process what the transaction did.
func (c *change) committed(ctx context.Context) {
	for kind, at := range c.due {
		c.engine.lanes[kind].expect(at)
	}
	if c.also != nil {
		c.also.committed(ctx)
	}
	c.engine.report(ctx, c)
	c.engine.changed.send()
}

// update changes one incident in one transaction.
func (e *Engine) update(ctx context.Context, id incident.ID, fn func(*change) error) error {
	return e.transact(ctx, func(tx *store.Tx) (*store.Record, error) { return tx.LockIncident(ctx, id) }, fn)
}

// hold is an update by a task, which fails with store.ErrLeaseLost if another run has replaced it. First
// runs before the incident is locked. Again is when the task was asked for once more while it ran, if it was.
func (e *Engine) hold(ctx context.Context, t store.Task, first func(*store.Tx) error, fn func(c *change, again time.Time) error) error {
	var again time.Time
	return e.transact(ctx, func(tx *store.Tx) (r *store.Record, err error) {
		if err = first(tx); err == nil {
			r, again, err = tx.LockAndHold(ctx, t)
		}
		return r, err
	}, func(c *change) error { return fn(c, again) })
}

func (e *Engine) transact(ctx context.Context, lock func(*store.Tx) (*store.Record, error), fn func(*change) error) error {
	var c *change
	err := e.Store.Write(ctx, func(tx *store.Tx) error {
		r, err := lock(tx)
		if err != nil {
			return err
		}
		c = e.begin(tx, r)
		if err := fn(c); err != nil {
			return err
		}
		return c.save(ctx)
	})
	if err == nil {
		c.committed(ctx)
	}
	return err
}

// finish is the update that ends a task. Its result may have been costly or cannot be had again, so it
// outlasts a short outage of the database. A try whose commit was in doubt fails the next on its lease.
func (e *Engine) finish(ctx context.Context, t store.Task, fn func(*change) error) error {
	return e.finishAfter(ctx, t, nothing, fn)
}

// finishAfter is finish with something to do before the incident is locked.
func (e *Engine) finishAfter(ctx context.Context, t store.Task, first func(*store.Tx) error, fn func(*change) error) (err error) {
	for try := 0; ; try++ {
		err = e.hold(ctx, t, first, func(c *change, again time.Time) error {
			if err := c.tx.Finish(ctx, t); err != nil {
				return err
			}
			if !again.IsZero() {
				c.schedule(t.Kind, again)
			}
			return fn(c)
		})
		if err == nil || errors.Is(err, store.ErrLeaseLost) || errors.Is(err, incident.ErrConflict) || try == 30 || !sleep(ctx, time.Second) {
			return err
		}
	}
}

func nothing[T any](T) error { return nil }
