//go:build real

package cases

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/test/programs"
)

func TestRealCases(t *testing.T) {
	dir := filepath.Join(programs.Shared(t), "rca-cases")

	t.Run("on time", func(t *testing.T) {
		t.Parallel()
		report, err := Run(t.Context(), dir, Options{})
		require.NoError(t, err)
		all, calibration := report.All, report.All.Engine.Calibration
		require.GreaterOrEqual(t, all.Engine.AC1, 0.80)
		require.GreaterOrEqual(t, all.Engine.AC3, 0.92)
		require.GreaterOrEqual(t, all.Engine.AC1, 2*all.BARO.AC1)
		require.GreaterOrEqual(t, 3*calibration.Confident, all.Cases)
		require.GreaterOrEqual(t, float64(calibration.ConfidentRight), 0.9*float64(calibration.Confident))
		require.LessOrEqual(t, calibration.ECE, 0.10)
		require.Less(t, float64(all.QuietLikely), 0.05*float64(all.Quiet))
	})

	t.Run("a minute late", func(t *testing.T) {
		t.Parallel()
		report, err := Run(t.Context(), dir, Options{AlertDelay: time.Minute})
		require.NoError(t, err)
		require.GreaterOrEqual(t, report.All.Engine.AC1, 0.72)
	})
}
