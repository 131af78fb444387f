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
	// bursty marks what comes in bursts, such as disk writes or the mean of a few requests. Its level is its median.
	bursty bool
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

const (
	// sustained is the quantile that stands for the incident's level: a spike does not reach it,
	// and a fault that lasts for part of the window does.
	sustained = 0.7
	// leastNoise is the relative noise assumed of even the steadiest baseline, and a baseline of n
	// points is assumed to hide hiddenNoise/n more.
	leastNoise, hiddenNoise = 0.02, 0.6
	// clearAt is the number of standard deviations at which a rise is half certain.
	clearAt = 2.5
	// fluke is the chance that any one raised point means nothing.
	fluke = 0.3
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
	quantile := sustained
	if g.bursty {
		quantile = 0.5
	}
	level := s.of(g.values[split:], quantile)
	// The lower quartile is still healthy when a late alert leaves much of the fault before the split.
	low := s.of(g.values[:split], 0.25)
	if g.ratio(low, level) < 2*leastNoise {
		return rise{before: low, after: level}
	}
	start, raised := g.climb(math.Sqrt((low+g.floor)*(level+g.floor)) - g.floor)
	baseline := g.values[:min(split, start)]
	r := rise{before: s.of(baseline, 0.5), after: level, onset: g.times[start]}
	if r.effect = g.ratio(r.before, level); r.effect > 0 {
		r.certainty = g.certainty(s, baseline, r) * (1 - math.Pow(fluke, raised)) * (1 - g.lull(r, len(baseline), start))
	}
	return r
}

// climb returns the position from which the points are most clearly above halfway. An earlier
// fault is left out, because the healthy points after it count against it. raised counts the points
// above halfway from there on.
func (g gauge) climb(halfway float64) (start int, raised float64) {
	start = len(g.values) - 1
	bestLead, lead, above := math.MinInt, 0, 0.0
	for i := start; i >= 1; i-- {
		if g.values[i] <= halfway {
			lead--
			continue
		}
		if lead, above = lead+1, above+1; lead > bestLead {
			start, bestLead, raised = i, lead, above
		}
	}
	return start, raised
}

// certainty is high when the rise is far outside the baseline's noise, and the baseline has seldom
// been as high.
func (g gauge) certainty(s *quantiles, baseline []float64, r rise) float64 {
	low, high := s.of(baseline, 0.25), s.of(baseline, 0.75)
	noise := max(g.ratio(low, high)/1.35, leastNoise) + hiddenNoise/float64(len(baseline))
	return gate(r.effect/noise, clearAt) * math.Pow(1-shareAbove(baseline, g.partway(r, 0.7)), 3)
}

// lull is the chance that the first n points were low only as many points from start on are: a
// sparse series that begins with a few zeros has not risen.
func (g gauge) lull(r rise, n, start int) float64 {
	// Points closer together than a usual scrape repeat one another.
	const scrape = 15 * second
	independent := min(float64(n), 1+float64(g.times[n-1]-g.times[0])/float64(scrape))
	return math.Pow(1-shareAbove(g.values[start:], g.partway(r, 0.5)), independent)
}

// persistence is below 1 for a rise that was mostly over by the alert, which is likely an earlier incident.
func (g gauge) persistence(r rise, alerted int64) float64 {
	since := g.values[g.index(alerted):]
	if len(since) < 2 {
		return 1
	}
	const least, enough = 0.25, 0.45
	return least + (1-least)*min(1, shareAbove(since, g.partway(r, 0.5))/enough)
}

// partway is the value at a share of a rise.
func (g gauge) partway(r rise, share float64) float64 {
	return (r.before+g.floor)*math.Exp(share*r.effect) - g.floor
}

func shareAbove(values []float64, level float64) float64 {
	above := 0.0
	for _, v := range values {
		if v >= level {
			above++
		}
	}
	return above / float64(len(values))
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
	if n < 4*parts || g.times[n-1]-g.times[0] < 5*minute || g.values[n-1] <= g.values[0] {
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
