package slack

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/notify/notifytest"
	"github.com/agent99/agent99/internal/slack/slacktest"
)

// offline runs a test on a fake clock, so that rate limits cost no time.
func offline(t *testing.T, test func(*testing.T, *rig), edits ...func(*Config)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(notifytest.Opened().OpenedAt))
		test(t, setup(t, slacktest.New(t), edits...))
	})
}

func TestOneCardThroughToVerified(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		card := r.show(notifytest.Opened())
		require.Contains(t, card.Body, "Investigating")
		require.Empty(t, r.slack.Thread(card.TS))

		proposed := notifytest.Proposed()
		card = r.show(proposed)
		for _, want := range []string{
			"INC-0007: High error rate on checkout", "*Likely cause, 82%:* payment, bad deploy", "*Runner-up, 11%:* postgres",
			"payment errors rose", "_Against:_ postgres connections", "82% similar to INC-0003", "Does 1.4.1 fail too?",
			"postgres has no logs", proposed.Proposal.Action,
		} {
			require.Contains(t, card.Body, want)
		}
		require.Equal(t, []string{console, proposed.Brief.Evidence[0].Link}, card.Links)
		require.Len(t, card.Buttons, 2)

		card = r.show(notifytest.Verifying())
		require.Contains(t, card.Body, "*Approved* by operator (console)")
		require.Contains(t, card.Body, "1 of 3 healthy windows")
		require.Empty(t, card.Buttons)

		require.Contains(t, r.show(notifytest.Verified()).Body, "Verified, MTTR 1m44s")
		require.Equal(t, 3, r.show(notifytest.Verified()).Edits, "an update that changes nothing is skipped")
		thread := r.slack.Thread(card.TS)
		require.Len(t, thread, 2)
		require.Equal(t, []string{first, second}, thread[0].Pinged)
		require.Contains(t, thread[1].Body, "The rollback of *payment* was verified.")
		require.Zero(t, r.slack.Calls("conversations.history")+r.slack.Calls("conversations.replies"))
	}, func(c *Config) { c.Channel = "#" + slacktest.ChannelName })
}

func TestEachCallForAPersonPingsOnce(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		r.show(notifytest.Proposed())
		replaced := notifytest.Proposed()
		replaced.Proposal.Hash = "replaced"
		r.show(replaced)
		replaced.Brief.Hypotheses[0].Confidence = 0.7
		r.show(replaced)

		escalated := notifytest.Escalated()
		card := r.show(escalated)
		require.Contains(t, card.Body, escalated.Escalation)
		escalated.AlertCount, escalated.Postmortem = 40, "Now with the true cause."
		r.show(escalated)

		var pings [][]string
		thread := r.slack.Thread(card.TS)
		for _, m := range thread {
			pings = append(pings, m.Pinged)
		}
		require.Equal(t, [][]string{{first, second}, {first, second}, {slacktest.Group}, nil}, pings)
		require.Contains(t, thread[3].Body, "Now with the true cause.")
	})
}

func TestSettingsInAnEscalationCanBeCopied(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		i := notifytest.Escalated()
		i.Escalation = "payment is not a target. To allow it:\n\ntargets:\n  - service: payment\n"
		card := r.show(i)
		require.Contains(t, card.Body, "```\ntargets:\n  - service: payment\n```")
		require.NotContains(t, r.slack.Thread(card.TS)[0].Body, "targets:")
	})
}

func TestTheCauseIsStatedOnce(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		i := notifytest.Proposed()
		statement := i.Brief.Hypotheses[0].Statement
		i.Brief.Summary, i.Proposal.Reason = "Likely cause (82%): "+statement, statement
		require.Equal(t, 1, strings.Count(r.show(i).Body, statement))
	})
}

func TestAnEscalationPingsEvenWithNoAlertFiring(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		i := notifytest.Escalated()
		i.Outcome, i.Firing, i.ClosedAt = incident.Uncertain, 0, i.EndedAt
		summons := r.slack.Thread(r.show(i).TS)[0]
		require.Equal(t, []string{slacktest.Group}, summons.Pinged)
		require.Contains(t, summons.Body, "No alert is firing.")
	})
}

func TestWithNoApprovers(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		card := r.show(notifytest.Proposed())
		require.Empty(t, card.Buttons)
		require.Contains(t, card.Body, "Nobody can decide from Slack")
		require.True(t, r.slack.Thread(card.TS)[0].Broadcast)
	}, func(c *Config) { c.Approvers, c.OnCall = nil, "" })
}

func TestAnActionThatIsNotShownWholeCannotBeApproved(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		i := notifytest.Proposed()
		i.Proposal.Action = strings.Repeat("run ", 400)
		card := r.show(i)
		require.Empty(t, card.Buttons)
		require.Contains(t, card.Body, "too long")
	})
}

func TestMerged(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		merged := notifytest.Proposed()
		merged.State, merged.Outcome, merged.MergedInto = incident.Done, incident.Merged, 3
		require.NoError(t, r.try(merged))
		require.Empty(t, r.slack.Roots(), "an incident that nobody saw needs no card")

		r.show(notifytest.Proposed())
		card := r.show(merged)
		require.Contains(t, card.Body, "Merged into INC-0003")
		require.Empty(t, card.Buttons)
	})
}

