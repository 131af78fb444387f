package slack

import (
	"os"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/slack/slacktest"
)

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct {
		edit   func(*Config)
		revoke string
		// want maps each check that fails to a part of its fix.
		want map[string]string
	}{
		"all well":        {edit: func(*Config) {}},
		"no on-call":      {edit: func(c *Config) { c.OnCall = "" }},
		"wrong bot token": {edit: func(c *Config) { c.BotToken = "xoxb-old" }, want: map[string]string{"bot token": "slack.bot_token"}},
		"wrong app token": {edit: func(c *Config) { c.AppToken = "xapp-old" }, want: map[string]string{"app token": "connections:write"}},
		"not invited":     {edit: func(c *Config) { c.Channel = slacktest.OtherChannel }, want: map[string]string{"channel": "/invite"}},
		"unknown channel": {edit: func(c *Config) { c.Channel = "#typo" }, want: map[string]string{"channel": "slack.channel"}},
		"no approvers":    {edit: func(c *Config) { c.Approvers = nil }, want: map[string]string{"approvers": "slack.approvers"}},
		"people who are gone": {
			edit: func(c *Config) { c.Approvers, c.OnCall = []string{first, slacktest.Deactivated}, "S0GONE" },
			want: map[string]string{"approvers": "slack.approvers", "on_call": "slack.on_call"},
		},
		"no history": {
			edit: func(*Config) {}, revoke: "channels:history",
			want: map[string]string{"scopes": "channels:history", "channel": "channels:history"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := setup(t, slacktest.New(t), tc.edit)
			r.slack.Revoke(tc.revoke)
			failed := 0
			for _, f := range r.bot.Check(t.Context()) {
				if f.Fix != "" {
					failed++
					require.Contains(t, tc.want, f.Name, f.Detail)
					require.Contains(t, f.Fix, tc.want[f.Name])
				}
			}
			require.Len(t, tc.want, failed)
			require.Empty(t, r.slack.Roots())
		})
	}
}

func TestTheManifestAsksForTheScopesThatAreChecked(t *testing.T) {
	text, err := os.ReadFile("../../deploy/slack/manifest.yaml")
	require.NoError(t, err)
	var manifest struct {
		OAuth struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
	}
	require.NoError(t, yaml.Unmarshal(text, &manifest))
	require.Equal(t, scopes, manifest.OAuth.Scopes.Bot)
}

func TestValidate(t *testing.T) {
	require.NoError(t, DefaultConfig().Validate())
	for want, edit := range map[string]func(*Config){
		"slack.bot_token": func(c *Config) { c.BotToken, c.AppToken = c.AppToken, c.BotToken },
		"slack.app_token": func(c *Config) { c.AppToken = "" },
		"slack.channel":   func(c *Config) { c.Channel = "" },
		"slack.approvers": func(c *Config) { c.Approvers = []string{"@operator"} },
		"slack.on_call":   func(c *Config) { c.OnCall = "S1> <!channel" },
		"slack.api_url":   func(c *Config) { c.APIURL = "slack.com" },
	} {
		c := DefaultConfig()
		c.BotToken, c.AppToken, c.Channel = slacktest.BotToken, slacktest.AppToken, "incidents"
		require.NoError(t, c.Validate())
		edit(&c)
		require.ErrorContains(t, c.Validate(), want)
		require.NotContains(t, c.Validate().Error(), "stand-in")
	}
}
