package selfmon

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/agent99/agent99/internal/secret"
)

// Incident identifies an incident's trace. Its ids are computed from Key, so that every process and
// every restart adds to the same trace without storing anything.
type Incident struct {
	Key, ID string
}

func (i Incident) root() trace.SpanContext {
	sum := sha256.Sum256([]byte(i.Key))
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(sum[:16]), SpanID: trace.SpanID(sum[16:24]), TraceFlags: trace.FlagsSampled,
	})
}

// Within returns ctx inside the incident's trace, so that logs made with it are part of the trace.
func (i Incident) Within(ctx context.Context) context.Context {
	return trace.ContextWithSpanContext(ctx, i.root())
}

// Span starts a piece of work on the incident. Call end with its result.
func (i Incident) Span(ctx context.Context, name string) (_ context.Context, end func(error)) {
	ctx, span := otel.Tracer(scope).Start(i.Within(ctx), name, trace.WithAttributes(attribute.String("agent99.incident.id", i.ID)))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, secret.Mask(err.Error()))
		}
		span.End()
	}
}

// Close emits the root span, which lasts from the first webhook until the incident closed.
func (i Incident) Close(ctx context.Context, opened, closed time.Time, outcome string) {
	_, span := otel.Tracer(scope).Start(context.WithValue(ctx, rootKey{}, i.root()), "incident", trace.WithNewRoot(), trace.WithTimestamp(opened),
		trace.WithAttributes(attribute.String("agent99.incident.id", i.ID), attribute.String("agent99.incident.outcome", outcome)))
	span.End(trace.WithTimestamp(closed))
}

type rootKey struct{}

// ids gives a root span the ids that its children already point to, and any other span random ones.
type ids struct{}

func (g ids) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	if root, ok := ctx.Value(rootKey{}).(trace.SpanContext); ok {
		return root.TraceID(), root.SpanID()
	}
	_, _ = rand.Read(id[:]) // It never fails.
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}
