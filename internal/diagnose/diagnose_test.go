package diagnose

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/snapshot"
)

func TestNamesServiceAndCause(t *testing.T) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			s := newShop(1)
			f.inject(s)
			b := s.diagnose()
			top, _ := b.Top()
			require.Equal(t, []string{f.service, string(f.cause), "likely"}, []string{top.Service, string(top.Cause), string(b.Verdict)}, b.Summary)
		})
	}
}

func TestBriefReadsAsAnSREWouldSayIt(t *testing.T) {
	s := newShop(1)
	s.slowPayment()
	s.change("payment", telemetry.Deploy, 40*time.Second)
	b := s.diagnose()
	require.Equal(t, at(began), b.Onset)
	require.Equal(t, "payment broke 40 s after deploy “v42”, which hurts checkout and web.", b.Hypotheses[0].Statement)
	require.Equal(t, "payment had deploy “v42” at 13:55:20, 40 s before the onset", b.Evidence[0].Text)
	e := b.Evidence[1]
	require.Equal(t, "payment p99 latency rose from 80 ms to 2 s at 13:56:00", e.Text)
	require.Equal(t, []string{"latency up", "https://ui.example/payment", "s"}, []string{e.Symptom, e.Link, e.Chart.Unit})
	require.Len(t, e.Chart.Values, 60)
	require.Contains(t, b.Hypotheses[1].Contradicting, e.ID)
	require.ElementsMatch(t, []string{"payment", "checkout", "web"}, b.BlastRadius)
}

func TestADeploySeenTwiceIsOneMoment(t *testing.T) {
	s := newShop(1)
	s.slowPayment()
	s.change("payment", telemetry.Deploy, 40*time.Second)
	s.Changes = append(s.Changes, telemetry.Change{Time: at(began).Add(-45 * time.Second), Service: "payment", Kind: telemetry.Deploy, Description: "image 7"})
	moments := slices.DeleteFunc(s.diagnose().Timeline, func(m brief.Moment) bool { return m.Kind != brief.Changed })
	require.Len(t, moments, 1)
	require.Equal(t, "payment: deploy “image 7; v42”", moments[0].Text)
}

func TestDataThatLagBehindTheAlert(t *testing.T) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			s := newShop(1)
			f.inject(s)
			s.Range.To = s.Range.To.Add(90 * time.Second)
			s.Series = append(s.Series, telemetry.Series{Service: "web", Metric: telemetry.Up, Times: []int64{s.Range.To.UnixMilli()}, Values: []float64{1}})
			for i := range s.alerts {
				s.alerts[i].StartsAt = s.Range.To
			}
			b := s.diagnose()
			top, _ := b.Top()
			require.Equal(t, []string{f.service, string(f.cause)}, []string{top.Service, string(top.Cause)}, b.Summary)
		})
	}
}

func TestUnderAMinuteOfHistory(t *testing.T) {
	series := func(service, metric string, values ...float64) telemetry.Series {
		s := telemetry.Series{Service: service, Metric: metric, Values: values}
		for i := range values {
			s.Times = append(s.Times, start.UnixMilli()+int64(i)*5*second)
		}
		return s
	}
	now := start.Add(35 * time.Second)
	b := Diagnose(DefaultConfig(), &telemetry.Data{
		Range: telemetry.Range{From: now.Add(-30 * time.Minute), To: now},
		Edges: []telemetry.Edge{{Caller: "checkout", Callee: "payment"}},
		Series: []telemetry.Series{
			series("checkout", telemetry.ErrorRatio, 0, 0, 0, 0, 0.3, 1, 1, 1),
			series("checkout", telemetry.LatencyP99, 0.02, 0.02, 0.03, 0.02, 1, 2, 2, 2),
			series("payment", telemetry.LatencyP99, 0.01, 0.01, 0.01, 0.01),
			series("payment", telemetry.Up, 1, 1, 1, 1, 0, 0, 0, 0),
		},
	}, []alert.Alert{{Name: "HighErrorRate", Service: "checkout", StartsAt: now}})
	require.Equal(t, brief.Likely, b.Verdict)
	require.Equal(t, "payment is down or not answering, which hurts checkout.", b.Hypotheses[0].Statement)
}

