package config

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agent99/agent99/internal/secret"
)

// Load reads the file at path, or else $AGENT99_CONFIG, or else agent99.yaml if there is one, and
// then the environment, which overrides it.
func Load(path string) (Config, error) {
	c := Default()
	named := cmp.Or(path, os.Getenv("AGENT99_CONFIG"))
	path = cmp.Or(named, "agent99.yaml")
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		c.File = path
		if err := c.decode(file, filepath.Dir(path)); err != nil {
			return Config{}, fmt.Errorf("%s: %w", path, err)
		}
	} else if named != "" || !errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("read the config: %w", err)
	}
	if err := c.readEnvironment(); err != nil {
		return Config{}, err
	}
	if c.DataDir == "" {
		c.DataDir = defaultDataDir()
	}
	return c, c.Validate()
}

func defaultDataDir() string {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "agent99")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "agent99")
	}
	return "agent99-data"
}

func (c *Config) readEnvironment() error {
	override(&c.Listen, "AGENT99_LISTEN")
	override(&c.PublicURL, "AGENT99_PUBLIC_URL")
	override(&c.DataDir, "AGENT99_DATA_DIR")
	override(&c.DatabaseURL, "AGENT99_DATABASE_URL")
	override(&c.WebhookToken, "AGENT99_WEBHOOK_TOKEN")
	override(&c.APIToken, "AGENT99_API_TOKEN")
	override(&c.Prometheus.URL, "AGENT99_PROMETHEUS_URL")
	override(&c.SigNoz.MCPURL, "AGENT99_SIGNOZ_MCP_URL")
	override(&c.SigNoz.PublicURL, "AGENT99_SIGNOZ_PUBLIC_URL")
	override(&c.SigNoz.APIKey, "SIGNOZ_API_KEY")
	override(&c.SigNoz.AdminAPIKey, "SIGNOZ_ADMIN_API_KEY")
	override(&c.Slack.Channel, "AGENT99_SLACK_CHANNEL")
	override(&c.Model.Provider, "AGENT99_MODEL_PROVIDER")
	override(&c.Model.Name, "AGENT99_MODEL_NAME")
	override(&c.Model.BaseURL, "AGENT99_MODEL_BASE_URL")
	// A vendor's key that happens to be in the environment turns nothing on.
	if c.Slack.Channel != "" {
		override(&c.Slack.BotToken, "SLACK_BOT_TOKEN")
		override(&c.Slack.AppToken, "SLACK_APP_TOKEN")
	}
	if name := c.Model.Provider.KeyVariable(); name != "" && c.Model.APIKey == "" {
		override(&c.Model.APIKey, name)
	}
	if c.Memory.CallsOpenAI() && c.Memory.APIKey == "" {
		override(&c.Memory.APIKey, "OPENAI_API_KEY")
	}
	if level := os.Getenv("AGENT99_LOG_LEVEL"); level != "" && c.Log.Level.UnmarshalText([]byte(level)) != nil {
		return fmt.Errorf("AGENT99_LOG_LEVEL is %q; use debug, info, warn or error", level)
	}
	return nil
}

func override[T ~string](setting *T, variable string) {
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		*setting = T(value)
	}
}

// The files in the data folder that hold the tokens that were not configured.
const (
	APITokenFile     = "api-token"
	WebhookTokenFile = "webhook-token"
)

// EnsureTokens fills in each token that is not configured from the data folder, making it on first use.
func (c *Config) EnsureTokens() error {
	return cmp.Or(c.ensure(&c.APIToken, APITokenFile), c.ensure(&c.WebhookToken, WebhookTokenFile))
}

func (c *Config) ensure(token *secret.Value, name string) (err error) {
	if *token != "" {
		return nil
	}
	path := filepath.Join(c.DataDir, name)
	if *token, err = ReadSecret(path); *token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	*token = secret.Value("a99_" + strings.ToLower(rand.Text()))
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	return os.WriteFile(path, []byte(string(*token)+"\n"), 0o600)
}

// ReadSecret returns a file's content without the space around it.
func ReadSecret(path string) (secret.Value, error) {
	text, err := os.ReadFile(path)
	return secret.Value(strings.TrimSpace(string(text))), err
}
