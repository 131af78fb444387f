package openai

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/agent99/agent99/internal/reason"
)

// Chat is a server that speaks Chat Completions, such as Ollama, vLLM or llama.cpp.
type Chat struct{ service sdk.ChatCompletionService }

// NewChat returns a provider for a compatible server.
func NewChat(c reason.Config, client *http.Client) *Chat {
	return &Chat{sdk.NewChatCompletionService(options(c, client)...)}
}

// DefaultModels returns none: only the operator knows what the server holds.
func (*Chat) DefaultModels() (name, fallback string) { return "", "" }

// Complete streams one completion. It never sets response_format, which makes some servers skip tools.
func (p *Chat) Complete(ctx context.Context, r reason.Request, stream func(string)) (reason.Response, error) {
	// The older max_tokens is the limit that every compatible server reads.
	chunks := p.service.NewStreaming(ctx, chatParams(r), option.WithJSONSet("max_tokens", r.MaxTokens))
	defer chunks.Close()
	var whole sdk.ChatCompletionAccumulator
	response := reason.Response{Stop: reason.Broken}
	for chunks.Next() {
		chunk := chunks.Current()
		whole.AddChunk(chunk)
		// Some servers repeat the running totals in every chunk, which the accumulator would add up.
		response.InputTokens = max(response.InputTokens, int(chunk.Usage.PromptTokens))
		response.OutputTokens = max(response.OutputTokens, int(chunk.Usage.CompletionTokens))
		for _, choice := range chunk.Choices {
			if choice.Delta.Content != "" {
				stream(choice.Delta.Content)
			}
			if choice.FinishReason != "" {
				response.Stop = stop(choice.FinishReason)
			}
		}
	}
	for _, choice := range whole.Choices {
		response.Text = choice.Message.Content
		if choice.Message.Refusal != "" {
			response.Stop = reason.Refused
		}
		for i, call := range choice.Message.ToolCalls {
			id := cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", len(r.Messages), i))
			response.Calls = append(response.Calls, reason.ToolCall{ID: id, Name: call.Function.Name, Arguments: cmp.Or(call.Function.Arguments, "{}")})
		}
	}
	return response, translate(chunks.Err())
}

func stop(finishReason string) reason.Stop {
	switch finishReason {
	case "length":
		return reason.Truncated
	case "content_filter":
		return reason.Refused
	}
	return reason.Finished
}

func chatParams(r reason.Request) sdk.ChatCompletionNewParams {
	p := sdk.ChatCompletionNewParams{
		Model: r.Model, Messages: []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(r.System)},
		StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
	}
	for _, t := range r.Tools {
		p.Tools = append(p.Tools, sdk.ChatCompletionFunctionTool(sdk.FunctionDefinitionParam{
			Name: t.Name, Description: sdk.String(t.Description), Parameters: schemaFields(t.Schema),
		}))
	}
	for _, m := range r.Messages {
		for _, result := range m.Results {
			p.Messages = append(p.Messages, sdk.ToolMessage(result.Text, result.ID))
		}
		if m.FromModel {
			p.Messages = append(p.Messages, modelTurn(m))
		} else if m.Text != "" {
			p.Messages = append(p.Messages, sdk.UserMessage(m.Text))
		}
	}
	return p
}

func modelTurn(m reason.Message) sdk.ChatCompletionMessageParamUnion {
	turn := sdk.AssistantMessage(m.Text)
	for _, call := range m.Calls {
		turn.OfAssistant.ToolCalls = append(turn.OfAssistant.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
			},
		})
	}
	return turn
}
