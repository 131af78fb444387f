// Package selfmon is Agent 99's telemetry about itself. Until Start is called it records nothing.
package selfmon

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const scope = "github.com/agent99/agent99"

// Instruments are looked up at each use, so that they belong to the provider now installed, which
// caches them. The API returns a working one with any error, and the only errors are for malformed names.

func seconds(name, about string, bounds []float64) metric.Float64Histogram {
	h, _ := otel.Meter(scope).Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about), metric.WithExplicitBucketBoundaries(bounds...))
	return h
}

func counter(name, about string) metric.Int64Counter {
	c, _ := otel.Meter(scope).Int64Counter(name, metric.WithDescription(about))
	return c
}

// The bounds of histograms, in seconds.
var (
	quick = []float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}
	slow  = []float64{60, 120, 180, 300, 600, 1200, 1800, 3600}
)

func by(key, value string) metric.MeasurementOption {
	return metric.WithAttributes(attribute.String(key, value))
}

// Investigated records how long an investigation took.
func Investigated(ctx context.Context, took time.Duration) {
	seconds("agent99.investigation.duration", "Time to gather, diagnose, recall and plan.", quick).Record(ctx, took.Seconds())
}

// Briefed records how long an incident waited for its first brief.
func Briefed(ctx context.Context, waited time.Duration) {
	seconds("agent99.brief.delay", "Time from an incident's first webhook to its stored brief.", quick).Record(ctx, waited.Seconds())
}

// Verified records the time to a verified recovery.
func Verified(ctx context.Context, mttr time.Duration) {
	seconds("agent99.mttr", "Time from an incident's first webhook to its verified recovery.", slow).Record(ctx, mttr.Seconds())
}

// Ended counts an incident's outcome.
func Ended(ctx context.Context, outcome string) {
	counter("agent99.incidents", "Incidents ended, by outcome.").Add(ctx, 1, by("outcome", outcome))
}

// AlertsReceived counts committed notifications.
func AlertsReceived(ctx context.Context, sender string, n int) {
	counter("agent99.alerts.received", "Alert notifications committed, by sender.").Add(ctx, int64(n), by("sender", sender))
}

// WebhookRejected counts refusals.
func WebhookRejected(ctx context.Context, reason string, n int) {
	counter("agent99.webhooks.rejected", "Webhooks and single alerts refused, by reason.").Add(ctx, int64(n), by("reason", reason))
}

// Decided counts a request to decide. One that was refused for a good reason was still answered.
func Decided(ctx context.Context, answered bool) {
	counter("agent99.decisions", "Approvals and rejections asked for, by whether they could be answered.").Add(ctx, 1, metric.WithAttributes(attribute.Bool("answered", answered)))
}

// Resumed counts a task that was taken over.
func Resumed(ctx context.Context) {
	counter("agent99.tasks.resumed", "Tasks resumed after an interruption.").Add(ctx, 1)
}

// Remediated counts a runbook that has begun.
func Remediated(ctx context.Context, runbook string) {
	counter("agent99.remediations", "Runbooks begun, by runbook.").Add(ctx, 1, by("runbook", runbook))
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
