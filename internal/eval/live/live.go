// Package live scores a running server on real faults, injected into a test target.
package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/chaos"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/targets"
)

// Lab breaks test targets and heals them, as chaos.Lab does.
type Lab interface {
	Preflight(ctx context.Context, services ...string) error
	Inject(ctx context.Context, f chaos.Fault) ([]string, error)
	Heal(ctx context.Context, services ...string) ([]string, error)
}

// Options say what to break, and which server should notice.
type Options struct {
	// Rehearsal is Lab as a dry run.
	Lab, Rehearsal Lab
	Server         client.Client
	Targets        []targets.Target
	// Service is the test target that each of Faults is injected into. Image is its bad release.
	Service, Image string
	Faults         []chaos.Kind
	// Wait bounds one fault, from its injection to the end of its incident. Rest is the pause before the next.
	Wait, Rest time.Duration
	Progress   io.Writer
}

type answer struct {
	cause   brief.Cause
	runbook runbook.ID
}

// answers holds the faults that a runbook can cure, with what should be said and done of each.
var answers = map[chaos.Kind]answer{
	chaos.Kill:      {brief.Crash, runbook.Restart},
	chaos.StarveDB:  {brief.Crash, runbook.Restart},
	chaos.CPUHog:    {brief.CPU, runbook.Restart},
	chaos.BadDeploy: {brief.BadDeploy, runbook.Rollback},
}

const (
	poll        = 250 * time.Millisecond
	healTimeout = 2 * time.Minute
)

type trial struct {
	Options
	target targets.Target
}

// Run injects each fault in turn, approves the right runbook if it is proposed, and scores what the
// server did. Each fault is healed, even when ctx ends. With an error, the report holds the runs so far.
func Run(ctx context.Context, o Options) (*Report, error) {
	report, t := &Report{Runs: []Result{}}, &trial{Options: o}
	if err := t.preflight(ctx); err != nil {
		return report, fmt.Errorf("nothing was broken, as the preflight failed: %w", err)
	}
	for i, kind := range o.Faults {
		if i > 0 {
			if err := t.rest(ctx); err != nil {
				return report, err
			}
		}
		run, err := t.play(ctx, kind)
		if err != nil {
			return report, fmt.Errorf("%s on %s: %w", kind, o.Service, err)
		}
		report.Runs = append(report.Runs, run)
	}
	return report, nil
}

func (t *trial) fault(kind chaos.Kind) chaos.Fault {
	return chaos.Fault{Kind: kind, Service: t.Service, Image: t.Image}
}

func (t *trial) preflight(ctx context.Context) error {
	i := slices.IndexFunc(t.Targets, func(target targets.Target) bool { return target.Service == t.Service && target.TestTarget })
	if i < 0 {
		return fmt.Errorf("%q is not a test target; if it may be broken, give it a docker target with `test_target: true`", t.Service)
	}
	t.target = t.Targets[i]
	if err := t.Lab.Preflight(ctx, t.Service); err != nil {
		return err
	}
	for _, kind := range t.Faults {
		if _, ok := answers[kind]; !ok {
			return fmt.Errorf("no runbook cures a fault named %q; use %s, %s, %s or %s", kind, chaos.Kill, chaos.CPUHog, chaos.BadDeploy, chaos.StarveDB)
		}
		if steps, err := t.Rehearsal.Inject(ctx, t.fault(kind)); err != nil {
			return err
		} else if len(steps) == 0 {
			return fmt.Errorf("%s already has the fault %s; run `agent99 chaos heal`", t.Service, kind)
		}
	}
	_, unsettled, err := t.incidents(ctx)
	if err == nil && unsettled != nil {
		err = fmt.Errorf("%s is open, and would take the test's alerts; let it resolve or close it", unsettled.ID)
	}
	return err
}

// incidents returns the latest incidents that could be about the target, and one that has not settled.
func (t *trial) incidents(ctx context.Context) (all []incident.Summary, unsettled *incident.Summary, err error) {
	list, err := client.Get[api.IncidentList](ctx, t.Server, "/incidents?limit=200")
	all = slices.DeleteFunc(list.Incidents, func(s incident.Summary) bool {
		return s.Environment != t.target.Environment || s.Outcome == incident.Merged || !t.concerns(s.Services)
	})
	if i := slices.IndexFunc(all, func(s incident.Summary) bool { return s.ClosedAt.IsZero() }); i >= 0 {
		unsettled = &all[i]
	}
	return all, unsettled, err
}

