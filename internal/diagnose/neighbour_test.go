package diagnose

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

func TestBusierIsNotANoisyNeighbour(t *testing.T) {
	for _, busier := range []bool{false, true} {
		s := newShop(1)
		for _, name := range []string{"db", "payment", "batch"} {
			s.Workloads = append(s.Workloads, telemetry.Workload{Service: name, Condition: telemetry.Running, Host: "node-1"})
		}
		s.add("batch", "cpu", 0.2)
		s.add("batch", telemetry.RequestRate, 50)
		s.raise("cpu", 12, "batch")
		s.raise(telemetry.LatencyP99, 8, "db", "payment", "web")
		if busier {
			s.raise(telemetry.RequestRate, 2, "batch")
		}
		lead := Diagnose(Config{}, s.Data, s.alerts).Hypotheses[0]
		require.Equal(t, !busier, lead.Cause == brief.NoisyNeighbour, lead.Statement)
	}
}
