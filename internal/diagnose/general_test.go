package diagnose_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/eval/cases"
)

var (
	fleets     = flag.Uint64("fleets", 60, "number of random systems to diagnose")
	firstFleet = flag.Uint64("first-fleet", 0, "seed of the first of them")
)

func answer(b brief.Brief, label string) cases.Answer {
	top, _ := b.Top()
	rank := slices.IndexFunc(b.Hypotheses, func(h brief.Hypothesis) bool { return h.Service == label }) + 1
	return cases.Answer{Rank: rank, Lead: top.Service, Confidence: top.Confidence, Verdict: b.Verdict}
}

func logScores(t *testing.T, groups map[string][]cases.Answer) {
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		s := cases.ScoreOf(groups[name])
		t.Logf("%-22s %3d cases, AC@1 %.2f, AC@3 %.2f, %+v", name, len(groups[name]), s.AC1, s.AC3, *s.Calibration)
	}
}

// TestUnfamiliarSystems prints, with -v, the score by fault and by what the data hold.
func TestUnfamiliarSystems(t *testing.T) {
	groups := map[string][]cases.Answer{}
	healthy, alarms := 0, 0
	for seed := *firstFleet; seed < *firstFleet+*fleets; seed++ {
		f := newFleet(seed)
		b := diagnose.Diagnose(diagnose.Config{}, &f.Data, f.alerts)
		a := answer(b, f.culprit.name)
		if f.fault != "none" && a.Rank != 1 {
			t.Logf("seed %d, %s in %s: %s", seed, f.fault, f.culprit.name, b.Summary)
		}
		if f.fault == "none" {
			if healthy++; a.Verdict == brief.Likely {
				alarms++
			}
			continue
		}
		for _, group := range []string{
			"all", "fault " + f.fault, fmt.Sprintf("step %2d s", f.step), fmt.Sprint("raw counters ", f.raw),
			fmt.Sprint("graph ", len(f.Edges)+len(f.Operations) > 0), fmt.Sprint("alert names one ", f.alerts[0].Service != ""),
		} {
			groups[group] = append(groups[group], a)
		}
	}
	logScores(t, groups)
	t.Logf("%d of %d healthy systems get likely", alarms, healthy)
	require.GreaterOrEqual(t, cases.ScoreOf(groups["all"]).AC1, 0.8)
	require.LessOrEqual(t, 5*alarms, healthy)
}
