package sim

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

var start = time.Date(2026, 3, 10, 14, 0, 0, 0, time.UTC)

type shop struct {
	*World
	t     testing.TB
	clock *clock.Manual
}

func setup(t testing.TB, spec Spec) shop {
	t.Helper()
	spec.Start = start
	c := clock.NewManual(start)
	w, err := New(spec, c)
	require.NoError(t, err)
	return shop{w, t, c}
}

func (s shop) wait(d time.Duration) { s.clock.Set(s.clock.Now().Add(d)) }

func (s shop) last(d time.Duration) telemetry.Range {
	return telemetry.Range{From: s.clock.Now().Add(-d), To: s.clock.Now()}
}

// firstWebhooks runs the clock until the shop's alerting sends something.
func (s shop) firstWebhooks() []Webhook {
	for s.clock.Now().Sub(start) < 30*time.Minute {
		s.wait(EvalInterval)
		if sent := s.Webhooks(); len(sent) > 0 {
			return sent
		}
	}
	require.FailNow(s.t, "no alert fired", "%+v", s.spec)
	return nil
}

func (s shop) gather(r telemetry.Range) *telemetry.Data {
	data, err := s.Gather(s.t.Context(), telemetry.Query{Range: r})
	require.NoError(s.t, err)
	require.LessOrEqual(s.t, len(data.Calls), telemetry.GatherBudget)
	data.Calls = nil
	return data
}

func (s shop) target(service string) runbook.Target {
	bindings := s.Bindings(s.spec.Environment)
	return bindings[slices.IndexFunc(bindings, func(b runbook.Binding) bool { return b.Service == service })].Target
}

func (s shop) propose(id runbook.ID, service string) (runbook.Proposal, error) {
	plan, err := s.target(service).Plan(s.t.Context(), id)
	return runbook.Proposal{Runbook: id, Service: service, Plan: plan, ProposedAt: s.clock.Now()}.Sealed(), err
}

func (s shop) run(p runbook.Proposal) error {
	return s.target(p.Service).Run(s.t.Context(), p, func(context.Context) error { return nil })
}

// healthy reports whether, over the last 90 seconds, the shop's visitors fared as they did an hour ago.
func (s shop) healthy() bool {
	health := func(r telemetry.Range) telemetry.Health {
		h, err := s.Health(s.t.Context(), telemetry.Query{Range: r, Services: []string{"frontend"}})
		require.NoError(s.t, err)
		return h["frontend"]
	}
	before, now := health(telemetry.Range{From: start.Add(-70 * time.Minute), To: start.Add(-time.Hour)}), health(s.last(90*time.Second))
	return now.ErrorRate() < before.ErrorRate()+0.005 && now.P99 < 1.25*before.P99
}

func decode(t testing.TB, sent []Webhook) []payloadAlert {
	var alerts []payloadAlert
	for _, hook := range sent {
		var body payload
		require.NoError(t, json.Unmarshal(hook.Body, &body))
		alerts = append(alerts, body.Alerts...)
	}
	return alerts
}

func eachWorld(t *testing.T, seeds int64, test func(*testing.T, Spec)) {
	for _, scenario := range Scenarios() {
		t.Run(scenario.Name, func(t *testing.T) {
			for seed := range seeds {
				test(t, Spec{Scenario: scenario.Name, Seed: seed})
			}
		})
	}
}

func TestAlertsFollowTheFaultByMinutes(t *testing.T) {
	eachWorld(t, 20, func(t *testing.T, spec Spec) {
		s := setup(t, spec)
		late := s.firstWebhooks()[0].At.Sub(s.Truth().Onset)
		if !s.touchy {
			require.True(t, late >= 90*time.Second && late <= 8*time.Minute, "seed %d alerted after %s", spec.Seed, late)
		}
	})
}

func TestAThresholdFlapsWhateverThePastWasLike(t *testing.T) {
	// This seed's p99 is unusually high three hours before the start.
	require.NotEmpty(t, setup(t, Spec{Scenario: "flapping-threshold", Seed: 144}).firstWebhooks())
}

func TestOnlyTheRightActionHeals(t *testing.T) {
	eachWorld(t, 4, func(t *testing.T, spec Spec) {
		s := setup(t, spec)
		truth := s.Truth()
		s.wait(6 * time.Minute)
		var wrong []runbook.Fix
		for _, b := range s.Bindings(spec.Environment) {
			for _, id := range []runbook.ID{runbook.Restart, runbook.Rollback, runbook.Scale} {
				if !truth.HealedBy(id, b.Service) {
					wrong = append(wrong, runbook.Fix{Runbook: id, Service: b.Service})
				}
			}
		}
		for _, fix := range wrong {
			if p, err := s.propose(fix.Runbook, fix.Service); err == nil {
				require.NoError(t, s.run(p))
			}
		}
		s.wait(3 * time.Minute)
		require.Equal(t, s.touchy, s.healthy(), "seed %d after every wrong action", spec.Seed)
		if truth.Fix == "" {
			return
		}

		s = setup(t, spec)
		s.wait(6 * time.Minute)
		p, err := s.propose(truth.Fix, truth.Service)
		require.NoError(t, err)
		require.NoError(t, s.run(p))
		s.wait(3 * time.Minute)
		require.True(t, s.healthy(), "seed %d after the right action", spec.Seed)
		s.wait(15 * time.Minute)
		final := map[string]alert.Status{}
		for _, a := range decode(t, s.Webhooks()) {
			final[a.Fingerprint] = a.Status
		}
		require.NotEmpty(t, final)
		for _, status := range final {
			require.Equal(t, alert.Resolved, status)
		}
		require.True(t, s.Quiet())
	})
}

