package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/telemetry"
)

func init() {
	suite["connected alerts make one incident and others stay apart"] = func(t *testing.T, h *harness) {
		staging := h.firing("payment")
		staging.Environment.Name = "staging"
		require.Len(t, h.send(h.firing("payment"), h.firing("ads"), h.firing("checkout"), staging), 3)

		inc := h.get(h.send(h.firing("payment"))[0])
		require.Equal(t, []string{"payment", "checkout"}, inc.Services)
		require.Equal(t, "checkout depends on payment", inc.Alerts[1].Reason)
	}

	suite["an alert long after the last is another incident"] = func(t *testing.T, h *harness) {
		first := h.send(h.firing("payment"))
		h.pass(11 * time.Minute)
		require.NotEqual(t, first, h.send(h.firing("checkout")))
	}

	suite["repeats and a new start time change nothing"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.send(inc.Alerts[0].Alert)
		h.pass(15 * time.Minute)
		require.Equal(t, []incident.ID{inc.ID}, h.send(h.firing("payment")))
		after := h.get(inc.ID)
		require.Equal(t, 1, after.AlertCount)
		require.Equal(t, inc.Version, after.Version)
	}

	suite["a late alert on the same service joins the incident that is being worked"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.pass(20 * time.Minute)
		critical := h.firing("payment")
		critical.Fingerprint = "the critical tier"
		require.Equal(t, []incident.ID{inc.ID}, h.send(critical))
	}

	suite["a forgotten escalation does not swallow the next outage"] = func(t *testing.T, h *harness) {
		lost, chronic := h.park("payment"), h.park("ads")
		brief := h.firing("ads")
		brief.Fingerprint = "another"
		h.send(brief)
		h.send(h.resolved(brief))
		h.pass(7 * 24 * time.Hour)

		require.Equal(t, lost.ID, h.get(h.send(h.firing("payment"))[0]).RecurrenceOf)
		require.NotZero(t, h.get(lost.ID).ClosedAt)
		h.pass(time.Hour)
		brief.StartsAt = h.clock.Now()
		require.Equal(t, chronic.ID, h.get(h.send(brief)[0]).RecurrenceOf)
	}

	suite["a straggler that requests cannot show gets its own incident"] = func(t *testing.T, h *harness) {
		disk := h.firing("bank")
		disk.Name, disk.StartsAt = "DiskFull", disk.StartsAt.Add(-time.Second)
		inc := h.fix(h.park("payment"))
		require.Equal(t, []incident.ID{inc.ID + 1}, h.send(disk))
	}

	suite["a repeat with no start time is a repeat"] = func(t *testing.T, h *harness) {
		inc, undated := h.fix(h.park("payment")), h.firing("payment")
		undated.StartsAt = time.Time{}
		require.Equal(t, []incident.ID{inc.ID}, h.send(undated))
	}

	suite["a source that was down for a moment is asked again"] = func(t *testing.T, h *harness) {
		back := h.clock.Now().Add(20 * time.Second)
		h.shop.Down = func(context.Context) error {
			if h.clock.Now().Before(back) {
				return errors.New("connection refused")
			}
			return nil
		}
		id := h.send(h.firing("payment"))[0]
		h.shop.Break("payment", false)
		h.pass(time.Minute)
		require.Equal(t, incident.AwaitingApproval, h.get(id).State)
	}

	suite["a resolve with no firing opens nothing"] = func(t *testing.T, h *harness) {
		require.Empty(t, h.send(h.resolved(h.firing("payment"))))
	}

	suite["resolving every alert withdraws the proposal and a recurrence is linked"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.send(h.resolved(inc.Alerts[0].Alert))
		require.Equal(t, incident.Recovered, h.get(inc.ID).State)
		require.Contains(t, h.get(inc.ID).Postmortem, "Recovered by itself")
		require.ErrorIs(t, h.decide(inc, alice, true), incident.ErrStale)
		require.Equal(t, []incident.ID{inc.ID}, h.send(inc.Alerts[0].Alert), "a delayed copy of the firing")

		h.pass(time.Second)
		require.Equal(t, inc.ID, h.get(h.send(h.firing("payment"))[0]).RecurrenceOf)
		require.Zero(t, h.shop.Restarts("payment"))
	}

	suite["stragglers join a verified incident until the sender should have noticed"] = func(t *testing.T, h *harness) {
		inc, straggler := h.park("payment"), h.firing("checkout")
		straggler.StartsAt = straggler.StartsAt.Add(-time.Second)
		require.Equal(t, incident.Done, h.fix(inc).State)
		require.Equal(t, []incident.ID{inc.ID}, h.send(inc.Alerts[0].Alert, straggler))

		h.pass(time.Hour)
		require.Equal(t, inc.ID, h.get(h.send(inc.Alerts[0].Alert)[0]).RecurrenceOf)
	}

	suite["an escalated incident takes repeats until they resolve"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		require.NoError(t, h.decide(inc, bob, false))
		h.pass(5 * time.Hour)
		require.Equal(t, []incident.ID{inc.ID}, h.send(inc.Alerts[0].Alert))
		require.True(t, h.get(inc.ID).NeedsPerson())

		h.send(h.resolved(inc.Alerts[0].Alert))
		require.False(t, h.get(inc.ID).NeedsPerson())
		require.Equal(t, incident.Rejected, h.get(inc.ID).Outcome)
	}

	suite["an alert on a common dependency merges undecided incidents"] = func(t *testing.T, h *harness) {
		ids := h.send(h.firing("checkout"), h.firing("search"))
		require.Len(t, ids, 2)
		require.Equal(t, ids[:1], h.send(h.firing("bank")))
		require.Len(t, h.get(ids[0]).Alerts, 3)
		require.Equal(t, ids[0], h.get(ids[1]).MergedInto)

		other := h.firing("search")
		other.Fingerprint = "another"
		require.Equal(t, ids[:1], h.send(other, h.firing("search")))
		require.Equal(t, 4, h.get(ids[0]).Firing)
	}

	suite["briefs that blame one cause merge alerts that no graph tied, and only those"] = func(t *testing.T, h *harness) {
		h.shop.Edges, h.shop.Calls = nil, []telemetry.Edge{{Caller: "payment", Callee: "bank"}, {Caller: "index", Callee: "bank"}}
		for _, service := range []string{"bank", "payment", "index", "ads"} {
			h.shop.Break(service, false)
		}
		ids := h.send(h.firing("payment"), h.firing("index"), h.firing("ads"))
		require.Len(t, ids, 3)
		h.pass(5 * time.Second)

		one, other := h.get(ids[0]), h.get(ids[1])
		if one.MergedInto != 0 { // Whichever brief comes first takes the other.
			one, other = other, one
		}
		require.Equal(t, one.ID, other.MergedInto)
		require.ElementsMatch(t, []string{"payment", "index"}, one.Services)
		require.Len(t, one.Alerts, 2)
		require.Equal(t, "bank", one.Lead.Service)
		require.Equal(t, 2, one.Investigations)
		require.Equal(t, []string{"ads"}, h.get(ids[2]).Services)
		require.Zero(t, h.get(ids[2]).MergedInto)

		require.ErrorContains(t, h.submit(other.ID, "rule out 1", "a"), "was merged into "+one.ID.String())

		h.send(h.resolved(one.Alerts[0].Alert), h.resolved(one.Alerts[1].Alert))
		require.False(t, h.get(one.ID).ClosedAt.IsZero(), "the moved alert resolves in its new incident")
	}

	suite["an incident that takes a real alert is no longer about missing data alone"] = func(t *testing.T, h *harness) {
		h.shop.Edges, h.shop.Calls = nil, []telemetry.Edge{{Caller: "payment", Callee: "bank"}, {Caller: "index", Callee: "bank"}}
		h.shop.Break("bank", false)
		h.shop.Break("payment", false)
		h.shop.Break("index", false)
		// An alert that began long ago is tied to no brief, so it opens an incident of its own.
		silent, old := h.firing("payment"), h.firing("index")
		silent.NoData, old.StartsAt = true, old.StartsAt.Add(-time.Hour)
		ids := append(h.send(silent), h.send(old)...)
		h.pass(time.Minute)

		inc := h.get(ids[0])
		require.Equal(t, inc.ID, h.get(ids[1]).MergedInto)
		require.Equal(t, "HighErrorRate on payment and index", inc.Title)
		require.Contains(t, inc.Escalation, "bank does not alert in this incident", "the catalog was asked")
	}

	suite["missing data is escalated and never remediated"] = func(t *testing.T, h *harness) {
		h.shop.Break("payment", false)
		a := h.firing("payment")
		a.NoData = true
		inc := h.get(h.send(a)[0])
		require.Nil(t, inc.Proposal)
		require.Contains(t, inc.Escalation, "data is missing")
	}

	suite["a late joiner replaces the proposal"] = func(t *testing.T, h *harness) {
		old := h.park("checkout")
		h.shop.Break("payment", false)
		h.send(h.firing("payment"))
		h.pass(5 * time.Second)

		inc := h.get(old.ID)
		require.Equal(t, "payment", inc.Proposal.Service)
		require.NotEmpty(t, inc.Revisions)
		require.ErrorIs(t, h.decide(old, alice, true), incident.ErrStale)
		h.pass(30*time.Minute - 4*time.Second)
		require.NoError(t, h.decide(inc, alice, true), "the old proposal's expiry is not the new one's")
	}

	suite["a late joiner that changes nothing keeps the proposal"] = func(t *testing.T, h *harness) {
		old := h.park("payment")
		h.send(h.firing("checkout"))
		h.pass(5 * time.Second)
		require.Equal(t, 2, h.get(old.ID).Investigations)
		require.NoError(t, h.decide(old, alice, true))
	}

	suite["a late joiner gives an escalated incident a proposal"] = func(t *testing.T, h *harness) {
		id := h.send(h.firing("checkout"))[0]
		require.Equal(t, incident.NoRunbook, h.get(id).Outcome)
		h.shop.Break("payment", false)
		h.send(h.firing("payment"))
		h.pass(5 * time.Second)
		require.Equal(t, incident.Verified, h.fix(h.get(id)).Outcome)
	}

	suite["a source that is down still gives a brief that says so"] = func(t *testing.T, h *harness) {
		h.shop.Down = func(context.Context) error { return errors.New("connection refused") }
		inc := h.get(h.send(h.firing("payment"))[0])
		require.Equal(t, incident.Escalated, inc.State)
		require.Contains(t, fmt.Sprint(inc.Brief.BlindSpots), "connection refused")
	}

	suite["a source that goes down later does not undo the brief"] = func(t *testing.T, h *harness) {
		var down atomic.Bool
		h.shop.Down = func(context.Context) error {
			if down.Load() {
				return errors.New("connection refused")
			}
			return nil
		}
		old := h.park("payment")
		down.Store(true)
		h.send(h.firing("checkout"))
		h.pass(5 * time.Second)
		require.Equal(t, old.Brief.Evidence, h.get(old.ID).Brief.Evidence)
		require.Equal(t, old.Proposal, h.get(old.ID).Proposal)
	}

	suite["a storm from many senders is one incident and few investigations"] = func(t *testing.T, h *harness) {
		h.park("payment")
		var senders sync.WaitGroup
		for batch := range 8 {
			senders.Go(func() {
				var alerts []alert.Alert
				for i := range 100 {
					a := h.firing([]string{"payment", "checkout", "frontend", "bank"}[i%4])
					a.Fingerprint = fmt.Sprint(batch/2, "-", i) // Each batch is sent twice.
					alerts = append(alerts, a)
				}
				ids, err := h.app().Engine.Ingest(t.Context(), alerts)
				assert.NoError(t, err)
				assert.Equal(t, []incident.ID{1}, ids)
			})
		}
		senders.Wait()
		h.pass(time.Minute)
		require.Equal(t, 401, h.get(1).AlertCount)
		require.Equal(t, 2, h.get(1).Investigations)
	}
}
