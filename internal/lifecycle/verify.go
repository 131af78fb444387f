package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/verify"
)

const (
	windowTimeout = 30 * time.Second
	// catchUpFor is how long overdue windows are read before the progress is committed and others get a turn.
	catchUpFor = 250 * time.Millisecond
	// alertLag is how long before its first alert a fault is taken to have begun when no onset was found.
	alertLag = 5 * time.Minute
)

func (c *change) startVerification(ctx context.Context) error {
	onset := c.Brief.Onset
	if onset.IsZero() {
		first, err := c.tx.Alerts(ctx, c.ID, 1)
		if err != nil {
			return err
		}
		onset = first[0].StartsAt.Add(-alertLag)
	}
	progress := c.engine.verifier.Start(onset, c.Remediation.StartedAt, c.Remediation.FinishedAt)
	if c.RecurrenceOf != 0 {
		// The minutes before a recurrence may hold the outage before it.
		earlier, err := c.tx.Incident(ctx, c.RecurrenceOf, 0)
		if err != nil {
			return err
		}
		if earlier.Verification != nil && earlier.EndedAt.After(progress.Before.From) {
			progress.Before = earlier.Verification.Before
		}
	}
	c.Verification = &progress
	c.schedule(verifyTask, progress.Next)
	c.announce(brisk)
	return c.Move(incident.Verify)
}

func (e *Engine) subjectOf(inc *incident.Incident, firing []alert.Alert) verify.Subject {
	s := verify.Subject{Environment: inc.Environment, Services: inc.Services, Firing: firing, Now: e.Clock.Now()}
	if !slices.Contains(inc.Services, inc.Proposal.Service) {
		s.Services = append([]string{inc.Proposal.Service}, inc.Services...)
	}
	return s
}

// verify judges the windows that have come due.
func (e *Engine) verify(ctx context.Context, t store.Task) error {
	inc, firing, err := e.Store.WithSymptoms(ctx, t.Incident, true)
	if err != nil {
		return err
	}
	if inc.State != incident.Verify {
		return e.finish(ctx, t, nothing)
	}
	subject := e.subjectOf(inc, firing)
	progress, result := *inc.Verification, verify.Pending
	var windows []verify.Window
	for start := time.Now(); result == verify.Pending && !progress.Next.After(e.Clock.Now()) && time.Since(start) < catchUpFor; {
		check, cancel := context.WithTimeout(ctx, windowTimeout)
		progress, result, err = e.verifier.Check(check, progress, subject)
		if cancel(); err != nil && t.Failures < patientFailures {
			return err
		}
		windows = append(windows, progress.Windows[len(progress.Windows)-1])
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return e.finish(ctx, t, func(c *change) error {
		if c.State != incident.Verify {
			return nil
		}
		if c.AlertCount != inc.AlertCount && result == verify.Recovered { // An alert joined that has not been considered.
			c.schedule(verifyTask, c.now)
			return nil
		}
		return c.takeWindows(ctx, progress, result, windows)
	})
}

func (c *change) takeWindows(ctx context.Context, progress verify.Progress, result verify.Result, windows []verify.Window) error {
	c.Verification = &progress
	for _, w := range windows {
		c.note(incident.WindowChecked, "%s to %s is %s. %s.", w.From.Format(time.TimeOnly), w.To.Format(time.TimeOnly), w.Light, w.Text)
	}
	if result == verify.Pending {
		c.schedule(verifyTask, progress.Next)
		c.announce(coalesce)
		return nil
	}
	last, cfg := windows[len(windows)-1].Text, c.engine.Config.Verify
	switch result {
	case verify.Recovered:
		if c.Firing > 0 {
			c.schedule(watchTask, c.now.Add(watchInterval))
		}
		return c.end(ctx, incident.Verified, fmt.Sprintf("Recovery verified by %d green windows in a row, %s after the first alert arrived.",
			progress.Needed, spoken(c.now.Sub(c.OpenedAt))))
	case verify.NotRecovered:
		return c.end(ctx, incident.Failed, fmt.Sprintf("The runbook ran, but there was no recovery within %s. The last window: %s.", spoken(cfg.Timeout), last))
	default:
		return c.end(ctx, incident.Unverified, fmt.Sprintf("The runbook ran, but recovery could not be verified within %s: %s.", spoken(cfg.Timeout), last))
	}
}
