package diagnose

import (
	"cmp"
	"math"
	"slices"
)

const (
	// latest is how long after the onset an alert may come.
	latest = 20 * minute
	// aftermath is how much is read after the last alert, and history how much before the first.
	aftermath, history = 10 * minute, 2 * 60 * minute
	// briefly is how much is read after the last alert when the whole aftermath shows no clear cause.
	briefly = 3 * minute
	// longestLag is how far a source's ingestion may be behind the clock.
	longestLag = 5 * minute
)

// frame settles which part of the data is read.
func (in *incident) frame(after int64) {
	var steps []float64
	for _, s := range in.data.Series {
		if n := len(s.Times); n > 1 {
			steps = append(steps, float64(min(s.Times[1]-s.Times[0], s.Times[n-1]-s.Times[n-2], s.Times[n/2]-s.Times[n/2-1])))
		}
	}
	in.step = cmp.Or(int64(in.quantiles.of(steps, 0.5)), 15*second)
	end := in.data.Range.To.UnixMilli()
	var starts []int64
	for _, a := range in.alerts {
		if !a.StartsAt.IsZero() {
			starts = append(starts, a.StartsAt.UnixMilli())
		}
	}
	if len(starts) == 0 {
		starts = []int64{end}
	}
	in.alerted, in.lastAlerted = slices.Min(starts), slices.Max(starts)
	in.from, in.to = in.alerted-max(history, 30*in.step), in.lastAlerted+max(after, 3*in.step)
	if !in.data.Range.To.IsZero() {
		in.from, in.to = max(in.from, in.data.Range.From.UnixMilli()), min(in.to, end)
	}
	for _, op := range in.data.Operations {
		if n := len(op.Buckets); n > 0 {
			in.traced = max(in.traced, op.Buckets[n-1].Time)
		}
	}
	if in.traced < in.to-longestLag {
		in.traced = in.to
	}
}

// paged is a time at which the fault must already show, since an alert follows it closely.
func (in *incident) paged() int64 {
	return min(in.alerted-in.step/2, in.to-min(2*in.step, minute), in.traced)
}

// findOnset looks at what was wrong when the alert fired, traces each symptom back to its start,
// and returns the time by which a good part of them had begun.
func (in *incident) findOnset(tracks []*track, found []*finding) int64 {
	const begun = 0.3
	var all, alerting []rise
	vote := func(f *finding, r rise) {
		if r.strength() < notable || r.onset == 0 || r.onset < in.alerted-max(latest, 3*in.step) {
			return
		}
		if all = append(all, r); f.watched() {
			alerting = append(alerting, r)
		}
	}
	for _, t := range tracks {
		// Each signal lags by its own amount, so one that ends just short of the alert is judged by its last points.
		if split, n := t.index(in.paged()), len(t.times); t.kind.datesOnset() {
			if split == n && t.times[n-1] >= in.paged()-longestLag {
				split = n - 2
			}
			vote(&t.finding, t.rise(&in.quantiles, split))
		}
	}
	for _, f := range found {
		vote(f, f.rise)
	}
	// What the alerts watch is surely this incident, while other symptoms may be older troubles.
	if len(alerting) > 0 {
		all = alerting
	}
	slices.SortFunc(all, func(a, b rise) int { return cmp.Compare(a.onset, b.onset) })
	weight := func(r rise) float64 { return math.Pow(r.strength(), 3) }
	remaining := 0.0
	for _, r := range all {
		remaining += weight(r) * begun
	}
	for _, r := range all {
		if remaining -= weight(r); remaining <= 0 {
			return r.onset
		}
	}
	return in.paged()
}

// watched reports whether a finding is a symptom of a service that alerts.
func (f *finding) watched() bool {
	return (f.kind == latency || f.kind == failures || f.kind == up) && f.subject.alerts
}

func (k kind) datesOnset() bool {
	return slices.Contains([]kind{latency, failures, cpu, throttling, memory, disk, pool, packetLoss, up, selfTime, transit}, k)
}

// timeliness discounts a finding that began long before the incident, and so is another story, or
// well after it, and so is a consequence.
func (in *incident) timeliness(f *finding) float64 {
	// However long a service has been down, that explains an alert on it.
	if f.creeping || f.onset == 0 || f.kind == stopped && f.subject.alerts {
		return 1
	}
	// A finding counts for half when it is this far out.
	const halfAt = float64(3 * minute)
	early, late := in.onset-f.onset-min(in.step, minute), f.onset-max(in.onset, in.alerted)-in.step
	return 1 / (1 + math.Pow(float64(max(early, late, 0))/halfAt, 2))
}
