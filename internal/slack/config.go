package slack

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/agent99/agent99/internal/secret"
)

const maxApprovers = 50

// Config is the slack section of the settings.
type Config struct {
	BotToken secret.Value `yaml:"bot_token"`
	AppToken secret.Value `yaml:"app_token"`
	// Channel is an id, or the name of a channel that the app was invited to.
	Channel string `yaml:"channel"`
	// Approvers are the ids of the members and user groups that may decide.
	Approvers []string `yaml:"approvers"`
	// OnCall is the id of the user group or member that an escalation mentions.
	OnCall string `yaml:"on_call"`
	APIURL string `yaml:"api_url"`
}

// DefaultConfig has no tokens, so Slack is off.
func DefaultConfig() Config { return Config{APIURL: "https://slack.com/api/"} }

// Enabled reports whether the operator has set Slack up.
func (c Config) Enabled() bool { return c.BotToken != "" || c.AppToken != "" }

// Validate reports the first mistake in c.
func (c Config) Validate() error {
	if !c.Enabled() {
		return nil
	}
	switch {
	case !strings.HasPrefix(string(c.BotToken), "xoxb-"):
		return errors.New("slack.bot_token (SLACK_BOT_TOKEN) must start with xoxb-; " + whereBotToken)
	case !strings.HasPrefix(string(c.AppToken), "xapp-"):
		return errors.New("slack.app_token (SLACK_APP_TOKEN) must start with xapp-; " + whereAppToken)
	case strings.Trim(c.Channel, "# ") == "":
		return errors.New("slack.channel is empty; give a channel's id or name (in YAML, a name with # needs quotes)")
	case len(c.Approvers) > maxApprovers:
		return fmt.Errorf("slack.approvers lists more than %d ids; put them in a user group and list that", maxApprovers)
	case c.OnCall != "" && !isMemberOrGroup(c.OnCall):
		return notAnID("slack.on_call", c.OnCall)
	}
	for _, id := range c.Approvers {
		if !isMemberOrGroup(id) {
			return notAnID("slack.approvers", id)
		}
	}
	if u, err := url.Parse(c.APIURL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("slack.api_url must be a URL like https://slack.com/api/")
	}
	return nil
}

const (
	whereBotToken = "copy the Bot User OAuth Token from the app's OAuth & Permissions page"
	whereAppToken = "make one with the scope connections:write under Basic Information, App-Level Tokens"
)

// Names are not accepted, because anyone can change theirs.
func notAnID(key, value string) error {
	return fmt.Errorf("%s: %q is not an id; use a member id like U024BE7LH (profile, More, Copy member ID) "+
		"or a user group id like S0614TZR7", key, value)
}

func isMemberOrGroup(id string) bool { return isID(id, "UWS") }

func isGroup(id string) bool { return isID(id, "S") }

func isChannelID(id string) bool { return isID(id, "CG") }

func isID(id, initials string) bool {
	ok, _ := regexp.MatchString(`^[`+initials+`][A-Z0-9]{1,20}$`, id) // The initials are constants.
	return ok
}
