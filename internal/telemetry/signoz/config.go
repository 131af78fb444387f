package signoz

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/agent99/agent99/internal/secret"
)

// Config says where SigNoz is. With no MCPURL, SigNoz is not used.
type Config struct {
	// MCPURL is the endpoint of SigNoz's MCP server: http://localhost:8000/mcp.
	MCPURL string `yaml:"mcp_url"`
	// APIKey belongs to a service account with the viewer role.
	APIKey secret.Value `yaml:"api_key"`
	// AdminAPIKey is used by `signoz apply` alone.
	AdminAPIKey secret.Value `yaml:"admin_api_key"`
	// PublicURL is where a browser finds SigNoz. Without it, evidence has no links.
	PublicURL string `yaml:"public_url"`
	// Timeout bounds each tool call.
	Timeout time.Duration `yaml:"timeout"`
}

// DefaultConfig returns the settings that need no choice.
func DefaultConfig() Config { return Config{Timeout: 20 * time.Second} }

// Validate checks the settings offline. It asks for no key, since each command needs a different one.
func (c Config) Validate() error {
	switch {
	case c.MCPURL != "" && !IsHTTP(c.MCPURL):
		return errors.New("signoz.mcp_url must be an http or https URL with no password, such as http://localhost:8000/mcp")
	case c.PublicURL != "" && !IsHTTP(c.PublicURL):
		return errors.New("signoz.public_url must be an http or https URL with no password, such as https://signoz.example.com")
	case c.Timeout <= 0:
		return fmt.Errorf("signoz.timeout is %s; make it positive, such as 20s", c.Timeout)
	}
	return nil
}

// IsHTTP reports whether text is an absolute web address that holds no credentials.
func IsHTTP(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
}