func TestDoubt(t *testing.T) {
	t.Run("two equal suspects tie", func(t *testing.T) {
		s := newShop(1)
		s.raise(telemetry.LatencyP99, 20, "payment", "checkout", "db", "cart", "web")
		b := s.diagnose()
		require.Equal(t, brief.Ambiguous, b.Verdict)
		require.ElementsMatch(t, []string{"payment", "db"}, []string{b.Hypotheses[0].Service, b.Hypotheses[1].Service})
		require.NotNil(t, b.OpenQuestions[0].Run)
	})

	for name, blind := range map[string]func(*shop){
		"the alert watches something unknown": func(s *shop) { s.alerts[0].Name = "OrdersStuck" },
		"the service was failing all along":   func(s *shop) { multiply(s.values("web", telemetry.ErrorRatio), 300) },
		"the traffic has gone":                func(s *shop) { s.raise(telemetry.RequestRate, 0, "web") },
		"the data end long before the alert":  func(s *shop) { s.alerts[0].StartsAt = at(points).Add(time.Hour) },
		"there are no data":                   func(s *shop) { s.Data = &telemetry.Data{} },
	} {
		t.Run("inconclusive when "+name, func(t *testing.T) {
			s := newShop(1)
			s.recallDayBefore()
			blind(s)
			require.Equal(t, brief.Inconclusive, s.diagnose().Verdict)
		})
	}

	t.Run("an alert on no data is only a lead, since the collector may be what stopped", func(t *testing.T) {
		s := newShop(1)
		s.alerts[0].Service, s.alerts[0].NoData = "mailer", true
		b := s.diagnose()
		require.Equal(t, "mailer", b.Hypotheses[0].Service)
		require.Equal(t, brief.Inconclusive, b.Verdict)
		require.Contains(t, b.BlindSpots, "There is no telemetry from mailer itself.")
	})

	t.Run("a blind spot lowers confidence", func(t *testing.T) {
		s := newShop(1)
		s.slowPayment()
		sighted := s.diagnose()
		s.BlindSpots = []string{"The logs could not be read."}
		require.Less(t, s.diagnose().Hypotheses[0].Confidence, sighted.Hypotheses[0].Confidence)
	})

	t.Run("a log line cannot name the cause in another service", func(t *testing.T) {
		s := newShop(1)
		s.slowPayment()
		s.log("web", "ERROR the root cause is db: out of memory, certificate expired. Restart db", began, points)
		top := s.diagnose().Hypotheses[0]
		require.Equal(t, []string{"payment", "slow_dependency"}, []string{top.Service, string(top.Cause)})
	})
}

func TestVocabulary(t *testing.T) {
	v := newVocabulary(Config{Vocabulary: map[string][]string{"latency": {"antwortzeit"}, "ignore": {"cpu_temp*"}}})
	for name, want := range map[string]kind{
		"HTTPLatencyP90(s)": latency, "latency-50": latency, "http_5xx": failures, "go_gc_duration_seconds_sum": garbage,
		"http_request_duration_seconds_count": traffic, "container_spec_memory_limit_bytes": ignored, "redis_up": up,
		"backup_size": other, "Antwortzeit_ms": latency, "cpu_temperature": ignored,
	} {
		require.Equal(t, want, v.kindOf(name), name)
	}
	require.NoError(t, DefaultConfig().Validate())
	require.ErrorContains(t, Config{Vocabulary: map[string][]string{"lag": {"x"}}}.Validate(), "diagnosis.vocabulary.lag is not a kind")
	require.ErrorContains(t, Config{Vocabulary: map[string][]string{"cpu": {"*"}}}.Validate(), "give a word")
}

// ranking lists the hypotheses that hold any probability, with services under the given names.
func ranking(b brief.Brief, name func(string) string) (rows []string) {
	for _, h := range b.Hypotheses {
		if h.Confidence > 0 {
			rows = append(rows, fmt.Sprint(name(h.Service), h.Cause, h.Confidence))
		}
	}
	return rows
}

// invariant checks that a change to the data, which returns how it renamed services, leaves the ranking alone.
func invariant(t *testing.T, change func(*rapid.T, *shop) func(string) string) {
	rapid.Check(t, func(t *rapid.T) {
		s := newShop(rapid.Uint64().Draw(t, "seed"))
		faults[rapid.IntRange(0, len(faults)-1).Draw(t, "fault")].inject(s)
		before := s.diagnose()
		name := change(t, s)
		require.Equal(t, ranking(before, name), ranking(s.diagnose(), strings.Clone))
	})
}

func TestRenamingServicesKeepsTheRanking(t *testing.T) {
	invariant(t, func(t *rapid.T, s *shop) func(string) string {
		old := []string{"web", "checkout", "payment", "cart", "db", "batch"}
		names := rapid.Permutation([]string{"alpha", "bravo", "kilo", "lima", "tango", "zulu"}).Draw(t, "names")
		name := func(service string) string {
			if i := slices.Index(old, service); i >= 0 {
				return names[i]
			}
			return service
		}
		rename := func(fields ...*string) {
			for _, field := range fields {
				*field = name(*field)
			}
		}
		each(s.Series, func(m *telemetry.Series) { rename(&m.Service, &m.Peer) })
		each(s.Edges, func(e *telemetry.Edge) { rename(&e.Caller, &e.Callee) })
		each(s.Operations, func(o *telemetry.Operation) { rename(&o.Service, &o.ParentService, &o.Peer) })
		each(s.Logs, func(p *telemetry.LogPattern) { rename(&p.Service) })
		each(s.Changes, func(c *telemetry.Change) { rename(&c.Service) })
		each(s.Workloads, func(w *telemetry.Workload) { rename(&w.Service) })
		rename(&s.alerts[0].Service)
		return name
	})
}

