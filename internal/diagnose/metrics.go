package diagnose

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// track is a gauge with what it measures.
type track struct {
	gauge
	finding finding
	kind    kind
	// requests is the usual traffic beside a count of errors.
	requests float64
}

// Floors for the kinds whose scale is known.
const (
	errorFloor  = 0.005    // of requests
	downFloor   = 0.05     // of instances
	memoryFloor = 32 << 20 // bytes, which any process may gain as it warms up
)

// companions are the series of one service and peer by which its others are read.
type companions struct {
	requests, longest *telemetry.Series
	// workload is true when any metric is of a process or its requests, and not of a machine.
	workload bool
}

// metricTracks turns each series so that up is worse, and gives it a floor.
func (in *incident) metricTracks() []*track {
	series := asRates(in.data.Series)
	beside := map[[2]string]companions{}
	for i, s := range series {
		c := beside[[2]string{s.Service, s.Peer}]
		k := in.vocabulary.kindOf(s.Metric)
		c.workload = c.workload || k == cpu || k == memory || k == latency || k == traffic
		if k == traffic && (c.requests == nil || s.Metric < c.requests.Metric) {
			c.requests = &series[i]
		}
		if c.longest == nil || cmp.Or(len(s.Times)-len(c.longest.Times), cmp.Compare(c.longest.Metric, s.Metric)) > 0 {
			c.longest = &series[i]
		}
		beside[[2]string{s.Service, s.Peer}] = c
	}
	byMetric := map[string][]*track{}
	var tracks []*track
	for _, s := range series {
		if t := in.metricTrack(s, beside[[2]string{s.Service, s.Peer}]); t != nil {
			tracks, byMetric[s.Metric] = append(tracks, t), append(byMetric[s.Metric], t)
		}
	}
	for _, peers := range byMetric {
		in.scale(peers)
	}
	return tracks
}

func (in *incident) metricTrack(s telemetry.Series, c companions) *track {
	t := &track{kind: in.vocabulary.kindOf(s.Metric), gauge: gauge{times: s.Times, values: s.Values}}
	if t.kind == hostResource && !c.workload {
		// The service is the machine itself, so these are its own resources.
		t.kind = in.vocabulary.kindOf(strings.NewReplacer(" node ", " ", " host ", " ").Replace(words(s.Metric)))
	}
	if t.kind == ignored || len(s.Times) == 0 {
		return nil
	}
	// This comes before the zeros, since the day before is read for only a few of a service's metrics.
	dayBefore := t.values[:t.index(min(in.from, in.alerted-baselineAge))]
	if t.kind == failures || t.kind == disk || t.kind == packetLoss {
		t.zeroBefore(c.longest.Times)
	}
	if t.kind != failures {
		// Elsewhere a zero says that nothing was measured.
		dayBefore = slices.DeleteFunc(slices.Clone(dayBefore), func(v float64) bool { return v <= 0 })
	}
	from, to := t.index(in.from), t.index(in.to+1)
	t.times, t.values = t.times[from:max(from, to)], t.values[from:max(from, to)]
	if t.kind == failures && c.requests != nil {
		t.requests = in.quantiles.of(c.requests.Values, 0.5)
	}
	switch t.kind {
	case latency, outboundLatency:
		// No request takes no time: a zero says that there were none.
		t.drop(func(_ int64, v float64) bool { return v <= 0 })
	case successes:
		// A share that is never above zero is not being measured.
		unmeasured := slices.Max(s.Values) == 0
		t.drop(func(at int64, _ float64) bool { return unmeasured || idle(c.requests, at) })
	}
	if len(t.values) < 2 {
		return nil
	}
	t.bursty = t.kind == disk
	owner := in.graph.service(s.Service)
	times, values := t.times, t.values
	t.finding = finding{
		subject: owner, observer: owner, name: s.Metric, origin: s.Origin, dayBefore: dayBefore,
		plot: func() ([]int64, []float64) { return times, values },
	}
	if s.Peer != "" && slices.Contains([]kind{latency, outboundLatency, failures, successes, traffic}, t.kind) {
		t.finding.subject = in.graph.service(s.Peer)
		if t.kind == outboundLatency {
			t.kind = latency
		}
	}
	if slices.Min(t.values) < 0 {
		t.kind, t.values = other, mapped(t.values, math.Abs)
	}
	return t
}

