package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

// movers names the task that takes an incident out of each state it can rest in.
var movers = map[incident.State]store.TaskKind{
	incident.Intake:           investigateTask,
	incident.AwaitingApproval: expireTask,
	incident.Remediate:        remediateTask,
	incident.Verify:           verifyTask,
}

// sweep gives work to any open incident that has none. A state and its task are committed together,
// so this finds something only after a fault or an edit by hand.
func (e *Engine) sweep(ctx context.Context) error {
	for state, kind := range movers {
		idle, err := e.Store.Idle(ctx, state, kind)
		if err != nil {
			return err
		}
		for _, id := range idle {
			err := e.update(ctx, id, func(c *change) error {
				still, err := c.tx.Idle(ctx, state, kind)
				if slices.Contains(still, id) {
					c.note(incident.Resumed, "Found in %s with no work under way, and resumed.", state)
					c.schedule(kind, c.now)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// prune applies the retention. Checkpoints are of use only until their task ends, but a day leaves
// room for a replica that was down overnight.
func (e *Engine) prune(ctx context.Context) error {
	now := e.Clock.Now()
	return errors.Join(
		e.Store.Prune(ctx, now.Add(-e.Config.Retention), now.Add(-e.Config.reach()-time.Hour)),
		e.workflows.prune(time.Now().Add(-min(24*time.Hour, e.Config.Retention))),
	)
}
