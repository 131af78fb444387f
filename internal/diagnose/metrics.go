package diagnose

import (
	"math"
	"slices"

	"github.com/agent99/agent99/internal/telemetry"
)

// track is a gauge with what it measures.
type track struct {
	gauge
	finding finding
	kind    kind
}

// Floors for the kinds whose scale is known.
const (
	errorFloor = 0.005 // of requests
	downFloor  = 0.05  // of instances
)

// metricTracks turns each series so that up is worse, and gives it a floor.
func (in *incident) metricTracks() []*track {
	requests := map[[2]string]*telemetry.Series{}
	for i, s := range in.data.Series {
		key := [2]string{s.Service, s.Peer}
		if in.vocabulary.kindOf(s.Metric) == traffic && (requests[key] == nil || s.Metric < requests[key].Metric) {
			requests[key] = &in.data.Series[i]
		}
	}
	byMetric := map[string][]*track{}
	var tracks []*track
	for _, s := range in.data.Series {
		if t := in.metricTrack(s, requests[[2]string{s.Service, s.Peer}]); t != nil {
			tracks, byMetric[s.Metric] = append(tracks, t), append(byMetric[s.Metric], t)
		}
	}
	for _, peers := range byMetric {
		in.scale(peers)
	}
	return tracks
}

func (in *incident) metricTrack(s telemetry.Series, requests *telemetry.Series) *track {
	t := &track{kind: in.vocabulary.kindOf(s.Metric), gauge: gauge{times: s.Times}}
	from, to := t.index(in.from), t.index(in.to+1)
	if t.kind == ignored || to-from < 2 {
		return nil
	}
	t.times, t.values = s.Times[from:to], s.Values[from:to]
	switch t.kind {
	case latency, outboundLatency:
		// No request takes no time: a zero says that there were none.
		t.drop(func(_ int64, v float64) bool { return v <= 0 })
	case successes:
		t.drop(func(at int64, _ float64) bool { return idle(requests, at) })
	}
	if len(t.values) < 2 {
		return nil
	}
	owner := in.graph.service(s.Service)
	times, values := t.times, t.values
	t.finding = finding{subject: owner, observer: owner, name: s.Metric, origin: s.Origin, plot: func() ([]int64, []float64) { return times, values }}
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
			t.floor = knob("latFloor", 0.1) * typical
		case t.kind == restarts:
			t.floor = peak / 5
		default:
			t.floor = max(knob("resFloor", 0.2)*typical, knob("highFloor", 0.02)*high, 0.002*peak)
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

// measure compares every track before and after the onset.
func (in *incident) measure(tracks []*track) []*finding {
	var found []*finding
	for _, t := range tracks {
		f := &t.finding
		f.rise = t.rise(&in.quantiles, t.index(in.onset))
		switch t.kind {
		case memory, disk, pool, sockets:
			if r := t.creep(&in.quantiles); r.effect > 0 && r.strength() >= f.strength()*0.8 {
				f.rise, f.creeping = r, true
			}
		case restarts:
			f.rise = t.restart(in.onset - in.step)
		}
		if t.kind == memory {
			// Memory moves far less than CPU or latency before it matters.
			f.effect *= knob("mem", 2)
		}
		if t.kind == latency && !f.unit.spans && t.spans(in.onset) {
			f.subject.latencies++
		}
		if f.strength() >= faintest {
			found = append(found, f)
		}
		if held := f.subject.steady[t.kind]; f.strength() < notable && t.spans(in.onset) &&
			(held == nil || f.name+f.observer.name > held.name+held.observer.name) && (f.observer == f.subject || !f.subject.reports) {
			f.subject.steady[t.kind] = f
		}
	}
	return found
}

// spans reports whether there are points on both sides of a time.
func (g gauge) spans(at int64) bool { return g.times[0] < at && at <= g.times[len(g.times)-1] }

// restart finds a restart since a time. One is enough, so it need not be sustained.
func (g gauge) restart(since int64) rise {
	split := g.index(since)
	if split < 1 || split == len(g.values) {
		return rise{}
	}
	r := rise{before: slices.Max(g.values[:split]), after: slices.Max(g.values[split:]), certainty: 1}
	if r.after > r.before {
		r.effect = 1.5
		r.onset = g.times[split+slices.IndexFunc(g.values[split:], func(v float64) bool { return v > r.before })]
	}
	return r
}
