package lifecycle_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/store"
	"github.com/agent99/agent99/internal/telemetry"
)

func init() {
	suite["a parked incident and a verification survive restarts"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.stop()
		require.NoError(t, h.decide(inc, alice, true))
		h.pass(45 * time.Second)
		require.Equal(t, 1, h.get(inc.ID).Verification.Streak)
		h.stop()
		h.clock.Set(h.clock.Now().Add(time.Hour))
		h.pass(0)
		require.Equal(t, incident.Verified, h.get(inc.ID).Outcome)
		require.Equal(t, 1, h.shop.Restarts("payment"))
	}

	suite["a notifier that is down holds nothing up and catches up"] = func(t *testing.T, h *harness) {
		h.board.fail(errors.New("503"))
		inc := h.fix(h.park("payment"))
		require.Equal(t, incident.Done, inc.State)
		failing, err := h.app().Store.Failing(t.Context(), 10)
		require.NoError(t, err)
		require.Len(t, failing, 1)
		require.Equal(t, "503", failing[0].Error)

		h.board.fail(nil)
		require.NoError(t, h.app().Engine.Retry(t.Context(), inc.ID, bob))
		h.pass(0)
		require.Len(t, h.board.told, 1)
		require.True(t, h.board.last().InDoubt)
		require.Equal(t, incident.Done, h.board.last().Incident.State)
	}

	suite["a notifier gets its last receipt"] = func(t *testing.T, h *harness) {
		require.NoError(t, h.decide(h.park("payment"), bob, false))
		h.pass(0)
		require.Equal(t, string(incident.AwaitingApproval), h.board.last().Receipt)
		require.False(t, h.board.last().InDoubt)
	}

	suite["an alert on the outbox does not deepen it"] = func(t *testing.T, h *harness) {
		h.board.fail(errors.New("503"))
		h.park("payment")
		h.send(h.firing(telemetry.OwnService))
		depth, err := h.app().Engine.OutboxDepth(t.Context())
		require.NoError(t, err)
		require.Equal(t, 1, depth)
	}

	suite["a dead replica's task is taken over and it cannot commit"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		db := h.app().Store
		held, err := db.Claim(t.Context(), "dead", "expire", inc.Proposal.ExpiresAt, 1)
		require.NoError(t, err)
		h.pass(0)
		require.Len(t, h.events(inc.ID, incident.Resumed), 1)
		require.ErrorIs(t, db.Write(t.Context(), func(tx *store.Tx) error {
			_, _, err := tx.LockAndHold(t.Context(), held[0])
			return err
		}), store.ErrLeaseLost)
		h.pass(30 * time.Minute)
		require.Equal(t, incident.Expired, h.get(inc.ID).Outcome)
	}

	suite["the sweeper resumes an incident that lost its task"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		require.NoError(t, h.app().Store.Write(t.Context(), func(tx *store.Tx) error { return tx.Unschedule(t.Context(), inc.ID, "expire") }))
		h.stop()
		h.app()
		require.Eventually(t, func() bool { return len(h.events(inc.ID, incident.Resumed)) == 1 }, time.Minute, 20*time.Millisecond)
		h.pass(30 * time.Minute)
		require.Equal(t, incident.Expired, h.get(inc.ID).Outcome)
	}

	suite["the most severe incident is investigated first"] = func(t *testing.T, h *harness) {
		h.config.Lifecycle.Limits.Investigations = 1
		minor, major := h.firing("ads"), h.firing("payment")
		minor.Severity = alert.Info
		ids := h.send(minor, major)
		briefed, err := h.app().Store.Audit(t.Context(), store.AuditFilter{Kind: incident.Briefed, Limit: 2})
		require.NoError(t, err)
		require.Equal(t, ids, []incident.ID{briefed[0].Incident, briefed[1].Incident}, "newest first")
	}

	suite["an investigation that keeps failing tells a person"] = func(t *testing.T, h *harness) {
		h.shop.Down = func(context.Context) error { panic("a bug") }
		id := h.send(h.firing("payment"))[0]
		h.pass(time.Minute)
		require.Contains(t, h.get(id).Escalation, "a bug")
		require.Equal(t, incident.Escalated, h.board.last().Incident.State)
	}

	suite["retention drops telemetry and keeps the rest"] = func(t *testing.T, h *harness) {
		closed, open := h.fix(h.park("payment")), h.park("ads")
		db, later := h.app().Store, h.clock.Now().Add(time.Hour)
		require.NoError(t, db.Prune(t.Context(), later, later))
		for id, kept := range map[incident.ID]bool{closed.ID: false, open.ID: true} {
			data, err := db.Telemetry(t.Context(), id)
			require.NoError(t, err)
			require.Equal(t, kept, data != nil)
		}
		require.Equal(t, closed, h.get(closed.ID))
		require.NotEmpty(t, h.events(closed.ID, incident.Approved))
	}
}
