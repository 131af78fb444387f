package diagnose

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/telemetry"
)

// The shop has half an hour of telemetry. Its faults begin at point began, three minutes before the alert.
const points, began, pace = 120, 104, 15 * time.Second

var start = time.Date(2026, 3, 1, 13, 30, 0, 0, time.UTC)

func at(point int) time.Time { return start.Add(time.Duration(point) * pace) }

// shop is web → checkout → payment, and web → cart → db, healthy until a test breaks it.
type shop struct {
	*telemetry.Data
	alerts []alert.Alert
	random *rand.Rand
}

func newShop(seed uint64) *shop {
	s := &shop{
		Data: &telemetry.Data{
			Range: telemetry.Range{From: start, To: at(points)},
			Edges: []telemetry.Edge{{Caller: "web", Callee: "checkout"}, {Caller: "checkout", Callee: "payment"}, {Caller: "web", Callee: "cart"}, {Caller: "cart", Callee: "db"}},
		},
		alerts: []alert.Alert{{Name: "HighLatency", Service: "web", StartsAt: at(began + 12)}},
		random: rand.New(rand.NewPCG(seed, 0)),
	}
	for _, service := range []string{"web", "checkout", "payment", "cart", "db"} {
		s.add(service, telemetry.RequestRate, 50)
		s.add(service, telemetry.ErrorRatio, 0.001)
		s.add(service, telemetry.LatencyP99, 0.08)
		s.add(service, "cpu", 0.2)
		s.add(service, "memory_bytes", 4e8)
	}
	return s
}

func (s *shop) add(service, metric string, level float64) *telemetry.Series {
	series := telemetry.Series{Service: service, Metric: metric, Origin: telemetry.Origin{Query: metric + " of " + service, Link: "https://ui.example/" + service}}
	for i := range points {
		series.Times, series.Values = append(series.Times, at(i).UnixMilli()), append(series.Values, level*(1+0.02*s.random.NormFloat64()))
	}
	s.Series = append(s.Series, series)
	return &s.Series[len(s.Series)-1]
}

func (s *shop) values(service, metric string) []float64 {
	return s.Series[slices.IndexFunc(s.Series, func(m telemetry.Series) bool { return m.Service == service && m.Metric == metric })].Values
}

func multiply(values []float64, factor float64) {
	for i := range values {
		values[i] *= factor
	}
}

func (s *shop) raise(metric string, factor float64, services ...string) {
	for _, service := range services {
		multiply(s.values(service, metric)[began:], factor)
	}
}

func (s *shop) slowPayment() { s.raise(telemetry.LatencyP99, 24, "payment", "checkout", "web") }

func (s *shop) failCallers() { s.raise(telemetry.ErrorRatio, 400, "checkout", "web") }

func (s *shop) change(service string, kind telemetry.ChangeKind, before time.Duration) {
	s.Changes = append(s.Changes, telemetry.Change{Time: at(began).Add(-before), Service: service, Kind: kind, Description: "v42"})
}

// log writes a line a few times a point, from one point up to another.
func (s *shop) log(service, line string, from, to int) {
	totals := telemetry.NewLogTotals(pace)
	for i := from; i < to; i++ {
		totals.Add(at(i), service, line, false, 5+i%4)
	}
	s.Logs = append(s.Logs, totals.Patterns()...)
}

// trace records checkout's requests, each of which calls payment. fault edits the three spans: the
// request, the call and payment's answer.
func (s *shop) trace(fault func(spans []telemetry.Span) []telemetry.Span) {
	totals := telemetry.NewSpanTotals(pace)
	for i := range points * 5 {
		spans := []telemetry.Span{
			{ID: "1", Service: "checkout", Name: "order", Duration: 30 * time.Millisecond},
			{ID: "2", ParentID: "1", Service: "checkout", Name: "call", Duration: 20 * time.Millisecond},
			{ID: "3", ParentID: "2", Service: "payment", Name: "charge", Duration: 18 * time.Millisecond},
		}
		if i/5 >= began {
			spans = fault(spans)
		}
		for _, span := range spans {
			span.TraceID, span.Start = fmt.Sprint(i), at(i/5)
			totals.Add(span)
		}
	}
	s.Operations = totals.Operations()
}

func (s *shop) diagnose() brief.Brief { return Diagnose(DefaultConfig(), s.Data, s.alerts) }

// fault is a way to break the shop, with what the brief should say of it.
type fault struct {
	name, service string
	cause         brief.Cause
	inject        func(*shop)
}

