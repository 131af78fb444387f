package reason

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/tools"
)

// Vendor is a kind of model API.
type Vendor string

// The values of model.provider.
const (
	Anthropic Vendor = "anthropic"
	OpenAI    Vendor = "openai"
	// Compatible is any server that speaks OpenAI's Chat Completions, such as Ollama or vLLM.
	Compatible Vendor = "openai-compatible"
)

// Config is the model key of the settings.
type Config struct {
	// Provider is the operator's choice to send telemetry to a model. Without it nothing is sent.
	Provider Vendor `yaml:"provider"`
	Name     string `yaml:"name"`
	// Fallback is a second model of the same provider, or "none".
	Fallback string       `yaml:"fallback"`
	BaseURL  string       `yaml:"base_url"`
	APIKey   secret.Value `yaml:"api_key"`
	// Timeout bounds one call to a model, with its retries.
	Timeout     time.Duration        `yaml:"timeout"`
	Budgets     Budgets              `yaml:"budgets"`
	RunbooksDir string               `yaml:"runbooks_dir"`
	MCPServers  []tools.RemoteConfig `yaml:"mcp_servers"`
}

// Budgets count tokens read and written, cached ones included.
type Budgets struct {
	IncidentTokens int `yaml:"incident_tokens"`
	QuestionTokens int `yaml:"question_tokens"`
	// DailyTokens is kept by the Journal, across incidents and replicas.
	DailyTokens int `yaml:"daily_tokens"`
}

// DefaultConfig uses no model.
func DefaultConfig() Config {
	return Config{
		Timeout: 90 * time.Second,
		Budgets: Budgets{IncidentTokens: 60_000, QuestionTokens: 40_000, DailyTokens: 2_000_000},
	}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	if err := c.validateProvider(); err != nil {
		return err
	}
	if u, err := url.Parse(c.BaseURL); c.BaseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("model.base_url must be an http or https URL, such as http://127.0.0.1:11434/v1")
	}
	if c.Timeout <= 0 {
		return errors.New("model.timeout must be a duration above zero, such as 90s")
	}
	if b := c.Budgets; min(b.IncidentTokens, b.QuestionTokens, b.DailyTokens) < firstRequestTokens+minReplyTokens {
		return fmt.Errorf("model.budgets: incident_tokens, question_tokens and daily_tokens must each be at least %d, which one call can take",
			firstRequestTokens+minReplyTokens)
	}
	if info, err := os.Stat(c.RunbooksDir); c.RunbooksDir != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("model.runbooks_dir: %s is not a folder; name the one that holds your Markdown runbooks", c.RunbooksDir)
	}
	if err := tools.ValidateRemotes(c.MCPServers); err != nil {
		return fmt.Errorf("model.mcp_servers%w", err)
	}
	return nil
}

func (c Config) validateProvider() error {
	const choices = "anthropic, openai or openai-compatible"
	switch c.Provider {
	case "":
		if c.Name != "" || c.BaseURL != "" {
			return errors.New("model.provider is missing; set it to " + choices)
		}
	case Anthropic, OpenAI:
		if c.APIKey == "" && c.BaseURL == "" {
			return fmt.Errorf("model.api_key is missing; set it, or %s", c.Provider.KeyVariable())
		}
	case Compatible:
		if c.BaseURL == "" || c.Name == "" {
			return errors.New("model.provider openai-compatible needs model.base_url, such as http://127.0.0.1:11434/v1, and model.name")
		}
	default:
		return fmt.Errorf("model.provider is %q; set it to %s", c.Provider, choices)
	}
	return nil
}

// KeyVariable names the environment variable that usually holds the vendor's key. A compatible
// server has none, so that OpenAI's key is never sent to someone else.
func (v Vendor) KeyVariable() string {
	return map[Vendor]string{Anthropic: "ANTHROPIC_API_KEY", OpenAI: "OPENAI_API_KEY"}[v]
}
