//go:build bench

package memory_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/telemetry"
)

type simulated struct {
	fault
	scenario string
	truth    sim.Truth
}

// simulate diagnoses a scenario at its first webhook.
func simulate(t *testing.T, scenario string, seed int64) simulated {
	clock := clock.NewManual(now)
	world, err := sim.New(sim.Spec{Scenario: scenario, Seed: seed, Start: now}, clock)
	require.NoError(t, err)
	var alerts []alert.Alert
	for len(alerts) == 0 {
		require.Less(t, clock.Now().Sub(now), time.Hour, "no alert fired")
		clock.Set(clock.Now().Add(sim.EvalInterval))
		for _, hook := range world.Webhooks() {
			var body struct {
				Alerts []struct {
					Labels   map[string]string
					StartsAt time.Time
				}
			}
			require.NoError(t, json.Unmarshal(hook.Body, &body))
			for _, a := range body.Alerts {
				alerts = append(alerts, alert.Alert{Name: a.Labels["alertname"], Status: alert.Firing, Service: cmp.Or(a.Labels["service"], a.Labels["service.name"]), StartsAt: a.StartsAt, Labels: a.Labels})
			}
		}
	}
	observed := runbook.NewCatalog(world).Observe(t.Context(), runbook.Scope{}, telemetry.Range{From: clock.Now().Add(-investigate.Lookback), To: clock.Now()})
	result := investigate.New(world, diagnose.DefaultConfig()).Run(t.Context(), investigate.Request{Alerts: alerts, Now: clock.Now(), Extra: observed})
	return simulated{fault{result.Brief, alerts}, scenario, world.Truth()}
}

// TestSimilarityOnScenarios prints how similar pairs of simulated incidents are, by what they truly share.
func TestSimilarityOnScenarios(t *testing.T) {
	var runs []simulated
	for _, scenario := range sim.Scenarios() {
		for seed := range int64(10) {
			runs = append(runs, simulate(t, scenario.Name, 500+seed))
		}
	}
	r := setup(t)
	similarities := map[string][]float64{}
	for i, past := range runs {
		r.last = 0 // Each takes the place of the last, so that it is the only one to recall.
		r.remember(past.ended(incident.NoRunbook))
		for _, run := range runs[:i] {
			similarity := 0.0
			if shown := r.consult(run.fault).Brief.Memory; len(shown) > 0 {
				similarity = shown[0].Similarity
			}
			kind := relation(past, run)
			similarities[kind] = append(similarities[kind], similarity)
		}
	}
	median := map[string]float64{}
	for kind, values := range similarities {
		slices.Sort(values)
		above := func(floor float64) string {
			below, _ := slices.BinarySearch(values, floor)
			return fmt.Sprintf("%.1f%%", 100*float64(len(values)-below)/float64(len(values)))
		}
		median[kind] = values[len(values)/2]
		t.Logf("%-28s %5d pairs, median %.2f, shown %s, weighed %s, a whole case %s", kind, len(values), median[kind], above(0.5), above(0.701), above(0.9))
	}
	require.Greater(t, median["same fault"], median["same service, other cause"]+0.2)
}

func relation(a, b simulated) string {
	switch service, cause := a.truth.Service == b.truth.Service, a.truth.Cause == b.truth.Cause; {
	case service && cause && a.scenario == b.scenario:
		return "same fault"
	case service && cause:
		return "same cause, other scenario"
	case service:
		return "same service, other cause"
	case cause:
		return "same cause, other service"
	default:
		return "unrelated"
	}
}
