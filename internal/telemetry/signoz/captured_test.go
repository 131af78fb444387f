//go:build real

package signoz

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz/signoztest"
)

var capturedRange = telemetry.Range{From: time.UnixMilli(1798912800000), To: time.UnixMilli(1798912980000)}

// captured answers the census with the four services of the shared captures, and all else with one capture.
func captured(t *testing.T, name string) *Source {
	census := signoztest.Rows(`[["frontend",null,null,null,null,1],["cart",null,null,null,null,1],["checkout",null,null,null,null,1],["payment",null,null,null,null,1]]`)
	source, _ := answering(t, map[string]signoztest.Result{censusMarker: census}, signoztest.Captured(t, name))
	return source
}

func TestRealCapturedFailuresSayHowToFixThem(t *testing.T) {
	for name, want := range map[string]string{
		"err-wrong-key":        "does not know the key in signoz.api_key (SIGNOZ_API_KEY)",
		"err-key-without-role": "give its service account the signoz-viewer role",
		"err-backend-down":     "check that SigNoz runs",
		"err-filter-syntax":    "SigNoz refused the request",
	} {
		t.Run(name, func(t *testing.T) {
			source, q := captured(t, name), telemetry.Query{Range: capturedRange, Services: []string{"payment"}}
			_, err := source.Services(t.Context())
			require.ErrorContains(t, err, want)
			_, err = source.Health(t.Context(), q)
			require.ErrorContains(t, err, want)
			_, err = source.Gather(t.Context(), q)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestRealCapturedServices(t *testing.T) {
	source, _ := answering(t, map[string]signoztest.Result{`"offset":0`: signoztest.Captured(t, "list-services-paged")}, signoztest.Captured(t, "list-services"))
	services, err := source.Services(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"cart", "checkout", "frontend", "payment"}, services)
}

func TestRealCapturedHealth(t *testing.T) {
	health := func(name string) map[string]telemetry.Health {
		h, err := captured(t, name).Health(t.Context(), telemetry.Query{Range: capturedRange})
		require.NoError(t, err)
		return h
	}
	failing := health("builder-red-scalar")["payment"]
	require.InDelta(t, 17.0/30, failing.ErrorRate(), 1e-9)
	require.InDelta(t, 1.838, failing.P99, 0.001)
	recovered := health("builder-red-scalar-recovered")["payment"]
	require.Positive(t, recovered.Requests)
	require.Zero(t, recovered.Errors)
	require.Empty(t, health("builder-red-scalar-no-traffic"))
}

func TestRealCapturedSeries(t *testing.T) {
	requests := func(name string) *telemetry.Data {
		r := captured(t, name).newReading(scope{}, capturedRange)
		r.step = time.Minute.Milliseconds()
		d, err := r.requests(t.Context())
		require.NoError(t, err)
		return d
	}
	d := requests("builder-red-series")
	require.Equal(t, []float64{1, 1, 1}, seriesOf(t, d, "payment", "", telemetry.RequestRate).Values)
	require.InDeltaSlice(t, []float64{32.0 / 60, 39.0 / 60, 36.0 / 60}, seriesOf(t, d, "payment", "", telemetry.ErrorRatio).Values, 1e-9)
	empty := requests("builder-red-series-empty")
	require.Empty(t, empty.Series)
	require.Len(t, empty.BlindSpots, 1)
}

func TestRealCapturedDependencies(t *testing.T) {
	edges, err := captured(t, "builder-clickhouse-sql-dependencies").Dependencies(t.Context(), telemetry.Query{Range: capturedRange})
	require.NoError(t, err)
	require.ElementsMatch(t, shopEdges, edges)
}
