package lifecycle

import (
	"context"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/postmortem"
)

const (
	postmortemAlerts = 100
	postmortemEvents = 5000
)

// end finishes Agent 99's own work on an incident. An outcome that leaves the fault in place escalates.
func (c *change) end(ctx context.Context, outcome incident.Outcome, why string) error {
	if c.State == incident.AwaitingApproval {
		if err := c.tx.Unschedule(ctx, c.ID, expireTask); err != nil {
			return err
		}
	}
	kind, path := incident.Ended, []incident.State{incident.Postmortem, incident.Memorize, incident.Done}
	c.Outcome, c.EndedAt, c.ClosedAt, c.Escalation, c.concluded = outcome, c.now, c.now, "", true
	switch outcome {
	case incident.Verified, incident.ClosedEarly, incident.Merged:
	case incident.SelfHealed:
		path = []incident.State{incident.Recovered}
	default:
		kind, path, c.Escalation = incident.HandedOver, []incident.State{incident.Escalated}, why
		why = "Escalated. " + why
		if c.Firing > 0 {
			c.ClosedAt = time.Time{}
		}
	}
	if err := c.Move(path...); err != nil {
		return err
	}
	c.note(kind, "%s", why)
	c.announce(0)
	return nil
}

// reopen undoes an escalation.
func (c *change) reopen() {
	c.Outcome, c.Escalation, c.EndedAt, c.Postmortem, c.concluded = "", "", time.Time{}, "", false
}

// writeUp writes the postmortem and the episode in the transaction that ends the incident, so that
// no ended incident is ever without them.
func (c *change) writeUp(ctx context.Context) error {
	if err := c.tx.AlertsAhead(ctx, c.ID, postmortemAlerts, &c.Alerts); err != nil {
		return err
	}
	events, err := c.tx.Events(ctx, c.ID, 0, postmortemEvents)
	if err != nil {
		return err
	}
	if c.Postmortem, err = postmortem.Write(&c.Incident, append(events, c.Events...)); err != nil {
		return err
	}
	return c.tx.SaveEpisode(ctx, c.engine.Memory.Episode(&c.Incident))
}