var faults = []fault{
	{"the deepest slow service", "payment", brief.SlowDependency, (*shop).slowPayment},
	{"CPU", "payment", brief.CPU, func(s *shop) { s.slowPayment(); s.raise("cpu", 5, "payment") }},
	{"CPU, with no graph and a caller that is slower", "payment", brief.CPU, func(s *shop) {
		s.Edges = nil
		s.raise(telemetry.LatencyP99, 4, "payment", "web")
		s.raise(telemetry.LatencyP99, 8, "checkout")
		s.raise("cpu", 20, "payment")
	}},
	{"CPU saved as a raw counter", "payment", brief.CPU, func(s *shop) {
		s.slowPayment()
		values := s.add("payment", "process_cpu_seconds_total", 3).Values
		multiply(values[began:], 5)
		for i := 1; i < points; i++ {
			values[i] += values[i-1]
		}
	}},
	{"a leak", "payment", brief.Memory, func(s *shop) {
		s.slowPayment()
		for i, values := 0, s.values("payment", "memory_bytes"); i < points; i++ {
			values[i] += 6e6 * float64(i)
		}
	}},
	{"disk writes that had no series before", "payment", brief.Disk, func(s *shop) {
		s.slowPayment()
		m := s.add("payment", "diskio", 1e8)
		m.Times, m.Values = m.Times[began:], m.Values[began:]
	}},
	{"a pool", "payment", brief.ExhaustedPool, func(s *shop) { s.slowPayment(); multiply(s.add("payment", "db_pool_used", 4).Values[began:], 5) }},
	{"a deploy", "payment", brief.BadDeploy, func(s *shop) {
		s.slowPayment()
		s.change("payment", telemetry.Deploy, 40*time.Second)
		s.change("cart", telemetry.Deploy, 10*time.Second)
	}},
	{"a deploy that came after the onset", "payment", brief.SlowDependency, func(s *shop) { s.slowPayment(); s.change("payment", telemetry.Deploy, -2*time.Minute) }},
	{"a config change", "payment", brief.ConfigChange, func(s *shop) { s.slowPayment(); s.change("payment", telemetry.ConfigChange, time.Minute) }},
	{"load", "payment", brief.Load, func(s *shop) {
		s.slowPayment()
		s.raise(telemetry.RequestRate, 3, "web", "checkout", "payment", "cart", "db")
		s.raise("cpu", 3, "web", "checkout", "payment", "cart", "db")
	}},
	{"a silent service", "payment", brief.Crash, func(s *shop) {
		s.failCallers()
		for i, m := range s.Series {
			if m.Service == "payment" {
				s.Series[i].Times, s.Series[i].Values = m.Times[:began], m.Values[:began]
			}
		}
	}},
	{"killed for memory", "payment", brief.Memory, func(s *shop) {
		s.failCallers()
		s.Workloads = []telemetry.Workload{{Service: "payment", Condition: telemetry.OOMKilled, Since: at(began)}, {Service: "job", Condition: telemetry.Exited, Since: start.Add(-time.Hour)}}
	}},
	{"down since before the data begin", "mailer", brief.Crash, func(s *shop) {
		s.alerts[0].Service = "mailer"
		s.add("mailer", telemetry.Up, 0)
	}},
	{"a provider that only its caller sees", "api.cards.example", brief.ThirdParty, func(s *shop) {
		s.raise(telemetry.ErrorRatio, 400, "payment", "checkout", "web")
		m := s.add("payment", telemetry.ErrorRatio, 0.001)
		m.Peer = "api.cards.example"
		multiply(m.Values[began:], 500)
	}},
	{"a noisy neighbour", "batch", brief.NoisyNeighbour, func(s *shop) {
		s.raise(telemetry.LatencyP99, 10, "payment", "checkout", "db", "cart", "web")
		multiply(s.add("batch", "cpu", 0.1).Values[began:], 20)
		for _, service := range []string{"batch", "payment", "db"} {
			s.Workloads = append(s.Workloads, telemetry.Workload{Service: service, Condition: telemetry.Running, Host: "n1"})
		}
	}},
	{"time lost in transit", "payment", brief.SlowDependency, func(s *shop) {
		s.raise(telemetry.LatencyP99, 10, "checkout", "web")
		s.trace(func(spans []telemetry.Span) []telemetry.Span {
			spans[0].Duration, spans[1].Duration = 810*time.Millisecond, 800*time.Millisecond
			return spans
		})
	}},
	{"a certificate", "payment", brief.Certificate, func(s *shop) {
		s.failCallers()
		s.log("checkout", "ERROR x509: certificate has expired", began, points)
		s.trace(func(spans []telemetry.Span) []telemetry.Span {
			spans[0].Failed, spans[1].Failed = true, true
			return spans[:2]
		})
	}},
	{"a line that is no longer reached", "payment", brief.Errors, func(s *shop) {
		s.raise(telemetry.ErrorRatio, 20, "web")
		s.log("payment", "INFO charging the card", 0, points)
		s.log("payment", "INFO charge confirmed", 0, began)
	}},
	{"an earlier, larger incident", "payment", brief.SlowDependency, func(s *shop) {
		s.slowPayment()
		multiply(s.values("db", "cpu")[70:90], 50)
		multiply(s.values("db", telemetry.LatencyP99)[70:90], 500)
	}},
	{"idle zeros", "payment", brief.SlowDependency, func(s *shop) { s.slowPayment(); clear(s.values("db", telemetry.LatencyP99)[:began]) }},
}
