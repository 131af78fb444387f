package verify

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/telemetry"
)

var (
	onset = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	fixed = onset.Add(5 * time.Minute)
)

// level is a service's requests a second, the share that fail, and p99.
type level struct{ rate, errors, p99 float64 }

var healthy, failingHard = level{10, 0.05, 0.1}, level{10, 0.6, 0.1}

type gauge struct {
	before, during level
	after          func(since time.Duration) level
	err            error
}

func (g gauge) Health(_ context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	l := g.before
	if !q.Range.From.Before(fixed) {
		l = g.after(q.Range.From.Sub(fixed))
	} else if q.Range.To.After(onset) {
		l = g.during
	}
	n := l.rate * q.Range.To.Sub(q.Range.From).Seconds()
	return map[string]telemetry.Health{"cart": {Requests: n, Errors: n * l.errors, P99: l.p99}}, g.err
}

func steady(l level) func(time.Duration) level { return func(time.Duration) level { return l } }

func run(g Gauge, alertName string) (Progress, Result) {
	v := Verifier{Config: DefaultConfig(), Gauge: g}
	subject := Subject{Services: []string{"cart"}, Firing: []alert.Alert{{Name: alertName, Service: "cart"}}}
	p, result := v.Start(onset, fixed, fixed), Pending
	for result == Pending {
		subject.Now = p.Next
		p, result, _ = v.Check(context.Background(), p, subject)
	}
	return p, result
}

func TestVerdicts(t *testing.T) {
	flapping := func(since time.Duration) level {
		if int(since.Seconds())%80 < 50 {
			return healthy
		}
		return failingHard
	}
	for name, c := range map[string]struct {
		gauge Gauge
		alert string
		want  Result
	}{
		"back at a background error rate": {gauge{healthy, failingHard, steady(healthy), nil}, "HighErrorRate", Recovered},
		"back from silence":               {gauge{healthy, level{}, steady(healthy), nil}, "ServiceDown", Recovered},
		"still failing":                   {gauge{healthy, failingHard, steady(failingHard), nil}, "HighErrorRate", NotRecovered},
		"still a little slow":             {gauge{healthy, level{10, 0.05, 0.19}, steady(level{10, 0.05, 0.19}), nil}, "p99-latency", NotRecovered},
		"never three in a row":            {gauge{healthy, failingHard, flapping, nil}, "HighErrorRate", NotRecovered},
		"no traffic":                      {gauge{healthy, failingHard, steady(level{}), nil}, "HighErrorRate", CannotTell},
		"latency is no longer read":       {gauge{healthy, level{10, 0.05, 2}, steady(level{10, 0.05, 0}), nil}, "p99-latency", CannotTell},
		"a trickle of traffic":            {gauge{healthy, failingHard, steady(level{1, 0, 0.1}), nil}, "HighErrorRate", CannotTell},
		"no baseline":                     {gauge{level{}, failingHard, steady(healthy), nil}, "HighErrorRate", CannotTell},
		"a source that fails":             {gauge{healthy, failingHard, steady(healthy), errors.New("down")}, "HighErrorRate", CannotTell},
		"an outage in the baseline":       {gauge{level{10, 0.5, 0.1}, level{10, 1, 0.1}, steady(level{10, 0.45, 0.1}), nil}, "HighErrorRate", CannotTell},
		"one instance that is down":       {gauge{healthy, failingHard, steady(healthy), nil}, "InstanceDown", CannotTell},
		"no source":                       {nil, "HighErrorRate", CannotTell},
		"a full disk that still alerts":   {gauge{healthy, failingHard, steady(healthy), nil}, "DiskWriteErrors", CannotTell},
		"a fault that never showed":       {gauge{healthy, healthy, steady(healthy), nil}, "HighErrorRate", CannotTell},
	} {
		t.Run(name, func(t *testing.T) {
			p, got := run(c.gauge, c.alert)
			require.Equal(t, c.want, got, p.Windows[len(p.Windows)-1].Text)
			require.False(t, p.Windows[len(p.Windows)-1].To.After(fixed.Add(10*time.Minute)))
		})
	}
}

func TestASlowStartCostsLessThanAWindow(t *testing.T) {
	p, _ := run(gauge{healthy, failingHard, func(since time.Duration) level {
		if since < 5*time.Second {
			return failingHard
		}
		return healthy
	}, nil}, "HighErrorRate")
	require.WithinDuration(t, fixed.Add(100*time.Second), p.Windows[len(p.Windows)-1].To, time.Millisecond)
}

func TestAFixThatChangesNothingIsNeverVerified(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func() level {
			return level{rapid.Float64Range(0, 200).Draw(t, "rate"), rapid.Float64Range(0, 1).Draw(t, "errors"), rapid.Float64Range(0, 5).Draw(t, "p99")}
		}
		before, during := draw(), draw()
		_, result := run(gauge{before, during, steady(during), nil}, "HighErrorRate")
		require.NotEqual(t, Recovered, result)
	})
}

func TestNamesAreReadAsWords(t *testing.T) {
	for name, want := range map[string]bool{
		"HighErrorRate": true, "p99-latency": true, "HTTPErrors": true, "High5xxRate": true, "LoginErrorRateHigh": true, "checkout slo burn": true,
		"MemoryAvailableLow": false, "ConnectionSlotsExhausted": false, "KafkaConsumerFailing": false, "error-logs": false,
	} {
		require.Equal(t, want, AboutRequests(alert.Alert{Name: name}), name)
	}
}

func TestALateReaderRetriesAndThenLooksAtThePresent(t *testing.T) {
	relapse := gauge{healthy, failingHard, func(since time.Duration) level {
		if since > time.Hour {
			return failingHard
		}
		return healthy
	}, errors.New("still booting")}
	v, subject := Verifier{Config: DefaultConfig(), Gauge: &relapse}, Subject{Services: []string{"cart"}, Now: fixed.Add(2 * time.Hour)}
	p := v.Start(onset, fixed, fixed)
	_, result, err := v.Check(t.Context(), p, subject)
	require.ErrorContains(t, err, "still booting")

	for relapse.err = nil; result == Pending; {
		p, result, _ = v.Check(t.Context(), p, subject)
	}
	require.Equal(t, NotRecovered, result)
}

func TestAServiceThatJoinsStartsTheCountAgain(t *testing.T) {
	v := Verifier{Config: DefaultConfig(), Gauge: gauge{healthy, failingHard, steady(healthy), nil}}
	p := v.Start(onset, fixed, fixed)
	for _, services := range [][]string{{"cart"}, {"cart"}, {"cart", "ads"}} {
		p, _, _ = v.Check(t.Context(), p, Subject{Services: services})
	}
	require.Equal(t, 1, p.Streak)
}
