package slack

import (
	"context"
	"encoding/json"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/agent99/agent99/internal/notify"
)

const cardSlot = "card"

// receipt is what Slack is known to show of an incident.
type receipt struct {
	Channel string            `json:"channel"`
	Card    posted            `json:"card"`
	Replies map[string]posted `json:"replies"`
	// Abandoned is the last card that could no longer be edited.
	Abandoned string `json:"abandoned,omitempty"`
}

type posted struct {
	TS     string `json:"ts,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// Name implements notify.Notifier.
func (*Bot) Name() string { return "slack" }

// Announce implements notify.Notifier. It brings the card and its thread to what the incident calls
// for now, so after an outage it catches up in one step and mentions nobody for what is over.
func (b *Bot) Announce(ctx context.Context, a notify.Announcement) (string, error) {
	self, err := b.identify(ctx)
	if err != nil {
		return "", err
	}
	s := &announcing{Bot: b, Announcement: a, self: self, card: a.Card()}
	if json.Unmarshal([]byte(a.Receipt), &s.shown) != nil || s.shown.Channel != self.channel {
		s.shown = receipt{Channel: self.channel, Replies: map[string]posted{}}
	}
	if err = s.showCard(ctx); err == nil && s.shown.Card.TS != "" {
		err = s.showReplies(ctx)
	}
	text, _ := json.Marshal(s.shown) // It holds only strings.
	return string(text), err
}

// announcing is one call of Announce.
type announcing struct {
	*Bot
	notify.Announcement
	self  *identity
	card  notify.Card
	shown receipt
}

func (s *announcing) tag(slot string) tag {
	return tag{incident: s.card.Incident.String(), key: s.Key, slot: slot}
}

func (s *announcing) at(ts string) address { return address{s.self.channel, ts} }

func (s *announcing) showCard(ctx context.Context) error {
	m := cardMessage(s.card, s.Key, len(s.config.Approvers) > 0)
	if s.shown.Card.TS == "" && s.InDoubt {
		if err := s.findCard(ctx); err != nil {
			return err
		}
	}
	if s.shown.Card.TS == "" {
		if s.card.MergedInto != 0 { // Nobody saw it, so there is nothing to take back.
			return nil
		}
		ts, err := s.post(ctx, inTurn, s.at(""), m, s.tag(cardSlot))
		if err == nil {
			s.shown.Card = posted{TS: ts, Digest: m.digest()}
		}
		return err
	}
	// An update in doubt may have changed the card without changing the digest.
	if s.shown.Card.Digest == m.digest() && !s.InDoubt {
		return nil
	}
	err := s.update(ctx, inTurn, s.at(s.shown.Card.TS), m, s.tag(cardSlot))
	if uneditable(err) {
		s.shown.Abandoned, s.shown.Card = s.shown.Card.TS, posted{}
		return s.showCard(ctx)
	}
	if err == nil {
		s.shown.Card.Digest = m.digest()
	}
	return err
}

// findCard looks for a card that was posted but not recorded.
func (s *announcing) findCard(ctx context.Context) error {
	// The margin is for clocks that disagree with Slack's, the simulator's among them.
	oldest := time.Now()
	if s.card.OpenedAt.Before(oldest) {
		oldest = s.card.OpenedAt
	}
	return s.tolerateBlindness(s.scanChannel(ctx, s.self.channel, oldest.Add(-time.Hour), func(m slackapi.Message) bool {
		// Timestamps have a fixed width, so they compare as text.
		if m.Timestamp > s.shown.Abandoned && s.self.tagOf(m) == s.tag(cardSlot) {
			s.shown.Card.TS = m.Timestamp
		}
		return s.shown.Card.TS == ""
	}))
}

// tolerateBlindness lets the post go ahead when the app may not read the channel: a second card is
// better than none.
func (s *announcing) tolerateBlindness(err error) error {
	if refusedWith(err, "missing_scope") {
		s.log.Warn("posting to Slack without looking for an earlier copy", "incident", s.card.Incident, "error", err)
		return nil
	}
	return err
}

func (s *announcing) showReplies(ctx context.Context) error {
	unsure := s.InDoubt
	for _, r := range s.replies() {
		if s.shown.Replies[r.slot].TS == "" && unsure {
			if err := s.findReplies(ctx); err != nil {
				return err
			}
			unsure = false
		}
		if err := s.showReply(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *announcing) findReplies(ctx context.Context) error {
	thread, err := s.readThread(ctx, inTurn, s.at(s.shown.Card.TS))
	for _, m := range thread {
		if t := s.self.tagOf(m); t.key == s.Key && t.slot != cardSlot && s.shown.Replies[t.slot].TS == "" {
			s.shown.Replies[t.slot] = posted{TS: m.Timestamp}
		}
	}
	return s.tolerateBlindness(err)
}

func (s *announcing) showReply(ctx context.Context, r reply) (err error) {
	shown, digest := s.shown.Replies[r.slot], r.digest()
	switch {
	case shown.TS == "":
		shown.TS, err = s.post(ctx, inTurn, s.at(s.shown.Card.TS), r.message, s.tag(r.slot))
	case r.revisable && shown.Digest != digest:
		if err = s.update(ctx, inTurn, s.at(shown.TS), r.message, s.tag(r.slot)); uneditable(err) {
			err = nil // The console has the latest text.
		}
	}
	if err == nil {
		s.shown.Replies[r.slot] = posted{TS: shown.TS, Digest: digest}
	}
	return err
}
