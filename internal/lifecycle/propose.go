package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
)

const planTimeout = 20 * time.Second

// findings are a brief with the proposal that follows from it.
type findings struct {
	Brief         brief.Brief
	Prefer, Avoid []runbook.Fix
	// Shifts give a reason for each move of confidence, where there is more to say than what prompted it.
	Shifts []brief.Shift
	// Answer is nil when what is proposed stays as it is.
	Answer *runbook.Answer
}

// propose asks the catalog, which may talk to a target, so it is never called inside a transaction.
func (e *Engine) propose(ctx context.Context, inc *incident.Incident, f findings) *runbook.Answer {
	if inc.OnlyNoData {
		return &runbook.Answer{Refusal: "The alerts say only that data is missing. Check the collector and the rule's query before the service."}
	}
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	answer := e.Catalog.Propose(ctx, runbook.Request{
		Incident: inc.ID.String(), Scope: inc.Scope(), Brief: &f.Brief, Prefer: f.Prefer, Avoid: f.Avoid,
		Now: e.Clock.Now(), Expiry: e.Config.Approval.Expiry, DryRun: e.Config.Remediation.DryRun,
	})
	answer.Refusal = secret.Mask(answer.Refusal)
	return &answer
}

// revise returns the findings for a brief that a model or a person changed. The target is asked
// again only if the conclusion is another.
func (e *Engine) revise(ctx context.Context, inc *incident.Incident, b brief.Brief, prefer []runbook.Fix) findings {
	f := findings{Brief: b, Prefer: append(prefer, inc.Prefer...), Avoid: inc.Avoid}
	if inc.Undecided() && (!incident.LeadOf(inc.Brief).Same(incident.LeadOf(&b)) || len(prefer) > 0) {
		f.Answer = e.propose(ctx, inc, f)
	}
	return f
}

// adopt makes f the incident's brief and, while nothing has been run, acts on its answer.
func (c *change) adopt(ctx context.Context, f findings, why string) error {
	if c.Brief == nil {
		c.BriefedAt = c.now
		c.note(incident.Briefed, "%s", f.Brief.Summary)
	} else if shifts := brief.Diff(*c.Brief, f.Brief, why); len(shifts) > 0 {
		if len(f.Shifts) > 0 {
			shifts = f.Shifts
		}
		c.Revisions = append(c.Revisions, incident.Revision{At: c.now, Why: why, Shifts: shifts})
		c.note(incident.Revised, "%s %s", why, f.Brief.Summary)
	}
	first := c.Brief == nil
	c.Briefs++
	c.Brief, c.Prefer, c.Avoid, c.touched = &f.Brief, f.Prefer, f.Avoid, true
	// Once a runbook has begun, the lead stays the one that it was run for.
	if first || c.Remediation == nil {
		c.Lead = incident.LeadOf(c.Brief)
	}
	c.concluded = c.State.Ended()
	c.announce(0)
	if f.Answer == nil || !c.Undecided() {
		return nil
	}
	return c.offer(ctx, *f.Answer)
}

// offer puts a proposal before people, or escalates if there is none. A proposal for the same action
// as the open one changes nothing, so a card that someone is reading, or has approved, stays good.
func (c *change) offer(ctx context.Context, answer runbook.Answer) error {
	open := c.State == incident.AwaitingApproval || c.State == incident.Remediate
	if p := answer.Proposal; p != nil {
		if open && p.SameAction(*c.Proposal) {
			return nil
		}
		limit, err := c.limit(ctx, *p)
		if err != nil {
			return err
		}
		if limit.reason != "" && !limit.passing {
			answer = runbook.Answer{Refusal: fmt.Sprintf("%s would be the fix, but %s.", p.Action, limit.reason)}
		}
	}
	if c.State == incident.Escalated && answer.Proposal == nil {
		c.Escalation = answer.Refusal
		return nil
	}

	if open {
		c.note(incident.Withdrawn, "Withdrawn, as the findings changed: %s.", c.Proposal.Action)
	}
	if c.State == incident.Intake {
		if err := c.Move(incident.Recall, incident.Investigate); err != nil {
			return err
		}
	}
	if err := c.Move(incident.Propose); err != nil {
		return err
	}
	c.Proposal, c.Decision = answer.Proposal, nil
	if c.Proposal == nil {
		return c.end(ctx, incident.NoRunbook, answer.Refusal)
	}
	c.reopen()
	c.Proposals++
	c.note(incident.Proposed, "Proposed: %s.", c.Proposal.Action)
	c.schedule(expireTask, c.Proposal.ExpiresAt)
	return c.Move(incident.AwaitingApproval)
}
