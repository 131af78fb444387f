// Package incident is the domain: an incident, its states, how alerts group into it and its events.
package incident

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/verify"
)

// Errors that callers branch on. They come wrapped with the particulars.
var (
	ErrNotFound = errors.New("no such incident")
	// ErrDecided means that an earlier decision on the proposal stands.
	ErrDecided = errors.New("already decided")
	// ErrStale means that the proposal expired, was replaced or was withdrawn.
	ErrStale = errors.New("the proposal is no longer open")
	// ErrConflict means that the incident's state does not allow what was asked.
	ErrConflict = errors.New("not possible now")
	// ErrInvalid means that the request itself is wrong.
	ErrInvalid = errors.New("invalid request")
)

// ID is an incident's number. It is written INC-0007.
type ID int64

// ParseID reads "INC-0007", in any case, or a bare number.
func ParseID(s string) (ID, error) {
	n, err := strconv.ParseInt(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(s)), "INC-"), 10, 64)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%w: %q is not an id like INC-0007", ErrNotFound, s)
	}
	return ID(n), nil
}

func (id ID) String() string { return fmt.Sprintf("INC-%04d", int64(id)) }

// MarshalText writes the id as people see it.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what ParseID reads.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// Summary is what a list shows of an incident.
type Summary struct {
	ID          ID                    `json:"id"`
	State       State                 `json:"state"`
	Title       string                `json:"title"`
	Severity    alert.Severity        `json:"severity"`
	Environment telemetry.Environment `json:"environment,omitzero"`
	// Services are those that alert, in the order they joined.
	Services []string `json:"services"`
	// AlertCount counts distinct alerts, and Firing those of them that have not resolved.
	AlertCount int       `json:"alert_count"`
	Firing     int       `json:"firing"`
	OpenedAt   time.Time `json:"opened_at"`
	UpdatedAt  time.Time `json:"updated_at"`
	// EndedAt is when Agent 99's own work ended, and ClosedAt when the incident stopped taking alerts.
	// They differ for an escalated incident.
	EndedAt  time.Time `json:"ended_at,omitzero"`
	ClosedAt time.Time `json:"closed_at,omitzero"`
	Outcome  Outcome   `json:"outcome,omitempty"`
	// Lead is the top hypothesis.
	Lead *Lead `json:"lead,omitempty"`
}

// Lead is the gist of the top hypothesis.
type Lead struct {
	Service    string        `json:"service"`
	Cause      brief.Cause   `json:"cause"`
	Confidence float64       `json:"confidence"`
	Verdict    brief.Verdict `json:"verdict"`
}

// Convincing reports whether there is a lead, and it is likely.
func (l *Lead) Convincing() bool { return l != nil && l.Verdict == brief.Likely }

// Same reports whether both leads exist, and draw the same conclusion.
func (l *Lead) Same(other *Lead) bool {
	return l != nil && other != nil && l.Service == other.Service && l.Cause == other.Cause && l.Verdict == other.Verdict
}

// NeedsPerson reports whether the incident waits for someone to decide or take over.
func (s Summary) NeedsPerson() bool {
	return s.State == AwaitingApproval || s.State == Escalated && s.ClosedAt.IsZero()
}

// MTTR is the time from the first webhook to recovery, and zero if no recovery was seen.
func (s Summary) MTTR() time.Duration {
	if s.Outcome != Verified && s.Outcome != SelfHealed {
		return 0
	}
	return s.EndedAt.Sub(s.OpenedAt)
}

