//go:build real

package diagnose_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/eval/cases"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
	"github.com/agent99/agent99/test/programs"
)

// healthyWeight is what a stretch with no fault counts for in fitting.
const healthyWeight = 1.5

// labelled is one case as it is, and in the forms that the weights are fitted on.
type labelled struct {
	set      string
	plain    diagnose.Example
	training []diagnose.Example
}

func load(t *testing.T) []labelled {
	all, err := cases.List(filepath.Join(programs.Shared(t), "rca-cases"))
	require.NoError(t, err)
	var out []labelled
	for _, c := range all {
		s, err := snapshot.Read(c.Dir)
		require.NoError(t, err)
		plain := diagnose.NewExample(s.Data, s.Alerts, c.Service, 1)
		training := []diagnose.Example{
			plain,
			diagnose.NewExample(s.Data, cases.Delayed(s, time.Minute).Alerts, c.Service, 1),
			diagnose.NewExample(&telemetry.Data{Range: s.Data.Range, Series: s.Data.Series}, s.Alerts, c.Service, 1),
			diagnose.NewExample(s.Data, []alert.Alert{{StartsAt: s.Alerts[0].StartsAt}}, c.Service, 1),
		}
		if quiet := cases.Quiet(s); quiet != nil {
			training = append(training, diagnose.NewExample(quiet.Data, quiet.Alerts, "", healthyWeight))
		}
		out = append(out, labelled{c.Set, plain, training})
	}
	return out
}

// generated returns random systems. They keep the weights from leaning on what the few real ones share.
func generated() []diagnose.Example {
	// The seeds are apart from those that TestUnfamiliarSystems scores.
	const first, count = 10_000, 300
	var out []diagnose.Example
	for i := range uint64(count) {
		f := newFleet(first + i)
		label, weight := f.culprit.name, 1.0
		if f.fault == "none" {
			label, weight = "", healthyWeight
		}
		out = append(out, diagnose.NewExample(&f.Data, f.alerts, label, weight))
	}
	return out
}

func fitWithout(all []labelled, made []diagnose.Example, set string) diagnose.Weights {
	examples := slices.Clone(made)
	for _, c := range all {
		if c.set != set {
			examples = append(examples, c.training...)
		}
	}
	return diagnose.Fit(examples)
}

// TestRealFit refits the weights, and scores each set with weights fitted on the others. Run it
// with -v after changing a feature, and copy the weights that it prints into rank.go.
func TestRealFit(t *testing.T) {
	all, made := load(t), generated()
	weights, inUse := fitWithout(all, made, ""), diagnose.Fitted()
	t.Logf("weights on all sets: %.1f", weights)
	require.InDeltaSlice(t, weights[:], inUse[:], 0.3, "the weights in use are no longer what fitting gives")

	var sets []string
	for _, c := range all {
		sets = append(sets, c.set)
	}
	var heldOut []cases.Answer
	for _, set := range slices.Compact(sets) {
		w, first := fitWithout(all, made, set), len(heldOut)
		for _, c := range all {
			if c.set == set {
				rank, confidence := c.plain.Rank(w)
				heldOut = append(heldOut, cases.Answer{Rank: rank, Confidence: confidence})
			}
		}
		score := cases.ScoreOf(heldOut[first:])
		t.Logf("%s, fitted on the others: AC@1 %.2f, AC@3 %.2f, ECE %.2f, weights %.1f", set, score.AC1, score.AC3, score.Calibration.ECE, w)
	}
	score := cases.ScoreOf(heldOut)
	t.Logf("all, each fitted on the others: AC@1 %.2f, AC@3 %.2f, %+v", score.AC1, score.AC3, *score.Calibration)
	require.GreaterOrEqual(t, score.AC1, 0.8)
}
