package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

// How much of the leading hypothesis's evidence a card shows.
const (
	maxSupporting    = 3
	maxContradicting = 1
)

// Card is what every notifier shows of an incident. Its text is plain: each notifier escapes it.
type Card struct {
	Incident incident.ID      `json:"incident"`
	Title    string           `json:"title"`
	State    incident.State   `json:"state"`
	Outcome  incident.Outcome `json:"outcome,omitempty"`
	// Status says in a few words where the incident stands. It holds no outside text.
	Status       string                `json:"status"`
	Severity     alert.Severity        `json:"severity"`
	Environment  telemetry.Environment `json:"environment,omitzero"`
	Services     []string              `json:"services"`
	AlertCount   int                   `json:"alert_count"`
	OpenedAt     time.Time             `json:"opened_at"`
	RecurrenceOf incident.ID           `json:"recurrence_of,omitzero"`
	MergedInto   incident.ID           `json:"merged_into,omitzero"`
	Link         string                `json:"link,omitempty"`

	Summary      string        `json:"summary,omitempty"`
	Verdict      brief.Verdict `json:"verdict,omitempty"`
	Cause        *Suspect      `json:"cause,omitempty"`
	RunnerUp     *Suspect      `json:"runner_up,omitempty"`
	Evidence     []Citation    `json:"evidence,omitempty"`
	Memory       string        `json:"memory,omitempty"`
	OpenQuestion *Unknown      `json:"open_question,omitempty"`
	BlindSpots   []string      `json:"blind_spots,omitempty"`

	Proposal     *runbook.Proposal  `json:"proposal,omitempty"`
	Decision     *incident.Decision `json:"decision,omitempty"`
	Verification *Recovery          `json:"verification,omitempty"`
	MTTRSeconds  float64            `json:"mttr_seconds,omitempty"`
	// NeedsPerson is set while the incident waits for someone to decide or take over.
	NeedsPerson bool              `json:"needs_person"`
	Escalation  string            `json:"escalation,omitempty"`
	Closure     *incident.Closure `json:"closure,omitempty"`
	// Postmortem is Markdown.
	Postmortem string `json:"postmortem,omitempty"`
}

// Suspect is a hypothesis in short.
type Suspect struct {
	Service    string      `json:"service"`
	Cause      brief.Cause `json:"cause"`
	Statement  string      `json:"statement"`
	Confidence float64     `json:"confidence"`
}

// Citation is a piece of evidence on the leading hypothesis.
type Citation struct {
	Text    string `json:"text"`
	Link    string `json:"link,omitempty"`
	Against bool   `json:"against,omitempty"`
}

// Unknown is the top open question, with the check that would answer it.
type Unknown struct {
	Question string `json:"question"`
	Check    string `json:"check"`
}

// Recovery is how far a verification has come.
type Recovery struct {
	Streak int `json:"streak"`
	Needed int `json:"needed"`
	// Latest gives the figures of the last window.
	Latest string `json:"latest,omitempty"`
}

// Card returns the card for the announced incident.
func (a Announcement) Card() Card {
	i := a.Incident
	c := Card{
		Incident: i.ID, Title: i.Title, State: i.State, Outcome: i.Outcome, Status: status(i),
		Severity: i.Severity, Environment: i.Environment, Services: append([]string{}, i.Services...),
		AlertCount: i.AlertCount, OpenedAt: i.OpenedAt, RecurrenceOf: i.RecurrenceOf, MergedInto: i.MergedInto, Link: a.Link,
		Proposal: i.Proposal, Decision: i.Decision, MTTRSeconds: i.MTTR().Seconds(),
		NeedsPerson: i.NeedsPerson() || handedOver(i), Closure: i.Closure, Postmortem: i.Postmortem,
	}
	if i.State == incident.Escalated {
		c.Escalation = i.Escalation
	}
	if v := i.Verification; v != nil {
		c.Verification = &Recovery{Streak: v.Streak, Needed: v.Needed}
		if n := len(v.Windows); n > 0 {
			c.Verification.Latest = v.Windows[n-1].Text
		}
	}
	if i.Brief != nil {
		c.addBrief(i.Brief)
	}
	return c
}

func (c *Card) addBrief(b *brief.Brief) {
	c.Summary, c.Verdict, c.BlindSpots = b.Summary, b.Verdict, b.BlindSpots
	if top, ok := b.Top(); ok {
		c.Cause = suspect(top)
		c.Evidence = slices.Concat(
			cite(b, top.Supporting, maxSupporting, false),
			cite(b, top.Contradicting, maxContradicting, true))
	}
	if len(b.Hypotheses) > 1 {
		c.RunnerUp = suspect(b.Hypotheses[1])
	}
	if len(b.Memory) > 0 {
		c.Memory = b.Memory[0].Text
	}
	if len(b.OpenQuestions) > 0 {
		c.OpenQuestion = &Unknown{Question: b.OpenQuestions[0].Question, Check: b.OpenQuestions[0].Check}
	}
}

func suspect(h brief.Hypothesis) *Suspect {
	return &Suspect{Service: h.Service, Cause: h.Cause, Statement: h.Statement, Confidence: h.Confidence}
}

func cite(b *brief.Brief, ids []string, limit int, against bool) []Citation {
	var cited []Citation
	for _, id := range ids[:min(len(ids), limit)] {
		if n := slices.IndexFunc(b.Evidence, func(e brief.Evidence) bool { return e.ID == id }); n >= 0 {
			cited = append(cited, Citation{Text: b.Evidence[n].Text, Link: b.Evidence[n].Link, Against: against})
		}
	}
	return cited
}

// handedOver reports whether an escalation stands. One that came with no alert firing was closed in
// the same instant, but someone must still hear of it: its runbook may have left the target half changed.
func handedOver(i *incident.Incident) bool {
	return i.State == incident.Escalated && i.Closure == nil && !i.ClosedAt.After(i.EndedAt)
}

func status(i *incident.Incident) string {
	mttr := i.MTTR().Round(time.Second)
	switch {
	case i.Outcome == incident.Merged:
		return "Merged into " + i.MergedInto.String()
	case i.Outcome == incident.Verified:
		return fmt.Sprintf("Verified, MTTR %s", mttr)
	case i.Outcome == incident.SelfHealed:
		return fmt.Sprintf("Recovered by itself after %s", mttr)
	case handedOver(i):
		return "Escalated"
	case i.State == incident.Escalated:
		return "Escalated, now closed"
	case i.Outcome == incident.ClosedEarly || i.State.Ended():
		return "Closed"
	case i.State == incident.AwaitingApproval:
		return "Needs approval"
	case i.State == incident.Remediate:
		return "Running the runbook"
	case i.State == incident.Verify:
		return "Verifying recovery"
	default:
		return "Investigating"
	}
}
