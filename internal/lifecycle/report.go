package lifecycle

import (
	"context"
	"log/slog"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/selfmon"
)

func (e *Engine) traceOf(id incident.ID) selfmon.Incident {
	return selfmon.Incident{Key: e.Key(id), ID: id.String()}
}

// report logs and counts what a transaction committed.
func (e *Engine) report(ctx context.Context, c *change) {
	if len(c.Events) == 0 {
		return
	}
	trace := e.traceOf(c.ID)
	ctx = trace.Within(ctx)
	for _, event := range c.Events {
		level := slog.LevelInfo
		switch event.Kind {
		case incident.ToolCalled, incident.ModelCalled, incident.AlertJoined, incident.AlertResolved:
			level = slog.LevelDebug
		case incident.Briefed:
			selfmon.Briefed(ctx, c.BriefedAt.Sub(c.OpenedAt))
		case incident.RunStarted:
			selfmon.Remediated(ctx, string(c.Proposal.Runbook))
		case incident.Resumed:
			selfmon.Resumed(ctx)
		case incident.Ended, incident.HandedOver:
			if selfmon.Ended(ctx, string(c.Outcome)); c.Outcome == incident.Verified {
				selfmon.Verified(ctx, c.MTTR())
			}
		}
		e.Logger.Log(ctx, level, string(event.Kind), "incident", c.ID.String(), "text", event.Text)
	}
	if c.wasOpen && !c.ClosedAt.IsZero() {
		trace.Close(ctx, c.OpenedAt, c.ClosedAt, string(c.Outcome))
	}
}
