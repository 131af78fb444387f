package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/selfmon"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	gatherTimeout = time.Minute
	// changeLookback reaches further back than the telemetry, as a leak can follow its deploy by an hour.
	changeLookback = 2 * time.Hour

	wentBlind = "Later alerts could not be investigated: no telemetry could be read."
)

// investigation is the checkpointed result of gathering, diagnosing, recalling and planning.
type investigation struct {
	findings
	Calls []telemetry.Call
	// Blind is set when no telemetry could be read.
	Blind bool
}

func (e *Engine) investigate(ctx context.Context, t store.Task) error {
	inc, alerts, err := e.Store.WithSymptoms(ctx, t.Incident, false)
	if err != nil {
		return err
	}
	if hopeless(t) != "" || !inc.Undecided() {
		return e.finish(ctx, t, func(c *change) error {
			if c.State != incident.Intake {
				return nil
			}
			return c.end(ctx, incident.NoRunbook, "The investigation kept failing: "+hopeless(t))
		})
	}
	started := time.Now()
	result, err := step(ctx, "investigate", func(ctx context.Context) (investigation, error) { return e.gather(ctx, inc, alerts) })
	if err != nil {
		return err
	}
	selfmon.Investigated(ctx, time.Since(started))
	return e.finishOrMerge(ctx, t, inc, result)
}

func (e *Engine) gather(ctx context.Context, inc *incident.Incident, alerts []alert.Alert) (investigation, error) {
	result, err := e.Diagnose(ctx, inc.Environment, alerts, e.Clock.Now())
	if err != nil {
		return investigation{}, err
	}
	data := result.Data
	found := investigation{Calls: data.Calls, Blind: len(data.Series)+len(data.Operations)+len(data.Logs) == 0}
	if found.Blind && inc.Brief != nil && len(inc.Brief.Evidence) > len(result.Brief.Evidence) {
		// A source that has gone down since is no reason to forget what it showed.
		found.findings = findings{Brief: *inc.Brief, Prefer: inc.Prefer, Avoid: inc.Avoid}
		if !slices.Contains(found.Brief.Notes, wentBlind) {
			found.Brief.Notes = append(slices.Clone(found.Brief.Notes), wentBlind)
		}
	} else {
		found.findings = e.recall(ctx, inc.ID, result.Brief, alerts)
		if inc.Brief != nil {
			found.Brief = reason.KeepRulings(*inc.Brief, found.Brief)
		}
		if err := e.Store.SaveTelemetry(ctx, inc.ID, data, e.Clock.Now()); err != nil {
			return investigation{}, err
		}
	}
	found.Answer = e.propose(ctx, inc, found.findings)
	return found, nil
}

// Diagnose investigates alerts as of now, with the reported changes and the state of the targets as
// evidence too. It stores nothing.
func (e *Engine) Diagnose(ctx context.Context, env telemetry.Environment, alerts []alert.Alert, now time.Time) (investigate.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	recent := telemetry.Range{From: now.Add(-changeLookback), To: now}
	changes, err := e.Store.Changes(ctx, env, recent)
	if err != nil {
		return investigate.Result{}, err
	}
	scope := runbook.Scope{Environment: env}
	for _, a := range alerts {
		scope.Services = append(scope.Services, a.Service)
	}
	extra := e.Catalog.Observe(ctx, scope, recent)
	extra.Changes = append(extra.Changes, changes...)
	return e.Investigator.Run(ctx, investigate.Request{Environment: env, Alerts: alerts, Now: now, Extra: extra}), nil
}

// recall adds what memory knows. A brief does not wait for a memory that is failing.
func (e *Engine) recall(ctx context.Context, id incident.ID, b brief.Brief, alerts []alert.Alert) findings {
	advice, err := e.Memory.Consult(ctx, id, b, alerts, e.Clock.Now())
	if err != nil {
		b.Notes = append(b.Notes, secret.Mask(fmt.Sprintf("Past incidents could not be recalled: %v.", err)))
		return findings{Brief: b}
	}
	return findings{Brief: advice.Brief, Prefer: advice.Prefer, Avoid: advice.Avoid}
}

func (c *change) takeInvestigation(ctx context.Context, result investigation) error {
	if c.Brief != nil && !c.Undecided() {
		return nil // It has moved on, and its brief stays the one that was acted on.
	}
	c.Investigations, c.InvestigatedAt = c.Investigations+1, c.now
	c.noteCalls(result.Calls)
	if err := c.adopt(ctx, result.findings, "It was investigated again."); err != nil {
		return err
	}
	if err := c.tx.SaveAnchors(ctx, alert.Place(c.Environment), c.Affected(c.now), c.now); err != nil {
		return err
	}
	// Alerts that joined during this run asked for another before its time was known, and a source that
	// did not answer may in a moment.
	unanswered := result.Blind && slices.ContainsFunc(result.Calls, func(call telemetry.Call) bool { return call.Failed })
	if _, again := c.due[investigateTask]; again || unanswered && c.Investigations < len(restAfter) && c.Undecided() {
		c.due[investigateTask] = c.nextInvestigation()
	}
	if c.engine.Agent.HasModel() && !result.Blind && c.Undecided() {
		c.schedule(deepenTask, c.now)
	}
	return nil
}

func (c *change) nextInvestigation() time.Time {
	return later(c.now, c.InvestigatedAt.Add(restAfter[min(c.Investigations, len(restAfter)-1)])).Truncate(time.Millisecond)
}

func (c *change) noteCalls(calls []telemetry.Call) {
	for _, call := range calls {
		c.note(incident.ToolCalled, "%s (%s, %s): %s", call.Purpose, call.Tool, call.Took.Round(time.Millisecond), call.Result)
	}
}
