package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store"
)

const (
	runTimeout = 15 * time.Minute
	busyWait   = 2 * time.Second
)

// errHeldBack stops a run just before it would touch its target. The run says why.
var errHeldBack = errors.New("held back")

// run is one try at an approved proposal. The start is committed just before the target is touched,
// so a run that finds a start asks the target what happened before it does anything.
type run struct {
	engine   *Engine
	task     store.Task
	proposal runbook.Proposal
	// begun is set once the target may have been touched, by this run or an earlier one.
	begun bool
	limit limit
}

func (e *Engine) remediate(ctx context.Context, t store.Task) error {
	inc, err := e.Store.Incident(ctx, t.Incident, 0)
	if err != nil {
		return err
	}
	if inc.State != incident.Remediate {
		return e.finish(ctx, t, nothing)
	}
	r := &run{engine: e, task: t, proposal: *inc.Proposal, begun: inc.Remediation != nil}
	outcome, why, err := r.try(ctx)
	switch {
	case ctx.Err() != nil || errors.Is(err, store.ErrLeaseLost):
		return err
	case errors.Is(err, errHeldBack) && r.limit.reason != "" && !r.limit.passing:
		outcome, why = incident.NotRun, "The runbook was not run: "+r.limit.reason+"."
	case errors.Is(err, errHeldBack) || errors.Is(err, errOutOfTouch):
		return e.finish(ctx, t, func(c *change) error {
			if c.State == incident.Remediate {
				c.schedule(remediateTask, c.now.Add(busyWait))
			}
			return nil
		})
	case err != nil && t.Failures < patientFailures:
		return err
	case err != nil && r.begun:
		outcome, why = incident.Uncertain, fmt.Sprintf("The runbook may or may not have run, and will not be repeated: %v. Check %s.", err, r.proposal.Target)
	case err != nil:
		outcome, why = incident.NotRun, fmt.Sprintf("The runbook could not be run in %d tries: %v.", t.Failures+1, err)
	}
	return e.finish(ctx, t, func(c *change) error { return r.record(ctx, c, outcome, secret.Mask(why)) })
}

// try returns no outcome and no error when the action has been carried out.
func (r *run) try(ctx context.Context) (outcome incident.Outcome, why string, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	p := r.proposal
	target, err := r.engine.Catalog.Target(p)
	if err == nil && r.begun {
		var finding runbook.Finding
		switch finding, err = target.Happened(ctx, p); {
		case err != nil:
		case finding == runbook.Done:
			return "", "", nil
		case finding == runbook.NotDone:
			r.begun = false
		default:
			why = fmt.Sprintf("The runbook may or may not have run, and will not be repeated. Check %s.", p.Target)
			return incident.Uncertain, strings.TrimSpace(why + " " + r.task.Error), nil
		}
	}
	switch {
	case err != nil:
	case p.Params.DryRun || r.engine.Config.Remediation.DryRun:
		return incident.NotRun, "This is a dry run (remediation.dry_run), so nothing was changed.", nil
	case r.task.Failures >= patientFailures:
		return incident.NotRun, fmt.Sprintf("The runbook could not be run in %d tries: %s.", r.task.Failures, r.task.Error), nil
	default:
		err = target.Run(ctx, p, r.begin)
	}
	switch {
	case errors.Is(err, runbook.ErrFailed):
		return incident.Failed, fmt.Sprintf("%s did not work: %v.", p.Action, err), nil
	case !r.begun && (errors.Is(err, runbook.ErrChanged) || errors.Is(err, runbook.ErrUnsupported)):
		return incident.NotRun, fmt.Sprintf("Nothing was changed: %v.", err), nil
	}
	return "", "", err
}

// begin is the last check before the target is touched, and commits the intent.
func (r *run) begin(ctx context.Context) error {
	e, heldAt := r.engine, time.Now()
	err := e.hold(ctx, r.task, nothing, func(c *change, _ time.Time) (err error) {
		if err := c.tx.Lock(ctx, "remediations"); err != nil {
			return err
		}
		if !r.stands(c) {
			return errHeldBack
		}
		if waited := c.now.Sub(c.Decision.At); waited > e.Config.Approval.Expiry {
			r.limit = limit{reason: fmt.Sprintf("the approval is %s old", spoken(waited))}
		} else if c.Remediation == nil {
			if r.limit, err = c.limit(ctx, r.proposal); err != nil {
				return err
			}
		}
		if r.limit.reason != "" {
			return errHeldBack
		}
		if c.Remediation != nil {
			c.note(incident.RunStarted, "%s shows that the earlier try changed nothing, so it is tried again.", r.proposal.Target)
			return nil
		}
		c.Remediation = &incident.Remediation{StartedAt: c.now}
		c.note(incident.RunStarted, "Started: %s.", r.proposal.Action)
		return c.tx.StartRemediation(ctx, c.ID, r.proposal, c.now)
	})
	if err == nil && !e.inTouchSince(heldAt) {
		err = errOutOfTouch
	}
	r.begun = err == nil
	return err
}

// stands reports whether the approval is still in force: not recovered, closed or replaced meanwhile.
func (r *run) stands(c *change) bool {
	return c.State == incident.Remediate && c.Proposal.Hash == r.proposal.Hash
}

func (r *run) record(ctx context.Context, c *change, outcome incident.Outcome, why string) error {
	if !r.stands(c) {
		return nil
	}
	if c.Remediation != nil {
		if err := c.tx.FinishRemediation(ctx, r.proposal, c.now); err != nil {
			return err
		}
	}
	if outcome != "" {
		return c.end(ctx, outcome, why)
	}
	if c.Remediation == nil { // The target was as the plan wanted already.
		c.Remediation = &incident.Remediation{StartedAt: c.now}
	}
	c.Remediation.FinishedAt = c.now
	c.note(incident.RunFinished, "Done: %s.", r.proposal.Action)
	return c.startVerification(ctx)
}

// limit is a reason not to touch a target now. A passing one ends when another remediation does.
type limit struct {
	reason  string
	passing bool
}

func (c *change) limit(ctx context.Context, p runbook.Proposal) (limit, error) {
	cfg := c.engine.Config.Remediation
	recent, err := c.tx.RecentRemediations(ctx, p, c.now.Add(-time.Hour))
	switch ago := c.now.Sub(recent.FinishedAt); {
	case err != nil:
		return limit{}, err
	case recent.Incident != 0 && recent.FinishedAt.IsZero():
		return limit{reason: recent.Incident.String() + " is acting on it", passing: true}, nil
	case recent.Incident != 0 && ago < cfg.Cooldown:
		return limit{reason: fmt.Sprintf("%s acted on %s %s ago, and remediation.cooldown is %s", recent.Incident, p.Target, spoken(ago), spoken(cfg.Cooldown))}, nil
	case recent.Started >= cfg.MaxPerHour:
		return limit{reason: fmt.Sprintf("%d runbooks have run in the last hour, which is remediation.max_per_hour", recent.Started)}, nil
	}
	return limit{}, nil
}
