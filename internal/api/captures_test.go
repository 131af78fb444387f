//go:build real

package api_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/test/programs"
)

// TestRealSigNozWebhooks replays every body recorded from SigNoz, in the order of its episodes.
func TestRealSigNozWebhooks(t *testing.T) {
	dir := filepath.Join(programs.Shared(t), "signoz", "captures", "webhook")
	s, sent := start(t), map[string]bool{}
	send := func(name string, want ...incident.ID) {
		t.Helper()
		body, err := os.ReadFile(filepath.Join(dir, name+".json"))
		require.NoError(t, err)
		require.ElementsMatch(t, want, ok[api.Receipt](s, sender, "POST /alerts/signoz", string(body)).Incidents, name)
		sent[name] = true
	}
	get := func(id incident.ID) incident.Incident {
		return ok[incident.Incident](s, viewer, "GET /api/v1/incidents/"+id.String(), "")
	}

	send("channel-test")
	send("rule-test")
	send("logs-resolved")
	send("error-rate-firing-before-restart", 1)
	send("error-rate-firing", 1)
	require.Equal(t, 3, get(1).AlertCount, "a new start time is the same alert")
	send("logs-firing", 1)
	send("p99-resolved") // Its firing was never delivered.
	require.Equal(t, []string{"checkout", "frontend", "payment"}, get(1).Services)
	require.EqualValues(t, "critical", get(1).Severity, "the tier and not the severity label")

	send("no-data", 2)
	require.True(t, get(2).OnlyNoData)
	require.Nil(t, get(2).Proposal)
	send("metric-ungrouped-firing", 3)
	send("metric-ungrouped-resolved", 3)
	require.NotZero(t, get(3).ClosedAt)

	send("error-rate-resolved", 1)
	require.Equal(t, 1, get(1).Firing)
	send("logs-resolved", 1)
	require.NotZero(t, get(1).ClosedAt)

	send("error-rate-firing-second-episode", 4)
	send("p99-firing-both-tiers", 4)
	require.EqualValues(t, 1, get(4).RecurrenceOf)
	require.Equal(t, 5, get(4).AlertCount)
	send("p99-resolved", 4) // Of the first episode, so the second's tiers go on firing.
	require.Equal(t, 5, get(4).Firing)
	send("p99-firing", 5) // It started over ten minutes before the second episode.

	files, err := filepath.Glob(filepath.Join(dir, "[^_]*.json"))
	require.NoError(t, err)
	for _, file := range files {
		require.True(t, sent[strings.TrimSuffix(filepath.Base(file), ".json")], file)
	}
}
