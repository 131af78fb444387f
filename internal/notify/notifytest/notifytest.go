// Package notifytest makes incidents at each stage of their life, for the tests of notifiers.
package notifytest

import (
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/verify"
)

// Opened is an incident that is still being investigated.
func Opened() *incident.Incident {
	at := time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	return &incident.Incident{Summary: incident.Summary{
		ID: 7, State: incident.Investigate, Title: "High error rate on checkout", Severity: alert.Critical,
		Environment: telemetry.Environment{Name: "prod"}, Services: []string{"checkout", "payment"},
		AlertCount: 2, Firing: 2, OpenedAt: at, UpdatedAt: at,
	}}
}

// Proposed is the incident with its brief, waiting for approval.
func Proposed() *incident.Incident {
	i := Opened()
	i.State = incident.AwaitingApproval
	i.Brief = &brief.Brief{
		Summary: "payment began to fail 20 s after version 1.4.2 was deployed.", Verdict: brief.Likely,
		Hypotheses: []brief.Hypothesis{
			{Service: "payment", Cause: brief.BadDeploy, Statement: "Version 1.4.2 of payment fails", Confidence: 0.82,
				Supporting: []string{"e2", "e1"}, Contradicting: []string{"e3"}},
			{Service: "postgres", Cause: brief.ExhaustedPool, Statement: "The pool is exhausted", Confidence: 0.11, Supporting: []string{"e3"}},
		},
		Evidence: []brief.Evidence{
			{ID: "e1", Text: "payment errors rose from 0.1% to 38%", Link: "https://signoz.example/services/payment?from=1&to=2"},
			{ID: "e2", Text: "payment went from 1.4.1 to 1.4.2"},
			{ID: "e3", Text: "postgres connections rose from 20 to 45"},
		},
		BlindSpots:    []string{"postgres has no logs"},
		Memory:        []brief.Recollection{{Incident: "INC-0003", Similarity: 0.82, Text: "82% similar to INC-0003 (bad deploy, rollback verified)"}},
		OpenQuestions: []brief.OpenQuestion{{Question: "Does 1.4.1 fail too?", Check: "Compare errors by version"}},
	}
	p := runbook.Proposal{
		Incident: i.ID.String(), Runbook: runbook.Rollback, Service: "payment", Reason: "The errors began with the deploy.",
		Plan:       runbook.Plan{Target: "docker/payment", Action: "Roll back container payment from 1.4.2 to 1.4.1"},
		ProposedAt: i.OpenedAt, ExpiresAt: i.OpenedAt.Add(30 * time.Minute),
	}.Sealed()
	i.Proposal = &p
	return i
}

// Verifying is the incident after its runbook was approved and ran, with one green window.
func Verifying() *incident.Incident {
	i := Proposed()
	i.State = incident.Verify
	i.Decision = &incident.Decision{ProposalHash: i.Proposal.Hash, Approved: true, By: incident.Actor{Name: "operator", Via: "console"}, At: i.OpenedAt}
	i.Verification = &verify.Progress{Streak: 1, Needed: 3, Windows: []verify.Window{{Light: verify.Green, Text: "errors 0.1%"}}}
	return i
}

// Verified is the incident after it recovered, 104 seconds from its start.
func Verified() *incident.Incident {
	i := Verifying()
	i.State, i.Outcome, i.Verification.Streak = incident.Done, incident.Verified, 3
	i.EndedAt = i.OpenedAt.Add(104 * time.Second)
	i.ClosedAt = i.EndedAt
	i.Postmortem = "# INC-0007\n\nThe rollback of **payment** was verified.\n"
	return i
}

// Escalated is the incident after its runbook did not help.
func Escalated() *incident.Incident {
	i := Verifying()
	i.State, i.Outcome, i.Verification.Streak = incident.Escalated, incident.Failed, 0
	i.EndedAt = i.OpenedAt.Add(11 * time.Minute)
	i.Escalation = "The rollback ran, but payment did not recover."
	i.Postmortem = "# INC-0007\n\nThe rollback of **payment** did not help.\n"
	return i
}
