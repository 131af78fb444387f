package lifecycle

import (
	"context"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/verify"
)

const watchInterval = 3 * time.Minute

// watch looks for a relapse of a verified incident whose alerts have not resolved. A fault that
// comes back that soon keeps them firing, so no webhook would tell of it for hours.
func (e *Engine) watch(ctx context.Context, t store.Task) error {
	inc, firing, err := e.Store.WithSymptoms(ctx, t.Incident, true)
	if err != nil {
		return err
	}
	subject := e.subjectOf(inc, firing)
	if len(subject.Firing) == 0 || inc.Closure != nil {
		return e.finish(ctx, t, nothing)
	}
	look, cancel := context.WithTimeout(ctx, windowTimeout)
	defer cancel()
	cfg := e.Config.Verify
	window, _, unread := e.verifier.Look(look, inc.Verification, subject, subject.Now.Add(-cfg.Window-cfg.Delay))
	// A service that has died again shows as too little traffic, not as errors.
	relapsed := unread == nil && window.Light != verify.Green
	if relapsed {
		for i := range subject.Firing {
			subject.Firing[i].StartsAt = subject.Now
		}
		if _, err := e.Ingest(ctx, subject.Firing); err != nil {
			return err
		}
	}
	return e.finish(ctx, t, func(c *change) error {
		if relapsed {
			c.note(incident.WindowChecked, "The fault is back: %s.", window.Text)
		} else if c.now.Sub(c.ClosedAt) < incident.ResolveSlack {
			c.schedule(watchTask, c.now.Add(watchInterval))
		}
		return nil
	})
}
