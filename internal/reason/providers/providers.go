// Package providers builds the provider that the config names. It is the one importer of the vendors' packages.
package providers

import (
	"net/http"

	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/anthropic"
	"github.com/agent99/agent99/internal/reason/openai"
)

// maxReplyBytes ends the stream of a server that ignores the limit on tokens.
const maxReplyBytes = 8 << 20

// New returns the provider of a valid config, or nil when the operator has chosen none.
func New(c reason.Config) reason.Provider {
	client := &http.Client{
		Transport: capped{},
		// A redirect would carry the key and the telemetry to a host that the operator did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	switch c.Provider {
	case reason.Anthropic:
		return anthropic.New(c, client)
	case reason.OpenAI:
		return openai.NewResponses(c, client)
	case reason.Compatible:
		return openai.NewChat(c, client)
	}
	return nil
}

type capped struct{}

func (capped) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}
