package signoz

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent99/agent99/internal/secret"
)

const (
	protocolVersion = "2025-06-18"
	maxReply        = 128 << 20
	maxErrorText    = 400
)

// ErrInvalid means that a call was refused as it stands, and so changed nothing.
var ErrInvalid = errors.New("SigNoz refused the request")

// Tool is the name of a tool on SigNoz's MCP server.
type Tool string

// Access is a key, what an operator must know to replace it, and the only tools it may call.
type Access struct {
	Key secret.Value
	// Setting names where the key is set, and Role the role that it needs.
	Setting, Role string
	Tools         []Tool
}

// Client calls tools on SigNoz's MCP server. It is safe for concurrent use.
type Client struct {
	endpoint string
	timeout  time.Duration
	access   Access
	mcp      *mcp.Client
	http     *http.Client
}

// NewClient checks the settings and makes no request.
func NewClient(cfg Config, access Access) (*Client, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.MCPURL == "" {
		return nil, errors.New("signoz.mcp_url is not set; point it at SigNoz's MCP server, such as http://localhost:8000/mcp")
	}
	if access.Key == "" {
		return nil, fmt.Errorf("%s is not set; in SigNoz, under Settings > Service Accounts, create a key with the %s role", access.Setting, access.Role)
	}
	return &Client{
		endpoint: cfg.MCPURL, timeout: cfg.Timeout, access: access,
		mcp: mcp.NewClient(&mcp.Implementation{Name: "agent99", Version: "1"}, nil),
		http: &http.Client{
			Transport: keyed(access.Key),
			// A redirect would carry the key to another address.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// keyed is a transport that sends an API key and bounds the reply.
type keyed secret.Value

func (k keyed) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("SIGNOZ-API-KEY", string(k))
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	}
	return resp, err
}

// Call runs a tool and decodes its JSON answer into reply.
func (c *Client) Call(ctx context.Context, tool Tool, args, reply any) error {
	if !slices.Contains(c.access.Tools, tool) {
		return fmt.Errorf("%s is not among the tools that %s may call", tool, c.access.Setting)
	}
	timed, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	result, err := c.call(timed, tool, args)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil && timed.Err() != nil:
		return fmt.Errorf("SigNoz did not answer within %s; check its load, or raise signoz.timeout", c.timeout)
	case err != nil:
		return err
	}
	// Blocks after the first are prose for a model.
	var text string
	if len(result.Content) > 0 {
		if block, ok := result.Content[0].(*mcp.TextContent); ok {
			text = block.Text
		}
	}
	if result.IsError {
		return c.refusal(result, text)
	}
	if err := json.Unmarshal([]byte(text), reply); err != nil {
		return fmt.Errorf("read the answer of %s: %w", tool, err)
	}
	return nil
}

// call uses a session of its own. The server keeps no state, and one failure would end a shared
// session for every query in flight.
func (c *Client) call(ctx context.Context, tool Tool, args any) (*mcp.CallToolResult, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: c.endpoint, HTTPClient: c.http, MaxRetries: -1, DisableStandaloneSSE: true}
	session, err := c.mcp.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: protocolVersion})
	if err != nil {
		return nil, fmt.Errorf("reach SigNoz's MCP server: %w; check that it runs with TRANSPORT_MODE=http and that signoz.mcp_url ends in /mcp", err)
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: string(tool), Arguments: args})
	if err != nil {
		return nil, fmt.Errorf("call %s: %w", tool, err)
	}
	return result, nil
}

// ErrorLine makes an error text of SigNoz's into one short line with no secrets.
func ErrorLine(text string) string {
	return fmt.Sprintf("%.*s", maxErrorText, strings.Join(strings.Fields(secret.Mask(text)), " "))
}

// refusal explains a tool's error. The server answers 200 to a wrong key, and says so only here.
func (c *Client) refusal(result *mcp.CallToolResult, text string) error {
	detail, _ := result.StructuredContent.(map[string]any)
	switch detail["code"] {
	case "UNAUTHORIZED":
		return fmt.Errorf("SigNoz does not know the key in %s; create one under Settings > Service Accounts", c.access.Setting)
	case "PERMISSION_DENIED":
		return fmt.Errorf("SigNoz denied the key in %s; give its service account the %s role", c.access.Setting, c.access.Role)
	}
	text = ErrorLine(text)
	if detail["code"] == "VALIDATION_FAILED" {
		return fmt.Errorf("%w: %s", ErrInvalid, text)
	}
	if detail["code"] == "UPSTREAM_ERROR" && detail["status"] == nil {
		return fmt.Errorf("the MCP server cannot reach SigNoz; check that SigNoz runs, and the server's SIGNOZ_URL (%s)", text)
	}
	return errors.New(text)
}
