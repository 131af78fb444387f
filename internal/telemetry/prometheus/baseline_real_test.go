//go:build real

package prometheus

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/investigate"
)

func TestRealOnlyTheDayBeforeShowsAFalseAlarm(t *testing.T) {
	t.Parallel()
	const day, hour = 24 * 3600, 3600
	h := newHistory(day+hour, 30)
	then, now := h.during(0, hour), h.during(day, day+hour)
	then.served(`job="usual"`, 10, 0)
	then.served(`job="retrying"`, 10, 0)
	then.served(`job="failing"`, 10, 0)
	then.requests("http_server_request_duration_seconds", `job="slower",http_response_status_code="200"`, 10, 0.25)
	now.served(`job="failing"`, 9, 1)
	for _, job := range []string{"usual", "retrying", "slower", "new"} {
		now.served(`job="`+job+`"`, 10, 0)
	}
	for _, h := range []history{then, now} {
		h.gauge("retry_errors", `job="retrying"`, 3)
	}
	source := newSource(t, Config{URL: h.serve(t), Queries: Queries{Metrics: map[string]string{"retry_errors": "retry_errors"}}})

	for _, c := range []struct {
		service, alert string
		verdict        brief.Verdict
		says           string
	}{
		{"usual", "HighLatency", brief.NotAnOutage, "as it did before the alert and the day before"},
		{"usual", "HighErrorRate", brief.NotAnOutage, "as it did before the alert and the day before"},
		{"retrying", "HighLatency", brief.NotAnOutage, "as it did before the alert and the day before"},
		{"slower", "HighLatency", brief.Inconclusive, "worse than the day before"},
		{"failing", "HighErrorRate", brief.Inconclusive, "worse than the day before"},
		{"new", "HighLatency", brief.Inconclusive, "either a fault is older than that"},
	} {
		result := investigate.New(source, diagnose.DefaultConfig()).Run(t.Context(), investigate.Request{Now: h.at(day + hour), Alerts: []alert.Alert{
			{Name: c.alert, Service: c.service, Status: alert.Firing, StartsAt: h.at(day + hour - 60)},
		}})
		require.Equal(t, c.verdict, result.Brief.Verdict, result.Brief.Summary)
		require.Contains(t, result.Brief.Summary, c.says)
	}
}