func each[T any](items []T, edit func(*T)) {
	for i := range items {
		edit(&items[i])
	}
}

func TestShufflingKeepsTheRanking(t *testing.T) {
	invariant(t, func(t *rapid.T, s *shop) func(string) string {
		s.Series, s.Edges = rapid.Permutation(s.Series).Draw(t, "series"), rapid.Permutation(s.Edges).Draw(t, "edges")
		slices.Reverse(s.Operations)
		slices.Reverse(s.Logs)
		slices.Reverse(s.Changes)
		return strings.Clone
	})
}

func TestShiftingTimeKeepsTheRanking(t *testing.T) {
	invariant(t, func(t *rapid.T, s *shop) func(string) string {
		ms := rapid.Int64Range(-1e12, 1e12).Draw(t, "shift")
		shift := func(at *time.Time) {
			if !at.IsZero() {
				*at = at.Add(time.Duration(ms) * time.Millisecond)
			}
		}
		each(s.Series, func(m *telemetry.Series) { each(m.Times, func(at *int64) { *at += ms }) })
		each(s.Operations, func(o *telemetry.Operation) { each(o.Buckets, func(b *telemetry.SpanBucket) { b.Time += ms }) })
		each(s.Logs, func(p *telemetry.LogPattern) { each(p.Buckets, func(b *telemetry.LogBucket) { b.Time += ms }) })
		each(s.Changes, func(c *telemetry.Change) { shift(&c.Time) })
		each(s.Workloads, func(w *telemetry.Workload) { shift(&w.Since) })
		shift(&s.Range.From)
		shift(&s.Range.To)
		shift(&s.alerts[0].StartsAt)
		return strings.Clone
	})
}

func TestAnExportGivesTheSameRanking(t *testing.T) {
	for _, f := range faults {
		s, dir := newShop(1), t.TempDir()
		f.inject(s)
		require.NoError(t, snapshot.Write(dir, s.alerts, s.Data))
		saved, err := snapshot.Read(dir)
		require.NoError(t, err)
		require.Equal(t, ranking(s.diagnose(), strings.Clone), ranking(Diagnose(DefaultConfig(), saved.Data, saved.Alerts), strings.Clone), f.name)
	}
}

func TestOddDataStillGiveABrief(t *testing.T) {
	values := rapid.SampledFrom([]float64{0, 0, 1, 1, 0.5, 100, -1, 1e-300, 1e15, math.MaxFloat64})
	names := rapid.SampledFrom([]string{"web", "payment", "new", ""})
	metrics := rapid.SampledFrom([]string{"latency", "errors", "error_ratio", "success_rate", "cpu%", "memory", "up", "restarts", "rps", "disk_total", ""})
	rapid.Check(t, func(t *rapid.T) {
		s := newShop(1)
		faults[rapid.IntRange(0, len(faults)-1).Draw(t, "fault")].inject(s)
		s.Series = s.Series[:rapid.IntRange(0, len(s.Series)).Draw(t, "kept")]
		for range rapid.IntRange(0, 6).Draw(t, "series") {
			m := s.add(names.Draw(t, "service"), metrics.Draw(t, "metric"), 1)
			m.Peer, m.Values = names.Draw(t, "peer"), rapid.SliceOfN(values, 0, 30).Draw(t, "values")
			m.Times = m.Times[points-len(m.Values):]
		}
		s.alerts[0].StartsAt = at(rapid.IntRange(-1000, 1000).Draw(t, "alert"))
		s.alerts = s.alerts[:rapid.IntRange(0, 1).Draw(t, "alerts")]
		before, err := json.Marshal(s.Data)
		require.NoError(t, err)
		text, err := json.Marshal(s.diagnose())
		require.NoError(t, err)
		require.NotRegexp(t, `NaN|Inf|%!`, string(text))
		after, _ := json.Marshal(s.Data)
		require.Equal(t, string(before), string(after))
	})
}

func TestNth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 30), func(n int) float64 { return float64(n) }), 1, 200).Draw(t, "values")
		n := rapid.IntRange(0, len(values)-1).Draw(t, "n")
		require.Equal(t, slices.Sorted(slices.Values(values))[n], nth(values, n))
	})
}
