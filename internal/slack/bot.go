// Package slack lets people work an incident from Slack: one card that is updated in place, buttons
// to decide, and a thread for questions and the postmortem.
package slack

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/agent99/agent99/internal/notify"
)

const callTimeout = 15 * time.Second

// Bot is one Slack app in one channel. It is a notify.Notifier, and safe for concurrent use.
type Bot struct {
	config Config
	log    *slog.Logger
	api    *slackapi.Client

	posts, updates, history, threads *lane

	self   atomic.Pointer[identity]
	status atomic.Pointer[Status]
}

// New returns a bot. It makes no call, so that Agent 99 starts while Slack is down.
func New(c Config, log *slog.Logger) (*Bot, error) {
	return newBot(c, log, http.DefaultTransport)
}

func newBot(c Config, log *slog.Logger, transport http.RoundTripper) (*Bot, error) {
	if !c.Enabled() {
		return nil, errors.New("slack.bot_token and slack.app_token are not set")
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	// The library's retries stay off: a post has no idempotency key, so only the outbox may repeat one.
	api := slackapi.New(string(c.BotToken),
		slackapi.OptionAppLevelToken(string(c.AppToken)),
		slackapi.OptionAPIURL(strings.TrimSuffix(c.APIURL, "/")+"/"),
		slackapi.OptionHTTPClient(&http.Client{
			Transport: transport, Timeout: callTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}))
	b := &Bot{config: c, log: log, api: api, posts: postLane(), updates: tier3Lane(), history: tier3Lane(), threads: tier3Lane()}
	b.status.Store(&Status{Detail: "not connected yet"})
	return b, nil
}

// identity is who the bot is, and the id of its channel.
type identity struct {
	botID, userID, channel string
}

func (b *Bot) identify(ctx context.Context) (*identity, error) {
	if self := b.self.Load(); self != nil {
		return self, nil
	}
	auth, err := b.api.AuthTestContext(ctx)
	if err != nil {
		return nil, explain("check the bot token", err)
	}
	channel, err := b.channelID(ctx)
	if err != nil {
		return nil, err
	}
	self := &identity{botID: auth.BotID, userID: auth.UserID, channel: channel}
	b.self.Store(self)
	return self, nil
}

// channelID looks a name up among the bot's own channels, which are few even in a large workspace.
func (b *Bot) channelID(ctx context.Context) (string, error) {
	name := strings.Trim(b.config.Channel, "# ")
	if isChannelID(name) {
		return name, nil
	}
	query := &slackapi.GetConversationsForUserParameters{
		Types: []string{"public_channel", "private_channel"}, ExcludeArchived: true, Limit: pageSize,
	}
	for {
		channels, next, err := b.api.GetConversationsForUserContext(ctx, query)
		if err != nil {
			return "", explain("find the channel", err)
		}
		for _, c := range channels {
			if strings.EqualFold(c.Name, name) {
				return c.ID, nil
			}
		}
		if query.Cursor = next; next == "" {
			return "", refuse("find #"+name, "channel_not_found", "")
		}
	}
}

// refusal is an answer from Slack that will be the same next time.
type refusal struct {
	step, code, advice string
}

func refuse(step, code, neededScope string) *refusal {
	return &refusal{step: step, code: code, advice: advise(code, neededScope)}
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s: Slack answered %s; %s", r.step, r.code, r.advice)
}

func (r *refusal) Unwrap() error { return notify.ErrRefused }

func advise(code, neededScope string) string {
	switch code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		return whereBotToken + " into slack.bot_token"
	case "missing_scope":
		return "add the scope " + neededScope + " on the app's OAuth & Permissions page, and reinstall the app"
	case "channel_not_found", "not_in_channel":
		return "check slack.channel, and type /invite @agent99 in that channel"
	case "is_archived":
		return "unarchive the channel, or set slack.channel to another"
	default:
		return "see this error's entry at https://docs.slack.dev/reference/methods"
	}
}

// explain sorts an error from the library into what the outbox understands: wait, refused, or try again.
func explain(step string, err error) error {
	if err == nil {
		return nil
	}
	if limited, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		err = &notify.RetryAfter{Wait: max(limited.RetryAfter, time.Second)}
	}
	if answer, ok := errors.AsType[slackapi.SlackErrorResponse](err); ok {
		switch answer.Err {
		case "internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited",
			"update_failed", "external_channel_migrating", "team_added_to_org", "org_login_required":
		default:
			return refuse(step, answer.Err, answer.Needed)
		}
	}
	return fmt.Errorf("%s: %w", step, err)
}

func refusedWith(err error, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(codes, r.code)
}
