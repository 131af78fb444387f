package slack

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify/notifytest"
	"github.com/agent99/agent99/internal/slack/slacktest"
)

// proposed returns a rig whose card waits for approval.
func proposed(t *testing.T, edits ...func(*Config)) (*rig, *engine, slacktest.Message) {
	r := setup(t, slacktest.Start(t), edits...)
	e := newEngine(notifytest.Proposed())
	return r, e, r.show(e.now())
}

func TestDoubleClickIsOneApproval(t *testing.T) {
	r, e, card := proposed(t)
	stop := r.listen(e)
	once, twice := r.slack.Click(first, card, "Approve"), r.slack.Click(first, card, "Approve")
	once.Wait()
	twice.Wait()
	stop()
	require.Contains(t, r.show(e.now()).Body, "*Approved* by u0first/U0FIRST (slack)")
	require.Empty(t, r.slack.Whispers(first))
}

func TestTwoPeopleAtOnceOnTwoReplicas(t *testing.T) {
	r, e, card := proposed(t)
	e.gate = make(chan struct{})
	r.listen(e)
	setup(t, r.slack).listen(e)
	r.await(func() bool { return r.slack.Sockets() == 2 })
	approve, reject := r.slack.Click(first, card, "Approve"), r.slack.Click(second, card, "Reject")
	close(e.gate)
	approve.Wait()
	reject.Wait()

	winner, loser, shown := first, second, "*Approved*"
	if !e.now().Decision.Approved {
		winner, loser, shown = second, first, "*Rejected*"
	}
	require.Contains(t, r.whisperTo(loser), "already decided by "+strings.ToLower(winner))
	require.Empty(t, r.slack.Whispers(winner))
	require.Contains(t, r.show(e.now()).Body, shown)
}

func TestAClickIsAcknowledgedOnlyOnceStored(t *testing.T) {
	r, e, card := proposed(t)
	e.gate = make(chan struct{})
	r.listen(e)
	held := r.slack.Click(first, card, "Approve")
	r.slack.Click(onlooker, card, "Approve").Wait() // A later click is not held up.
	require.False(t, held.Acked())
	close(e.gate)
	held.Wait()
	require.NotNil(t, e.now().Decision)
}

func TestClicksThatDoNotCount(t *testing.T) {
	for name, tc := range map[string]struct {
		user   string
		change func(*rig, *engine, *slacktest.Message)
		want   string
	}{
		"not an approver": {onlooker, func(*rig, *engine, *slacktest.Message) {}, "only approvers"},
		"approvers removed since": {first, func(r *rig, _ *engine, _ *slacktest.Message) {
			r.bot.config.Approvers = nil
		}, "only approvers"},
		"group unreadable": {slacktest.GroupMember, func(r *rig, _ *engine, _ *slacktest.Message) {
			r.bot.config.Approvers = []string{slacktest.Group}
			r.slack.Revoke("usergroups:read")
		}, "usergroups:read"},
		"expired": {first, func(_ *rig, e *engine, _ *slacktest.Message) {
			e.incident.State = incident.Escalated
		}, "no longer open"},
		"replaced": {first, func(_ *rig, e *engine, _ *slacktest.Message) {
			e.incident.Proposal.Hash = "replaced"
		}, "no longer open"},
		"decided elsewhere": {first, func(_ *rig, e *engine, _ *slacktest.Message) {
			e.incident = *notifytest.Verifying()
		}, "already decided by operator (console)"},
		"another installation": {first, func(_ *rig, _ *engine, card *slacktest.Message) {
			card.Buttons[0].Value = strings.Replace(card.Buttons[0].Value, "here/", "staging/", 1)
		}, "another installation"},
		"store down": {first, func(_ *rig, e *engine, _ *slacktest.Message) {
			e.fail = errors.New("database is locked")
		}, "safe to click again"},
	} {
		t.Run(name, func(t *testing.T) {
			r, e, card := proposed(t)
			tc.change(r, e, &card)
			before := e.now().Decision
			r.listen(e)
			r.slack.Click(tc.user, card, "Approve").Wait()
			require.Contains(t, r.whisperTo(tc.user), tc.want)
			require.Equal(t, before, e.now().Decision)
		})
	}
}

func TestAGroupMemberMayDecide(t *testing.T) {
	r, e, card := proposed(t, func(c *Config) { c.Approvers = []string{slacktest.Group} })
	r.listen(e)
	r.slack.Click(onlooker, card, "Approve").Wait()
	r.slack.Click(slacktest.GroupMember, card, "Reject").Wait()
	require.Equal(t, incident.Rejected, e.now().Outcome)
}

