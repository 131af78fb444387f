// Package client calls a running Agent 99's HTTP API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/agent99/agent99/internal/secret"
)

// Client is a server's address and a credential for it.
type Client struct {
	URL   string
	Token secret.Value
}

// RoundTrip adds the credential to a request, so that a Client can be another library's transport.
func (c Client) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(c.Token))
	r.Header.Set("User-Agent", "agent99-cli")
	return http.DefaultTransport.RoundTrip(r)
}

// Get returns the JSON answer at a path under /api/v1.
func Get[Out any](ctx context.Context, c Client, path string) (Out, error) {
	return Send[Out](ctx, c, http.MethodGet, path, struct{}{})
}

// Send returns the JSON answer to a request with a body.
func Send[Out, In any](ctx context.Context, c Client, method, path string, in In) (out Out, err error) {
	body, err := Open(ctx, c, method, path, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&out); err != nil {
		return out, fmt.Errorf("read the answer of %s: %w", c.URL, err)
	}
	return out, nil
}

// Open makes a request, and returns the body of its answer if that is a success.
func Open[In any](ctx context.Context, c Client, method, path string, in In) (io.ReadCloser, error) {
	var body bytes.Buffer
	if method == http.MethodPost {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+"/api/v1"+path, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("no Agent 99 answers at %s; start `agent99 serve`, or set AGENT99_URL: %w", c.URL, err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	return nil, refusal(resp)
}

func refusal(resp *http.Response) error {
	if resp.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%s refused the token; set AGENT99_API_TOKEN to the server's API token or to your own", resp.Request.URL.Host)
	}
	var problem huma.ErrorModel
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&problem) // A proxy's page has only its status to say.
	var causes []string
	for _, detail := range problem.Errors {
		causes = append(causes, strings.TrimSpace(detail.Location+" "+detail.Message))
	}
	return errors.New(cmp.Or(strings.Join(causes, "; "), problem.Detail,
		fmt.Sprintf("%s answered %s, and not as Agent 99 does; check AGENT99_URL", resp.Request.URL.Host, resp.Status)))
}
