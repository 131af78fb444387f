package notify_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/notify/notifytest"
)

func TestCardHoldsTheGistOfTheBrief(t *testing.T) {
	c := notify.Announcement{Incident: notifytest.Proposed()}.Card()
	require.Equal(t, "payment", c.Cause.Service)
	require.Equal(t, "postgres", c.RunnerUp.Service)
	require.Equal(t, []notify.Citation{
		{Text: "payment went from 1.4.1 to 1.4.2"},
		{Text: "payment errors rose from 0.1% to 38%", Link: "https://signoz.example/services/payment?from=1&to=2"},
		{Text: "postgres connections rose from 20 to 45", Against: true},
	}, c.Evidence)
	require.Contains(t, c.Memory, "INC-0003")
	require.Equal(t, "Does 1.4.1 fail too?", c.OpenQuestion.Question)
	require.True(t, c.NeedsPerson)
}

func TestStatusAndEventName(t *testing.T) {
	closed := notifytest.Escalated()
	closed.ClosedAt = closed.EndedAt.Add(time.Minute)
	quiet := notifytest.Escalated()
	quiet.Firing, quiet.ClosedAt = 0, quiet.EndedAt
	healed := notifytest.Verified()
	healed.State, healed.Outcome = incident.Recovered, incident.SelfHealed
	merged := notifytest.Opened()
	merged.State, merged.Outcome, merged.MergedInto = incident.Done, incident.Merged, 3
	for _, tc := range []struct {
		incident      *incident.Incident
		status, event string
	}{
		{notifytest.Opened(), "Investigating", "incident.investigate"},
		{notifytest.Proposed(), "Needs approval", "incident.awaiting_approval"},
		{notifytest.Verifying(), "Verifying recovery", "incident.verify"},
		{notifytest.Verified(), "Verified, MTTR 1m44s", "incident.done"},
		{notifytest.Escalated(), "Escalated", "incident.escalated"},
		{quiet, "Escalated", "incident.escalated"},
		{closed, "Escalated, now closed", "incident.closed"},
		{merged, "Merged into INC-0003", "incident.merged"},
		{healed, "Recovered by itself after 1m44s", "incident.recovered"},
	} {
		event, _ := notify.Announcement{Incident: tc.incident}.NextEvent("")
		require.Equal(t, tc.status, event.Card.Status)
		require.Equal(t, tc.event, event.Name)
	}
}

func TestOnlyMilestonesAreEvents(t *testing.T) {
	a := notify.Announcement{Incident: notifytest.Proposed(), Key: "here/7"}
	first, mark := a.NextEvent("")

	a.Incident.AlertCount, a.Incident.Brief.Hypotheses[0].Confidence = 500, 0.84
	event, _ := a.NextEvent(mark)
	require.Nil(t, event)
	retry, _ := a.NextEvent("")
	require.Equal(t, first.ID, retry.ID)

	a.Incident.Brief.Hypotheses[0].Service = "cart"
	_, mark = a.NextEvent(mark)
	a.Incident = notifytest.Proposed()
	back, _ := a.NextEvent(mark)
	require.Equal(t, 3, back.Seq)
	require.NotEqual(t, first.ID, back.ID, "a receiver must not drop a return to an earlier cause")

	a.Key = "elsewhere/7"
	other, _ := a.NextEvent("")
	require.NotEqual(t, first.ID, other.ID)
}