func TestNothingIsPostedTwiceAfterACrash(t *testing.T) {
	for lost, name := range []string{"the card", "the ping", "the postmortem"} {
		t.Run(name, func(t *testing.T) {
			offline(t, func(t *testing.T, r *rig) {
				r.slack.Fail("chat.postMessage", append(make([]slacktest.Fault, lost), slacktest.Fault{LoseAnswer: true})...)
				require.Error(t, r.try(notifytest.Escalated()))
				r.row.Receipt = "" // A kill leaves no receipt at all.
				card := r.slack.Roots()[0]

				// Newer than the card: talk, another app's copy of its metadata, and another installation's INC-0007.
				r.slack.Add(slacktest.Message{User: onlooker})
				r.slack.Add(slacktest.Message{BotID: "B0OTHER", Metadata: card.Metadata})
				other := setup(t, r.slack)
				other.row.Key = "elsewhere/INC-0007"
				require.NoError(t, other.try(notifytest.Opened()))
				time.Sleep(3 * time.Hour)

				require.NoError(t, r.try(notifytest.Escalated()))
				require.Len(t, r.slack.Roots(), 4)
				require.Len(t, r.slack.Thread(card.TS), 2)
			})
		})
	}
}

func TestAnUpdateInDoubtIsRedone(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		r.show(notifytest.Proposed())
		r.slack.Fail("chat.update", slacktest.Fault{LoseAnswer: true})
		require.Error(t, r.try(notifytest.Opened()))
		require.Len(t, r.show(notifytest.Proposed()).Buttons, 2)
	})
}

func TestACardInDoubtIsPostedWhenHistoryIsForbidden(t *testing.T) {
	offline(t, func(_ *testing.T, r *rig) {
		r.slack.Revoke("channels:history")
		r.row.InDoubt = true
		r.show(notifytest.Proposed())
	})
}

func TestACardThatCannotBeEditedIsReplacedOnce(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		r.slack.Delete(r.show(notifytest.Opened()).TS)
		r.show(notifytest.Proposed())

		r.slack.Fail("chat.update", slacktest.Fault{Error: "edit_window_closed"})
		r.slack.Fail("chat.postMessage", slacktest.Fault{LoseAnswer: true})
		require.Error(t, r.try(notifytest.Verifying()))
		require.NoError(t, r.try(notifytest.Verified()))
		cards := r.slack.Roots()
		require.Len(t, cards, 2)
		require.Contains(t, cards[1].Body, "Verified")
	})
}

func TestRetryAfterHoldsEveryIncidentBack(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		r.slack.Fail("chat.postMessage", slacktest.Fault{RetryAfter: 30 * time.Second})
		later, ok := errors.AsType[*notify.RetryAfter](r.try(notifytest.Opened()))
		require.True(t, ok)
		require.Equal(t, 30*time.Second, later.Wait)

		_, err := r.bot.Announce(t.Context(), notify.Announcement{Incident: notifytest.Opened(), Key: keyOf(8)})
		require.ErrorAs(t, err, &later)
		require.Equal(t, 1, r.slack.Calls("chat.postMessage"))

		time.Sleep(later.Wait)
		r.show(notifytest.Opened())
	})
}

func TestCatchingUpAfterAnOutagePingsNobodyForWhatIsOver(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		r.slack.SetDown(true)
		err := r.try(notifytest.Proposed())
		require.Error(t, err)
		require.NotErrorIs(t, err, notify.ErrRefused)
		r.slack.SetDown(false)

		card := r.show(notifytest.Verified())
		require.Contains(t, card.Body, "Verified")
		thread := r.slack.Thread(card.TS)
		require.Len(t, thread, 1)
		require.Empty(t, thread[0].Pinged)
	})
}

func TestRefusalSaysHowToFixIt(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		err := r.try(notifytest.Opened())
		require.ErrorIs(t, err, notify.ErrRefused)
		require.ErrorContains(t, err, "/invite")
	}, func(c *Config) { c.Channel = slacktest.OtherChannel })
}

func TestAStormOfAlertsIsFewEdits(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		i := notifytest.Opened()
		for i.AlertCount = 1; i.AlertCount <= 1000; i.AlertCount++ {
			r.show(i)
		}
		require.Less(t, r.slack.Calls("chat.update"), 30)
	})
}

// The stand-in fails the test for any call over a rate limit.
func TestAStormOfIncidentsStaysWithinTheRates(t *testing.T) {
	offline(t, func(t *testing.T, r *rig) {
		var group errgroup.Group
		for id := range incident.ID(80) {
			group.Go(func() error {
				one := &rig{t: t, bot: r.bot, row: notify.Announcement{Key: keyOf(id), InDoubt: true}}
				return errors.Join(one.try(notifytest.Proposed()), one.try(notifytest.Verifying()), one.try(notifytest.Verified()))
			})
		}
		require.NoError(t, group.Wait())
		require.Len(t, r.slack.Roots(), 80)
	})
}
