package memory

import (
	"cmp"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
)

// Confirmation says what showed an episode's cause to be the true one.
type Confirmation string

// The confirmations.
const (
	ByFix    Confirmation = "verified_fix"
	ByPerson Confirmation = "person"
)

// Episode is what is remembered of an ended incident.
type Episode struct {
	Incident incident.ID `json:"incident"`
	Title    string      `json:"title"`
	EndedAt  time.Time   `json:"ended_at"`
	Symptoms Symptoms    `json:"symptoms"`
	// Service and Cause are the best account of the fault: only a suspicion unless ConfirmedBy is set.
	Service     string       `json:"service,omitempty"`
	Cause       brief.Cause  `json:"cause"`
	ConfirmedBy Confirmation `json:"confirmed_by,omitempty"`
	// Fix is what was proposed, and Outcome what came of it.
	Fix     runbook.Fix      `json:"fix,omitzero"`
	Outcome incident.Outcome `json:"outcome"`
	// Note is what a person wrote on closing the incident.
	Note string `json:"note,omitempty"`
	// Embedding is zero until it is made. It is not read back from the store.
	Embedding Embedding `json:"-"`
}

// Episode describes an ended incident, whose Alerts must be loaded. It makes no call and cannot fail.
func (m *Memory) Episode(inc *incident.Incident) Episode {
	alerts := make([]alert.Alert, len(inc.Alerts))
	for i, member := range inc.Alerts {
		alerts[i] = member.Alert
	}
	e := Episode{
		Incident: inc.ID, Title: inc.Title, EndedAt: cmp.Or(inc.EndedAt, inc.ClosedAt, inc.UpdatedAt),
		Symptoms: symptomsOf(inc.Brief, alerts), Cause: brief.Unknown, Outcome: inc.Outcome,
	}
	if top, ok := inc.Brief.Top(); ok && top.Confidence >= brief.NegligibleBelow {
		e.Service, e.Cause = top.Service, top.Cause
	}
	if p := inc.Proposal; p != nil {
		e.Fix = runbook.Fix{Runbook: p.Runbook, Service: p.Service}
		if inc.Outcome == incident.Verified {
			e.Service, e.Cause, e.ConfirmedBy = p.Service, suspectedCause(inc, p.Service), ByFix
		}
	}
	if inc.Closure != nil {
		e.takeWordOf(inc.Closure)
	}
	if m.enabled && m.remote == nil {
		e.Embedding = Embedding{m.embedder, e.Symptoms.features().vector()}
	}
	return e
}

// suspectedCause begins with the lead that the fix was run for, because a brief can be revised later.
func suspectedCause(inc *incident.Incident, service string) brief.Cause {
	if inc.Lead != nil && inc.Lead.Service == service {
		return inc.Lead.Cause
	}
	if inc.Brief != nil {
		for _, h := range inc.Brief.Hypotheses {
			if h.Service == service {
				return h.Cause
			}
		}
	}
	return brief.Unknown
}

// takeWordOf puts a person's word above the diagnosis, without passing off a guess as part of it.
func (e *Episode) takeWordOf(c *incident.Closure) {
	e.Note = c.Note
	if c.Service == "" && c.Cause == "" {
		return
	}
	if e.ConfirmedBy == "" || c.Service != "" && c.Service != e.Service {
		e.Service, e.Cause = "", brief.Unknown
	}
	e.Service, e.Cause, e.ConfirmedBy = cmp.Or(c.Service, e.Service), cmp.Or(c.Cause, e.Cause), ByPerson
}

// Recallable is false for an episode with nothing to compare, and for a merged incident, which is
// remembered through the one that took its alerts.
func (e Episode) Recallable() bool { return !e.Symptoms.empty() && e.Outcome != incident.Merged }

// Gist reads like "out of memory in cart, restart verified".
func (e Episode) Gist() string {
	cause := e.Cause.Label()
	if e.Service != "" {
		cause += " in " + e.Service
	}
	switch {
	case e.ConfirmedBy == ByPerson:
		cause += " as recorded by a person"
	case e.ConfirmedBy == "" && e.Service != "":
		cause = "suspected " + cause
	}
	if ending, ok := endings[e.Outcome]; ok {
		return cause + ", " + ending
	}
	fix := fixName(e.Fix)
	if e.Fix.Service != e.Service {
		fix += " of " + e.Fix.Service
	}
	return cause + ", " + fix + " " + cmp.Or(fixEndings[e.Outcome], string(e.Outcome))
}

var (
	endings = map[incident.Outcome]string{
		incident.NoRunbook: "escalated with no fix", incident.SelfHealed: "recovered by itself",
		incident.ClosedEarly: "closed by a person", incident.Merged: "merged into another incident",
	}
	fixEndings = map[incident.Outcome]string{
		incident.Unverified: "ran but was not verified", incident.NotRun: "could not be run",
		incident.Uncertain: "may or may not have run", incident.Expired: "not approved in time",
	}
)

func fixName(f runbook.Fix) string {
	if f.Runbook == runbook.Restart {
		return "restart"
	}
	return string(f.Runbook)
}
