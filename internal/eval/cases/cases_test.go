package cases

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/investigate"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

// writeSet makes two cases in which cart's CPU rises at the alert. The second is labelled otherwise.
func writeSet(t *testing.T) (root string) {
	root = t.TempDir()
	rows := []string{"time,cart|cpu,web|cpu"}
	for i := range 40 {
		rows = append(rows, fmt.Sprintf("%d,%d,%d", 60*i, 100+i%3+900*(i/35), 100+i%2))
	}
	metrics := strings.Join(rows, "\n")
	for path, text := range map[string]string{
		"labels.csv":   "case,root_cause_service,fault_type\na,cart,cpu\nb,db,cpu\n",
		"a/alert.json": `{"time": 2100}`, "a/metrics.csv": metrics, "b/alert.json": `{"time": 2100}`, "b/metrics.csv": metrics,
	} {
		path = filepath.Join(root, "shop", path)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return root
}

func TestRun(t *testing.T) {
	root := writeSet(t)

	t.Run("scores one set or a folder of them", func(t *testing.T) {
		for _, dir := range []string{root, filepath.Join(root, "shop")} {
			r, err := Run(t.Context(), dir, Options{AlertDelay: time.Minute})
			require.NoError(t, err)
			require.Equal(t, []float64{0.5, 0.5}, []float64{r.All.Engine.AC1, r.All.BARO.AC1})
			require.Equal(t, []int{2, 0}, []int{r.All.Quiet, r.All.QuietLikely})
			var text strings.Builder
			require.NoError(t, r.WriteText(&text))
			require.Regexp(t, `(?s)shop +2 +engine +0.50.*shop/b +db +- +cart`, text.String())
		}
	})

	t.Run("scores a refiner beside the engine, whose brief stands when it fails", func(t *testing.T) {
		calls := 0
		r, err := Run(t.Context(), root, Options{Refine: func(context.Context, *snapshot.Snapshot, investigate.Result) (brief.Brief, int, error) {
			if calls++; calls == 1 {
				return brief.Brief{}, 10, errors.New("overloaded")
			}
			return brief.Brief{Hypotheses: []brief.Hypothesis{{Service: "db"}}}, 20, nil
		}})
		require.NoError(t, err)
		require.Equal(t, []float64{1, 0.5}, []float64{r.All.Refined.AC1, r.All.Engine.AC1})
		require.Equal(t, []int{30, 1}, []int{r.All.Refined.Tokens, r.All.Refined.Failures})
	})

	t.Run("says what a folder with no cases lacks", func(t *testing.T) {
		_, err := Run(t.Context(), t.TempDir(), Options{})
		require.ErrorContains(t, err, "need a labels.csv")
	})
}

func TestScoreOf(t *testing.T) {
	s := ScoreOf([]Answer{{Rank: 1, Confidence: 0.9}, {Rank: 2, Confidence: 0.9}, {Rank: 5, Confidence: 0.2}, {Rank: 0}})
	require.Equal(t, []float64{0.25, 0.5, 0.5}, []float64{s.AC1, s.AC3, s.Avg5})
	require.InDelta(t, (0.8+0.2)/4, s.Calibration.ECE, 1e-9)
	require.Equal(t, []int{2, 1}, []int{s.Calibration.Confident, s.Calibration.ConfidentRight})
}
