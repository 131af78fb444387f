//go:build real

package prometheus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

// A history is samples to load into a real Prometheus. Times are seconds from its start.
type history struct {
	text          *strings.Builder
	start         time.Time
	from, to, gap int
}

func newHistory(length, gap int) history {
	start := time.Now().Add(-time.Duration(length) * time.Second).Truncate(time.Second)
	return history{text: &strings.Builder{}, start: start, to: length, gap: gap}
}

func (h history) during(from, to int) history { h.from, h.to = from, to; return h }

func (h history) every(gap int) history { h.gap = gap; return h }

func (h history) at(second int) time.Time { return h.start.Add(time.Duration(second) * time.Second) }

func (h history) between(from, to int) telemetry.Range {
	return telemetry.Range{From: h.at(from), To: h.at(to)}
}

func (h history) samples(name, labels string, value func(second int) float64) {
	for second := h.from; second <= h.to; second += h.gap {
		fmt.Fprintf(h.text, "%s{%s} %g %d\n", name, labels, value(second), h.at(second).Unix())
	}
}

func (h history) gauge(name, labels string, value float64) {
	h.samples(name, labels, func(int) float64 { return value })
}

// counter starts from zero, as it does in a new process.
func (h history) counter(name, labels string, perSecond float64) {
	h.samples(name, labels, func(second int) float64 { return perSecond * float64(second-h.from) })
}

// requests all take between 100 and 200 ms, so that the median is 150 ms and the p99 199 ms.
func (h history) requests(histogram, labels string, perSecond, unitsPerSecond float64) {
	h.counter(histogram+"_count", labels, perSecond)
	h.counter(histogram+"_bucket", fmt.Sprintf(`%s,le="%g"`, labels, 0.1*unitsPerSecond), 0)
	h.counter(histogram+"_bucket", fmt.Sprintf(`%s,le="%g"`, labels, 0.2*unitsPerSecond), perSecond)
	h.counter(histogram+"_bucket", labels+`,le="+Inf"`, perSecond)
}

func (h history) served(labels string, ok, failed float64) {
	h.requests("http_server_request_duration_seconds", labels+`,http_response_status_code="200"`, ok, 1)
	if failed > 0 {
		h.requests("http_server_request_duration_seconds", labels+`,http_response_status_code="500",error_type="500"`, failed, 1)
	}
}

func (h history) serve(t testing.TB) string {
	return programs.StartPrometheus(t, programs.PrometheusOptions{History: h.text.String()})
}

func (h history) whole(env telemetry.Environment, services ...string) telemetry.Query {
	return telemetry.Query{Environment: env, Range: h.between(h.to-3600, h.to), Services: services}
}

func gather(t *testing.T, s *Source, q telemetry.Query) *telemetry.Data {
	t.Helper()
	data, err := s.Gather(t.Context(), q)
	require.NoError(t, err)
	require.LessOrEqual(t, len(data.Calls), telemetry.GatherBudget)
	for _, call := range data.Calls {
		require.False(t, call.Failed, "%s: %s", call.Purpose, call.Result)
	}
	return data
}

// find takes "service" or "service>peer".
func find(t *testing.T, data *telemetry.Data, who, metric string) telemetry.Series {
	t.Helper()
	service, peer, _ := strings.Cut(who, ">")
	var all []string
	for _, s := range data.Series {
		if s.Service == service && s.Peer == peer && s.Metric == metric {
			return s
		}
		all = append(all, s.Service+">"+s.Peer+" "+s.Metric)
	}
	require.Failf(t, "series is missing", "no %s of %s among %q", metric, who, all)
	return telemetry.Series{}
}

func requireLast(t *testing.T, want float64, data *telemetry.Data, who, metric string) {
	t.Helper()
	s := find(t, data, who, metric)
	require.InDelta(t, want, s.Values[len(s.Values)-1], want/100+1e-9, "%s of %s, from %s", metric, who, s.Origin.Query)
}

// requireOriginsRepeat runs the query of each series as a reader who follows its link would.
func requireOriginsRepeat(t *testing.T, s *Source, data *telemetry.Data) {
	t.Helper()
	for _, series := range data.Series {
		last := len(series.Times) - 1
		a := s.ask(t.Context(), batch{terms: []term{{expr: series.Origin.Query}}}, instant(time.UnixMilli(series.Times[last])))
		require.NoError(t, a.err, series.Origin.Query)
		if series.Values[last] != 0 {
			require.NotEmpty(t, a.series, series.Origin.Query)
		}
	}
}
