// Package anthropic reaches Claude through the Messages API.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/agent99/agent99/internal/reason"
)

// Provider is Anthropic's API.
type Provider struct{ messages sdk.MessageService }

// New returns a provider. It builds the one service rather than the SDK's client, which would take
// a URL, a key and headers from the environment.
func New(c reason.Config, client *http.Client) *Provider {
	options := []option.RequestOption{
		option.WithEnvironmentProduction(), option.WithHTTPClient(client),
		option.WithAPIKey(string(c.APIKey)), option.WithoutOpenTelemetry(),
	}
	if c.BaseURL != "" {
		options = append(options, option.WithBaseURL(c.BaseURL))
	}
	return &Provider{sdk.NewMessageService(options...)}
}

// DefaultModels returns Sonnet, and Haiku to fall back on.
func (*Provider) DefaultModels() (name, fallback string) {
	return sdk.ModelClaudeSonnet5_5, sdk.ModelClaudeHaiku5_5
}

// Complete streams one message. It sets neither tool_choice nor thinking: current models refuse to
// have a tool forced or their thinking turned off.
func (p *Provider) Complete(ctx context.Context, r reason.Request, stream func(string)) (reason.Response, error) {
	events := p.messages.NewStreaming(ctx, params(r))
	defer events.Close()
	var message sdk.Message
	for events.Next() {
		event := events.Current()
		if err := message.Accumulate(event); err != nil {
			return reason.Response{}, &reason.APIError{Status: http.StatusOK, Message: err.Error()}
		}
		if event.Delta.Text != "" {
			stream(event.Delta.Text)
		}
	}
	if failure, ok := errors.AsType[*sdk.Error](events.Err()); ok {
		return reason.Response{}, &reason.APIError{Status: failure.StatusCode, Message: cmp.Or(failure.Message, failure.RawJSON())}
	}
	return response(message), events.Err()
}

func params(r reason.Request) sdk.MessageNewParams {
	p := sdk.MessageNewParams{Model: r.Model, MaxTokens: int64(r.MaxTokens), System: []sdk.TextBlockParam{{Text: r.System}}}
	if len(r.Tools) > 0 {
		// Each turn of a tool loop repeats the one before, which the cache serves for less.
		p.CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	for _, t := range r.Tools {
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: t.Name, Description: sdk.String(t.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](t.Schema),
		}})
	}
	for _, m := range r.Messages {
		var blocks []sdk.ContentBlockParamUnion
		for _, block := range m.Native {
			blocks = append(blocks, param.Override[sdk.ContentBlockParamUnion](block))
		}
		if m.FromModel {
			p.Messages = append(p.Messages, sdk.NewAssistantMessage(blocks...))
			continue
		}
		for _, result := range m.Results {
			blocks = append(blocks, sdk.NewToolResultBlock(result.ID, result.Text, result.Failed))
		}
		if m.Text != "" {
			blocks = append(blocks, sdk.NewTextBlock(m.Text))
		}
		p.Messages = append(p.Messages, sdk.NewUserMessage(blocks...))
	}
	return p
}

func response(m sdk.Message) reason.Response {
	r := reason.Response{
		Stop:         reason.Truncated,
		InputTokens:  int(m.Usage.InputTokens + m.Usage.CacheCreationInputTokens + m.Usage.CacheReadInputTokens),
		OutputTokens: int(m.Usage.OutputTokens),
	}
	switch m.StopReason {
	case sdk.StopReasonEndTurn, sdk.StopReasonToolUse, sdk.StopReasonStopSequence:
		r.Stop = reason.Finished
	case sdk.StopReasonRefusal:
		r.Stop = reason.Refused
	case "":
		r.Stop = reason.Broken
	}
	for _, block := range m.Content {
		if block.Type == "text" && strings.TrimSpace(block.Text) == "" {
			continue // The API sends blank text blocks but does not take them back.
		}
		r.Text += block.Text
		if block.Type == "tool_use" {
			r.Calls = append(r.Calls, reason.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
		native, err := json.Marshal(block.ToParam())
		if err != nil {
			r.Stop = reason.Truncated // A tool's input that was cut short is not JSON.
			break
		}
		r.Native = append(r.Native, native)
	}
	return r
}
