package slack

import (
	"context"
	"errors"
	"sync"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	"github.com/slack-go/slack/socketmode"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
)

// maxQuestions bounds the mentions in hand. One more is left unacknowledged, so Slack sends it again.
const maxQuestions = 32

// Lifecycle is what people in Slack can do to an incident.
type Lifecycle interface {
	Decide(ctx context.Context, id incident.ID, d incident.Decision) (*incident.Incident, error)
	// Submit commits a question, whose answer the outbox then passes to Reply.
	Submit(ctx context.Context, id incident.ID, q incident.Question, to notify.Address) error
	// Key is the incident's notify.Announcement.Key.
	Key(id incident.ID) string
}

// Status is the state of the connection that brings clicks and mentions.
type Status struct {
	Connected bool   `json:"connected"`
	Detail    string `json:"detail"`
}

// Status makes no call.
func (b *Bot) Status() Status { return *b.status.Load() }

// Listen takes clicks and mentions over Socket Mode until ctx ends. It never gives up on Slack.
func (b *Bot) Listen(ctx context.Context, lifecycle Lifecycle) {
	l := &listener{Bot: b, lifecycle: lifecycle}
	l.questions.SetLimit(maxQuestions)
	for {
		err := l.connect(ctx)
		if ctx.Err() != nil {
			break
		}
		l.failures++
		if failed := (Status{Detail: err.Error()}); *b.status.Swap(&failed) != failed {
			b.log.Warn("no connection to Slack; decide in the console or the CLI until it is back", "error", err)
		}
		if !sleep(ctx, backoff(l.failures, err)) {
			break
		}
	}
	b.status.Store(&Status{Detail: "stopped"})
	l.work.Wait()
	_ = l.questions.Wait() // Each logs its own failure.
}

type listener struct {
	*Bot
	lifecycle Lifecycle
	failures  int

	work      sync.WaitGroup
	questions errgroup.Group
	// mentions makes copies of one event, which Slack may send at any time, share one job.
	mentions singleflight.Group
}

// connect serves the socket until a try to open it fails. The library reopens one that drops, but
// after failures it would wait up to five minutes, with every button dead.
func (l *listener) connect(ctx context.Context) error {
	socket := socketmode.New(l.api)
	session, end := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { end(socket.RunContext(session)) })
	for {
		select {
		case <-session.Done():
			return explainSocket(context.Cause(session))
		case event := <-socket.Events:
			if failed, ok := event.Data.(*slackapi.ConnectionErrorEvent); ok {
				end(failed.ErrorObj)
				continue
			}
			l.handle(ctx, event, func() {
				// This fails only once the socket is gone, and Slack then sends the event again.
				_ = socket.AckCtx(session, event.Request.EnvelopeID, nil)
			})
		}
	}
}

func explainSocket(err error) error {
	err = explain("open the socket", err)
	if r, ok := errors.AsType[*refusal](err); ok {
		r.advice = "check slack.app_token and that Socket Mode is on; " + whereAppToken
	}
	return err
}

// handle never blocks on an event's work, so that a slow answer cannot delay a click.
func (l *listener) handle(ctx context.Context, event socketmode.Event, ack func()) {
	switch data := event.Data.(type) {
	case *slackapi.ConnectingEvent:
		if l.failures == 0 {
			l.status.Store(&Status{Detail: "connecting"})
		}
	case *socketmode.ConnectedEvent:
		l.failures = 0
		l.status.Store(&Status{Connected: true, Detail: "connected"})
		l.log.Info("connected to Slack")
	case *socketmode.ErrorBadMessage:
		l.log.Warn("could not read an event from Slack", "error", data.Cause)
	case slackapi.InteractionCallback:
		l.work.Go(func() { l.clicked(ctx, data, ack) })
	case slackevents.EventsAPIEvent:
		mention, ok := data.InnerEvent.Data.(*slackevents.AppMentionEvent)
		if !ok || mention.BotID != "" { // Answering bots could start a loop.
			ack()
			return
		}
		l.questions.TryGo(func() error {
			l.mentioned(ctx, mention, ack)
			return nil
		})
	}
}

// whisper tells one person something, in the thread of parent if it has a timestamp.
func (l *listener) whisper(ctx context.Context, parent address, user, text string) {
	m := remark(text)
	options := []slackapi.MsgOption{slackapi.MsgOptionText(m.text, false), slackapi.MsgOptionBlocks(m.blocks...), slackapi.MsgOptionParse(false)}
	if parent.ts != "" {
		options = append(options, slackapi.MsgOptionTS(parent.ts))
	}
	err := persist(ctx, func() error {
		_, err := l.api.PostEphemeralContext(ctx, parent.channel, user, options...)
		return explain("send a private message", err)
	})
	if err != nil && ctx.Err() == nil {
		l.log.Warn("could not tell a person in Slack", "user", user, "text", text, "error", err)
	}
}

// actor records the id beside the name, because names change and are not unique.
func actor(id, name string) incident.Actor {
	return incident.Actor{Name: join("/", name, id), Via: "slack"}
}

// forPeople reports whether a lifecycle error was written for the person who asked.
func forPeople(err error) bool {
	for _, known := range []error{incident.ErrDecided, incident.ErrStale, incident.ErrNotFound, incident.ErrConflict, incident.ErrInvalid} {
		if errors.Is(err, known) {
			return true
		}
	}
	return false
}
