package reason

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/agent99/agent99/internal/tools"
)

// Provider is a vendor's API. It is safe for concurrent use.
type Provider interface {
	// Complete makes one call, and passes the reply's text to stream as it arrives.
	Complete(ctx context.Context, r Request, stream func(string)) (Response, error)
	// DefaultModels returns the model and the fallback to use when the config names none.
	DefaultModels() (name, fallback string)
}

// Request is a conversation so far. Vendors sign a model's thinking against all that precedes it, so
// a conversation only ever grows: its model, system prompt, tools and earlier messages never change.
type Request struct {
	Model    string       `json:"model"`
	System   string       `json:"system"`
	Tools    []tools.Spec `json:"tools,omitempty"`
	Messages []Message    `json:"messages"`
	// MaxTokens caps the reply, thinking included.
	MaxTokens int `json:"max_tokens"`
}

// Message is one turn: the model's, or ours.
type Message struct {
	FromModel bool       `json:"from_model,omitempty"`
	Text      string     `json:"text,omitempty"`
	Calls     []ToolCall `json:"calls,omitempty"`
	// Results answer every call of the turn before, and come before Text.
	Results []ToolResult `json:"results,omitempty"`
	// Native holds the parts of a model's turn in the vendor's own form, to be sent back unchanged.
	Native []json.RawMessage `json:"native,omitempty"`
}

// ToolCall is a model's request for a tool. Arguments should be JSON, but a model wrote them.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// ToolResult answers the call with the same ID.
type ToolResult struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

// Stop is why a reply ended.
type Stop string

// The ways a reply ends.
const (
	Finished  Stop = "finished"
	Truncated Stop = "truncated"
	Refused   Stop = "refused"
	// Broken means that the stream ended before the reply did.
	Broken Stop = "broken"
)

// Response is a model's turn and what it cost. Counts are zero when the server gave none.
type Response struct {
	Message
	Stop         Stop `json:"stop"`
	InputTokens  int  `json:"input_tokens"`
	OutputTokens int  `json:"output_tokens"`
}

// APIError is an error that the provider's server sent.
type APIError struct {
	// Status is the HTTP status, which is 200 for an error in the middle of a stream.
	Status  int
	Message string
}

func (e *APIError) Error() string {
	what := "failed"
	switch e.Status {
	case http.StatusOK:
		return "failed while replying: " + e.Message
	case http.StatusUnauthorized, http.StatusForbidden:
		// Servers quote the key that they turn down, so their message is left out.
		return fmt.Sprintf("turned down the key (HTTP %d); check model.api_key", e.Status)
	case http.StatusNotFound:
		what = "was not found; check model.name and model.base_url"
	case http.StatusTooManyRequests:
		what = "is rate limited"
	case http.StatusServiceUnavailable, 529:
		what = "is overloaded"
	}
	return fmt.Sprintf("%s (HTTP %d: %s)", what, e.Status, e.Message)
}
