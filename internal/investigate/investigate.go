// Package investigate reads a source within the call budget and has the engine explain what it read.
package investigate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// Lookback is how much is read before the first alert.
	Lookback = 30 * time.Minute
	// maxAlertAge bounds the range when an alert has been firing for long.
	maxAlertAge = 90 * time.Minute
)

// Request says what to investigate.
type Request struct {
	Environment telemetry.Environment
	Alerts      []alert.Alert
	Now         time.Time
	// Extra is what is known besides the source: recorded changes, workload states, blind spots.
	Extra *telemetry.Data
}

// Result is a brief with the masked data behind it. Data is never nil.
type Result struct {
	Brief brief.Brief
	Data  *telemetry.Data
}

// Investigator investigates through one source. It is safe for concurrent use.
type Investigator struct {
	source telemetry.Source
	cfg    diagnose.Config
}

// New returns an investigator. With a nil source, briefs rest on Request.Extra alone and say so.
func New(source telemetry.Source, cfg diagnose.Config) *Investigator {
	return &Investigator{source: source, cfg: cfg}
}

// Run gathers, diagnoses, checks the leads and diagnoses again. It never fails: what could not be
// read is a blind spot in the brief.
func (v *Investigator) Run(ctx context.Context, req Request) Result {
	q := query(req)
	data, answered := v.gather(ctx, q)
	data.Merge(req.Extra)
	data.Narrow(q.Services)
	first := v.Rediagnose(req.Alerts, data)
	if !answered {
		return first
	}
	held, budget := size(data), telemetry.CallBudget
	unsure := diagnose.LacksBaseline(first.Brief) && len(data.Calls)+baselineCalls <= budget
	if unsure {
		budget -= baselineCalls
	}
	for _, c := range checksFor(first.Brief, data.Range) {
		if len(data.Calls) >= budget || ctx.Err() != nil {
			break
		}
		data.Merge(v.check(ctx, req.Environment, c))
	}
	if unsure {
		data.Merge(v.baseline(ctx, q, data.Series))
	}
	if size(data) == held {
		data.Mask()
		return first
	}
	return v.Rediagnose(req.Alerts, data)
}

// Rediagnose masks the data in hand, in place, and diagnoses it with no call to the source. Use it
// after merging the answer to a follow-up check.
func (v *Investigator) Rediagnose(alerts []alert.Alert, data *telemetry.Data) Result {
	data.Mask()
	return Result{Brief: diagnose.Diagnose(v.cfg, data, alerts), Data: data}
}

// size grows when a check adds anything that the engine reads.
func size(d *telemetry.Data) int {
	n := len(d.Edges) + len(d.Changes) + len(d.Workloads) + len(d.BlindSpots)
	for _, s := range d.Series {
		n += len(s.Times)
	}
	for _, op := range d.Operations {
		n += len(op.Buckets)
	}
	for _, p := range d.Logs {
		n += len(p.Buckets)
	}
	return n
}

func query(req Request) telemetry.Query {
	q, first := telemetry.Query{Environment: req.Environment}, req.Now
	for _, a := range req.Alerts {
		if a.Service != "" && !slices.Contains(q.Services, a.Service) {
			q.Services = append(q.Services, a.Service)
		}
		if !a.StartsAt.IsZero() && a.StartsAt.Before(first) {
			first = a.StartsAt
		}
	}
	q.Range = telemetry.Range{From: req.Now.Add(-Lookback - min(req.Now.Sub(first), maxAlertAge)), To: req.Now}
	return q
}

func (v *Investigator) gather(ctx context.Context, q telemetry.Query) (data *telemetry.Data, answered bool) {
	if v.source == nil {
		return &telemetry.Data{Range: q.Range, BlindSpots: []string{
			"No telemetry source is configured, so no metric, span or log was read. Connect SigNoz or Prometheus.",
		}}, false
	}
	start := time.Now()
	gathered, err := v.source.Gather(ctx, q)
	data = &telemetry.Data{}
	data.Merge(gathered)
	if data.Range.To.IsZero() {
		data.Range = q.Range
	}
	if err != nil {
		data.BlindSpots = slices.Insert(data.BlindSpots, 0, fmt.Sprintf("The telemetry source could not be read: %v.", err))
		if len(data.Calls) == 0 {
			data.Calls = []telemetry.Call{{Tool: "gather", Purpose: "all telemetry", Result: err.Error(), Failed: true, Took: time.Since(start)}}
		}
	}
	return data, err == nil
}

// checksFor looks closer at the lead, and at its rival when it has one. It makes fewer checks for a
// settled brief, which leaves the rest of the budget to a model.
func checksFor(b brief.Brief, r telemetry.Range) []telemetry.Check {
	var checks []telemetry.Check
	add := func(service string, signals ...telemetry.Signal) {
		for _, signal := range signals {
			if service != "" {
				checks = append(checks, telemetry.Check{Signal: signal, Service: service, Range: r})
			}
		}
	}
	top, _ := b.Top()
	add(top.Service, telemetry.Logs, telemetry.Metrics)
	if len(b.Hypotheses) > 1 && top.Confidence <= brief.ActAbove {
		add(b.Hypotheses[1].Service, telemetry.Logs, telemetry.Metrics)
	}
	return checks
}

// check returns the answer, or the failure as a blind spot. Either way the call is on record.
func (v *Investigator) check(ctx context.Context, env telemetry.Environment, c telemetry.Check) *telemetry.Data {
	start := time.Now()
	answer, err := v.source.Check(ctx, env, c)
	if errors.Is(err, telemetry.ErrUnsupported) {
		return nil
	}
	out := &telemetry.Data{}
	out.Merge(answer)
	call := telemetry.Call{
		Tool: "check", Purpose: fmt.Sprintf("%s of %s", c.Signal, c.Service), Took: time.Since(start),
		Result: fmt.Sprintf("%d found", len(out.Series)+len(out.Operations)+len(out.Logs)),
	}
	return recorded(out, call, err)
}

// recorded adds the call to an answer that lists none of its own, and a failure as a blind spot.
func recorded(out *telemetry.Data, call telemetry.Call, err error) *telemetry.Data {
	if err != nil {
		call.Result, call.Failed = err.Error(), true
		out.BlindSpots = append(out.BlindSpots, fmt.Sprintf("The %s could not be checked: %v.", call.Purpose, err))
	}
	if len(out.Calls) == 0 {
		out.Calls = []telemetry.Call{call}
	}
	return out
}
