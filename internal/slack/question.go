package slack

import (
	"context"
	"errors"
	"html"
	"regexp"
	"strconv"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
)

const (
	answerSlot = "answer:"
	// After a start, questions are taken up again if they are this recent and their card is among
	// this many of the channel's latest messages.
	resumeWithin = time.Hour
	resumeDepth  = 1000

	hint = `Mention me in the thread of an incident's card, with a question or with "evidence 2", "check 1" or "rule out payment: it was idle".`
)

// question is a mention that has a reply waiting for its answer.
type question struct {
	incident   incident.ID
	user, text string
	reply      address
	tag        tag
}

// mentioned answers a follow-up. An answer can take far longer than the three seconds that Slack
// allows for the acknowledgement, so the question is first stored in the thread itself, as a pending
// reply. Every copy of the event, and a restart, finds that reply and fills it in.
func (l *listener) mentioned(ctx context.Context, event *slackevents.AppMentionEvent, ack func()) {
	claimed, err, _ := l.claims.Do(event.Channel+event.TimeStamp, func() (any, error) { return l.claim(ctx, event) })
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
		if q := claimed.(question); q.tag.pending {
			l.answer(ctx, q)
		}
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

func (l *listener) answer(ctx context.Context, q question) {
	_, err, _ := l.answers.Do(q.reply.channel+q.reply.ts, func() (any, error) {
		m := l.ask(ctx, q)
		if ctx.Err() != nil {
			return nil, nil // The reply stays pending for the next start.
		}
		q.tag.pending = false
		return nil, persist(ctx, func() error { return l.update(ctx, urgent, q.reply, m, q.tag) })
	})
	if err != nil && ctx.Err() == nil {
		l.log.Warn("could not show an answer in Slack; it is in the console", "incident", q.incident, "error", err)
	}
}

func (l *listener) ask(ctx context.Context, q question) message {
	approver, err := l.isApprover(ctx, q.user)
	if err != nil {
		l.log.Warn("could not check an approver, so their question cannot change the brief", "user", q.user, "error", err)
	}
	var name string
	if user, err := l.api.GetUserInfoContext(ctx, q.user); err == nil { // The id alone will do.
		name = user.Name
	}
	exchange, err := l.lifecycle.Ask(ctx, q.incident, incident.Question{
		Text: q.text, By: actor(q.user, name), Key: "slack:" + q.reply.channel + ":" + q.tag.slot, ReadOnly: !approver,
	}, nil)
	switch {
	case err == nil:
		return answer(exchange)
	case forPeople(err):
		return remark("I cannot answer that: " + err.Error())
	default:
		if ctx.Err() == nil {
			l.log.Error("could not answer a question from Slack", "incident", q.incident, "error", err)
		}
		return remark("Something went wrong while I was answering; my log has the cause. Please ask again.")
	}
}

// resumeQuestions answers those that were acknowledged before a crash or a restart.
func (l *listener) resumeQuestions(ctx context.Context) {
	var questions []question
	err := persist(ctx, func() (err error) {
		questions, err = l.pendingQuestions(ctx)
		return err
	})
	if err != nil && ctx.Err() == nil {
		l.log.Warn("could not look for unanswered questions in Slack", "error", err)
	}
	for _, q := range questions {
		l.answer(ctx, q)
	}
}

func (l *listener) pendingQuestions(ctx context.Context) ([]question, error) {
	self, err := l.identify(ctx)
	if err != nil {
		return nil, err
	}
	var cards []slackapi.Message
	recent, seen := strconv.FormatInt(time.Now().Add(-resumeWithin).Unix(), 10), 0
	err = l.scanChannel(ctx, self.channel, time.Time{}, func(m slackapi.Message) bool {
		if m.LatestReply > recent && l.incidentOf(self.tagOf(m)) != 0 {
			cards = append(cards, m)
		}
		seen++
		return seen < resumeDepth
	})
	if err != nil {
		return nil, err
	}
	var pending []question
	for _, card := range cards {
		thread, err := l.readThread(ctx, inTurn, address{self.channel, card.Timestamp})
		if err != nil {
			return pending, err
		}
		asked := map[string]slackapi.Message{}
		for _, m := range thread {
			asked[answerSlot+m.Timestamp] = m
			t := self.tagOf(m)
			if mention, ok := asked[t.slot]; ok && t.pending {
				pending = append(pending, question{
					incident: l.incidentOf(self.tagOf(card)), user: mention.User, text: typed(mention.Text, self.userID),
					reply: address{self.channel, m.Timestamp}, tag: t,
				})
			}
		}
	}
	return pending, nil
}

// typed returns what a person typed, without the mention of the bot. Slack wraps what it takes for a
// link, such as the service name api.shop, as <address|text>.
func typed(text, botUser string) string {
	text = regexp.MustCompile(`<@`+regexp.QuoteMeta(botUser)+`(\|[^>]*)?>[:,]?`).ReplaceAllString(text, "")
	text = regexp.MustCompile(`<(?:[^|>]*\|)?([^>]*)>`).ReplaceAllString(text, "$1")
	return strings.TrimSpace(html.UnescapeString(text))
}
