package slack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/agent99/agent99/internal/incident"
)

const (
	approveAction = "approve"
	rejectAction  = "reject"
)

// choice is a button's value. It holds all that a click needs, since any replica may get the click.
type choice struct {
	incident  incident.ID
	hash, key string
}

func (c choice) String() string { return c.incident.String() + " " + c.hash + " " + c.key }

func parseChoice(value string) (choice, error) {
	id, rest, _ := strings.Cut(value, " ")
	hash, key, _ := strings.Cut(rest, " ")
	number, err := incident.ParseID(id)
	return choice{incident: number, hash: hash, key: key}, err
}

// clicked acknowledges a click only once it is decided. Slack may never send it again, so a click
// that a crash lost must show as failed, not as taken.
func (l *listener) clicked(ctx context.Context, click slackapi.InteractionCallback, ack func()) {
	var objection string
	if actions := click.ActionCallback.BlockActions; len(actions) > 0 && slices.Contains([]string{approveAction, rejectAction}, actions[0].ActionID) {
		objection = l.decide(ctx, click.User, actions[0])
	}
	if ctx.Err() != nil {
		return
	}
	ack()
	if objection != "" {
		l.whisper(ctx, address{channel: click.Channel.ID}, click.User.ID, objection)
	}
}

// decide returns why the click did not count, or "" if it did. The outbox then updates the card.
func (l *listener) decide(ctx context.Context, user slackapi.User, action *slackapi.BlockAction) string {
	c, err := parseChoice(action.Value)
	if err != nil || c.key != l.lifecycle.Key(c.incident) {
		return "Nothing was done: this card belongs to another installation of Agent 99. Each installation needs a Slack app of its own."
	}
	switch allowed, err := l.isApprover(ctx, user.ID); {
	case err != nil:
		l.log.Warn("could not check an approver", "user", user.ID, "error", err)
		return fmt.Sprintf("Nothing was done: I could not check that you are an approver (%v). Try again, or use the console.", err)
	case !allowed:
		l.log.Info("refused a click from someone who is not an approver", "incident", c.incident, "user", user.ID)
		return fmt.Sprintf("Nothing was done: only approvers can decide on %s, and you (%s) are not in slack.approvers. "+
			"You can still mention me in the thread to ask questions.", c.incident, user.ID)
	}
	_, err = l.lifecycle.Decide(ctx, c.incident, incident.Decision{
		ProposalHash: c.hash, Approved: action.ActionID == approveAction, By: actor(user.ID, user.Name),
	})
	switch {
	case err == nil:
		return ""
	case forPeople(err):
		return fmt.Sprintf("Your click on %s did not count: %v.", c.incident, err)
	default:
		l.log.Error("could not record a decision from Slack", "incident", c.incident, "error", err)
		return fmt.Sprintf("Your decision on %s may not have been recorded. It is safe to click again.", c.incident)
	}
}

// isApprover reads groups afresh each time, so that a handover of on-call counts at once.
func (b *Bot) isApprover(ctx context.Context, user string) (bool, error) {
	if slices.Contains(b.config.Approvers, user) {
		return true, nil
	}
	var failure error
	for _, id := range b.config.Approvers {
		if !isGroup(id) {
			continue
		}
		members, err := b.groupMembers(ctx, id)
		if slices.Contains(members, user) {
			return true, nil
		}
		if err != nil {
			failure = err
		}
	}
	return false, failure
}

func (b *Bot) groupMembers(ctx context.Context, group string) ([]string, error) {
	members, err := b.api.GetUserGroupMembersContext(ctx, group)
	return members, explain("read user group "+group, err)
}
