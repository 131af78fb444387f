//go:build bench

package sim

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/runbook"
)

var (
	firstSeed = flag.Int64("first-seed", 1, "first seed of each scenario")
	seedCount = flag.Int64("seeds", 20, "seeds of each scenario")
	evidence  = flag.Bool("evidence", false, "print the evidence of each miss")
)

// TestMisses diagnoses each scenario at its first webhook, with no lifecycle, and prints what it got wrong.
func TestMisses(t *testing.T) {
	for _, scenario := range Scenarios() {
		t.Run(scenario.Name, func(t *testing.T) {
			for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
				s := setup(t, Spec{Scenario: scenario.Name, Seed: seed})
				if b, truth := s.diagnose(), s.Truth(); !truth.Diagnosed(&b) || truth.Fixable() && b.Verdict != brief.Likely {
					t.Errorf("seed %d: want %s %s, got %s", seed, truth.Service, truth.Cause, describe(b))
				}
			}
		})
	}
}

func (s shop) diagnose() brief.Brief {
	var alerts []alert.Alert
	for _, a := range decode(s.t, s.firstWebhooks()) {
		alerts = append(alerts, alert.Alert{
			Fingerprint: a.Fingerprint, Name: a.Labels["alertname"], Status: a.Status, Severity: alert.Severity(a.Labels["severity"]),
			Service: cmp.Or(a.Labels["service"], a.Labels["service.name"]), Summary: a.Annotations["summary"], StartsAt: a.StartsAt, Labels: a.Labels,
		})
	}
	require.NotEmpty(s.t, alerts)
	seen := runbook.NewCatalog(s).Observe(s.t.Context(), runbook.Scope{}, s.last(investigate.Lookback))
	return investigate.New(s, diagnose.DefaultConfig()).Run(s.t.Context(), investigate.Request{Alerts: alerts, Now: s.clock.Now(), Extra: seen}).Brief
}

func describe(b brief.Brief) string {
	var text strings.Builder
	text.WriteString(string(b.Verdict))
	for _, h := range b.Hypotheses[:min(3, len(b.Hypotheses))] {
		fmt.Fprintf(&text, " | %s %s %.2f", h.Service, h.Cause, h.Confidence)
	}
	if *evidence {
		for _, e := range b.Evidence {
			fmt.Fprintf(&text, "\n%s", e.Text)
		}
	}
	return text.String()
}
