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
	"github.com/agent99/agent99/internal/runbook"
)

type begin = func(context.Context) error

var errCut = errors.New("connection reset")

func init() {
	suite["an approved fix runs once and is verified"] = func(t *testing.T, h *harness) {
		inc := h.fix(h.park("payment"))
		require.Equal(t, incident.Done, inc.State)
		require.Equal(t, 100*time.Second, inc.MTTR())
		require.Equal(t, 1, h.shop.Restarts("payment"))
		require.Contains(t, inc.Postmortem, "Approved by alice")
		require.Equal(t, incident.Done, h.board.last().Incident.State)

		_, total, err := h.app().Store.Episodes(t.Context(), 0, 1)
		require.NoError(t, err)
		require.Equal(t, 1, total)
		stats, err := h.app().Store.Stats(t.Context(), inc.OpenedAt)
		require.NoError(t, err)
		require.Equal(t, 1, stats.LeadRight)
		require.InDelta(t, 100, stats.MedianMTTRSeconds, 0)
		h.pass(time.Hour)
		next, err := h.app().Engine.Settle(t.Context())
		require.NoError(t, err)
		require.Zero(t, next, "no task is left behind")
	}

	suite["a fix that does not help escalates"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.shop.Break("payment", true)
		require.Equal(t, incident.Failed, h.fix(inc).Outcome)
		require.Equal(t, 1, h.shop.Restarts("payment"))
	}

	suite["an alert that requests cannot show must resolve"] = func(t *testing.T, h *harness) {
		inc, disk := h.park("payment"), h.firing("payment")
		disk.Fingerprint, disk.Name = "disk", "DiskFull"
		h.send(disk)
		require.NoError(t, h.decide(inc, alice, true))
		h.pass(5 * time.Minute)
		require.True(t, h.get(inc.ID).Verification.AwaitAlerts)

		h.send(h.resolved(disk))
		h.pass(time.Minute)
		require.Equal(t, incident.Verified, h.get(inc.ID).Outcome)
	}

	suite["a relapse opens a recurrence though no alert is sent"] = func(t *testing.T, h *harness) {
		inc := h.fix(h.park("payment"))
		h.shop.Break("payment", false)
		h.pass(4 * time.Minute)
		require.Equal(t, inc.ID, h.get(inc.ID+1).RecurrenceOf)
		require.True(t, h.get(inc.ID+1).NeedsPerson())
	}

	suite["a blip at the target does not spend the approval"] = func(t *testing.T, h *harness) {
		back := h.clock.Now().Add(time.Minute)
		h.shop.Restart = func(ctx context.Context, begin begin, effect func()) error {
			if h.clock.Now().Before(back) {
				return errCut
			}
			defer effect()
			return begin(ctx)
		}
		require.Equal(t, incident.Verified, h.fix(h.park("payment")).Outcome)
	}

	suite["a proposal expires"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		h.pass(30 * time.Minute)
		require.Equal(t, incident.Expired, h.get(inc.ID).Outcome)
		require.ErrorIs(t, h.decide(inc, alice, true), incident.ErrStale)
	}

	suite["a person can start over after an expiry, but not after a decision"] = func(t *testing.T, h *harness) {
		expired := h.park("payment")
		require.ErrorIs(t, h.app().Engine.Reinvestigate(t.Context(), expired.ID, bob), incident.ErrConflict)
		h.pass(31 * time.Minute)
		h.shop.Break("payment", false)
		require.NoError(t, h.app().Engine.Reinvestigate(t.Context(), expired.ID, bob))
		h.pass(0)

		again := h.get(expired.ID)
		require.Equal(t, incident.AwaitingApproval, again.State, again.Escalation)
		require.ErrorIs(t, h.decide(expired, alice, true), incident.ErrStale)
		require.Equal(t, incident.Verified, h.fix(again).Outcome)
		require.Equal(t, 1, h.shop.Restarts("payment"))
		require.ErrorIs(t, h.app().Engine.Reinvestigate(t.Context(), expired.ID, bob), incident.ErrConflict)
	}

	suite["one of many decisions wins"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		var (
			people sync.WaitGroup
			wins   atomic.Int32
		)
		for i := range 8 {
			people.Go(func() {
				if err := h.decide(inc, incident.Actor{Name: fmt.Sprint(i)}, i%2 == 0); err == nil {
					wins.Add(1)
				} else {
					assert.ErrorIs(t, err, incident.ErrDecided)
				}
			})
		}
		people.Wait()
		require.EqualValues(t, 1, wins.Load())
		won := h.get(inc.ID).Decision
		require.NoError(t, h.decide(inc, won.By, won.Approved), "a double click")
		require.Len(t, append(h.events(inc.ID, incident.Approved), h.events(inc.ID, incident.Declined)...), 1)
	}

	suite["an effect whose answer was lost is found and not repeated"] = func(t *testing.T, h *harness) {
		h.shop.Restart = func(ctx context.Context, begin begin, effect func()) error {
			assert.NoError(t, begin(ctx))
			effect()
			return errCut
		}
		require.Equal(t, incident.Verified, h.fix(h.park("payment")).Outcome)
		require.Equal(t, 1, h.shop.Restarts("payment"))
	}

	suite["an effect that did not happen is tried again"] = func(t *testing.T, h *harness) {
		var tries atomic.Int32
		h.shop.Restart = func(ctx context.Context, begin begin, effect func()) error {
			if assert.NoError(t, begin(ctx)); tries.Add(1) < 3 {
				return errCut
			}
			effect()
			return nil
		}
		require.Equal(t, incident.Verified, h.fix(h.park("payment")).Outcome)
		require.Equal(t, 1, h.shop.Restarts("payment"))
	}

	suite["an effect that cannot be known is not repeated"] = func(t *testing.T, h *harness) {
		h.shop.Finding = runbook.CannotTell
		h.shop.Restart = func(ctx context.Context, begin begin, effect func()) error {
			assert.NoError(t, begin(ctx))
			effect()
			return errCut
		}
		inc := h.fix(h.park("payment"))
		require.Equal(t, incident.Uncertain, inc.Outcome)
		require.Contains(t, inc.Escalation, "connection reset")
		require.Equal(t, 1, h.shop.Restarts("payment"))
	}

	for name, err := range map[string]error{"that cannot be reached": errCut, "that changed": runbook.ErrChanged} {
		suite["a target "+name+" escalates untouched"] = func(t *testing.T, h *harness) {
			h.shop.Restart = func(context.Context, begin, func()) error { return err }
			inc := h.fix(h.park("payment"))
			require.Equal(t, incident.NotRun, inc.Outcome)
			require.Contains(t, inc.Escalation, err.Error())
		}
	}

	suite["a resolve between the approval and the run wins"] = func(t *testing.T, h *harness) {
		a := h.firing("payment")
		h.shop.Restart = func(ctx context.Context, begin begin, effect func()) error {
			_, err := h.app().Engine.Ingest(ctx, []alert.Alert{h.resolved(a)})
			if err = errors.Join(err, begin(ctx)); err == nil {
				effect()
			}
			return err
		}
		require.Equal(t, incident.Recovered, h.fix(h.park("payment")).State)
		require.Zero(t, h.shop.Restarts("payment"))
	}

	suite["a dry run changes nothing"] = func(t *testing.T, h *harness) {
		h.config.Lifecycle.Remediation.DryRun = true
		inc := h.park("payment")
		require.Equal(t, "Dry run: Restart payment", inc.Proposal.Action)
		h.stop()
		h.config.Lifecycle.Remediation.DryRun = false
		require.Contains(t, h.fix(inc).Escalation, "dry run")
		require.Zero(t, h.shop.Restarts("payment"))
	}

	suite["a recurring alert does not become a restart loop"] = func(t *testing.T, h *harness) {
		require.NoError(t, h.decide(h.park("payment"), alice, true))
		h.pass(5 * time.Minute)
		h.shop.Break("payment", false)
		require.Contains(t, h.get(h.send(h.firing("payment"))[0]).Escalation, "remediation.cooldown")
	}

	suite["two incidents on one target restart it once"] = func(t *testing.T, h *harness) {
		first, elsewhere := h.park("payment"), h.firing("payment")
		elsewhere.Environment.Cluster = "other"
		second := h.get(h.send(elsewhere)[0])
		require.NoError(t, errors.Join(h.decide(first, alice, true), h.decide(second, bob, true)))
		h.pass(5 * time.Minute)
		require.Equal(t, 1, h.shop.Restarts("payment"))
		require.ElementsMatch(t, []incident.Outcome{incident.Verified, incident.NotRun}, []incident.Outcome{h.get(first.ID).Outcome, h.get(second.ID).Outcome})
	}

	suite["the hourly cap holds across targets"] = func(t *testing.T, h *harness) {
		h.config.Lifecycle.Remediation.MaxPerHour = 1
		first, second := h.park("payment"), h.park("ads")
		h.fix(first)
		require.Contains(t, h.fix(second).Escalation, "max_per_hour")
		require.Zero(t, h.shop.Restarts("ads"))
	}

	suite["closing records the true cause and stops the work"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		_, err := h.app().Engine.Close(t.Context(), inc.ID, incident.Closure{By: bob, Service: "bank", Cause: "gremlins"})
		require.ErrorIs(t, err, incident.ErrInvalid)
		closed, err := h.app().Engine.Close(t.Context(), inc.ID, incident.Closure{By: bob, Service: "bank", Cause: "cpu", Note: "password=hunter2hunter2"})
		require.NoError(t, err)
		require.Equal(t, incident.ClosedEarly, closed.Outcome)
		require.Contains(t, closed.Postmortem, "**bank**: CPU saturation")
		require.NotContains(t, closed.Postmortem, "hunter2")
		require.ErrorIs(t, h.decide(inc, alice, true), incident.ErrStale)
	}

	suite["ruling out the lead withdraws its proposal"] = func(t *testing.T, h *harness) {
		inc := h.park("payment")
		question := incident.Question{Text: "rule out 1: it is drained", By: alice, Key: "once"}
		for range 2 {
			x, err := h.app().Engine.Ask(t.Context(), inc.ID, question, nil)
			require.NoError(t, err)
			require.Zero(t, x.Shifts[0].New)
		}
		require.Equal(t, []string{"alice asked to rule out payment: it is drained"}, h.events(inc.ID, incident.Asked))
		require.ErrorIs(t, h.decide(inc, alice, true), incident.ErrStale)
	}

	suite["a follow-up after the end leaves the episode's cause"] = func(t *testing.T, h *harness) {
		inc := h.fix(h.park("payment"))
		_, err := h.app().Engine.Ask(t.Context(), inc.ID, incident.Question{Text: "rule out 1", By: bob}, nil)
		require.NoError(t, err)
		episodes, _, err := h.app().Store.Episodes(t.Context(), 0, 1)
		require.NoError(t, err)
		require.Equal(t, inc.Lead.Cause, episodes[0].Cause)
	}

	suite["approval, rejection and expiry at one moment have one winner"] = func(t *testing.T, h *harness) {
		h.config.Lifecycle.Remediation.Cooldown, h.config.Lifecycle.Verify.Timeout = 0, 2*time.Minute
		restarts := 0
		for round := range 12 {
			inc := h.park("payment")
			h.pass(inc.Proposal.ExpiresAt.Sub(h.clock.Now()) - time.Millisecond)
			var race sync.WaitGroup
			var approval, rejection error
			race.Go(func() { approval = h.decide(inc, alice, true) })
			race.Go(func() { rejection = h.decide(inc, bob, false) })
			time.Sleep(time.Duration(round*round) * 10 * time.Microsecond)
			h.pass(time.Millisecond)
			race.Wait()
			h.pass(3 * time.Minute)

			outcome := h.get(inc.ID).Outcome
			require.Equal(t, approval == nil, outcome == incident.Verified, outcome)
			require.Equal(t, rejection == nil, outcome == incident.Rejected, outcome)
			require.Equal(t, approval != nil && rejection != nil, outcome == incident.Expired, outcome)
			if approval == nil {
				restarts++
			}
			require.Equal(t, restarts, h.shop.Restarts("payment"))
			h.send(h.resolved(inc.Alerts[0].Alert))
			h.pass(time.Hour)
		}
	}
}
