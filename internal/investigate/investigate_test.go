package investigate

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/diagnose"
	"github.com/agent99/agent99/internal/telemetry"
)

var now = time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)

// source shows a slow cart, and shows its CPU only to a check.
type source struct {
	telemetry.Source
	gatherErr, checkErr error
	gatherCalls, checks int
	asked               telemetry.Query
}

func stepUp(metric string, before, after float64) telemetry.Series {
	s := telemetry.Series{Service: "cart", Metric: metric}
	for i := -30; i <= 0; i++ {
		s.Times, s.Values = append(s.Times, now.Add(time.Duration(i)*time.Minute).UnixMilli()), append(s.Values, before)
		if i > -5 {
			s.Values[len(s.Values)-1] = after
		}
	}
	return s
}

func (s *source) Gather(_ context.Context, q telemetry.Query) (*telemetry.Data, error) {
	if s.asked = q; s.gatherErr != nil {
		return nil, s.gatherErr
	}
	return &telemetry.Data{Range: q.Range, Series: []telemetry.Series{stepUp(telemetry.LatencyP99, 0.1, 2)}, Calls: make([]telemetry.Call, s.gatherCalls)}, nil
}

func (s *source) Check(_ context.Context, _ telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	if c.Signal != telemetry.Metrics {
		return nil, telemetry.ErrUnsupported
	}
	if s.checks++; s.checkErr != nil {
		return nil, s.checkErr
	}
	return &telemetry.Data{Series: []telemetry.Series{stepUp("cpu", 0.1, 1)}}, nil
}

// plateau shows a cart whose p99 is 2 s throughout, and was usual on the day before.
type plateau struct {
	source
	usual     map[string]telemetry.Health
	healthErr error
	compared  telemetry.Range
}

func (p *plateau) Gather(_ context.Context, q telemetry.Query) (*telemetry.Data, error) {
	return &telemetry.Data{Range: q.Range, Calls: make([]telemetry.Call, p.gatherCalls), Series: []telemetry.Series{
		stepUp(telemetry.LatencyP99, 2, 2), stepUp(telemetry.ErrorRatio, 0, 0), stepUp(telemetry.RequestRate, 50, 50),
	}}, nil
}

func (p *plateau) Check(context.Context, telemetry.Environment, telemetry.Check) (*telemetry.Data, error) {
	return nil, nil
}

func (p *plateau) Health(_ context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	p.compared = q.Range
	return p.usual, p.healthErr
}

func TestASteadyMetricIsComparedWithTheDayBefore(t *testing.T) {
	p99 := func(seconds float64) map[string]telemetry.Health {
		return map[string]telemetry.Health{"cart": {Requests: 1000, P99: seconds}}
	}
	for name, c := range map[string]struct {
		source plateau
		want   string
	}{
		"as slow":      {plateau{usual: p99(2)}, "Not an outage"},
		"faster":       {plateau{usual: p99(0.1)}, "Inconclusive: cart is worse than the day before"},
		"not measured": {plateau{usual: p99(0)}, "Inconclusive: cart has not changed since 13:30:00"},
		"absent":       {plateau{}, "Inconclusive: cart has not changed"},
		"unreadable":   {plateau{healthErr: errors.New("timeout")}, "Inconclusive: cart has not changed"},
	} {
		t.Run(name, func(t *testing.T) {
			c.source.gatherCalls = telemetry.CallBudget - baselineCalls - 1
			r := run(t, &c.source, nil)
			require.Contains(t, r.Brief.Summary, c.want)
			require.Equal(t, now.AddDate(0, 0, -1), c.source.compared.To)
			require.Equal(t, now.Add(-Lookback-time.Minute), r.Data.Range.From)
			require.Len(t, r.Data.Calls, telemetry.CallBudget-1, "one is left for the source to learn what ran then")
		})
	}
}

func run(t *testing.T, s telemetry.Source, extra *telemetry.Data) Result {
	alerts := []alert.Alert{{Name: "Slow", Service: "cart", StartsAt: now.Add(-time.Minute)}}
	return New(s, diagnose.DefaultConfig()).Run(t.Context(), Request{Alerts: alerts, Now: now, Extra: extra})
}

func TestRun(t *testing.T) {
	t.Run("a check of the lead names the cause", func(t *testing.T) {
		s := &source{gatherCalls: telemetry.GatherBudget}
		r := run(t, s, nil)
		require.Equal(t, brief.CPU, r.Brief.Hypotheses[0].Cause)
		require.Len(t, r.Data.Calls, telemetry.GatherBudget+1)
		require.Equal(t, telemetry.Query{Services: []string{"cart"}, Range: telemetry.Range{From: now.Add(-Lookback - time.Minute), To: now}}, s.asked)
	})

	t.Run("an alert on Agent 99 is not blamed on what it watches", func(t *testing.T) {
		alerts := []alert.Alert{{Name: "agent99-outbox-depth", Service: telemetry.OwnService, StartsAt: now}}
		r := New(&source{}, diagnose.DefaultConfig()).Run(t.Context(), Request{Alerts: alerts, Now: now})
		require.Empty(t, r.Brief.Hypotheses)
	})

	t.Run("makes no call past the budget", func(t *testing.T) {
		s := &source{gatherCalls: telemetry.CallBudget}
		require.Equal(t, brief.SlowDependency, run(t, s, nil).Brief.Hypotheses[0].Cause)
		require.Zero(t, s.checks)
	})

	t.Run("a failed check is a blind spot", func(t *testing.T) {
		r := run(t, &source{checkErr: errors.New("timeout")}, nil)
		require.Contains(t, r.Brief.BlindSpots, "The metrics of cart could not be checked: timeout.")
		require.True(t, r.Data.Calls[0].Failed)
	})

	t.Run("a source that is down is not a healthy system", func(t *testing.T) {
		r := run(t, &source{gatherErr: errors.New("refused password=swordfish")}, nil)
		require.Equal(t, brief.Inconclusive, r.Brief.Verdict)
		require.Contains(t, r.Brief.Summary, "could not be read: refused")
		require.NotContains(t, r.Brief.Summary+r.Data.Calls[0].Result, "swordfish")
	})

	t.Run("with no source, what else is known still counts", func(t *testing.T) {
		r := run(t, nil, &telemetry.Data{Workloads: []telemetry.Workload{{Service: "cart", Condition: telemetry.Paused}}})
		require.Equal(t, brief.Crash, r.Brief.Hypotheses[0].Cause)
		require.Contains(t, r.Brief.BlindSpots[0], "No telemetry source")
	})
}