func idle(requests *telemetry.Series, at int64) bool {
	if requests == nil {
		return false
	}
	i, ok := slices.BinarySearch(requests.Times, at)
	return ok && requests.Values[i] == 0
}

// zeroBefore fills the given times before the first point with zeros. Many counters do not exist
// until the first event that they count.
func (g *gauge) zeroBefore(times []int64) {
	if n, _ := slices.BinarySearch(times, g.times[0]); n > 0 {
		g.times, g.values = slices.Concat(times[:n], g.times), slices.Concat(make([]float64, n), g.values)
	}
}

// drop removes points, leaving the caller's slices as they were.
func (g *gauge) drop(unwanted func(int64, float64) bool) {
	kept := gauge{times: make([]int64, 0, len(g.times)), values: make([]float64, 0, len(g.times))}
	for i, v := range g.values {
		if !unwanted(g.times[i], v) {
			kept.times, kept.values = append(kept.times, g.times[i]), append(kept.values, v)
		}
	}
	if len(kept.values) < len(g.values) {
		g.times, g.values = kept.times, kept.values
	}
}

func mapped(values []float64, f func(float64) float64) []float64 {
	out := make([]float64, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// scale sets the floors of one metric in all services. Its unit is unknown, so what counts as next
// to nothing is learned from the other services.
func (in *incident) scale(tracks []*track) {
	var usual, highs []float64
	peak := 0.0
	for _, t := range tracks {
		if v := in.quantiles.of(t.values, 0.5); v > 0 {
			usual = append(usual, v)
		}
		highs = append(highs, in.quantiles.of(t.values[min(t.index(in.paged()), len(t.values)-1):], sustained))
		peak = max(peak, slices.Max(t.values))
	}
	typical, high := in.quantiles.of(usual, 0.5), slices.Max(highs)
	for _, t := range tracks {
		t.finding.unit = unitOf(t.finding.name, t.kind, peak)
		switch share := t.finding.unit.whole(); {
		case t.kind == successes || t.kind == up:
			t.invert(max(share, slices.Max(t.values)))
		case t.kind == failures && share > 0:
			t.floor = errorFloor * share
		case t.kind == latency || t.kind == outboundLatency || t.kind == traffic:
			t.floor = 0.1 * typical
		case t.kind == failures && t.requests > 0 && says(words(t.finding.name), "total,count"):
			t.floor = max(errorFloor*t.requests, 0.03*high, 0.002*peak)
		case t.kind == failures:
			// It may count errors or be their share, so the traffic is trusted only so far.
			t.floor = max(min(errorFloor*t.requests, 0.15*high), 0.03*high, 0.002*peak)
		case t.kind == restarts:
			t.floor = peak / 5
		default:
			t.floor = max(0.2*typical, 0.04*high, 0.002*peak)
		}
		if t.kind == memory && t.finding.unit.symbol == "bytes" {
			t.floor = max(t.floor, memoryFloor)
		}
		t.floor = max(t.floor, peak*1e-9, 1e-12)
		t.finding.kind = t.kind
	}
}

// invert turns a measure of health into the share of it that is missing.
func (t *track) invert(whole float64) {
	t.values = mapped(t.values, func(v float64) float64 { return 1 - v/max(whole, 1e-12) })
	t.finding.unit.fallsFrom = whole
	if t.floor = downFloor; t.kind == successes {
		t.kind, t.floor = failures, errorFloor
	}
}
