package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/secret"
)

// RemoteConfig is another MCP server, and the tools of it that the model may call.
type RemoteConfig struct {
	Name string `yaml:"name"`
	// URL reaches a server over HTTP, with Token as its bearer token.
	URL   string       `yaml:"url"`
	Token secret.Value `yaml:"token"`
	// Command starts a server on stdio. It gets Env, PATH and HOME, and none of our own keys.
	Command []string                `yaml:"command"`
	Env     map[string]secret.Value `yaml:"env"`
	Tools   []string                `yaml:"tools"`
}

// ValidateRemotes reports the first server that cannot work. The message starts with its index.
func ValidateRemotes(servers []RemoteConfig) error {
	for i, c := range servers {
		err := c.validate()
		if err == nil && slices.ContainsFunc(servers[:i], func(other RemoteConfig) bool { return other.Name == c.Name }) {
			err = fmt.Errorf("the name %q is taken; give each server its own", c.Name)
		}
		if err != nil {
			return fmt.Errorf("[%d]: %w", i, err)
		}
	}
	return nil
}

func (c RemoteConfig) validate() error {
	u, err := url.Parse(c.URL)
	switch {
	case !regexp.MustCompile(`^[a-z0-9-]{1,20}$`).MatchString(c.Name):
		return errors.New("name must be up to 20 lower-case letters, digits and hyphens")
	case (c.URL == "") == (len(c.Command) == 0):
		return errors.New("set either url or command")
	case c.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("url must be an http or https URL")
	case len(c.Tools) == 0 || slices.Contains(c.Tools, "*"):
		return errors.New("tools must name each read-only tool that the model may call")
	}
	return nil
}

// exposed is a remote tool's name for the model, in the characters and length that vendors allow.
func (c RemoteConfig) exposed(tool string) string {
	name := strings.Map(func(r rune) rune {
		if r == '-' || r < 0x80 && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, c.Name+"__"+tool)
	return name[:min(len(name), 64)]
}

// connect opens a session. One is opened for each use, so that an idle agent holds no connection or process.
func (c RemoteConfig) connect(ctx context.Context) (*mcp.ClientSession, error) {
	if c.URL != "" {
		return Dial(ctx, c.URL, c.Token)
	}
	cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+string(value))
	}
	return newClient().Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
}

func newClient() *mcp.Client { return mcp.NewClient(&mcp.Implementation{Name: "agent99"}, nil) }

// Dial opens a session with an MCP server over HTTP. It follows no redirect, which would carry the token along.
func Dial(ctx context.Context, endpoint string, token secret.Value) (*mcp.ClientSession, error) {
	client := &http.Client{
		Transport:     bearer(token),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return newClient().Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: client, DisableStandaloneSSE: true}, nil)
}

type bearer secret.Value

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if b != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+string(b))
	}
	return http.DefaultTransport.RoundTrip(r)
}

// Specs describes the allowed tools. The error names those that the server does not offer.
func (c RemoteConfig) Specs(ctx context.Context) ([]Spec, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	session, err := c.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("MCP server %s could not be reached: %w", c.Name, err)
	}
	defer session.Close()
	var specs []Spec
	missing := slices.Clone(c.Tools)
	for t, err := range session.Tools(ctx, nil) {
		if err != nil {
			return specs, fmt.Errorf("MCP server %s did not list its tools: %w", c.Name, err)
		}
		schema, err := json.Marshal(t.InputSchema)
		if err == nil && slices.Contains(missing, t.Name) {
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == t.Name })
			specs = append(specs, Spec{Name: c.exposed(t.Name), Description: Line(t.Description, maxLine), Schema: schema})
		}
	}
	if len(missing) > 0 {
		return specs, fmt.Errorf("MCP server %s has no tool %s; correct model.mcp_servers", c.Name, strings.Join(missing, ", "))
	}
	return specs, nil
}

// CallRemote runs the allowed tool that the model knows by name, and reports whether there is one.
// What it returns can be cited in an answer. It has no symptom, so it supports no hypothesis.
func (s *Session) CallRemote(ctx context.Context, servers []RemoteConfig, name string, arguments []byte) (Result, bool) {
	for _, c := range servers {
		for _, tool := range c.Tools {
			if c.exposed(tool) != name {
				continue
			}
			text, err := c.call(ctx, tool, arguments)
			if err != nil {
				return Failure("%s failed: %v", name, err), true
			}
			said := finding{Evidence: brief.Evidence{Text: name + " said: " + text, Query: name + " " + Line(string(arguments), maxLine)}}
			r := s.report([]finding{said})
			if utf8.RuneCountInString(said.Text) > maxEvidence {
				r.Text += "In full:\n" + Fit(paragraphs(text), resultTokens)
			}
			return r, true
		}
	}
	return Result{}, false
}

func (c RemoteConfig) call(ctx context.Context, tool string, arguments json.RawMessage) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	session, err := c.connect(ctx)
	if err != nil {
		return "", err
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	var parts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, text.Text)
		}
	}
	if result.IsError {
		return "", errors.New(strings.Join(parts, " "))
	}
	return strings.Join(parts, "\n"), nil
}
