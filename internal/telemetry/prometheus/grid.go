package prometheus

import (
	"math"
	"time"

	"github.com/prometheus/common/model"
)

// A grid is the times at which a query is evaluated: size of them, step apart, the last at end.
type grid struct {
	end  time.Time
	step time.Duration
	size int
}

// gridOver covers up to span before end. It counts back from the end, where the newest evidence is.
func gridOver(end time.Time, span, step time.Duration) grid {
	return grid{end: end.Truncate(time.Millisecond), step: step, size: int(max(span, 0)/step) + 1}
}

// instant is the grid of one time. Query frontends that align long ranges to the step move it
// by less than a second.
func instant(t time.Time) grid { return gridOver(t, 0, time.Second) }

func (g grid) start() time.Time { return g.time(0) }

func (g grid) time(i int) time.Time { return g.end.Add(-time.Duration(g.size-1-i) * g.step) }

// A curve holds a value for each time of a grid, and NaN in a gap. A nil curve is all gaps.
type curve []float64

func gaps(size int) curve {
	c := make(curve, size)
	for i := range c {
		c[i] = math.NaN()
	}
	return c
}

// curve places each point at the first time of the grid that is not before it, so that a server
// which aligns the grid to its own does not make anything seem to happen earlier.
func (g grid) curve(points []model.SamplePair) curve {
	c, start, step := gaps(g.size), g.start().UnixMilli(), g.step.Milliseconds()
	const rounding = 2 // milliseconds lost in times that travel as decimals
	for _, p := range points {
		i := max(int64(p.Timestamp)-start+step-rounding, 0) / step
		if v := float64(p.Value); i < int64(g.size) && !math.IsInf(v, 0) {
			c[i] = v
		}
	}
	return c
}

func (c curve) at(i int) float64 {
	if i >= len(c) {
		return math.NaN()
	}
	return c[i]
}

func (c curve) has(i int) bool { return !math.IsNaN(c.at(i)) }

// merge combines other into c, which it returns.
func (c curve) merge(other curve, combine func(a, b float64) float64) curve {
	if c == nil {
		return other
	}
	for i, v := range other {
		c[i] = combine(c[i], v)
	}
	return c
}

func (c curve) total() float64 {
	total := 0.0
	for _, v := range c {
		total = add(total, v)
	}
	return total
}

// points returns the values that are not gaps, with their times in Unix milliseconds.
func (g grid) points(c curve) (times []int64, values []float64) {
	start, step := g.start().UnixMilli(), g.step.Milliseconds()
	for i, v := range c {
		if !math.IsNaN(v) {
			times, values = append(times, start+int64(i)*step), append(values, v)
		}
	}
	return times, values
}

// add and higher pass over a gap.

func add(a, b float64) float64 {
	if math.IsNaN(a) || math.IsNaN(b) {
		return higher(a, b)
	}
	return a + b
}

func higher(a, b float64) float64 {
	if math.IsNaN(a) || b > a {
		return b
	}
	return a
}
