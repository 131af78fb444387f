package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
)

const (
	// baselineAge is how long before the alert a point must lie to show what is usual. An alert's
	// start does not date its fault: a rule may wait for hours before it fires.
	baselineAge = 12 * 60 * minute
	// mostDrift is the logarithm of the largest ratio between two levels that count as the same.
	mostDrift = 0.25
	// The confidence in a false alarm, and in a service whose trouble may be older than the data.
	// The second is so low that memory cannot raise it to a verdict.
	provenHealthy, undated = 0.92, 0.29

	noBaseline = "The data hold no baseline"
)

// LacksBaseline reports whether metrics from the day before could settle a brief.
func LacksBaseline(b brief.Brief) bool {
	return slices.ContainsFunc(b.BlindSpots, func(spot string) bool { return strings.HasPrefix(spot, noBaseline) })
}

// unmoved explains alerts on metrics that did not move. A bad threshold and a fault that is older
// than the data look alike, so only the day before can show that nothing is wrong.
func (w *writer) unmoved() (brief.Hypothesis, bool) {
	var watched []*finding
	for _, a := range w.alerts {
		f := w.steadyUnder(a)
		if f == nil {
			return brief.Hypothesis{}, false
		}
		watched = append(watched, f)
	}
	if len(watched) == 0 || w.unexplained < 0.5 {
		return brief.Hypothesis{}, false
	}
	for _, f := range watched {
		if f.sinceDayBefore(true) > mostDrift {
			return w.olderFault(f), true
		}
		if errs := f.subject.steady[failures]; errs != nil && errs.sinceDayBefore(false) > mostDrift {
			return w.olderFault(errs), true
		}
	}
	for _, f := range watched {
		if errs := f.subject.steady[failures]; len(f.dayBefore) == 0 || errs != nil && len(errs.dayBefore) == 0 {
			return w.withoutBaseline(f), true
		}
	}
	return w.falseAlarm(watched)
}

// steadyUnder returns what an alert watches, if it was measured from well before the alert up to it and did not rise.
func (in *incident) steadyUnder(a alert.Alert) *finding {
	const leastHistory = 10 * minute
	s, k := in.graph[a.Service], in.vocabulary.kindOf(a.Name)
	if k == other {
		k = in.vocabulary.kindOf(a.Summary)
	}
	if k == successes {
		k = failures
	}
	if s == nil || a.NoData || s.symptom() >= notable || !slices.Contains([]kind{latency, failures, cpu, throttling, memory, disk, pool}, k) {
		return nil
	}
	f := s.steady[k]
	if f == nil || k != failures && f.effect > mostDrift {
		return nil
	}
	if times, _ := f.plot(); in.alerted-times[0] < leastHistory || times[len(times)-1] < in.alerted-max(2*in.step, minute) {
		return nil
	}
	return f
}

func (w *writer) olderFault(f *finding) brief.Hypothesis {
	times, _ := f.plot()
	evidence := brief.Evidence{Text: f.dayBeforeText(), Service: f.subject.name, Symptom: symptoms[f.kind], Chart: f.chart()}
	w.brief.BlindSpots = append(w.brief.BlindSpots, fmt.Sprintf("The trouble began before the data do, at %s, so its origin cannot be seen. Diagnose the time at which %s changed.", clock(times[0]), f.measured()))
	return brief.Hypothesis{
		Service: f.subject.name, Cause: brief.Unknown, Confidence: undated, Supporting: []string{w.cite(evidence, f.origin)},
		Statement: fmt.Sprintf("%s is worse than the day before, through a fault that began before %s in it or in something that it calls.", f.subject.name, clock(times[0])),
	}
}

func (w *writer) withoutBaseline(f *finding) brief.Hypothesis {
	times, _ := f.plot()
	w.brief.BlindSpots = append(w.brief.BlindSpots, fmt.Sprintf("%s: they begin at %s, and %s has not moved since. Compare it with the day before.", noBaseline, clock(times[0]), f.measured()))
	return brief.Hypothesis{
		Service: f.subject.name, Cause: brief.Unknown, Confidence: undated, Supporting: []string{w.citeSteady(f)},
		Statement: fmt.Sprintf("%s has not changed since %s, so either a fault is older than that or the alert's threshold is too low.", f.subject.name, clock(times[0])),
	}
}

// falseAlarm argues that nothing is wrong. Finding nothing is not enough for that: every alert must
// be answered by measurements.
func (w *writer) falseAlarm(watched []*finding) (brief.Hypothesis, bool) {
	const mostCited = 2
	if slices.ContainsFunc(watched, func(f *finding) bool { return !f.healthy() }) {
		return brief.Hypothesis{}, false
	}
	name := watched[0].subject.name
	h := brief.Hypothesis{
		Service: name, Cause: brief.BadThreshold, Confidence: provenHealthy,
		Statement: name + " behaves as it did before the alert and the day before, so the alert's threshold lies within its usual range.",
	}
	for _, f := range watched[:min(len(watched), mostCited)] {
		for _, proof := range []*finding{f, f.subject.steady[failures]} {
			h.Supporting = append(h.Supporting, w.cite(brief.Evidence{Text: proof.dayBeforeText(), Service: f.subject.name, Chart: proof.chart()}, proof.origin))
		}
		h.Supporting = append(h.Supporting, w.citeSteady(f.subject.steady[traffic]))
	}
	return h, true
}

// healthy is for a metric that is no worse than on the day before. It must be of requests, which flow
// with few failing, and that day must not have been so much worse that it was an outage itself.
func (f *finding) healthy() bool {
	const fewErrors = 0.02
	errs, requests := f.subject.steady[failures], f.subject.steady[traffic]
	switch {
	case f.kind != latency && f.kind != failures || errs == nil || requests == nil:
		return false
	case requests.after == 0 || requests.after < requests.before/2:
		return false
	case errs.unit.symbol != "ratio" || errs.share() > fewErrors:
		return false
	}
	return f.sinceDayBefore(true) >= -2*mostDrift
}

// levels returns the means of a metric on the day before and now, on the scale of its track.
func (f *finding) levels() (then, now float64) {
	mean := func(values []float64) (m float64) {
		for _, v := range values {
			m += v / float64(len(values))
		}
		if f.unit.fallsFrom > 0 {
			return max(0, 1-m/f.unit.fallsFrom)
		}
		return m
	}
	_, values := f.plot()
	return mean(f.dayBefore), mean(values)
}

// sinceDayBefore is the logarithm of the ratio of the level to that of the day before, or zero if
// that is unknown. A share of errors that is alerted on matters even when it is very small.
func (f *finding) sinceDayBefore(alerted bool) float64 {
	then, now := f.levels()
	if len(f.dayBefore) == 0 || then == now {
		return 0
	}
	floor := 0.0
	if f.kind == failures {
		if floor = errorFloor; alerted {
			floor /= 10
		}
		if f.unit.fallsFrom == 0 {
			floor *= f.unit.whole()
		}
	}
	return math.Log((now + floor) / (then + floor))
}

// share is the level of a finding on errors, from 0 to 1.
func (f *finding) share() float64 {
	if f.unit.fallsFrom > 0 {
		return f.after
	}
	return f.after * f.unit.factor
}
