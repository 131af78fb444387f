package slack

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/agent99/agent99/internal/notify"
)

const (
	pageSize = 200
	// eventType may hold no dot: Slack would drop the metadata with only a warning.
	eventType = "agent99_message"
)

// message is what the bot posts.
type message struct {
	// text shows in notifications. It is already escaped.
	text   string
	blocks []slackapi.Block
	// broadcast shows a reply in the channel too.
	broadcast bool
}

func (m message) encoded() string {
	text, _ := json.Marshal(m.blocks) // Blocks hold only strings and booleans.
	return string(text)
}

func (m message) digest() string { return notify.Digest(m.text, m.encoded()) }

// tag is kept in a message's metadata, so that the message can be found again with no other record.
type tag struct {
	incident string
	key      string
	// slot names the message among those of its incident.
	slot string
	// pending marks a reply that still waits for its answer.
	pending bool
}

func (m message) options(t tag) slackapi.MsgOption {
	return slackapi.MsgOptionCompose(
		slackapi.MsgOptionText(m.text, false), slackapi.MsgOptionBlocks(m.blocks...), slackapi.MsgOptionParse(false),
		slackapi.MsgOptionMetadata(slackapi.SlackMetadata{EventType: eventType, EventPayload: map[string]any{
			"incident": t.incident, "key": t.key, "slot": t.slot, "pending": strconv.FormatBool(t.pending),
		}}))
}

// tagOf returns the zero tag for any message that this bot did not write, whatever its metadata claims.
func (id *identity) tagOf(m slackapi.Message) tag {
	if m.BotID != id.botID || m.Metadata.EventType != eventType {
		return tag{}
	}
	field := func(name string) string {
		value, _ := m.Metadata.EventPayload[name].(string)
		return value
	}
	return tag{incident: field("incident"), key: field("key"), slot: field("slot"), pending: field("pending") == "true"}
}

// address is where a message is: its channel, and its timestamp, which Slack uses as an id.
type address struct{ channel, ts string }

// post writes to the thread of parent, or to its channel if parent has no timestamp.
func (b *Bot) post(ctx context.Context, t turn, parent address, m message, label tag) (ts string, err error) {
	options := []slackapi.MsgOption{m.options(label), slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl()}
	if parent.ts != "" {
		options = append(options, slackapi.MsgOptionTS(parent.ts))
	}
	if m.broadcast {
		options = append(options, slackapi.MsgOptionBroadcast())
	}
	err = b.posts.do(ctx, t, "post a message", func() (err error) {
		if _, ts, err = b.api.PostMessageContext(ctx, parent.channel, options...); err == nil && ts == "" {
			return errors.New("the answer names no message; check slack.api_url")
		}
		return err
	})
	return ts, err
}

func (b *Bot) update(ctx context.Context, t turn, at address, m message, label tag) error {
	return b.updates.do(ctx, t, "update a message", func() error {
		_, _, _, err := b.api.UpdateMessageContext(ctx, at.channel, at.ts, m.options(label))
		return err
	})
}

// uneditable reports whether an update failed because the message was deleted or is too old to edit.
func uneditable(err error) bool {
	return refusedWith(err, "message_not_found", "edit_window_closed", "cant_update_message")
}

// scanChannel visits the messages since oldest until visit returns false.
func (b *Bot) scanChannel(ctx context.Context, channel string, oldest time.Time, visit func(slackapi.Message) bool) error {
	query := &slackapi.GetConversationHistoryParameters{
		ChannelID: channel, Oldest: strconv.FormatInt(max(oldest.Unix(), 0), 10), Limit: pageSize, IncludeAllMetadata: true,
	}
	for {
		var page *slackapi.GetConversationHistoryResponse
		err := b.history.do(ctx, inTurn, "read the channel", func() (err error) {
			page, err = b.api.GetConversationHistoryContext(ctx, query)
			return err
		})
		if err != nil {
			return err
		}
		for _, m := range page.Messages {
			if !visit(m) {
				return nil
			}
		}
		if query.Cursor = page.ResponseMetaData.NextCursor; query.Cursor == "" {
			return nil
		}
	}
}

// readThread returns a thread with its root first, and nothing if it was deleted.
func (b *Bot) readThread(ctx context.Context, t turn, root address) ([]slackapi.Message, error) {
	query := &slackapi.GetConversationRepliesParameters{ChannelID: root.channel, Timestamp: root.ts, Limit: pageSize, IncludeAllMetadata: true}
	var thread []slackapi.Message
	for {
		err := b.threads.do(ctx, t, "read the thread", func() error {
			page, _, next, err := b.api.GetConversationRepliesContext(ctx, query)
			thread, query.Cursor = append(thread, page...), next
			return err
		})
		if refusedWith(err, "thread_not_found") {
			return nil, nil
		}
		if err != nil || query.Cursor == "" {
			return thread, err
		}
	}
}
