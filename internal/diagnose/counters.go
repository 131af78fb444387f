package diagnose

import (
	"math"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/telemetry"
)

// asRates takes the rate of every counter that was saved as it is stored, and turns the sum of a histogram into its mean.
func asRates(all []telemetry.Series) []telemetry.Series {
	counters := counterNames(all)
	out := slices.Clone(all)
	rates := map[[3]string]*telemetry.Series{}
	for i, s := range all {
		if counters[s.Metric] && len(s.Times) > 1 {
			differentiate(&out[i])
			rates[[3]string{s.Service, s.Peer, s.Metric}] = &out[i]
		}
	}
	for key, sum := range rates {
		if stem, ok := strings.CutSuffix(key[2], "sum"); ok {
			if count := rates[[3]string{key[0], key[1], stem + "count"}]; count != nil {
				divide(sum, count)
			}
		}
	}
	return out
}

// counterNames returns the metrics that are named like counters and, over all services, behave so:
// they rise again and again, and hardly ever fall. One service's errors may be too few to tell.
func counterNames(all []telemetry.Series) map[string]bool {
	const leastRises, risesPerFall = 9, 15
	type moves struct {
		named        bool
		rises, falls int
	}
	byName := map[string]*moves{}
	for _, s := range all {
		m := byName[s.Metric]
		if m == nil {
			// A count of restarts is read as it stands, since one is enough.
			text := words(s.Metric)
			m = &moves{named: says(text, "total,count,sum") && !says(text, restartWords)}
			byName[s.Metric] = m
		}
		for i := 1; m.named && i < len(s.Values); i++ {
			if s.Values[i] > s.Values[i-1] {
				m.rises++
			} else if s.Values[i] < s.Values[i-1] {
				m.falls++
			}
		}
	}
	counters := map[string]bool{}
	for name, m := range byName {
		counters[name] = m.rises >= max(leastRises, risesPerFall*m.falls)
	}
	return counters
}

// differentiate takes the rate a second over at least rateWindow, as Prometheus would. From one
// point to the next it would be mostly zeros, when the points are closer together than the scrapes.
func differentiate(r *telemetry.Series) {
	const rateWindow = 30 * second
	times, totals := r.Times, slices.Clone(r.Values)
	r.Times, r.Values = nil, nil
	lost, from := 0.0, 0
	for i := 1; i < len(times); i++ {
		if totals[i]+lost < totals[i-1] {
			lost = totals[i-1] // The process restarted, and counts from zero again.
		}
		totals[i] += lost
		for times[i]-times[from+1] >= rateWindow {
			from++
		}
		if span := times[i] - times[from]; span >= rateWindow {
			r.Times, r.Values = append(r.Times, times[i]), append(r.Values, (totals[i]-totals[from])*float64(second)/float64(span))
		}
	}
	if len(r.Times) > 0 {
		// Without its first points it would pass for a counter that did not exist until its first event.
		r.Times, r.Values = slices.Insert(r.Times, 0, times[0]), slices.Insert(r.Values, 0, r.Values[0])
	}
}

// divide leaves a gap where nothing was counted.
func divide(r, count *telemetry.Series) {
	times, values := r.Times, r.Values
	r.Times, r.Values = nil, nil
	for i, at := range times {
		if j, ok := slices.BinarySearch(count.Times, at); ok && count.Values[j] > 0 {
			if mean := values[i] / count.Values[j]; !math.IsInf(mean, 0) {
				r.Times, r.Values = append(r.Times, at), append(r.Values, mean)
			}
		}
	}
}
