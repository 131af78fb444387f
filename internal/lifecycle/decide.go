package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/selfmon"
	"github.com/agent99/agent99/internal/store"
)

// Decide approves or rejects the proposal with d's hash. The first decision wins; the same person
// making the same one again, as with a double click, succeeds and changes nothing.
func (e *Engine) Decide(ctx context.Context, id incident.ID, d incident.Decision) (*incident.Incident, error) {
	var decided *incident.Incident
	var alerts []incident.Member
	err := e.update(ctx, id, func(c *change) error {
		decided = &c.Incident
		if err := c.tx.AlertsAhead(ctx, id, incident.MaxListed, &alerts); err != nil {
			return err
		}
		d.At, d.Reason = c.now, secret.Mask(d.Reason)
		if earlier := c.Decision; earlier != nil && earlier.ProposalHash == d.ProposalHash {
			if earlier.Approved == d.Approved && earlier.By == d.By {
				return nil
			}
			return fmt.Errorf("%w: %s %s it at %s", incident.ErrDecided, earlier.By, earlier.Verb(), earlier.At.Format("15:04:05 UTC"))
		}
		if err := c.checkOpen(d.ProposalHash); err != nil {
			return err
		}
		if won, err := c.tx.Decide(ctx, id, d); err != nil {
			return err
		} else if !won {
			return incident.ErrDecided
		}
		return c.decide(ctx, d)
	})
	selfmon.Decided(ctx, err == nil || errors.Is(err, incident.ErrDecided) || errors.Is(err, incident.ErrStale) || errors.Is(err, incident.ErrNotFound))
	if err != nil {
		return nil, err
	}
	decided.Alerts = alerts
	return decided, nil
}

func (c *change) checkOpen(hash string) error {
	switch {
	case c.Proposal == nil:
		return fmt.Errorf("%w: %s has no proposal, and is in state %s", incident.ErrStale, c.ID, c.State)
	case c.Proposal.Hash != hash:
		return fmt.Errorf("%w: the latest proposal of %s has another hash; read it before you decide", incident.ErrStale, c.ID)
	case c.State != incident.AwaitingApproval:
		return fmt.Errorf("%w: %s is %s (%s)", incident.ErrStale, c.ID, c.State, strings.ToLower(c.Outcome.Label()))
	case !c.now.Before(c.Proposal.ExpiresAt):
		return fmt.Errorf("%w: it expired at %s", incident.ErrStale, c.Proposal.ExpiresAt.Format("15:04:05 UTC"))
	}
	return nil
}

func (c *change) decide(ctx context.Context, d incident.Decision) error {
	c.Decision = &d
	text := strings.TrimSpace(fmt.Sprintf("%s %s proposal %s: %s. %s", d.By.Name, d.Verb(), d.ProposalHash[:8], c.Proposal.Action, d.Reason))
	if !d.Approved {
		c.noteBy(d.By, incident.Declined, "%s", text)
		return c.end(ctx, incident.Rejected, strings.TrimSpace(d.By.Name+" rejected the proposal. "+d.Reason))
	}
	c.noteBy(d.By, incident.Approved, "%s", text)
	c.schedule(remediateTask, c.now)
	c.announce(brisk)
	if err := c.tx.Unschedule(ctx, c.ID, expireTask); err != nil {
		return err
	}
	return c.Move(incident.Remediate)
}

func (e *Engine) expire(ctx context.Context, t store.Task) error {
	return e.finish(ctx, t, func(c *change) error {
		switch {
		case c.State != incident.AwaitingApproval:
			return nil
		case c.now.Before(c.Proposal.ExpiresAt): // The proposal was replaced by a newer one.
			c.schedule(expireTask, c.Proposal.ExpiresAt)
			return nil
		default:
			return c.end(ctx, incident.Expired, fmt.Sprintf("Nobody decided within %s.", spoken(c.Proposal.ExpiresAt.Sub(c.Proposal.ProposedAt))))
		}
	})
}

// Reinvestigate takes an escalated incident back to the start, such as after its proposal expired or
// the config gained a target. What it proposes then needs an approval like any other.
func (e *Engine) Reinvestigate(ctx context.Context, id incident.ID, by incident.Actor) error {
	return e.update(ctx, id, func(c *change) error {
		if !c.CanStartOver() {
			return fmt.Errorf("%w: %s is %s; only an open incident whose proposal expired, or that got none, is investigated again",
				incident.ErrConflict, id, cmp.Or(string(c.Outcome), string(c.State)))
		}
		c.reopen()
		c.Proposal = nil
		c.noteBy(by, incident.Retried, "%s asked for a new investigation.", by.Name)
		c.schedule(investigateTask, c.now)
		c.announce(brisk)
		return c.Move(incident.Intake)
	})
}

// Close ends an incident for a person, or records the true cause of one that has ended.
func (e *Engine) Close(ctx context.Context, id incident.ID, closure incident.Closure) (*incident.Incident, error) {
	switch {
	case closure.Cause != "" && !slices.Contains(brief.Causes, closure.Cause):
		return nil, fmt.Errorf("%w: the cause %q is not one of %v", incident.ErrInvalid, closure.Cause, brief.Causes)
	case closure.Cause != "" && closure.Service == "":
		return nil, fmt.Errorf("%w: a cause needs the service that it was in", incident.ErrInvalid)
	}
	err := e.update(ctx, id, func(c *change) error {
		if c.State == incident.Remediate && c.Remediation != nil {
			return fmt.Errorf("%w: the runbook of %s is running; close it when that has finished", incident.ErrConflict, id)
		}
		closure.At, closure.Note = c.now, secret.Mask(closure.Note)
		if c.Closure != nil && closure.Service == "" {
			closure.Service, closure.Cause = c.Closure.Service, c.Closure.Cause
		}
		text := closure.By.Name + " closed the incident."
		if closure.Service != "" {
			text += fmt.Sprintf(" The cause: %s.", strings.TrimSuffix(closure.Service+", "+closure.Cause.Label(), ", "))
		}
		c.noteBy(closure.By, incident.Closed, "%s", strings.TrimSpace(text+" "+closure.Note))
		c.Closure, c.concluded = &closure, true
		if !c.State.Ended() {
			return c.end(ctx, incident.ClosedEarly, "Work stopped, as the incident was closed.")
		}
		if c.ClosedAt.IsZero() {
			c.ClosedAt = c.now
		}
		c.announce(0)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return e.Incident(ctx, id)
}

// Forget removes an incident's episode from memory.
func (e *Engine) Forget(ctx context.Context, id incident.ID, by incident.Actor) error {
	return e.update(ctx, id, func(c *change) error {
		found, err := c.tx.ForgetEpisode(ctx, id)
		if err == nil && !found {
			return fmt.Errorf("%w: %s has no episode", incident.ErrConflict, id)
		}
		c.noteBy(by, incident.MemoryAmended, "%s removed the episode from memory.", by.Name)
		return err
	})
}

// spoken writes 30m rather than 30m0s.
func spoken(d time.Duration) string {
	text := d.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}
