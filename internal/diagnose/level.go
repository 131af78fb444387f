package diagnose

import (
	"math"
	"slices"
)

// Times and durations in this package are Unix milliseconds.
const (
	second int64 = 1000
	minute       = 60 * second
)

// gauge is a series in which up is worse, on a scale where equal steps are equal ratios.
type gauge struct {
	times  []int64
	values []float64
	// floor is added before taking the ratio, so that a rise from almost nothing is not vast.
	floor float64
}

// rise is how a gauge or a count changed.
type rise struct {
	before, after float64
	// effect is the logarithm of the ratio of after to before.
	effect float64
	// certainty, from 0 to 1, is how far the change lies outside what the baseline does by itself.
	certainty float64
	onset     int64
}

// strength grows slowly with the effect, so that one huge ratio cannot drown several clear ones.
func (r rise) strength() float64 { return math.Log1p(max(r.effect, 0)) * r.certainty }

var (
	// sustained is the quantile that stands for the incident's level: a spike does not reach it,
	// and a fault that lasts for part of the window does.
	sustained = knob("sustained", 0.65)
	// leastNoise is the relative noise assumed of even the steadiest baseline.
	leastNoise = knob("leastNoise", 0.02)
	// clearAt is the number of standard deviations at which a rise is half certain.
	clearAt = knob("clearAt", 3)
	seenPow = knob("seenPow", 3)
	seenAt  = knob("seenAt", 0.7)
)

// quantiles reuses one buffer to take quantiles of many series.
type quantiles struct{ buffer []float64 }

// of returns the value below which the share q of values lie. With no values it is zero.
func (s *quantiles) of(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	s.buffer = append(s.buffer[:0], values...)
	return nth(s.buffer, int(q*float64(len(values)-1)+0.5))
}

// nth returns what would be at position n were values sorted, reordering them. Sorting was most of
// the time of a large diagnosis.
func nth(values []float64, n int) float64 {
	for rounds := 0; len(values) > 12 && rounds < 40; rounds++ {
		a, b, c := values[0], values[len(values)/2], values[len(values)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		i, j := 0, len(values)-1
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		switch {
		case n <= j:
			values = values[:j+1]
		case n >= i:
			values, n = values[i:], n-i
		default:
			return pivot
		}
	}
	slices.Sort(values)
	return values[n]
}

func (g gauge) ratio(from, to float64) float64 { return math.Log((to + g.floor) / (from + g.floor)) }

// index is the position of the first point at or after t.
func (g gauge) index(t int64) int {
	i, _ := slices.BinarySearch(g.times, t)
	return i
}

// rise compares the points from position split on with those before the gauge began to climb.
func (g gauge) rise(s *quantiles, split int) rise {
	if split < 1 || split >= len(g.values) {
		return rise{}
	}
	level := s.of(g.values[split:], sustained)
	// The lower quartile is still healthy when a late alert leaves much of the fault before the split.
	low := s.of(g.values[:split], 0.25)
	if g.ratio(low, level) < 2*leastNoise {
		return rise{before: low, after: level}
	}
	start := g.climb(math.Sqrt((low+g.floor)*(level+g.floor)) - g.floor)
	baseline := g.values[:min(split, start)]
	r := rise{before: s.of(baseline, 0.5), after: level, onset: g.times[start]}
	if r.effect = g.ratio(r.before, level); r.effect > 0 {
		r.certainty = g.certainty(s, baseline, r)
	}
	return r
}

// climb returns the position from which the points are most clearly above halfway. An earlier
// fault is left out, because the healthy points after it count against it.
func (g gauge) climb(halfway float64) int {
	best, bestLead, lead := len(g.values)-1, math.MinInt, 0
	for i := len(g.values) - 1; i >= 1; i-- {
		if g.values[i] > halfway {
			lead++
		} else {
			lead--
		}
		if lead > bestLead && g.values[i] > halfway {
			best, bestLead = i, lead
		}
	}
	return best
}

// certainty is high when the rise is far outside the baseline's noise, and the baseline has seldom
// been as high.
func (g gauge) certainty(s *quantiles, baseline []float64, r rise) float64 {
	low, high := s.of(baseline, 0.25), s.of(baseline, 0.75)
	noise := max(g.ratio(low, high)/1.35, leastNoise) + knob("few", 0.2)/float64(len(baseline))
	near := (r.before+g.floor)*math.Exp(seenAt*r.effect) - g.floor
	seen := 0.0
	for _, v := range baseline {
		if v >= near {
			seen++
		}
	}
	return gate(r.effect/noise, clearAt) * math.Pow(1-seen/float64(len(baseline)), seenPow)
}

// gate goes from 0 to 1 as x passes half.
func gate(x, half float64) float64 {
	x = math.Pow(max(x, 0)/half, 3)
	return x / (1 + x)
}

// creep finds a steady climb through the whole window, such as a leak, which has no onset to split at.
func (g gauge) creep(s *quantiles) rise {
	const parts, leastRatio = 5, 1.25
	n := len(g.values)
	if n < 4*parts || g.values[n-1] <= g.values[0] {
		return rise{}
	}
	r := rise{before: s.of(g.values[:n/10], 0.5), after: s.of(g.values[n-n/10:], 0.5), certainty: 1}
	if r.effect = g.ratio(r.before, r.after); r.effect < math.Log(leastRatio) {
		return rise{}
	}
	climbs, last := 0, r.before
	for part := range parts {
		level := s.of(g.values[part*n/parts:(part+1)*n/parts], 0.5)
		if level-last > (r.after-r.before)/(2*parts) {
			climbs++
		} else if last-level > (r.after-r.before)/(2*parts) {
			return rise{}
		}
		last = level
	}
	if climbs < parts-2 {
		return rise{}
	}
	r.onset = g.times[slices.IndexFunc(g.values, func(v float64) bool { return v > r.before+(r.after-r.before)/10 })]
	return r
}
