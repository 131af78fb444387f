package reason_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/agent99/agent99/internal/reason"
)

func TestCallsAreTracedAndTokensCounted(t *testing.T) {
	spans, metrics := tracetest.NewSpanRecorder(), metric.NewManualReader()
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metrics)))
	defer otel.SetTracerProvider(tracenoop.NewTracerProvider())
	defer otel.SetMeterProvider(metricnoop.NewMeterProvider())
	result := setup(t, reason.Anthropic, digging).deepen(shop(0.4, 0.35))

	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
	}
	require.Equal(t, []string{
		"chat main", "execute_tool query_metrics", "execute_tool query_logs", "execute_tool delete_everything",
		"chat main", "execute_tool verify_hypothesis", "chat main", "invoke_agent agent99",
	}, names)
	require.Contains(t, spans.Ended()[0].Attributes(), attribute.String("gen_ai.provider.name", "anthropic"))

	var collected metricdata.ResourceMetrics
	require.NoError(t, metrics.Collect(t.Context(), &collected))
	counter := collected.ScopeMetrics[0].Metrics[0]
	require.Equal(t, "agent99.llm.tokens", counter.Name)
	byType := map[string]int{}
	for _, point := range counter.Data.(metricdata.Sum[int64]).DataPoints {
		kind, _ := point.Attributes.Value("gen_ai.token.type")
		byType[kind.AsString()] = int(point.Value)
	}
	require.Equal(t, result.Tokens, byType["input"]+byType["output"])
}
