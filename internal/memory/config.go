package memory

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/agent99/agent99/internal/secret"
)

// The embedders.
const (
	Local  = "local"
	OpenAI = "openai"
)

const openAIBaseURL = "https://api.openai.com/v1"

// Config is the `memory` key.
type Config struct {
	// Enabled turns recall on. Episodes are kept either way.
	Enabled  bool   `yaml:"enabled"`
	Embedder string `yaml:"embedder"`
	// BaseURL, Model and APIKey are for the openai embedder.
	BaseURL string       `yaml:"base_url"`
	Model   string       `yaml:"model"`
	APIKey  secret.Value `yaml:"api_key"`
}

// DefaultConfig recalls with the local embedder, which needs no network.
func DefaultConfig() Config {
	return Config{Enabled: true, Embedder: Local, BaseURL: openAIBaseURL, Model: "text-embedding-3-small"}
}

// CallsOpenAI reports whether embeddings come from OpenAI itself, the only server that may be sent OPENAI_API_KEY.
func (c Config) CallsOpenAI() bool {
	u, err := url.Parse(c.BaseURL)
	return c.Enabled && c.Embedder == OpenAI && err == nil && u.Scheme == "https" && u.Hostname() == "api.openai.com"
}

// Validate names the first key that is wrong.
func (c Config) Validate() error {
	if !c.Enabled || c.Embedder == Local {
		return nil
	}
	u, err := url.Parse(c.BaseURL)
	switch {
	case c.Embedder != OpenAI:
		return fmt.Errorf("memory.embedder is %q: use %s, or %s for any OpenAI-compatible server", c.Embedder, Local, OpenAI)
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("memory.base_url must be an http or https URL, such as " + openAIBaseURL)
	case c.Model == "":
		return errors.New("memory.model is empty: name an embedding model, such as text-embedding-3-small")
	case c.APIKey == "" && c.CallsOpenAI():
		return errors.New("memory.api_key is empty: set it, or point memory.base_url at a server that needs no key")
	}
	return nil
}
