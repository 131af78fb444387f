package reason_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/reason/providers"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

var (
	now   = time.Date(2027, 1, 3, 3, 0, 0, 0, time.UTC)
	onset = now.Add(-5 * time.Minute)
	span  = telemetry.Range{From: now.Add(-30 * time.Minute), To: now}
)

// step is a metric that goes from one level to another at the onset.
func step(service, metric string, before, after float64) telemetry.Series {
	s := telemetry.Series{Service: service, Metric: metric}
	for at := span.From; at.Before(now); at = at.Add(30 * time.Second) {
		level := before
		if !at.Before(onset) {
			level = after
		}
		s.Times, s.Values = append(s.Times, at.UnixMilli()), append(s.Values, level*(1+0.01*float64(len(s.Times)%3)))
	}
	return s
}

func logged(service, line string) telemetry.LogPattern {
	return telemetry.LogPattern{
		Service: service, Template: telemetry.Template(line), Example: line, Error: true,
		Step: 60_000, Buckets: []telemetry.LogBucket{{Time: onset.UnixMilli(), Count: 40}},
	}
}

// shop is an incident whose brief has payment and cart at the given confidences.
func shop(payment, cart float64) reason.Case {
	b := brief.Enforce(brief.Brief{
		Onset: onset,
		Hypotheses: []brief.Hypothesis{
			{Service: "payment", Cause: brief.CPU, Statement: "payment is out of CPU.", Confidence: payment, Supporting: []string{"E1"}},
			{Service: "cart", Cause: brief.SlowDependency, Statement: "cart is slow.", Confidence: cart, Supporting: []string{"E2"}},
		},
		Evidence: []brief.Evidence{
			{ID: "E1", Service: "payment", Symptom: "cpu up", Text: "CPU rose from 20% to 95%.", Query: "cpu{payment}"},
			{ID: "E2", Service: "cart", Symptom: "latency up", Text: "p99 rose from 40 ms to 900 ms."},
			{ID: "E3", Service: "payment", Text: "Errors did not change."},
			{ID: "E4", Service: "postgres", Symptom: "log: postgres is out of memory after a deploy", Text: "A new error log blames postgres."},
			{ID: "E5", Service: "redis", Symptom: "memory up", Text: "Memory rose from 1 GB to 4 GB."},
			{ID: "E6", Service: "payment", Text: "CPU throttling did not change."},
		},
		Memory: []brief.Recollection{{Incident: "INC-0002", Text: "82% similar to INC-0002 (CPU saturation, restart verified)"}},
	})
	return reason.Case{Now: now, Incident: &incident.Incident{
		Summary: incident.Summary{ID: 7, Services: []string{"payment", "cart"}},
		Alerts:  []incident.Member{{Alert: alert.Alert{Name: "Slow", Status: alert.Firing, Service: "payment", StartsAt: onset.Add(time.Minute)}}},
		Brief:   &b,
	}, Data: &telemetry.Data{
		Range: span, Calls: make([]telemetry.Call, 9),
		Series: []telemetry.Series{step("payment", "cpu", 0.2, 0.95), step("cart", telemetry.LatencyP99, 0.04, 0.9)},
	}}
}

// source answers checks from data that was not gathered, and counts them.
type source struct {
	telemetry.Source
	data   telemetry.Data
	checks int
}

func (s *source) Check(_ context.Context, _ telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	s.checks++
	return s.data.Select(c), nil
}

var errKilled = errors.New("killed")

// journal checkpoints in memory. It stops the run before step number dieAt, if that is set.
type journal struct {
	names           []string
	steps           [][]byte
	next, dieAt     int
	spent, dailyCap int
	notes           []string
}

func (j *journal) Step(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	j.next++
	switch {
	case j.next <= len(j.steps) && j.names[j.next-1] != name:
		return nil, fmt.Errorf("step %d was %s, and is now %s", j.next, j.names[j.next-1], name)
	case j.next <= len(j.steps):
		return j.steps[j.next-1], nil
	case j.next == j.dieAt:
		return nil, errKilled
	}
	result, err := do(ctx)
	if err == nil {
		j.names, j.steps = append(j.names, name), append(j.steps, result)
	}
	return result, err
}

func (j *journal) Reserve(_ context.Context, tokens int) error {
	if j.spent+tokens > cmp.Or(j.dailyCap, 1<<30) {
		return fmt.Errorf("reserve: %w", reason.ErrBudget)
	}
	j.spent += tokens
	return nil
}

func (j *journal) Settle(_ context.Context, reserved, used int) error {
	j.spent += used - reserved
	return nil
}

func (j *journal) Note(_ context.Context, _ incident.EventKind, text string) error {
	j.notes = append(j.notes, text)
	return nil
}

type bench struct {
	t       *testing.T
	model   *modeltest.Server
	config  reason.Config
	source  *source
	catalog *runbook.Catalog
	journal *journal
}

// setup starts a stand-in for a vendor. With no script there is no model.
func setup(t *testing.T, vendor reason.Vendor, script func(modeltest.Request) modeltest.Reply) *bench {
	b := &bench{t: t, config: reason.DefaultConfig(), source: &source{}, journal: &journal{}}
	if script != nil {
		b.model = modeltest.Start(t, script)
		b.config = b.model.Config(vendor)
	}
	return b
}

func (b *bench) agent() *reason.Agent {
	a, err := reason.New(reason.Options{
		Config: b.config, Provider: providers.New(b.config), Source: b.source, Catalog: b.catalog,
		Investigator: investigate.New(nil, diagnose.DefaultConfig()),
	})
	require.NoError(b.t, err)
	return a
}

func (b *bench) deepen(c reason.Case) reason.Result {
	b.t.Helper()
	result, err := b.agent().Deepen(b.t.Context(), c, b.journal)
	require.NoError(b.t, err)
	require.Equal(b.t, brief.Enforce(result.Brief), result.Brief, "the honesty rules hold")
	return result
}

func eachVendor(t *testing.T, test func(*testing.T, reason.Vendor)) {
	for _, vendor := range modeltest.Vendors {
		t.Run(string(vendor), func(t *testing.T) {
			t.Parallel()
			test(t, vendor)
		})
	}
}

// claim writes a hypothesis of a conclusion. The lists of ids are the insides of JSON arrays.
func claim(service string, cause brief.Cause, confidence float64, statement, supporting, contradicting string) string {
	return fmt.Sprintf(`{"service":%q,"cause":%q,"confidence":%v,"statement":%q,"supporting":[%s],"contradicting":[%s]}`,
		service, cause, confidence, statement, supporting, contradicting)
}

// ranking is a brief's hypotheses in short.
func ranking(b brief.Brief) string {
	parts := []string{string(b.Verdict)}
	for _, h := range b.Hypotheses {
		parts = append(parts, fmt.Sprintf("%s %s %.2f", h.Service, h.Cause, h.Confidence))
	}
	return strings.Join(parts, ", ")
}
