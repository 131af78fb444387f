package slack

import (
	"context"
	"errors"
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/slack-go/slack/slackevents"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
)

const (
	answerSlot = "answer:"

	hint = `Mention me in the thread of an incident's card, with a question or with "evidence 2", "check 1" or "rule out payment: it was idle".`
)

// question is a mention that has a reply waiting for its answer.
type question struct {
	incident   incident.ID
	user, text string
	reply      address
	tag        tag
}

// mentioned takes a follow-up. It posts a pending reply, which every copy of the event finds, commits
// the question with that reply's address, and only then acknowledges. The outbox fills the reply in.
func (l *listener) mentioned(ctx context.Context, event *slackevents.AppMentionEvent, ack func()) {
	_, err, _ := l.mentions.Do(event.Channel+event.TimeStamp, func() (any, error) {
		q, err := l.claim(ctx, event)
		if err != nil || !q.tag.pending {
			return nil, err
		}
		return nil, l.submit(ctx, q)
	})
	root := address{event.Channel, event.ThreadTimeStamp}
	switch {
	case errors.Is(err, errNoQuestion):
		ack()
		l.whisper(ctx, root, event.User, hint)
	case errors.Is(err, notify.ErrRefused):
		ack()
		l.whisper(ctx, root, event.User, "I cannot answer here: "+err.Error())
	case err != nil:
		l.log.Warn("could not take a question; Slack will send it again", "error", err)
	default:
		ack()
	}
}

var errNoQuestion = errors.New("not a question in the thread of one of this installation's cards")

// claim finds or posts the reply to a mention.
func (l *listener) claim(ctx context.Context, event *slackevents.AppMentionEvent) (question, error) {
	self, err := l.identify(ctx)
	if err != nil {
		return question{}, err
	}
	q := question{user: event.User, text: typed(event.Text, self.userID)}
	if event.ThreadTimeStamp == "" || q.text == "" {
		return q, errNoQuestion
	}
	root := address{event.Channel, event.ThreadTimeStamp}
	thread, err := l.readThread(ctx, urgent, root)
	if err != nil {
		return q, err
	}
	if len(thread) == 0 {
		return q, errNoQuestion
	}
	q.tag = self.tagOf(thread[0])
	if q.incident = l.incidentOf(q.tag); q.incident == 0 {
		return q, errNoQuestion
	}
	q.tag.slot, q.tag.pending, q.reply.channel = answerSlot+event.TimeStamp, true, root.channel
	for _, m := range thread {
		if t := self.tagOf(m); t.slot == q.tag.slot {
			q.tag, q.reply.ts = t, m.Timestamp
			return q, nil
		}
	}
	q.reply.ts, err = l.post(ctx, urgent, root, remark("Looking into it…"), q.tag)
	return q, err
}

// incidentOf returns 0 unless t is the tag of a card of this installation, whose numbers another may share.
func (l *listener) incidentOf(t tag) incident.ID {
	if id, err := incident.ParseID(t.incident); err == nil && t.slot == cardSlot && t.key == l.lifecycle.Key(id) {
		return id
	}
	return 0
}

// submit commits q, or else says in its reply why not.
func (l *listener) submit(ctx context.Context, q question) error {
	approver, err := l.isApprover(ctx, q.user)
	if err != nil {
		l.log.Warn("could not check an approver, so their question cannot change the brief", "user", q.user, "error", err)
	}
	var name string
	if user, err := l.api.GetUserInfoContext(ctx, q.user); err == nil { // The id alone will do.
		name = user.Name
	}
	err = l.lifecycle.Submit(ctx, q.incident, incident.Question{
		Text: q.text, By: actor(q.user, name), Key: "slack:" + q.reply.channel + ":" + q.tag.slot, ReadOnly: !approver,
	}, notify.Address{Notifier: l.Name(), Place: q.place()})
	if err == nil || ctx.Err() != nil {
		return err
	}
	m := remark("I cannot answer that: " + err.Error())
	if !forPeople(err) {
		l.log.Error("could not take a question from Slack", "incident", q.incident, "error", err)
		m = remark("Something went wrong as I took the question; my log has the cause. Please ask again.")
	}
	q.tag.pending = false
	return l.update(ctx, urgent, q.reply, m, q.tag)
}

// place is what Reply needs to fill in q's reply.
func (q question) place() string { return q.reply.channel + " " + q.reply.ts + " " + q.tag.slot }

// Reply implements notify.Replier. It edits the pending reply, so a repeat shows nothing twice.
func (b *Bot) Reply(ctx context.Context, r notify.Reply) error {
	var at address
	label := tag{incident: r.Incident.String(), key: r.Key}
	if _, err := fmt.Sscan(r.Place, &at.channel, &at.ts, &label.slot); err != nil {
		return fmt.Errorf("read the address %q: %w", r.Place, err)
	}
	return b.update(ctx, urgent, at, answer(r.Exchange), label)
}

// typed returns what a person typed, without the mention of the bot. Slack wraps what it takes for a
// link, such as the service name api.shop, as <address|text>.
func typed(text, botUser string) string {
	text = regexp.MustCompile(`<@`+regexp.QuoteMeta(botUser)+`(\|[^>]*)?>[:,]?`).ReplaceAllString(text, "")
	text = regexp.MustCompile(`<(?:[^|>]*\|)?([^>]*)>`).ReplaceAllString(text, "$1")
	return strings.TrimSpace(html.UnescapeString(text))
}