func (t *trial) concerns(services []string) bool {
	return slices.Contains(t.target.For, "*") ||
		slices.ContainsFunc(services, func(s string) bool { return s == t.Service || slices.Contains(t.target.For, s) })
}

// rest lets the last fault's alerts resolve and its cooldown pass.
func (t *trial) rest(ctx context.Context) error {
	fmt.Fprintf(t.Progress, "Resting for %s.\n", t.Rest)
	if err := sleep(ctx, t.Rest); err != nil {
		return err
	}
	for deadline := time.Now().Add(t.Wait); ; {
		_, unsettled, err := t.incidents(ctx)
		if err == nil && unsettled != nil && time.Now().After(deadline) {
			err = fmt.Errorf("%s is still open after the fault was healed, so the next fault was not injected", unsettled.ID)
		}
		if err != nil || unsettled == nil {
			return err
		}
		if err := sleep(ctx, poll); err != nil {
			return err
		}
	}
}

func (t *trial) play(ctx context.Context, kind chaos.Kind) (run Result, err error) {
	earlier, _, err := t.incidents(ctx)
	if err != nil {
		return run, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), healTimeout)
		defer cancel()
		if _, healErr := t.Lab.Heal(ctx, t.Service); healErr != nil {
			err = errors.Join(err, fmt.Errorf("the fault is still there, so run `agent99 chaos heal`: %w", healErr))
		}
	}()
	fmt.Fprintf(t.Progress, "Injecting %s into %s.\n", kind, t.Service)
	run = Result{Fault: kind, Service: t.Service, InjectedAt: time.Now()}
	if _, err := t.Lab.Inject(ctx, t.fault(kind)); err != nil {
		return run, err
	}
	for deadline := time.Now().Add(t.Wait); ; {
		inc, err := t.opened(ctx, earlier)
		if err != nil {
			return run, err
		}
		if run.observe(inc, t.rightProposal(inc, kind)) || time.Now().After(deadline) {
			return run, nil
		}
		if err := errors.Join(t.approve(ctx, inc, kind), sleep(ctx, poll)); err != nil {
			return run, err
		}
	}
}

// opened returns the first incident about the target that is not among the earlier ones, or nil.
func (t *trial) opened(ctx context.Context, earlier []incident.Summary) (*incident.Incident, error) {
	now, _, err := t.incidents(ctx)
	now = slices.DeleteFunc(now, func(s incident.Summary) bool {
		return slices.ContainsFunc(earlier, func(e incident.Summary) bool { return e.ID >= s.ID })
	})
	if err != nil || len(now) == 0 {
		return nil, err
	}
	first := slices.MinFunc(now, func(a, b incident.Summary) int { return int(a.ID - b.ID) })
	return client.Get[*incident.Incident](ctx, t.Server, "/incidents/"+first.ID.String())
}

// rightProposal is true only of the cure for the fault, on the very containers that were broken. No
// other proposal is decided: it may belong to a real incident.
func (t *trial) rightProposal(inc *incident.Incident, kind chaos.Kind) bool {
	return inc != nil && inc.Proposal != nil && inc.Proposal.Runbook == answers[kind].runbook &&
		inc.Proposal.Service == t.Service && inc.Proposal.Target == t.target.Docker.Key()
}

func (t *trial) approve(ctx context.Context, inc *incident.Incident, kind chaos.Kind) error {
	if !t.rightProposal(inc, kind) || inc.State != incident.AwaitingApproval {
		return nil
	}
	fmt.Fprintf(t.Progress, "Approving %s: %s.\n", inc.ID, brief.Plain(inc.Proposal.Action))
	path := "/incidents/" + inc.ID.String()
	_, err := client.Send[*incident.Incident](ctx, t.Server, http.MethodPost, path+"/approve",
		api.DecisionRequest{ProposalHash: inc.Proposal.Hash, Reason: "live evaluation of " + string(kind)})
	if err != nil {
		// A proposal that was replaced or decided just now is judged at the next look.
		if now, _ := client.Get[*incident.Incident](ctx, t.Server, path); now != nil && now.Version != inc.Version {
			return nil
		}
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
