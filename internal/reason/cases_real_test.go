//go:build real

package reason_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
	"github.com/agent99/agent99/test/programs"
)

func TestRealTheFirstRequestIsUnder6000TokensOnEveryCase(t *testing.T) {
	cases, err := filepath.Glob(filepath.Join(programs.Shared(t), "rca-cases", "*", "*", "alert.json"))
	require.NoError(t, err)
	require.NotEmpty(t, cases)
	b := setup(t, reason.Anthropic, modeltest.Turns(modeltest.Conclude()))
	var estimates []int
	for _, file := range cases {
		s, err := snapshot.Read(filepath.Dir(file))
		require.NoError(t, err)
		b.journal = &journal{}
		b.deepen(investigated(t, s, s.Alerts, s.Data.Range.To))
		estimate := reason.EstimateTokens(firstRequest(t, b.journal))
		require.Less(t, estimate, 6000, file)
		estimates = append(estimates, estimate)
	}
	slices.Sort(estimates)
	t.Logf("%d cases: median %d, largest %d estimated tokens", len(cases), estimates[len(cases)/2], slices.Max(estimates))
}
