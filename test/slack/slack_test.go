//go:build real

package slack

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/slack/slacktest"
	"github.com/agent99/agent99/test/programs"
)

const (
	approver = "U0APPROVER"
	onlooker = "U0ONLOOKER"
	patience = 2 * time.Minute
	path     = "/api/v1/incidents/INC-0001"
)

type rig struct {
	t       *testing.T
	slack   *slacktest.Server
	service *service
	agent   *programs.Agent
	options programs.AgentOptions
}

func setup(t *testing.T, edits ...func(*programs.AgentOptions)) *rig {
	t.Parallel()
	programs.AgentBinary(t) // The build comes first, or the fault would be old by the time it is reported.
	r := &rig{t: t, slack: slacktest.Start(t)}
	var config string
	r.service, config = startService(t)
	r.options = programs.AgentOptions{
		Env: []string{"SLACK_BOT_TOKEN=" + slacktest.BotToken, "SLACK_APP_TOKEN=" + slacktest.AppToken},
		Config: config + fmt.Sprintf("slack: {api_url: %q, channel: %s, approvers: [%s], on_call: %s}\n",
			r.slack.URL, slacktest.ChannelName, approver, slacktest.Group),
	}
	for _, edit := range edits {
		edit(&r.options)
	}
	r.agent = programs.StartAgent(t, r.options)
	return r
}

func (r *rig) fire() {
	require.NoError(r.t, r.agent.Post("/alerts/alertmanager", fmt.Sprintf(`{"version":"4","alerts":[{"status":"firing","fingerprint":"f1",
		"labels":{"alertname":"HighErrorRate <!channel>","service":"payment","severity":"critical"},
		"annotations":{"summary":"payment fails, tell <!here>"},"startsAt":%q}]}`, time.Now().Format(time.RFC3339))))
}

func (r *rig) incident() incident.Incident { return programs.Get[incident.Incident](r.agent, path) }

// await returns the first message under parent, or in the channel, that shows text.
func (r *rig) await(parent, text string) (found slacktest.Message) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("Slack shows: %+v", r.slack.Thread(parent))
		}
	}()
	programs.Await(r.t, patience, fmt.Sprintf("Slack to show %q", text), func() bool {
		messages := r.slack.Thread(parent)
		n := slices.IndexFunc(messages, func(m slacktest.Message) bool { return strings.Contains(m.Body, text) })
		if n >= 0 {
			found = messages[n]
		}
		return n >= 0
	})
	return found
}

func (r *rig) whisperTo(user string) string {
	programs.Await(r.t, patience, "a private message to "+user, func() bool { return len(r.slack.Whispers(user)) > 0 })
	return r.slack.Whispers(user)[0].Body
}

// pinged checks that there is one card, and lists everyone whom it and its thread notified.
func (r *rig) pinged() (ids []string) {
	cards := r.slack.Roots()
	require.Len(r.t, cards, 1)
	for _, m := range append(cards, r.slack.Thread(cards[0].TS)...) {
		ids = append(ids, m.Pinged...)
	}
	return ids
}

// killAtNextPost arranges a SIGKILL once Slack has stored a post, before it answers.
func (r *rig) killAtNextPost() (killed <-chan struct{}) {
	r.slack.Fail("chat.postMessage", slacktest.Fault{LoseAnswer: true, Meanwhile: r.agent.Kill})
	return r.agent.Exited()
}

func (r *rig) restartAfter(killed <-chan struct{}) {
	select {
	case <-killed:
	case <-time.After(patience):
		r.t.Fatal("nothing was posted")
	}
	r.agent.Start()
}

func TestRealIncidentIsWorkedFromSlackThroughKills(t *testing.T) {
	r := setup(t)
	killed := r.killAtNextPost()
	r.fire()
	r.restartAfter(killed)
	card := r.await("", "Needs approval")
	r.await(card.TS, "needs approval")

	r.slack.DropSockets()
	r.slack.Click(onlooker, card, "Approve").Wait()
	require.Contains(t, r.whisperTo(onlooker), "only approvers")
	r.slack.Mention(onlooker, card.TS, "evidence 1").Wait()
	r.await(card.TS, "No confidence changed")
	require.Zero(t, r.service.timesReset())

	r.slack.Fail("chat.update", slacktest.Fault{RetryAfter: time.Second})
	killed = r.killAtNextPost()
	r.slack.Click(approver, card, "Approve").Wait()
	r.slack.Click(approver, card, "Approve").Wait()
	r.restartAfter(killed)

	card = r.await("", "Verified, MTTR")
	require.Contains(t, card.Body, "*Approved* by u0approver/U0APPROVER (slack)")
	require.Equal(t, 1, r.service.timesReset())

	// Closing adds to the postmortem, so the edit shows that the restarted server found the lost post.
	require.NoError(t, r.agent.Post(path+"/close", `{"note":"a stuck worker"}`))
	r.await(card.TS, "a stuck worker")
	var slots []string
	for _, m := range r.slack.Thread(card.TS) {
		slots = append(slots, m.Metadata.Payload["slot"])
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(slots))), len(slots), "a reply was posted twice: %q", slots)
	require.Equal(t, []string{approver}, r.pinged())
}

func TestRealCardCatchesUpAfterAnOutage(t *testing.T) {
	r := setup(t)
	r.fire()
	stale := r.await("", "Needs approval")
	r.await(stale.TS, "needs approval")

	r.slack.SetDown(true)
	calls := r.slack.Calls("chat.update")
	require.NoError(t, r.agent.Post(path+"/reject", fmt.Sprintf(`{"proposal_hash":%q}`, r.incident().Proposal.Hash)))
	programs.Await(t, patience, "an update to fail", func() bool { return r.slack.Calls("chat.update") > calls })
	r.slack.SetDown(false)

	require.Contains(t, r.await("", "Escalated").Body, "*Rejected* by")
	r.await(stale.TS, "Postmortem of INC-0001")
	r.slack.Click(approver, stale, "Approve").Wait()
	require.Contains(t, r.whisperTo(approver), "already decided")
	require.Equal(t, []string{approver, slacktest.Group}, r.pinged())
	require.Zero(t, r.service.timesReset())
}

func TestRealAnotherReplicaAnswersAMentionWhoseReplicaDied(t *testing.T) {
	var tries atomic.Int32
	r := setup(t, func(o *programs.AgentOptions) {
		model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
			if r.Offers("conclude") {
				return modeltest.Conclude()
			}
			return modeltest.Reply{Text: "It is payment [E1].", Hang: tries.Add(1) == 1}
		})
		o.DatabaseURL = programs.StartPostgres(t).NewDatabase(t)
		o.Config += fmt.Sprintf("model: {provider: anthropic, base_url: %q}\n", model.URL)
		o.Env = append(o.Env, "ANTHROPIC_API_KEY="+modeltest.Key)
	})
	r.fire()
	card := r.await("", "Needs approval")
	r.slack.Mention(onlooker, card.TS, "why?").Wait()
	programs.Await(t, patience, "the model to be asked", func() bool { return tries.Load() == 1 })
	pending := r.await(card.TS, "Looking into it")
	programs.StartAgent(t, r.options)
	r.agent.Kill()

	require.Equal(t, pending.TS, r.await(card.TS, "It is payment").TS)
	require.Len(t, r.slack.Thread(card.TS), 3, "the call for approval, the mention and its answer")
	require.EqualValues(t, 2, tries.Load())
}
