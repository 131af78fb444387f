package brief

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func ranked(confidences ...float64) Brief {
	b := Brief{Evidence: []Evidence{{ID: "E1", Text: "cart is slow"}}}
	for i, c := range confidences {
		service := []string{"cart", "redis", "web"}[i]
		b.Hypotheses = append(b.Hypotheses, Hypothesis{Service: service, Cause: CPU, Statement: service + " is short of CPU.", Confidence: c, Supporting: []string{"E1"}})
	}
	return b
}

func TestEnforceHoldsForAnyBrief(t *testing.T) {
	ids := rapid.SliceOfN(rapid.SampledFrom([]string{"E1", "E2", "E9", ""}), 0, 3)
	hypotheses := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Hypothesis {
		return Hypothesis{
			Service:    rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "service"),
			Cause:      rapid.SampledFrom(append([]Cause{"made up"}, Causes...)).Draw(t, "cause"),
			Confidence: rapid.OneOf(rapid.Float64Range(-1, 2), rapid.Just(math.NaN())).Draw(t, "confidence"),
			Supporting: ids.Draw(t, "for"), Contradicting: ids.Draw(t, "against"),
		}
	}), 0, 9)
	rapid.Check(t, func(t *rapid.T) {
		b := Enforce(Brief{
			Hypotheses: hypotheses.Draw(t, "hypotheses"), Evidence: []Evidence{{ID: "E1"}, {ID: "E2"}, {ID: "E1"}},
			Actions: []Action{{Remediate, "Restart."}},
		})
		require.LessOrEqual(t, len(b.Hypotheses), MaxHypotheses)
		sum, last := 0.0, 1.0
		for _, h := range b.Hypotheses {
			require.NotEmpty(t, h.Supporting)
			require.NotEmpty(t, h.WouldChange)
			require.Subset(t, []string{"E1", "E2"}, slices.Concat(h.Supporting, h.Contradicting))
			require.True(t, 0 <= h.Confidence && h.Confidence <= last)
			sum, last = sum+h.Confidence, h.Confidence
		}
		require.LessOrEqual(t, sum, 1.0)
		top, _ := b.Top()
		require.True(t, top.Confidence >= SettledAt || len(b.OpenQuestions) > 0)
		require.True(t, top.Confidence > ActAbove || b.Actions[0].Kind == Observe || b.Actions[0].Kind == Verify)
		require.Equal(t, b, Enforce(b))
	})
}

func TestVerdictFollowsConfidence(t *testing.T) {
	require.Equal(t, Inconclusive, Enforce(ranked()).Verdict)
	require.Equal(t, Inconclusive, Enforce(ranked(0.2, 0.15)).Verdict)
	require.Equal(t, Ambiguous, Enforce(ranked(0.4, 0.5)).Verdict)
	require.Equal(t, Likely, Enforce(ranked(0.8, 0.1)).Verdict)
	b := ranked(0.8)
	b.Hypotheses[0].Cause = BadThreshold
	require.Equal(t, NotAnOutage, Enforce(b).Verdict)
}

func TestEmptyListsAreNotNull(t *testing.T) {
	text, err := json.Marshal(Enforce(Brief{}))
	require.NoError(t, err)
	require.NotContains(t, string(text), "null")
}

func TestRewriteFollowsMovedConfidences(t *testing.T) {
	tie := Rewrite(ranked(0.5, 0.45))
	require.Contains(t, tie.Summary, "To tell them apart")
	require.Equal(t, "Is it cart (CPU saturation) or redis (CPU saturation)?", tie.OpenQuestions[0].Question)

	moved := Enforce(tie)
	moved.Hypotheses[0].Confidence, moved.Hypotheses[1].Confidence = 0.05, 0.92
	settled := Rewrite(moved)
	require.Equal(t, "Likely cause (92%): redis is short of CPU.", settled.Summary)
	require.Equal(t, Remediate, settled.Actions[0].Kind)
	require.Empty(t, settled.OpenQuestions)
	require.Equal(t, []Shift{{"redis", CPU, 0.45, 0.92, "why"}, {"cart", CPU, 0.5, 0.05, "why"}}, Diff(tie, settled, "why"))
	require.Empty(t, Diff(tie, tie, "why"))
}

func TestEveryCauseHasAdvice(t *testing.T) {
	for _, cause := range Causes {
		require.NotEmpty(t, cause.Label())
		require.Contains(t, WouldChange("cart", cause), "cart", cause)
	}
}

func TestWriteText(t *testing.T) {
	render := func(b Brief, opts TextOptions) string {
		var out strings.Builder
		require.NoError(t, WriteText(&out, Rewrite(b), opts))
		return out.String()
	}

	t.Run("shows the ranking, the evidence and its chart", func(t *testing.T) {
		b := ranked(0.9)
		b.Evidence[0].Chart = &Chart{Values: []float64{0, 0, 7}}
		text := render(b, TextOptions{})
		require.Contains(t, text, "1. █████████░ 90%  cart  CPU saturation\n     + E1  cart is slow\n           ▁▁█\n")
		require.NotContains(t, text, "\x1b")
		require.Contains(t, render(b, TextOptions{Color: true}), "\x1b[1mcart\x1b[0m")
	})

	t.Run("outside text cannot drive the terminal or pose as a heading", func(t *testing.T) {
		const hostile = "\x1b[2J\u009b\u202e\r\nNext\n"
		b := ranked(0.9)
		b.Hypotheses[0].Service, b.Evidence[0].Text, b.Evidence[0].Query, b.BlindSpots = hostile, hostile, hostile, []string{hostile}
		text := render(b, TextOptions{Queries: true})
		require.False(t, strings.ContainsAny(text, "\x1b\u009b\u202e\r"))
		require.Equal(t, 1, strings.Count(text, "\nNext\n"))
	})
}
