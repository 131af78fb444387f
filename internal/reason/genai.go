package reason

import (
	"context"
	"errors"
	"strconv"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/tools"
)

// This file holds every name from the GenAI conventions, which are still in development. They are
// pinned to v1.41.0, the last version that otel-go ships them in. No prompt or reply is recorded.
const (
	instrumentation = "github.com/agent99/agent99/internal/reason"
	agentName       = "agent99"
	tokensMetric    = "agent99.llm.tokens"
)

func startAgentSpan(ctx context.Context, id incident.ID) (context.Context, trace.Span) {
	return otel.Tracer(instrumentation).Start(ctx, "invoke_agent "+agentName, trace.WithAttributes(
		semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(agentName), semconv.GenAIConversationID(id.String())))
}

// complete makes one call to a model, under the timeout. The SDKs do the retrying.
func (a *Agent) complete(ctx context.Context, r Request, stream func(string)) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, a.config.Timeout)
	defer cancel()
	call := []attribute.KeyValue{
		semconv.GenAIOperationNameChat, semconv.GenAIProviderNameKey.String(string(a.config.Provider)), semconv.GenAIRequestModel(r.Model),
	}
	ctx, span := otel.Tracer(instrumentation).Start(ctx, "chat "+r.Model, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(call...))
	defer span.End()
	response, err := a.provider.Complete(ctx, r, stream)
	if err != nil {
		kind := semconv.ErrorTypeOther
		if failure, ok := errors.AsType[*APIError](err); ok {
			kind = semconv.ErrorTypeKey.String(strconv.Itoa(failure.Status))
		}
		span.SetAttributes(kind)
		span.SetStatus(codes.Error, a.explain(r.Model, response, err))
		return response, err
	}
	span.SetAttributes(
		semconv.GenAIRequestMaxTokens(r.MaxTokens), semconv.GenAIResponseFinishReasons(string(response.Stop)),
		semconv.GenAIUsageInputTokens(response.InputTokens), semconv.GenAIUsageOutputTokens(response.OutputTokens))
	tokens, err := otel.Meter(instrumentation).Int64Counter(tokensMetric,
		metric.WithUnit("{token}"), metric.WithDescription("Tokens that language models read and wrote."))
	if err != nil {
		otel.Handle(err)
		return response, nil
	}
	tokens.Add(ctx, int64(max(response.InputTokens, 0)), metric.WithAttributes(call...), metric.WithAttributes(semconv.GenAITokenTypeInput))
	tokens.Add(ctx, int64(max(response.OutputTokens, 0)), metric.WithAttributes(call...), metric.WithAttributes(semconv.GenAITokenTypeOutput))
	return response, nil
}

func traceTool(ctx context.Context, call ToolCall, do func(context.Context) tools.Result) tools.Result {
	name := tools.Line(call.Name, 64)
	ctx, span := otel.Tracer(instrumentation).Start(ctx, "execute_tool "+name, trace.WithAttributes(
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name), semconv.GenAIToolCallID(tools.Line(call.ID, 64))))
	defer span.End()
	result := do(ctx)
	if result.Failed {
		span.SetAttributes(semconv.ErrorTypeOther)
		span.SetStatus(codes.Error, result.Text)
	}
	return result
}
