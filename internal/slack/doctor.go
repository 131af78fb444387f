package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"
)

// scopes are those of deploy/slack/manifest.yaml.
var scopes = []string{
	"app_mentions:read", "channels:history", "channels:read", "chat:write",
	"groups:history", "groups:read", "usergroups:read", "users:read",
}

// Finding is the result of one check of the set-up.
type Finding struct {
	Name   string
	Detail string
	// Fix is empty if the check passed.
	Fix string
}

// Check tries the set-up against Slack. It posts nothing and takes no event from a running server.
func (b *Bot) Check(ctx context.Context) []Finding {
	_, _, err := b.api.StartSocketModeContext(ctx)
	app := finding("app token", "can open a socket", explainSocket(err))
	auth, err := b.api.AuthTestContext(ctx)
	if err != nil {
		return []Finding{finding("bot token", "", explain("check the bot token", err)), app}
	}
	return []Finding{
		finding("bot token", fmt.Sprintf("@%s in %s", auth.User, auth.Team), nil),
		app,
		checkScopes(auth.Header.Get("X-OAuth-Scopes")),
		b.checkChannel(ctx),
		b.checkPeople(ctx, "approvers", b.config.Approvers, "nobody can decide from Slack"),
		b.checkOnCall(ctx),
	}
}

func finding(name, detail string, err error) Finding {
	if r, ok := errors.AsType[*refusal](err); ok {
		return Finding{Name: name, Detail: r.step + ": Slack answered " + r.code, Fix: r.advice}
	}
	if err != nil {
		return Finding{Name: name, Detail: err.Error(), Fix: "check that this machine can reach slack.api_url, through HTTPS_PROXY if it needs one"}
	}
	return Finding{Name: name, Detail: detail}
}

func checkScopes(header string) Finding {
	granted := strings.Fields(strings.ReplaceAll(header, ",", " "))
	missing := strings.Join(slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return slices.Contains(granted, s) }), ", ")
	if missing != "" {
		return Finding{Name: "scopes", Detail: "the bot token lacks " + missing, Fix: advise("missing_scope", missing)}
	}
	return Finding{Name: "scopes", Detail: "all granted"}
}

func (b *Bot) checkChannel(ctx context.Context) Finding {
	const name, step = "channel", "look at the channel"
	id, err := b.channelID(ctx)
	if err != nil {
		return finding(name, "", err)
	}
	channel, err := b.api.GetConversationInfoContext(ctx, &slackapi.GetConversationInfoInput{ChannelID: id})
	switch {
	case err != nil:
		return finding(name, "", explain(step, err))
	case channel.IsArchived:
		return finding(name, "", refuse(step, "is_archived", ""))
	case !channel.IsMember:
		return finding(name, "", refuse(step, "not_in_channel", ""))
	}
	_, err = b.api.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{ChannelID: id, Limit: 1})
	return finding(name, "a member of #"+channel.Name+", and can read it", explain("read the channel", err))
}

func (b *Bot) checkOnCall(ctx context.Context) Finding {
	if b.config.OnCall == "" && len(b.config.Approvers) > 0 {
		return Finding{Name: "on_call", Detail: "not set, so escalations mention the approvers"}
	}
	return b.checkPeople(ctx, "on_call", strings.Fields(b.config.OnCall), "escalations mention nobody")
}

func (b *Bot) checkPeople(ctx context.Context, key string, ids []string, ifNone string) Finding {
	fix := "set slack." + key + " to the ids of current members or user groups"
	if len(ids) == 0 {
		return Finding{Name: key, Detail: "not set, so " + ifNone, Fix: fix}
	}
	var names []string
	for _, id := range ids {
		name, err := b.describe(ctx, id)
		if refusedWith(err, "user_not_found", "no_such_subteam") || err == nil && name == "" {
			return Finding{Name: key, Detail: id + " is unknown, deactivated or empty", Fix: fix}
		}
		if err != nil {
			return finding(key, "", err)
		}
		names = append(names, name)
	}
	return Finding{Name: key, Detail: strings.Join(names, ", ")}
}

// describe names a member or a group, and returns "" if mentioning it would reach nobody.
func (b *Bot) describe(ctx context.Context, id string) (string, error) {
	if isGroup(id) {
		members, err := b.groupMembers(ctx, id)
		if len(members) == 0 {
			return "", err
		}
		return fmt.Sprintf("%s (a group of %d)", id, len(members)), nil
	}
	user, err := b.api.GetUserInfoContext(ctx, id)
	if err != nil || user.Deleted {
		return "", explain("look up "+id, err)
	}
	return "@" + user.Name, nil
}