func TestTheSocketComesBack(t *testing.T) {
	r, e, card := proposed(t)
	r.slack.Fail("apps.connections.open", slacktest.Fault{Error: "invalid_auth"})
	r.listen(e)
	r.await(func() bool { return strings.Contains(r.bot.Status().Detail, "slack.app_token") })
	for _, lose := range []func(){r.slack.DropSockets, r.slack.RefreshSockets} {
		r.slack.Click(onlooker, card, "Approve").Wait()
		lose()
	}
	r.slack.Click(onlooker, card, "Approve").Wait()
	require.True(t, r.bot.Status().Connected)

	r.slack.SetDown(true)
	r.await(func() bool { return strings.Contains(r.bot.Status().Detail, "503") })
	require.False(t, r.bot.Status().Connected)
	r.slack.SetDown(false)
	r.slack.Click(first, card, "Approve").Wait()
	require.True(t, e.now().Decision.Approved)
}

// answerIn waits for the reply that holds want, and checks that it is the only one to a question.
func (r *rig) answerIn(card slacktest.Message, want string) slacktest.Message {
	r.t.Helper()
	answers := func() []slacktest.Message {
		return slices.DeleteFunc(r.slack.Thread(card.TS), func(m slacktest.Message) bool {
			return !strings.HasPrefix(m.Metadata.Payload["slot"], answerSlot)
		})
	}
	r.await(func() bool {
		return slices.ContainsFunc(answers(), func(m slacktest.Message) bool { return strings.Contains(m.Body, want) })
	})
	require.Len(r.t, answers(), 1)
	return answers()[0]
}

func TestASlowAnswerIsAcknowledgedFirstAndPostedOnce(t *testing.T) {
	r, e, card := proposed(t)
	r.listen(e)
	mention := r.slack.Mention(first, card.TS, "rule out <http://api.shop|api.shop>: p99 &lt; 1s &amp; &lt;!channel&gt;")
	mention.Retry().Wait()
	mention.Wait()
	r.answerIn(card, "Looking into it")

	r.deliver(e)
	reply := r.answerIn(card, "You asked: rule out api.shop: p99 < 1s & <!channel>")
	require.Contains(t, reply.Body, "payment, bad deploy: 82% → *40%* · 1.4.1 fails too")
	require.Empty(t, reply.Mentions)

	mention.Retry().Wait()
	asked := r.deliver(e)
	r.answerIn(card, "You asked")
	require.False(t, asked.ReadOnly)
	require.Equal(t, actor(first, "u0first"), asked.By)
}

func TestAnOnlookerMayAskButNotChangeTheBrief(t *testing.T) {
	r, e, card := proposed(t)
	r.listen(e)
	r.slack.Mention(onlooker, card.TS, "rule out payment").Wait()
	require.True(t, r.deliver(e).ReadOnly)
}

func TestAMentionIsAcknowledgedOnlyOnceItsQuestionIsCommitted(t *testing.T) {
	r, e, card := proposed(t)
	e.gate = make(chan struct{})
	stop := r.listen(e)
	mention := r.slack.Mention(first, card.TS, "evidence 2")
	r.await(func() bool { return r.slack.Calls("users.info") > 0 })
	stop()
	require.False(t, mention.Acked())

	close(e.gate)
	r = setup(t, r.slack)
	r.listen(e)
	r.await(func() bool {
		mention.Retry()
		return len(e.questions()) > 0
	})
	r.deliver(e)
	r.answerIn(card, "You asked: evidence 2")
}

func TestAQuestionThatMayNotBeStoredIsLeftForTheRetry(t *testing.T) {
	r, e, card := proposed(t)
	r.slack.Fail("chat.postMessage", slacktest.Fault{LoseAnswer: true})
	r.listen(e)
	mention := r.slack.Mention(first, card.TS, "why?")
	r.answerIn(card, "Looking into it")
	r.await(func() bool {
		mention.Retry()
		return len(e.questions()) > 0
	})
	r.deliver(e)
	r.answerIn(card, "You asked: why?")
	require.False(t, mention.Acked())
}

func TestAFailedQuestionSaysSo(t *testing.T) {
	for want, err := range map[string]error{
		"there is no hypothesis 9": fmt.Errorf("%w: there is no hypothesis 9", incident.ErrInvalid),
		"Please ask again":         errors.New("dial postgres://agent99@db"),
	} {
		r, e, card := proposed(t)
		e.fail = err
		r.listen(e)
		r.slack.Mention(first, card.TS, "evidence 9").Wait()
		require.NotContains(t, r.answerIn(card, want).Body, "postgres")
	}
}

func TestAMentionOutsideOurThreadsGetsAHint(t *testing.T) {
	r, e, card := proposed(t)
	r.listen(e)
	foreign := slacktest.Metadata{EventType: eventType, Payload: map[string]string{"incident": "INC-0007", "slot": cardSlot, "key": "staging/INC-0007"}}
	for n, thread := range []string{
		"",
		r.slack.Add(slacktest.Message{User: onlooker}),
		r.slack.Add(slacktest.Message{BotID: "B0OTHER", Metadata: card.Metadata}),
		r.slack.Add(slacktest.Message{BotID: slacktest.BotID, Metadata: foreign}),
	} {
		user := fmt.Sprint("U", n)
		r.slack.Mention(user, thread, "why?").Wait()
		require.Contains(t, r.whisperTo(user), "thread of an incident's card")
	}
	require.Empty(t, e.questions())
}
