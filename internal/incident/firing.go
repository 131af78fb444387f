package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/verify"
)

const (
	// reorderSlack is how long after a resolve a notification of the same firing counts as delayed.
	// Any later, the sender resolved it by time-out and it really is firing.
	reorderSlack = time.Minute
	// ResolveSlack is how long a sender may take to notice a verified recovery.
	ResolveSlack = 30 * time.Minute
	// An escalated incident can stay open for days, and must not swallow the next outage. An alert that
	// was quiet for flapSlack is one; so is a new start after forgottenAfter, when a resolve was lost.
	flapSlack      = 10 * time.Minute
	forgottenAfter = 12 * time.Hour
	// MaxServices is how many services an incident tracks. Alerts on further ones still join it.
	MaxServices = 1000
)

// Meaning is what a notification means for an alert that has been seen before.
type Meaning int

// The meanings.
const (
	Repeat     Meaning = iota // nothing new
	Restart                   // the same alert with a later start, in an incident that is still open
	Resolve                   // it stopped firing
	Refire                    // it had resolved, and fires again in an incident that is still open
	Recurrence                // it fires again, and its incident is over
)

// Interpret compares a notification with what the incident has of the same alert. Its start is zero
// if the sender gave none that can be trusted.
func (s Summary) Interpret(known Member, a alert.Alert, now time.Time) Meaning {
	open, dated, later := s.ClosedAt.IsZero(), !a.StartsAt.IsZero(), a.StartsAt.After(known.StartsAt)
	switch {
	case a.Status == alert.Resolved:
		ofEarlierFiring := dated && !a.EndsAt.IsZero() && a.EndsAt.Before(known.StartsAt) && a.StartsAt.Before(known.StartsAt)
		if known.Status == alert.Resolved || ofEarlierFiring {
			return Repeat
		}
		return Resolve
	case known.Status == alert.Resolved:
		switch quiet := now.Sub(known.ResolvedAt); {
		case dated && !later && quiet < reorderSlack:
			return Repeat
		case open && (s.State != Escalated || quiet < flapSlack):
			return Refire
		}
		return Recurrence
	case !later && s.Outcome == Verified && now.Sub(s.ClosedAt) > ResolveSlack:
		return Recurrence
	case !later:
		return Repeat
	case open && (s.State != Escalated || now.Sub(s.EndedAt) < forgottenAfter):
		return Restart
	default:
		return Recurrence
	}
}

// Takes reports whether a new alert may join. A verified incident still takes the stragglers that
// started before its fix, since senders deliver minutes late, if requests can show them to be over.
func (i *Incident) Takes(a alert.Alert) bool {
	return i.ClosedAt.IsZero() || i.Outcome == Verified && a.StartsAt.Before(i.Remediation.FinishedAt) && verify.AboutRequests(a)
}

// Open returns the incident that a starts, before a joins it.
func Open(a alert.Alert, now time.Time) *Incident {
	return &Incident{Summary: Summary{
		State: Intake, Severity: a.Severity, Environment: a.Environment, Services: []string{}, OpenedAt: now, UpdatedAt: now,
	}}
}

// Join counts a as a new member, and reports whether it changes the picture: a service that was not
// alerting, or the first alert that is about more than missing data.
func (i *Incident) Join(a alert.Alert) (changesPicture bool) {
	if i.AlertCount == 0 || i.OnlyNoData && !a.NoData {
		i.OnlyNoData, i.FirstAlert, changesPicture = a.NoData, a.Name, true
	}
	i.AlertCount++
	if a.Status == alert.Firing {
		i.Firing++
	}
	if a.Severity.Rank() < i.Severity.Rank() {
		i.Severity = a.Severity
	}
	if changesPicture = i.addService(a.Service) || changesPicture; changesPicture {
		i.Title = i.title()
	}
	return changesPicture
}

// Absorb takes over the counts and services of other, whose alerts have moved here.
func (i *Incident) Absorb(other *Incident) {
	i.AlertCount, i.Firing = i.AlertCount+other.AlertCount, i.Firing+other.Firing
	other.AlertCount, other.Firing, other.MergedInto = 0, 0, i.ID
	if i.OnlyNoData && !other.OnlyNoData {
		i.OnlyNoData, i.FirstAlert = false, other.FirstAlert
	}
	if other.Severity.Rank() < i.Severity.Rank() {
		i.Severity = other.Severity
	}
	for _, service := range other.Services {
		i.addService(service)
	}
	i.Title = i.title()
}

func (i *Incident) addService(service string) (added bool) {
	if added = service != "" && len(i.Services) < MaxServices && !slices.Contains(i.Services, service); added {
		i.Services = append(i.Services, service)
	}
	return added
}

func (i *Incident) title() string {
	name := cmp.Or(i.FirstAlert, "Alert")
	if i.OnlyNoData {
		name = "No data for " + name
	}
	switch s := i.Services; len(s) {
	case 0:
		return name
	case 1:
		return fmt.Sprintf("%s on %s", name, s[0])
	case 2:
		return fmt.Sprintf("%s on %s and %s", name, s[0], s[1])
	case 3:
		return fmt.Sprintf("%s on %s, %s and %s", name, s[0], s[1], s[2])
	default:
		return fmt.Sprintf("%s on %s, %s and %d more services", name, s[0], s[1], len(s)-2)
	}
}
