// Package selfmon is Agent 99's telemetry about itself. Until Start is called it records nothing.
package selfmon

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const scope = "github.com/agent99/agent99"

type instruments struct {
	investigation, mttr, toBrief                          metric.Float64Histogram
	incidents, alerts, rejected, decisions, resumed, runs metric.Int64Counter
}

// The API returns a working instrument with any error, and the only errors are for malformed names.
var meters = sync.OnceValue(func() (i instruments) {
	m := otel.Meter(scope)
	seconds := func(name, about string, bounds ...float64) metric.Float64Histogram {
		h, _ := m.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about), metric.WithExplicitBucketBoundaries(bounds...))
		return h
	}
	counter := func(name, about string) metric.Int64Counter {
		c, _ := m.Int64Counter(name, metric.WithDescription(about))
		return c
	}
	quick := []float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}
	i.investigation = seconds("agent99.investigation.duration", "Time to gather, diagnose, recall and plan.", quick...)
	i.toBrief = seconds("agent99.brief.delay", "Time from an incident's first webhook to its stored brief.", quick...)
	i.mttr = seconds("agent99.mttr", "Time from an incident's first webhook to its verified recovery.", 60, 120, 180, 300, 600, 1200, 1800, 3600)
	i.incidents = counter("agent99.incidents", "Incidents ended, by outcome.")
	i.alerts = counter("agent99.alerts.received", "Alert notifications committed, by sender.")
	i.rejected = counter("agent99.webhooks.rejected", "Webhooks and single alerts refused, by reason.")
	i.decisions = counter("agent99.decisions", "Approvals and rejections asked for, by whether they could be answered.")
	i.resumed = counter("agent99.tasks.resumed", "Tasks resumed after an interruption.")
	i.runs = counter("agent99.remediations", "Runbooks begun, by runbook.")
	return i
})

func by(key, value string) metric.MeasurementOption {
	return metric.WithAttributes(attribute.String(key, value))
}

// Investigated records how long an investigation took.
func Investigated(ctx context.Context, took time.Duration) {
	meters().investigation.Record(ctx, took.Seconds())
}

// Briefed records how long an incident waited for its first brief.
func Briefed(ctx context.Context, waited time.Duration) {
	meters().toBrief.Record(ctx, waited.Seconds())
}

// Verified records the time to a verified recovery.
func Verified(ctx context.Context, mttr time.Duration) { meters().mttr.Record(ctx, mttr.Seconds()) }

// Ended counts an incident's outcome.
func Ended(ctx context.Context, outcome string) {
	meters().incidents.Add(ctx, 1, by("outcome", outcome))
}

// AlertsReceived counts committed notifications.
func AlertsReceived(ctx context.Context, sender string, n int) {
	meters().alerts.Add(ctx, int64(n), by("sender", sender))
}

// WebhookRejected counts refusals.
func WebhookRejected(ctx context.Context, reason string, n int) {
	meters().rejected.Add(ctx, int64(n), by("reason", reason))
}

// Decided counts a request to decide. One that was refused for a good reason was still answered.
func Decided(ctx context.Context, answered bool) {
	meters().decisions.Add(ctx, 1, metric.WithAttributes(attribute.Bool("answered", answered)))
}

// Resumed counts a task that was taken over.
func Resumed(ctx context.Context) { meters().resumed.Add(ctx, 1) }

// Remediated counts a runbook that has begun.
func Remediated(ctx context.Context, runbook string) {
	meters().runs.Add(ctx, 1, by("runbook", runbook))
}

// WatchOutbox reports depth as a gauge at each collection.
func WatchOutbox(depth func(context.Context) (int, error)) error {
	_, err := otel.Meter(scope).Int64ObservableGauge("agent99.outbox.depth",
		metric.WithDescription("Announcements that are due and not yet delivered."),
		metric.WithInt64Callback(func(ctx context.Context, o metric.Int64Observer) error {
			n, err := depth(ctx)
			if err == nil {
				o.Observe(int64(n))
			}
			return err
		}))
	return err
}
