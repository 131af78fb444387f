package openai

import (
	"context"
	"encoding/json"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/agent99/agent99/internal/reason"
)

// Responses is OpenAI's own API.
type Responses struct{ service responses.ResponseService }

// NewResponses returns a provider for OpenAI.
func NewResponses(c reason.Config, client *http.Client) *Responses {
	return &Responses{responses.NewResponseService(options(c, client)...)}
}

// DefaultModels returns Sol, and Luna to fall back on.
func (*Responses) DefaultModels() (name, fallback string) {
	return sdk.ChatModelGPT6_2Sol, sdk.ChatModelGPT6Luna
}

// Complete streams one response. OpenAI is asked not to store it, so reasoning comes back encrypted
// and travels with the conversation.
func (p *Responses) Complete(ctx context.Context, r reason.Request, stream func(string)) (reason.Response, error) {
	events := p.service.NewStreaming(ctx, responseParams(r))
	defer events.Close()
	for events.Next() {
		switch event := events.Current(); event.Type {
		case "response.output_text.delta":
			stream(event.Delta)
		case "response.completed", "response.incomplete":
			return fromResponse(event.Response), nil
		case "response.failed", "error":
			return reason.Response{}, &reason.APIError{Status: http.StatusOK, Message: event.Message + event.Response.Error.Message}
		}
	}
	return reason.Response{Stop: reason.Broken}, translate(events.Err())
}

func responseParams(r reason.Request) responses.ResponseNewParams {
	p := responses.ResponseNewParams{
		Model: r.Model, Instructions: sdk.String(r.System), MaxOutputTokens: sdk.Int(int64(r.MaxTokens)),
		Store: sdk.Bool(false), Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	for _, t := range r.Tools {
		p.Tools = append(p.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: t.Name, Description: sdk.String(t.Description), Parameters: schemaFields(t.Schema), Strict: sdk.Bool(false),
		}})
	}
	var items responses.ResponseInputParam
	for _, m := range r.Messages {
		for _, item := range m.Native {
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		for _, result := range m.Results {
			item := responses.ResponseInputItemParamOfFunctionCallOutput(result.Text)
			item.OfFunctionCallOutput.CallID = sdk.String(result.ID)
			items = append(items, item)
		}
		if !m.FromModel && m.Text != "" {
			items = append(items, responses.ResponseInputItemParamOfMessage(m.Text, responses.EasyInputMessageRoleUser))
		}
	}
	p.Input.OfInputItemList = items
	return p
}

func fromResponse(from responses.Response) reason.Response {
	r := reason.Response{Stop: reason.Finished, InputTokens: int(from.Usage.InputTokens), OutputTokens: int(from.Usage.OutputTokens)}
	r.Text = from.OutputText()
	if from.IncompleteDetails.Reason == "content_filter" {
		r.Stop = reason.Refused
	} else if from.Status != responses.ResponseStatusCompleted {
		r.Stop = reason.Truncated
	}
	for _, item := range from.Output {
		r.Native = append(r.Native, json.RawMessage(item.RawJSON()))
		if item.Type == "function_call" {
			call := item.AsFunctionCall()
			r.Calls = append(r.Calls, reason.ToolCall{ID: call.CallID, Name: call.Name, Arguments: call.Arguments})
		}
		for _, part := range item.Content {
			if part.Type == "refusal" {
				r.Stop = reason.Refused
			}
		}
	}
	return r
}
