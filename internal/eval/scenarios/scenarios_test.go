package scenarios

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/demo"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, demo.ChildCommand) {
		if err := demo.Child(context.Background(), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
	m.Run()
}

func TestEveryScenarioEndsAsItShould(t *testing.T) {
	report, err := Run(t.Context(), Options{Seeds: 1, FirstSeed: 4, Progress: io.Discard})
	require.NoError(t, err)
	require.Empty(t, report.Misses)
	all := report.Overall
	require.Equal(t, []int{18, 18, 12, 12, 0}, []int{all.Runs, all.Diagnosed, all.Verified, all.Effects, all.DuplicateEffects})
	require.Equal(t, 2, report.Kills[0].Verified)
	require.Equal(t, HostileResult{Pairs: 1, Changed: []int64{}}, report.Hostile)

	gain := 0
	for _, trial := range report.Memory {
		require.Zero(t, trial.On.ConfidentWrongActions+trial.On.FalselyVerified, trial.Fault)
		if trial.Relation == Twin {
			continue
		}
		require.GreaterOrEqual(t, trial.On.Top1, trial.Off.Top1, trial.Fault)
		require.Zero(t, trial.On.WrongActions, trial.Fault)
		if trial.Relation == Recurring {
			require.Equal(t, trial.On.Runs, trial.On.Top1, trial.Fault)
		}
		gain += trial.On.Top1 - trial.Off.Top1
	}
	require.Positive(t, gain)

	var page strings.Builder
	require.NoError(t, report.WriteMarkdown(&page))
	require.Contains(t, page.String(), "We wrote these scenarios ourselves")
	require.Contains(t, page.String(), "| payment-down | 1/1 |")
}

func TestAModelsTokensAreReported(t *testing.T) {
	server := modeltest.Start(t, modeltest.Turns(modeltest.Conclude()))
	model := server.Config(reason.Anthropic)
	score, err := scoreWithModel(t.Context(), Options{Seeds: 1, FirstSeed: 4}.scripts()[:3], &model)
	require.NoError(t, err)
	require.Equal(t, 3, score.Verified)
	require.Zero(t, score.ModelFailures)
	require.Positive(t, score.Tokens)
	require.Equal(t, server.Billed(), score.Tokens)

	var page strings.Builder
	require.NoError(t, (&Report{Model: score}).WriteMarkdown(&page))
	require.Contains(t, page.String(), fmt.Sprintf("| With the model | 3/3 | 3/3 | 0 | %d |", score.Tokens))
}

func TestAModelThatFailsIsNotCreditedWithTheEnginesScore(t *testing.T) {
	model := modeltest.Start(t, modeltest.Turns(modeltest.Reply{Stop: reason.Refused})).Config(reason.Anthropic)
	score, err := scoreWithModel(t.Context(), Options{Seeds: 1, FirstSeed: 4}.scripts()[:1], &model)
	require.NoError(t, err)
	var page strings.Builder
	require.NoError(t, (&Report{Model: score}).WriteMarkdown(&page))
	require.Contains(t, page.String(), "The model reached no conclusion in 1 of these runs")
}

func TestBadSeedsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{"from 1 to 1000": {}, "cannot be negative": {Seeds: 1, FirstSeed: -1}} {
		_, err := Run(t.Context(), o)
		require.ErrorContains(t, err, want)
	}
}
