package lifecycle

import (
	"context"
	"fmt"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

// lockIntake is taken before any incident's lock, by whoever may change several of one environment.
func lockIntake(ctx context.Context, tx *store.Tx, place string) error {
	return tx.Lock(ctx, "intake "+place)
}

// finishOrMerge ends an investigation. Alerts that arrived together had no brief to tie them, so if another
// incident's brief shows this one's services to be affected, and both blame the same cause, that one takes this.
func (e *Engine) finishOrMerge(ctx context.Context, t store.Task, inc *incident.Incident, result investigation) error {
	var ties []incident.Anchor
	place, window, lead := alert.Place(inc.Environment), e.Config.Grouping.Window, incident.LeadOf(&result.Brief)
	return e.finishAfter(ctx, t, func(tx *store.Tx) error {
		if !lead.Convincing() {
			return nil
		}
		if err := lockIntake(ctx, tx, place); err != nil {
			return err
		}
		return tx.AnchorsAhead(ctx, place, inc.AffectedBy(), inc.OpenedAt.Add(-window), inc.OpenedAt.Add(window), &ties)
	}, func(c *change) error {
		if !c.Mergeable() {
			return c.takeInvestigation(ctx, result)
		}
		for _, tie := range ties {
			if tie.Incident == c.ID {
				continue
			}
			r, err := c.tx.LockIncident(ctx, tie.Incident)
			if err != nil {
				return err
			}
			if r.Mergeable() && r.Lead.Same(lead) {
				c.noteCalls(result.Calls)
				return c.mergeInto(ctx, r, fmt.Sprintf("both briefs blame %s (%s)", lead.Service, lead.Cause.Label()))
			}
		}
		return c.takeInvestigation(ctx, result)
	})
}

func (c *change) mergeInto(ctx context.Context, r *store.Record, why string) error {
	into := &filing{change: c.engine.begin(c.tx, r)}
	if err := into.absorb(ctx, &filing{change: c}, why); err != nil {
		return err
	}
	c.also = into.change
	return into.close(ctx)
}
