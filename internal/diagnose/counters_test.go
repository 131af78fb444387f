package diagnose

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
)

func TestRawCounters(t *testing.T) {
	// Two requests a second of 50 ms each, scraped every 15 s, saved every 5 s, with a restart halfway.
	stored := func(metric string, perSecond float64) telemetry.Series {
		s := telemetry.Series{Service: "web", Metric: metric}
		for i := range 240 {
			s.Times, s.Values = append(s.Times, int64(i)*5*second), append(s.Values, float64(i%120/3+1)*15*perSecond)
		}
		return s
	}
	raw := []telemetry.Series{stored("duration_ms_count", 2), stored("duration_ms_sum", 100), stored("memory_bytes", 1), stored("restarts_total", 1)}
	rates := asRates(raw)
	for i := range rates[0].Values {
		require.InDelta(t, 2, rates[0].Values[i], 1e-9)
		require.InDelta(t, 50, rates[1].Values[i], 1e-9)
	}
	require.NotEmpty(t, rates[0].Values)
	require.Equal(t, raw[2:], rates[2:])
}

func TestMachineAsItsOwnService(t *testing.T) {
	s := newShop(1)
	s.add("node-1", "node_cpu_busy", 0.1)
	s.raise("node_cpu_busy", 9, "node-1")
	require.Equal(t, "node-1", Diagnose(Config{}, s.Data, s.alerts).Hypotheses[0].Service)
}
