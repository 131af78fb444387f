// Package openai reaches OpenAI through the Responses API, and compatible servers through Chat
// Completions. OpenAI's current models refuse tools on Chat Completions unless reasoning is off.
package openai

import (
	"encoding/json"
	"errors"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/agent99/agent99/internal/reason"
)

// options are for one service rather than for the SDK's client, which would take a URL, a key and
// headers from the environment.
func options(c reason.Config, client *http.Client) []option.RequestOption {
	list := []option.RequestOption{option.WithEnvironmentProduction(), option.WithHTTPClient(client)}
	if c.APIKey != "" {
		list = append(list, option.WithAPIKey(string(c.APIKey)))
	}
	if c.BaseURL != "" {
		list = append(list, option.WithBaseURL(c.BaseURL))
	}
	return list
}

func translate(err error) error {
	if failure, ok := errors.AsType[*sdk.Error](err); ok {
		return &reason.APIError{Status: failure.StatusCode, Message: failure.Message}
	}
	if failure, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return &reason.APIError{Status: http.StatusOK, Message: failure.Message}
	}
	return err
}

// schemaFields gives a JSON Schema in the form that the SDK takes.
func schemaFields(schema json.RawMessage) (fields map[string]any) {
	_ = json.Unmarshal(schema, &fields) // A tool's schema is always an object.
	return fields
}