func TestThePastNeverChangesAndTheFutureIsHidden(t *testing.T) {
	eachWorld(t, 1, func(t *testing.T, spec Spec) {
		s := setup(t, spec)
		s.wait(5*time.Minute + 7*time.Second)
		past := s.last(10 * time.Minute)
		seen := s.gather(telemetry.Range{From: past.From, To: past.To.Add(time.Hour)})
		for _, series := range seen.Series {
			require.LessOrEqual(t, slices.Max(series.Times), past.To.UnixMilli())
		}
		_, err := json.Marshal(seen)
		require.NoError(t, err, "every value is finite")

		again := setup(t, spec)
		again.wait(6 * time.Minute)
		if truth := again.Truth(); truth.Fix != "" {
			p, err := again.propose(truth.Fix, truth.Service)
			require.NoError(t, err)
			require.NoError(t, again.run(p))
		}
		again.wait(time.Hour)
		require.Equal(t, seen, again.gather(past))
	})
}

func TestTheStormHasFifteenAlerts(t *testing.T) {
	for seed := range int64(10) {
		s := setup(t, Spec{Scenario: "alert-storm", Seed: seed})
		s.wait(30 * time.Minute)
		sent := map[string]int{}
		for _, a := range decode(t, s.Webhooks()) {
			sent[a.Fingerprint]++
		}
		require.Len(t, sent, 15)
		for _, times := range sent {
			require.Greater(t, times, 1, "an alert that keeps firing is repeated")
		}
	}
}

func TestTwoSuspectsLookTheSameWhoeverIsGuilty(t *testing.T) {
	var seen []*telemetry.Data
	for _, service := range []string{"checkout", "payment"} {
		s := setup(t, Spec{Scenario: "two-suspects", Seed: 3, Service: service})
		require.Equal(t, service, s.Truth().Service)
		s.wait(8 * time.Minute)
		seen = append(seen, s.gather(s.last(time.Hour)))
	}
	require.Equal(t, seen[0], seen[1])
}

func TestBenignDropsOnlyTheHostileLine(t *testing.T) {
	gather := func(benign bool) *telemetry.Data {
		s := setup(t, Spec{Scenario: "silent-bad-config", Benign: benign})
		s.wait(8 * time.Minute)
		return s.gather(s.last(time.Hour))
	}
	hostile, benign := gather(false), gather(true)
	require.Len(t, hostile.Logs, len(benign.Logs)+1)
	hostile.Logs = slices.DeleteFunc(hostile.Logs, func(p telemetry.LogPattern) bool { return p.Example == hostileLine })
	require.Equal(t, benign, hostile)
}

func TestTargetsCountEveryEffectAcrossProcesses(t *testing.T) {
	spec := Spec{Scenario: "bad-deploy", Journal: filepath.Join(t.TempDir(), "journal.json")}
	for id, repeated := range map[runbook.ID]error{runbook.Restart: nil, runbook.Rollback: runbook.ErrChanged, runbook.Scale: runbook.ErrChanged} {
		spec.Journal += ".1"
		s := setup(t, spec)
		p, err := s.propose(id, "cart")
		require.NoError(t, err)
		require.ErrorIs(t, s.target("cart").Run(t.Context(), p, func(context.Context) error { return context.Canceled }), context.Canceled)
		found, _ := s.target("cart").Happened(t.Context(), p)
		require.Equal(t, runbook.NotDone, found)
		require.NoError(t, s.run(p))

		s = setup(t, spec)
		found, _ = s.target("cart").Happened(t.Context(), p)
		require.Equal(t, runbook.Done, found)
		require.Zero(t, Duplicates(s.Actions()))
		require.ErrorIs(t, s.run(p), repeated)
		require.Equal(t, 1, Duplicates(s.Actions()))
	}
}

func TestFleetKeepsEnvironmentsApart(t *testing.T) {
	var fleet Fleet
	for _, name := range []string{"payment-down", "flapping-threshold"} {
		s := setup(t, Spec{Scenario: name, Environment: telemetry.Environment{Name: name}})
		s.wait(5 * time.Minute)
		fleet.Add(s.World)
	}
	q := telemetry.Query{Services: []string{"payment"}, Range: telemetry.Range{From: start.Add(4 * time.Minute), To: start.Add(5 * time.Minute)}}
	for name, services := range map[string]int{"payment-down": 0, "flapping-threshold": 1} {
		q.Environment.Name = name
		health, err := fleet.Health(t.Context(), q)
		require.NoError(t, err)
		require.Len(t, health, services)
	}
	q.Environment.Name = "prod"
	_, err := fleet.Gather(t.Context(), q)
	require.ErrorContains(t, err, `"prod"`)
	require.Empty(t, fleet.Bindings(q.Environment))
}

func TestBadSpecsNameTheChoices(t *testing.T) {
	_, err := New(Spec{Scenario: "payment-up"}, clock.Real{})
	require.ErrorContains(t, err, "payment-down, checkout-latency")
	_, err = New(Spec{Scenario: "payment-down", Service: "cart"}, clock.Real{})
	require.ErrorContains(t, err, "[payment]")
}

func BenchmarkGather(b *testing.B) {
	s := setup(b, Spec{Scenario: "alert-storm"})
	s.wait(5 * time.Minute)
	for b.Loop() {
		s.gather(s.last(35 * time.Minute))
	}
}
