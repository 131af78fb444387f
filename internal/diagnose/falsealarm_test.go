package diagnose

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

// recallDayBefore repeats the first point of each series a day earlier.
func (s *shop) recallDayBefore() {
	each(s.Series, func(m *telemetry.Series) {
		m.Times, m.Values = slices.Insert(m.Times, 0, start.AddDate(0, 0, -1).UnixMilli()), slices.Insert(m.Values, 0, m.Values[0])
	})
}

func TestAnAlertOnAMetricAsOnTheDayBeforeIsNoOutage(t *testing.T) {
	for _, name := range []string{"HighLatency", "HighErrorRate"} {
		s, dir := newShop(1), t.TempDir()
		s.alerts[0].Name = name
		s.recallDayBefore()
		b := s.diagnose()
		require.Equal(t, brief.NotAnOutage, b.Verdict, name)
		require.Contains(t, b.Evidence[0].Text, "the day before")

		require.NoError(t, snapshot.Write(dir, s.alerts, s.Data))
		saved, err := snapshot.Read(dir)
		require.NoError(t, err)
		require.Equal(t, b.Summary, Diagnose(DefaultConfig(), saved.Data, saved.Alerts).Summary)
	}
}

func TestAFaultOlderThanTheDataIsNoFalseAlarm(t *testing.T) {
	for name, c := range map[string]struct {
		alert, metric string
		factor        float64
		evidence      string
	}{
		"latency":                      {"HighLatency", telemetry.LatencyP99, 25, "web p99 latency stayed at about 2 s, and was"},
		"a few errors":                 {"HighErrorRate", telemetry.ErrorRatio, 2, "web error rate stayed at about 0.2%, and was"},
		"errors under a latency alert": {"HighLatency", telemetry.ErrorRatio, 15, "web error rate stayed at about 1.5%, and was"},
		"CPU":                          {"HighCPU", "cpu", 5, "web cpu stayed at about 1, and was"},
	} {
		t.Run(name+", with no baseline", func(t *testing.T) {
			s := newShop(1)
			s.alerts[0].Name = c.alert
			multiply(s.values("web", c.metric), c.factor)
			b := s.diagnose()
			require.Equal(t, "Inconclusive: web has not changed since 13:30:00, so either a fault is older than that or the alert's threshold is too low.", b.Summary)
			require.Equal(t, brief.Unknown, b.Hypotheses[0].Cause)
			require.True(t, LacksBaseline(b))
		})
		t.Run(name+", beside the day before", func(t *testing.T) {
			s := newShop(1)
			s.alerts[0].Name = c.alert
			s.recallDayBefore()
			multiply(s.values("web", c.metric)[1:], c.factor)
			b := s.diagnose()
			require.Contains(t, b.Summary, "Inconclusive: web is worse than the day before")
			require.Contains(t, b.Evidence[0].Text, c.evidence)
			require.False(t, LacksBaseline(b))
		})
	}

	t.Run("a share of successes is read the other way up", func(t *testing.T) {
		s := newShop(1)
		s.Series = slices.DeleteFunc(s.Series, func(m telemetry.Series) bool { return m.Metric == telemetry.ErrorRatio })
		each(s.add("web", "availability_percent", 1).Values, func(v *float64) { *v = 99 })
		s.alerts[0].Name = "LowAvailability"
		s.recallDayBefore()
		require.Equal(t, brief.NotAnOutage, s.diagnose().Verdict)
		s.values("web", "availability_percent")[0] = 100
		require.Equal(t, "web availability_percent stayed at about 99%, and was 100% the day before", s.diagnose().Evidence[0].Text)
	})

	t.Run("errors that were not read for the day before were not zero then", func(t *testing.T) {
		s := newShop(1)
		s.recallDayBefore()
		s.add("web", "retry_errors", 3)
		b := s.diagnose()
		require.Equal(t, brief.NotAnOutage, b.Verdict, b.Summary)
	})

	t.Run("a day that was far worse is no baseline", func(t *testing.T) {
		s := newShop(1)
		s.recallDayBefore()
		s.values("web", telemetry.LatencyP99)[0] *= 5
		require.Equal(t, brief.Inconclusive, s.diagnose().Verdict)
	})
}
