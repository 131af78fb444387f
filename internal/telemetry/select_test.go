package telemetry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSelectLeavesOutThePointOfTheDayBefore(t *testing.T) {
	const day = 24 * 3600 * 1000
	d := &Data{
		Range:  Range{From: time.UnixMilli(day), To: time.UnixMilli(day + 1)},
		Series: []Series{{Service: "web", Metric: LatencyP99, Times: []int64{0, day, day + 1}, Values: []float64{1, 2, 3}}},
	}
	require.Equal(t, []float64{2, 3}, d.Select(Check{Signal: Metrics, Service: "web"}).Series[0].Values)
}
