package reason_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/tools"
)

func TestValidateNamesTheKey(t *testing.T) {
	require.NoError(t, reason.DefaultConfig().Validate())
	for want, spoil := range map[string]func(*reason.Config){
		"model.provider is missing": func(c *reason.Config) { c.Name = "llama" },
		`model.provider is "olama"`: func(c *reason.Config) { c.Provider = "olama" },
		"ANTHROPIC_API_KEY":         func(c *reason.Config) { c.Provider = reason.Anthropic },
		"needs model.base_url":      func(c *reason.Config) { c.Provider = reason.Compatible },
		"http or https":             func(c *reason.Config) { c.Provider, c.BaseURL = reason.OpenAI, "localhost:11434" },
		"model.timeout":             func(c *reason.Config) { c.Timeout = 0 },
		"model.budgets":             func(c *reason.Config) { c.Budgets.DailyTokens = 100 },
		"model.runbooks_dir":        func(c *reason.Config) { c.RunbooksDir = "config_test.go" },
		"model.mcp_servers[0]: tools": func(c *reason.Config) {
			c.MCPServers = []tools.RemoteConfig{{Name: "ops", Command: []string{"ops"}, Tools: []string{"*"}}}
		},
	} {
		c := reason.DefaultConfig()
		spoil(&c)
		require.ErrorContains(t, c.Validate(), want)
	}
}
