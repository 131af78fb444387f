package live

import (
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/chaos"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
)

// Report is what a running server made of real faults.
type Report struct {
	Runs []Result `json:"runs"`
}

// Result is one fault and what came of it.
type Result struct {
	Fault      chaos.Kind       `json:"fault"`
	Service    string           `json:"service"`
	InjectedAt time.Time        `json:"injected_at"`
	Incident   incident.ID      `json:"incident,omitzero"`
	Lead       *incident.Lead   `json:"lead,omitempty"`
	Runbook    runbook.ID       `json:"runbook,omitempty"`
	Outcome    incident.Outcome `json:"outcome,omitempty"`
	// AlertSeconds run from the injection to the first webhook, and the others from that webhook.
	AlertSeconds float64 `json:"alert_seconds,omitempty"`
	BriefSeconds float64 `json:"brief_seconds,omitempty"`
	MTTRSeconds  float64 `json:"mttr_seconds,omitempty"`
	// Failure is empty when the cause and the runbook were right and the recovery was verified.
	Failure string `json:"failure,omitempty"`
}

// Failed counts the runs that fell short.
func (r *Report) Failed() int {
	n := 0
	for _, run := range r.Runs {
		if run.Failure != "" {
			n++
		}
	}
	return n
}

// observe scores the run as it stands, and reports whether waiting longer would add nothing.
func (r *Result) observe(inc *incident.Incident, rightProposal bool) (final bool) {
	if inc == nil {
		r.Failure = "no incident opened; check that an alert rule covers this fault, and that the target lists the alerting services under `for`"
		return false
	}
	r.Incident, r.Lead, r.Outcome = inc.ID, inc.Lead, inc.Outcome
	r.AlertSeconds, r.MTTRSeconds = inc.OpenedAt.Sub(r.InjectedAt).Seconds(), inc.MTTR().Seconds()
	if inc.Brief != nil {
		r.BriefSeconds = inc.BriefedAt.Sub(inc.OpenedAt).Seconds()
	}
	if inc.Proposal != nil {
		r.Runbook = inc.Proposal.Runbook
	}
	want, wrongProposal := answers[r.Fault], inc.Proposal != nil && !rightProposal
	switch {
	case wrongProposal:
		r.Failure = fmt.Sprintf("the fix is %s on %s, and this was proposed: %s", want.runbook, r.Service, inc.Proposal.Action)
	case !inc.State.Ended():
		r.Failure = fmt.Sprintf("it was still in state %s when the wait ended", inc.State)
	case inc.Outcome != incident.Verified:
		r.Failure = fmt.Sprintf("it ended %s. %s", inc.Outcome, inc.Escalation)
	case inc.Lead == nil || inc.Lead.Service != r.Service || inc.Lead.Cause != want.cause:
		r.Failure = fmt.Sprintf("the fix worked, but the top hypothesis was not %s of %s", want.cause.Label(), r.Service)
	default:
		r.Failure = ""
	}
	return wrongProposal || inc.State.Ended()
}
