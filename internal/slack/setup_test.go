package slack

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/slack/slacktest"
)

const (
	first    = "U0FIRST"
	second   = "U0SECOND"
	onlooker = "U0ONLOOKER"
	console  = "https://agent99.example/incidents/INC-0007"
)

// rig is a bot, a stand-in for Slack, and the outbox's part for one incident.
type rig struct {
	t     *testing.T
	slack *slacktest.Server
	bot   *Bot
	row   notify.Announcement
}

func setup(t *testing.T, server *slacktest.Server, edits ...func(*Config)) *rig {
	c := Config{
		BotToken: slacktest.BotToken, AppToken: slacktest.AppToken, APIURL: server.URL,
		Channel: slacktest.Channel, Approvers: []string{first, second}, OnCall: slacktest.Group,
	}
	for _, edit := range edits {
		edit(&c)
	}
	bot, err := newBot(c, slog.New(slog.DiscardHandler), server)
	require.NoError(t, err)
	return &rig{t: t, slack: server, bot: bot, row: notify.Announcement{Key: keyOf(7), Link: console}}
}

func keyOf(id incident.ID) string { return "here/" + id.String() }

func (r *rig) try(i *incident.Incident) error {
	r.row.Incident = i
	receipt, err := r.bot.Announce(r.t.Context(), r.row)
	if receipt != "" {
		r.row.Receipt = receipt
	}
	r.row.InDoubt = err != nil
	return err
}

// show announces an incident and returns the channel's only card.
func (r *rig) show(i *incident.Incident) slacktest.Message {
	r.t.Helper()
	require.NoError(r.t, r.try(i))
	cards := r.slack.Roots()
	require.Len(r.t, cards, 1)
	return cards[0]
}

// listen returns a function that stops the listener and waits for it.
func (r *rig) listen(l Lifecycle) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.bot.Listen(ctx, l) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) await(done func() bool) {
	r.t.Helper()
	require.Eventually(r.t, done, time.Minute, 2*time.Millisecond)
}

func (r *rig) whisperTo(user string) string {
	r.t.Helper()
	r.await(func() bool { return len(r.slack.Whispers(user)) > 0 })
	return r.slack.Whispers(user)[0].Body
}

// engine keeps the lifecycle's promises for one incident.
type engine struct {
	mu       sync.Mutex
	incident incident.Incident
	asked    map[string]notify.Reply
	// gate, if set, holds every call until it is closed. fail is then returned, if set.
	gate chan struct{}
	fail error
}

func newEngine(i *incident.Incident) *engine {
	return &engine{incident: *i, asked: map[string]notify.Reply{}}
}

func (*engine) Key(id incident.ID) string { return keyOf(id) }

func (e *engine) now() *incident.Incident {
	e.mu.Lock()
	defer e.mu.Unlock()
	return new(e.incident)
}

func (e *engine) questions() []notify.Reply {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.asked))
}

func (e *engine) pass(ctx context.Context) error {
	if e.gate != nil {
		select {
		case <-e.gate:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return e.fail
}

func (e *engine) Decide(ctx context.Context, _ incident.ID, d incident.Decision) (*incident.Incident, error) {
	if err := e.pass(ctx); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch i := &e.incident; {
	case i.Decision != nil && *i.Decision == d:
	case i.Decision != nil:
		return nil, fmt.Errorf("%w by %s", incident.ErrDecided, i.Decision.By)
	case i.State != incident.AwaitingApproval || i.Proposal.Hash != d.ProposalHash:
		return nil, incident.ErrStale
	case d.Approved:
		i.Decision, i.State = &d, incident.Remediate
	default:
		i.Decision, i.State, i.Outcome, i.Escalation = &d, incident.Escalated, incident.Rejected, "The proposal was rejected."
	}
	return new(e.incident), nil
}

func (e *engine) Submit(ctx context.Context, id incident.ID, q incident.Question, to notify.Address) error {
	if err := e.pass(ctx); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.asked[q.Key] = notify.Reply{Incident: id, Key: keyOf(id), Place: to.Place, Exchange: incident.Exchange{
		Question: q, Answer: "You asked: " + q.Text,
		Shifts: []brief.Shift{{Service: "payment", Cause: brief.BadDeploy, Old: 0.82, New: 0.4, Reason: "1.4.1 fails too"}},
	}}
	return nil
}

// deliver does the outbox's part for the only question, and returns it.
func (r *rig) deliver(e *engine) incident.Question {
	r.t.Helper()
	asked := e.questions()
	require.Len(r.t, asked, 1)
	require.NoError(r.t, r.bot.Reply(r.t.Context(), asked[0]))
	return asked[0].Exchange.Question
}
