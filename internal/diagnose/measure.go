package diagnose

import (
	"math"
	"slices"
)

// measure compares every track before and after the onset.
func (in *incident) measure(tracks []*track) []*finding {
	var found []*finding
	for _, t := range tracks {
		in.compare(t)
		if t.finding.strength() >= faintest {
			found = append(found, &t.finding)
		}
		if t.spans(in.onset) {
			t.finding.subject.remember(&t.finding)
		}
	}
	return found
}

func (in *incident) compare(t *track) {
	f := &t.finding
	if t.kind == restarts {
		f.rise = t.restart(in.onset - in.step)
		return
	}
	f.rise = t.rise(&in.quantiles, t.index(in.onset))
	if t.kind == up && f.subject.alerts && slices.Min(t.values) == 1 {
		// It was down before the data begin, so there is no fall to find.
		f.rise, f.kind, f.name = fact(2, 0), stopped, "has failed every health check ("+f.name+") since before "+clock(t.times[0])
		return
	}
	if f.effect > 0 && f.onset < in.alerted {
		f.certainty *= t.persistence(f.rise, in.alerted)
	}
	if slices.Contains([]kind{memory, disk, pool, sockets}, t.kind) {
		if r := t.creep(&in.quantiles); r.effect > 0 && r.strength() >= f.strength()*0.8 {
			f.rise, f.creeping = r, true
		}
	}
	if t.kind == memory {
		// Memory moves far less than CPU or latency before it matters.
		f.effect *= 2
	}
	if slices.Contains([]kind{cpu, memory, disk, pool}, t.kind) {
		f.effect = max(f.effect, f.saturation())
	}
}

// remember notes what was measured of the service, whether or not it rose. Among equals it chooses
// by name, so that the order of the data does not matter.
func (s *service) remember(f *finding) {
	if held := s.latencies[f.name]; f.kind == latency && !f.unit.spans && (held == nil || f.strength() > held.strength()) {
		s.latencies[f.name] = f
	}
	if f.kind == traffic && f.observer == s && (s.volume == nil || f.name < s.volume.name) {
		s.volume = f
	}
	if f.strength() >= notable || f.observer != s && s.reports {
		return
	}
	if held := s.steady[f.kind]; held == nil || f.saysMoreThan(held) {
		s.steady[f.kind] = f
	}
}

// saysMoreThan prefers a metric that is known from the day before, and then any metric to spans.
func (f *finding) saysMoreThan(other *finding) bool {
	switch known := len(f.dayBefore) > 0; {
	case known != (len(other.dayBefore) > 0):
		return known
	case f.unit.spans != other.unit.spans:
		return other.unit.spans
	}
	return f.name+f.observer.name > other.name+other.observer.name
}

// saturation is the loss of headroom in a share of some limit: from 75% to 100% is a small ratio
// and a large problem.
func (f *finding) saturation() float64 {
	const reserve = 0.05
	before, after := f.before*f.unit.factor, f.after*f.unit.factor
	if f.unit.symbol != "ratio" || after < 0.9 || after > 1+reserve || before >= after {
		return 0
	}
	return math.Log((max(1-before, 0) + reserve) / (max(1-after, 0) + reserve))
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

// discountQuiet weakens the latency and errors of a service that serves far fewer requests than
// most: they rest on a handful of requests, and few users feel them.
func (in *incident) discountQuiet() {
	var volumes []float64
	for _, s := range in.services {
		if s.volume != nil && s.volume.before+s.volume.after > 0 {
			volumes = append(volumes, (s.volume.before+s.volume.after)/2)
		}
	}
	little := 0.3 * in.quantiles.of(volumes, 0.5)
	for _, s := range in.services {
		if s.volume == nil || little == 0 {
			continue
		}
		volume := (s.volume.before + s.volume.after) / 2
		for _, f := range s.findings {
			if (f.kind == latency || f.kind == failures) && !f.unit.spans {
				f.weight *= max(0.5, min(1, volume/little))
			}
		}
	}
}

// discountMinor weakens an error rate that is a small part of the damage. Every failure starts at
// the origin, so it fails about as many requests as the worst-hit service does.
func (in *incident) discountMinor() {
	failed, most := map[*finding]float64{}, map[string]float64{}
	for _, s := range in.services {
		for _, f := range s.findings {
			if s.volume != nil && f.kind == failures && !f.unit.spans && f.unit.symbol == "ratio" {
				failed[f] = (f.after - f.before) * max(s.volume.before, s.volume.after)
				most[f.name] = max(most[f.name], failed[f]*min(1, f.weight/(2*notable)))
			}
		}
	}
	for f, count := range failed {
		if count > 0 {
			f.weight *= max(0.3, math.Pow(min(1, count/most[f.name]), 0.3))
		}
	}
}
