package signoz

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/agent99/agent99/internal/telemetry"
)

// Served is the filter for spans that are requests to a service, rather than its calls, its inner
// steps and its probes.
const Served = "kind_string IN ['Server', 'Consumer'] AND span.name NOT REGEXP '^(" + telemetry.ProbeSpans + ")$'"

const (
	countAll    = "count()"
	countFailed = "countIf(has_error = true)"
	quantile50  = "p50(duration_nano)"
	quantile99  = "p99(duration_nano)"
	nanosecond  = 1e-9
)

// traffic is the requests of one step: their count, failures, and median and 99th percentile in nanoseconds.
type traffic [4]number

// timeline holds traffic by the start of its step.
type timeline map[int64]traffic

func (t timeline) last() int64 { return slices.Max(slices.Collect(maps.Keys(t))) }

// requests reads rate, errors and latency of every service.
func (r *reading) requests(ctx context.Context) (*telemetry.Data, error) {
	// Grouping a series by an attribute drops the spans that lack it, so the scope is only a filter.
	q := spanQuery(and(Served, r.filter()), []string{"service.name"}, countAll, countFailed, quantile50, quantile99)
	q.Spec.StepInterval = r.step / 1000
	res, err := r.execute(ctx, r.over, q)
	if err != nil {
		return nil, err
	}
	services := res.timelines(r.from, r.to)
	data := &telemetry.Data{}
	if len(services) == 0 {
		data.BlindSpots = []string{"SigNoz holds no server or consumer spans for this time, so request rates, errors and latency are unknown."}
		return data, nil
	}
	var last int64
	for _, t := range services {
		last = max(last, t.last())
	}
	for _, service := range slices.Sorted(maps.Keys(services)) {
		of := telemetry.Series{Service: service, Origin: r.origin(traceExplorer, and(r.filter(service), Served))}
		data.Series = append(data.Series, services[service].series(of, r.step, last)...)
	}
	if r.to-last > max(2*r.step, time.Minute.Milliseconds()) {
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("No request to any service reached SigNoz after %s UTC: traffic or its collection has stopped.",
			time.UnixMilli(last+r.step).UTC().Format(time.TimeOnly)))
	}
	if absent := slices.DeleteFunc(slices.Clone(r.focus), func(s string) bool { return services[s] != nil }); len(absent) > 0 {
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("SigNoz holds no requests served by %s for this time.", some(absent)))
	}
	if len(services) >= maxGroups {
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("Only the requests of the %d busiest services were read.", maxGroups))
	}
	return data, nil
}

// timelines regroups the aggregations of the requests query by service.
func (res result) timelines(from, to int64) map[string]timeline {
	services := map[string]timeline{}
	unknown := number(math.NaN())
	for _, a := range res.Aggregations {
		for _, s := range a.Series {
			for _, v := range s.Values {
				if len(s.Labels) == 0 || uint(a.Index) >= uint(len(traffic{})) || v.Timestamp < from || v.Timestamp >= to {
					continue
				}
				service := s.Labels[0].Value
				if services[service] == nil {
					services[service] = timeline{}
				}
				step, ok := services[service][v.Timestamp]
				if !ok {
					step = traffic{unknown, unknown, unknown, unknown}
				}
				step[a.Index] = v.Value
				services[service][v.Timestamp] = step
			}
		}
	}
	return services
}

// series gives the canonical series, named and linked as of is. From the first request until last, a
// step with no spans had a rate of zero, which is how a service that went silent shows.
func (t timeline) series(of telemetry.Series, step, last int64) []telemetry.Series {
	out := []telemetry.Series{of, of, of, of}
	for i, metric := range []string{telemetry.RequestRate, telemetry.ErrorRatio, telemetry.LatencyP50, telemetry.LatencyP99} {
		out[i].Metric = metric
	}
	seconds := number(step) / 1000
	for at := slices.Min(slices.Collect(maps.Keys(t))); at <= last; at += step {
		x := t[at]
		addPoint(&out[0], at, x[0]/seconds)
		if x[0] > 0 {
			addPoint(&out[1], at, x[1]/x[0])
			addPoint(&out[2], at, x[2]*nanosecond)
			addPoint(&out[3], at, x[3]*nanosecond)
		}
	}
	return slices.DeleteFunc(out, func(s telemetry.Series) bool { return len(s.Times) == 0 })
}

func addPoint(s *telemetry.Series, at int64, v number) {
	if v.known() {
		s.Times, s.Values = append(s.Times, at), append(s.Values, float64(v))
	}
}

// Health totals the requests of q.Services over exactly q.Range.
func (s *Source) Health(ctx context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	sc, err := s.scopeOf(ctx, q, &telemetry.Data{})
	if err = cmp.Or(err, sc.unclear); err != nil {
		return nil, err
	}
	type total struct {
		service string
		telemetry.Health
		p99 number
	}
	query := spanQuery(and(Served, sc.filter(q.Services...)), []string{"service.name"}, countAll, countFailed, quantile99)
	totals, err := table(ctx, s, q.Range, query, func(t *total) []any { return []any{&t.service, &t.Requests, &t.Errors, &t.p99} })
	if err != nil {
		return nil, err
	}
	health := make(map[string]telemetry.Health, len(totals))
	for _, t := range totals {
		if t.p99.known() {
			t.P99 = float64(t.p99 * nanosecond)
		}
		health[t.service] = t.Health
	}
	return health, nil
}
