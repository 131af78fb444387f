package diagnose

import (
	"cmp"
	"math"
	"slices"
)

// tally counts events over time.
type tally struct {
	times []int64
	// totals[i] is the number of events up to and including times[i].
	totals []float64
}

// event is some number of things at one time.
type event struct {
	time  int64
	count float64
}

// newTally reorders events.
func newTally(events []event) tally {
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(a.time, b.time) })
	var t tally
	total := 0.0
	for _, e := range events {
		total += e.count
		if last := len(t.times) - 1; last >= 0 && t.times[last] == e.time {
			t.totals[last] = total
		} else if e.count > 0 {
			t.times, t.totals = append(t.times, e.time), append(t.totals, total)
		}
	}
	return t
}

// around returns the events before a time, and those from it on.
func (t tally) around(at int64) (before, after float64) {
	if len(t.times) == 0 {
		return 0, 0
	}
	if i, _ := slices.BinarySearch(t.times, at); i > 0 {
		before = t.totals[i-1]
	}
	return before, t.totals[len(t.totals)-1] - before
}

// count returns the events at position i.
func (t tally) count(i int) float64 {
	if i == 0 {
		return t.totals[0]
	}
	return t.totals[i] - t.totals[i-1]
}

// exposure is what events are counted against, before and after a time: spans, lines or seconds.
type exposure func(at int64) (before, after float64)

// surpriseAt is the log-likelihood ratio at which a change in a rate is half certain. It is high
// because events come in bursts, and because many rates are tested.
const surpriseAt = 10

// change compares the rate of events before and after a time. The effect is negative for a fall.
// floor is the rate below which differences do not matter.
func (t tally) change(per exposure, at int64, floor float64) (r rise, surprise float64) {
	before, after := t.around(at)
	earlier, later := per(at)
	if earlier <= 0 || later <= 0 || before+after == 0 {
		return rise{}, 0
	}
	r = rise{before: before / earlier, after: after / later, onset: at}
	pooled := (before + after) / (earlier + later)
	surprise = xlog(before, r.before/pooled) + xlog(after, r.after/pooled)
	// Half an event in the shorter period is the least rate that the two could tell from none.
	floor = max(floor, 0.5/min(earlier, later))
	r.effect = math.Log((r.after + floor) / (r.before + floor))
	r.certainty = gate(surprise, surpriseAt)
	return r, surprise
}

func xlog(x, ratio float64) float64 {
	if x == 0 {
		return 0
	}
	return x * math.Log(ratio)
}

// surge finds the time between from and to at which the rate rose most surprisingly, of those
// surges that go on past lasting.
func (t tally) surge(per exposure, from, to, lasting int64, floor float64) rise {
	var best rise
	bestSurprise := 0.0
	if len(t.times) == 0 || t.times[len(t.times)-1] < lasting {
		return best
	}
	first, _ := slices.BinarySearch(t.times, from)
	for _, at := range t.times[first:] {
		if at > to {
			break
		}
		if r, surprise := t.change(per, at, floor); r.effect > 0 && surprise > bestSurprise {
			best, bestSurprise = r, surprise
		}
	}
	if _, recent := t.around(lasting); best.onset < lasting {
		// A burst that is over by the alert belongs to an earlier incident.
		if _, later := per(lasting); recent < later*(best.before+best.after)/4 {
			return rise{}
		}
	}
	return best
}

// fall finds the time between from and to at which events most surprisingly stopped following
// those of lead. The effect is positive for a fall.
func (t tally) fall(lead tally, from, to int64) (best rise, bestSurprise float64) {
	first, _ := slices.BinarySearch(lead.times, from)
	for _, at := range lead.times[first:] {
		if at > to {
			break
		}
		before, after := t.around(at)
		earlier, later := lead.around(at)
		if after*earlier >= 0.6*before*later {
			continue
		}
		r, surprise := t.change(lead.around, at, 0.05*before/earlier)
		// What followed nearly every time is surprising to miss even a few times.
		if r.before > 0.9 && r.before <= 1 {
			missed := 1 - (before+after)/(earlier+later)
			surprise += xlog(earlier-before, (1-r.before)/missed) + xlog(later-after, (1-r.after)/missed)
		}
		if surprise > bestSurprise {
			best, bestSurprise = r, surprise
		}
	}
	best.effect, best.certainty = -best.effect, gate(bestSurprise, surpriseAt)
	return best, bestSurprise
}
