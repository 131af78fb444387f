//go:build real

package diagnose_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/eval/cases"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
	"github.com/agent99/agent99/test/programs"
)

// respelt gives the metrics the short names that other teams use, which hold no unit.
var respelt = strings.NewReplacer(
	"CpuUsage(m)", "cpu", "MemoryUsage(Mi)", "mem", "PodServerLatencyP", "latency-", "(s)", "", "PodWorkload(Ops)", "workload",
	"p50latency", "latency-50", "p90latency", "latency-90", "rps", "load", "cpu_cfs", "container_cpu_cfs_throttled_seconds", "tcp_retans", "tcp_retransmits",
	"latency.", "http_request_duration_", "requests.Sum", "workload",
)

func withSeries(d *telemetry.Data, change func(*telemetry.Series)) *telemetry.Data {
	out := *d
	out.Series = slices.Clone(d.Series)
	for i := range out.Series {
		change(&out.Series[i])
	}
	return &out
}

// finer repeats each point at a fifth of the step, as a range query finer than the scrapes does.
func finer(s *telemetry.Series) {
	times, values := s.Times, s.Values
	s.Times, s.Values = nil, nil
	for i, at := range times {
		gap := times[min(i+1, len(times)-1)] - at
		for part := range min(5, gap+1) {
			s.Times, s.Values = append(s.Times, at+part*min(gap, 300_000)/5), append(s.Values, values[i])
		}
	}
}

// TestRealAblations scores the cases with less, or otherwise written, telemetry. -v prints the table.
func TestRealAblations(t *testing.T) {
	all, err := cases.List(filepath.Join(programs.Shared(t), "rca-cases"))
	require.NoError(t, err)
	groups := map[string][]cases.Answer{}
	alarms := 0
	for _, c := range all {
		s, err := snapshot.Read(c.Dir)
		require.NoError(t, err)
		score := func(name string, d *telemetry.Data, alerts []alert.Alert) {
			groups[name] = append(groups[name], answer(diagnose.Diagnose(diagnose.Config{}, d, alerts), c.Service))
		}
		d := s.Data
		score("as it is", d, s.Alerts)
		groups[c.Set] = append(groups[c.Set], groups["as it is"][len(groups["as it is"])-1])
		score("alert a minute late", d, cases.Delayed(s, time.Minute).Alerts)
		score("alert with no service", d, []alert.Alert{{StartsAt: s.Alerts[0].StartsAt}})
		score("metrics and edges", &telemetry.Data{Range: d.Range, Series: d.Series, Edges: d.Edges}, s.Alerts)
		score("metrics alone", &telemetry.Data{Range: d.Range, Series: d.Series}, s.Alerts)
		score("metrics renamed", withSeries(d, func(s *telemetry.Series) { s.Metric = respelt.Replace(s.Metric) }), s.Alerts)
		score("finer step", withSeries(d, finer), s.Alerts)
		if q := cases.Quiet(s); q != nil && diagnose.Diagnose(diagnose.Config{}, q.Data, q.Alerts).Verdict == brief.Likely {
			alarms++
		}
	}
	logScores(t, groups)
	t.Logf("%d fault-free stretches get likely", alarms)
	for name, least := range map[string]float64{"alert with no service": 0.75, "metrics renamed": 0.8, "finer step": 0.75, "metrics alone": 0.5} {
		require.GreaterOrEqual(t, cases.ScoreOf(groups[name]).AC1, least, name)
	}
}
