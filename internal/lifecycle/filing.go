package lifecycle

import (
	"context"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
)

// namedAlerts is how many of a batch's alerts get an audit row each. The rest share one.
const namedAlerts = 20

// restAfter is the least time between one investigation and the next, by how many there have been.
// The first late joiners update the brief at once, and a storm costs three investigations a minute.
var restAfter = []time.Duration{0, 2 * time.Second, 30 * time.Second, time.Minute}

// filing is what one batch does to one incident.
type filing struct {
	*change
	joined   []incident.Member
	resolved int
	// addressed is set if any alert of the batch belongs here, and newPicture if the brief is out of date.
	addressed, newPicture bool
}

func describe(a alert.Alert) string {
	if a.Service == "" {
		return a.Name
	}
	return a.Name + " on " + a.Service
}

func (f *filing) join(a alert.Alert, reason string) {
	switch {
	case f.AlertCount == 0:
		f.note(incident.Opened, "Opened by %s, from %s.", describe(a), a.Sender)
	case len(f.joined) < namedAlerts:
		f.note(incident.AlertJoined, "%s joined: %s.", describe(a), reason)
	}
	f.addressed = true
	f.newPicture = f.Join(a) || f.newPicture
	f.joined = append(f.joined, incident.Member{Alert: a, Reason: reason, JoinedAt: f.now})
}

// apply records a notification about an alert that the incident has.
func (f *filing) apply(ctx context.Context, s *store.Sighting, a alert.Alert, meaning incident.Meaning) error {
	f.addressed = f.addressed || meaning != incident.Recurrence
	switch meaning {
	case incident.Recurrence:
		if s.Status == alert.Resolved {
			return nil
		}
		s.Status, s.ResolvedAt = alert.Resolved, f.now
		f.Firing--
		if f.resolved++; f.resolved <= namedAlerts {
			f.note(incident.AlertResolved, "%s fires anew, and goes to another incident.", describe(a))
		}
	case incident.Restart:
		s.StartsAt = a.StartsAt
	case incident.Refire:
		s.Alert, s.ResolvedAt = a, time.Time{}
		f.Firing++
		f.note(incident.AlertJoined, "%s fired again.", describe(a))
	case incident.Resolve:
		s.Status, s.EndsAt, s.ResolvedAt = alert.Resolved, a.EndsAt, f.now
		f.Firing--
		if f.resolved++; f.resolved <= namedAlerts {
			f.note(incident.AlertResolved, "%s resolved.", describe(a))
		}
	default:
		return nil
	}
	return f.tx.UpdateSighting(ctx, s)
}

// absorb takes the alerts of another incident, which ends.
func (f *filing) absorb(ctx context.Context, other *filing, why string) error {
	f.Absorb(&other.Incident)
	f.joined, other.joined, f.newPicture = append(f.joined, other.joined...), nil, true
	f.note(incident.MergedIncident, "Took the alerts of %s: %s.", other.ID, why)
	if err := other.end(ctx, incident.Merged, "Merged into "+f.ID.String()+"."); err != nil {
		return err
	}
	return f.tx.MoveAlerts(ctx, other.ID, f.ID)
}

// close draws the consequences of the whole batch, and saves.
func (f *filing) close(ctx context.Context) error {
	if more := len(f.joined) - namedAlerts; more > 0 {
		f.note(incident.AlertJoined, "%d more alerts joined.", more)
	}
	if more := f.resolved - namedAlerts; more > 0 {
		f.note(incident.AlertResolved, "%d more alerts resolved.", more)
	}
	if err := f.tx.AddAlerts(ctx, f.ID, f.joined); err != nil {
		return err
	}
	if len(f.Events) > 0 && f.ClosedAt.IsZero() {
		f.announce(coalesce)
	}
	switch {
	case f.Firing == 0 && f.Untouched():
		if err := f.end(ctx, incident.SelfHealed, "Every alert resolved before anything was run."); err != nil {
			return err
		}
	case f.Firing == 0 && f.State == incident.Escalated && f.ClosedAt.IsZero():
		f.ClosedAt, f.concluded = f.now, true
		f.note(incident.Closed, "Closed: none of its alerts is firing.")
		f.announce(0)
	case len(f.joined) > 0 && f.Outcome == incident.Verified:
		f.schedule(watchTask, f.now)
	case f.newPicture && f.Undecided():
		f.schedule(investigateTask, f.nextInvestigation())
	}
	return f.save(ctx)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