// Incident is one fault and all that was done about it.
type Incident struct {
	Summary
	// Version rises with every change.
	Version int64 `json:"version"`
	// FirstAlert is the name of the alert that the title is made from.
	FirstAlert string `json:"first_alert"`
	// OnlyNoData is set while every alert says only that data is missing. Nothing is proposed for that.
	OnlyNoData bool `json:"only_no_data,omitempty"`
	// RecurrenceOf is the ended incident whose alert fired again to open this one.
	RecurrenceOf ID `json:"recurrence_of,omitzero"`
	// MergedInto is the incident that took this one's alerts.
	MergedInto ID `json:"merged_into,omitzero"`
	// Alerts holds the first MaxListed alerts when the incident is read for display.
	Alerts []Member     `json:"alerts"`
	Brief  *brief.Brief `json:"brief,omitempty"`
	// BriefedAt is when the first brief was stored.
	BriefedAt time.Time `json:"briefed_at,omitzero"`
	// Briefs counts the briefs stored, so that work begun on an older one can be set aside.
	Briefs int `json:"briefs"`
	// Revisions record each change to the brief after the first.
	Revisions []Revision `json:"revisions,omitempty"`
	// Investigations counts the times that telemetry was gathered, last at InvestigatedAt.
	Investigations int       `json:"investigations"`
	InvestigatedAt time.Time `json:"investigated_at,omitzero"`
	// Prefer and Avoid are what memory says of fixes for this incident.
	Prefer []runbook.Fix `json:"prefer,omitempty"`
	Avoid  []runbook.Fix `json:"avoid,omitempty"`
	// Tokens counts what language models read and wrote for this incident.
	Tokens int `json:"tokens"`
	// Proposals counts those made, replaced ones included.
	Proposals int `json:"proposals"`
	// Proposal is the latest one. It can be decided only while the state is awaiting_approval.
	Proposal     *runbook.Proposal `json:"proposal,omitempty"`
	Decision     *Decision         `json:"decision,omitempty"`
	Remediation  *Remediation      `json:"remediation,omitempty"`
	Verification *verify.Progress  `json:"verification,omitempty"`
	// Escalation says why a person has to take over.
	Escalation string   `json:"escalation,omitempty"`
	Closure    *Closure `json:"closure,omitempty"`
	// Postmortem is Markdown, in which outside text is escaped.
	Postmortem string `json:"postmortem,omitempty"`
}

// MaxListed is how many alerts come with an incident.
const MaxListed = 1000

// Own reports whether the incident is about Agent 99 itself.
func (s Summary) Own() bool { return len(s.Services) == 1 && s.Services[0] == telemetry.OwnService }

// LeadRight reports whether the top hypothesis proved right, once a person or a verified fix has shown it.
func (i *Incident) LeadRight() (right, known bool) {
	switch {
	case i.Lead == nil:
		return false, false
	case i.Closure != nil && i.Closure.Service != "":
		return i.Closure.Service == i.Lead.Service, true
	default:
		return i.Outcome == Verified, i.Outcome == Verified || i.Outcome == Failed
	}
}

// Scope is what the incident's runbooks may touch.
func (i *Incident) Scope() runbook.Scope {
	return runbook.Scope{Environment: i.Environment, Services: i.Services}
}

// Member is an alert within an incident.
type Member struct {
	alert.Alert
	// Reason says why it joined.
	Reason   string    `json:"reason"`
	JoinedAt time.Time `json:"joined_at"`
	// ResolvedAt is when its resolve arrived, which can be minutes after EndsAt.
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
}

// Revision is a change to a brief that people may already have read.
type Revision struct {
	At time.Time `json:"at"`
	// Why names what prompted it: a late alert, the model or a follow-up.
	Why    string        `json:"why"`
	Shifts []brief.Shift `json:"shifts,omitempty"`
}

// Actor is who did something, and through what.
type Actor struct {
	Name string `json:"name"`
	// Via is "api", "console", "slack", "demo" and so on.
	Via string `json:"via,omitempty"`
}

func (a Actor) String() string {
	if a.Via == "" {
		return a.Name
	}
	return a.Name + " (" + a.Via + ")"
}

// Decision is a person's answer to a proposal.
type Decision struct {
	ProposalHash string    `json:"proposal_hash"`
	Approved     bool      `json:"approved"`
	By           Actor     `json:"by"`
	Reason       string    `json:"reason,omitempty"`
	At           time.Time `json:"at"`
}

// Remediation is the run of an approved proposal. An incident has none until its target may have been touched.
type Remediation struct {
	// StartedAt is committed just before the target is touched.
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Closure is a person's closing of an incident, with the true cause if they know it.
type Closure struct {
	By      Actor       `json:"by"`
	At      time.Time   `json:"at"`
	Service string      `json:"service,omitempty"`
	Cause   brief.Cause `json:"cause,omitempty"`
	Note    string      `json:"note,omitempty"`
}

// LeadOf returns the gist of a brief's top hypothesis, or nil if it has none.
func LeadOf(b *brief.Brief) *Lead {
	top, ok := b.Top()
	if !ok {
		return nil
	}
	return &Lead{Service: top.Service, Cause: top.Cause, Confidence: top.Confidence, Verdict: b.Verdict}
}

// Verb is "approved" or "rejected".
func (d Decision) Verb() string {
	if d.Approved {
		return "approved"
	}
	return "rejected"
}
