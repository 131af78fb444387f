package prometheus

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

const (
	// recent is how far back intervals are measured, and the least that a survey covers.
	recent = 10 * time.Minute
	// memory is how far back a survey of requests looks for the services in question. One that has
	// died must still be known, or its namesake in another environment would be taken for it.
	memory = 3 * time.Hour
	// OpenTelemetry exports once a minute by default, and few scrape less often.
	assumedInterval = time.Minute
	minInterval     = 100 * time.Millisecond
	targetInfo      = "target_info"
)

// A survey is what Prometheus holds: which of the known metrics, under which labels, sampled how
// often. The queries that follow it name only what exists.
type survey struct {
	end  time.Time
	span time.Duration
	// groups are the distinct sets of identifying labels, each with a metric's name.
	groups []model.Metric
	held   map[string]bool
	// spacing is the time between the last two samples, and density the recent time divided by the
	// gaps between the samples in it, by metric and job. Both are in seconds.
	spacing, density map[string]map[string]float64
	// history is at least the age of the oldest sample in the span, or zero when unknown.
	history time.Duration
	call    telemetry.Call
	// partial is why the survey may lack something, if it may.
	partial error
}

// A depth is how much a survey covers.
type depth int

const (
	requestsOnly depth = iota
	everything
)

func (s *Source) survey(ctx context.Context, r telemetry.Range, d depth, remembered ...string) (*survey, error) {
	sv := &survey{
		end: r.To, span: max(r.To.Sub(r.From).Round(time.Second), recent), held: map[string]bool{},
		spacing: map[string]map[string]float64{}, density: map[string]map[string]float64{},
	}
	// Ask for the cheapest series of each family: a histogram's count stands for its buckets.
	counters, natives, others := []string{"up"}, []string{}, []string{targetInfo}
	for _, f := range s.families {
		counters, natives, others = append(counters, f.count()), append(natives, f.histogram), append(others, f.histogram+"_count")
	}
	identity := slices.Concat([]string{model.MetricNameLabel, "client", "server", "rpc_service"}, s.serviceLabels(), s.environmentLabels())
	groups := func(span time.Duration, matchers ...string) string {
		// A summary has the name of a native histogram, and is told from one by its quantiles.
		series := anyMetric(slices.Concat(counters, natives, others), append(matchers, `quantile=""`)...)
		return aggregate("group", distinct(identity), over("last_over_time", series, span))
	}
	keep := func(labels model.Metric, _ curve) { sv.groups = append(sv.groups, labels) }
	terms := []term{{groups(sv.span), func(labels model.Metric, values curve) {
		keep(labels, values)
		sv.hold(labels, values)
	}}}
	if len(remembered) > 0 {
		for _, name := range append(s.serviceLabels(), "server") {
			terms = append(terms, term{groups(memory, matcher(name, "=~", "(.*/)?("+anyOf(remembered...)+")")), keep})
		}
	}
	for _, metric := range distinct(counters) {
		terms = append(terms, sv.spacingTerm(metric), sv.densityTerm(metric))
	}
	for _, metric := range distinct(natives) {
		terms = append(terms, sv.densityTerm(metric))
	}
	if d == everything {
		terms = slices.Concat(terms, sv.resourceTerms(), sv.historyTerms(slices.Concat(counters, natives)))
	}

	g := instant(r.To)
	a := s.ask(ctx, batch{"which metrics and services there are", terms}, g)
	if a.err != nil {
		return nil, fmt.Errorf("query Prometheus: %w", a.err)
	}
	a.deliver(g)
	sv.call, sv.partial = a.call(), a.problem()
	return sv, nil
}

func (sv *survey) resourceTerms() []term {
	var terms []term
	names := []string{podImages.metric}
	for _, r := range resources {
		if names = append(names, r.metric); r.counter {
			terms = append(terms, sv.spacingTerm(r.metric), sv.densityTerm(r.metric))
		}
	}
	return append(terms, term{aggregate("group", []string{model.MetricNameLabel}, over("last_over_time", anyMetric(names), recent)), sv.hold})
}

func (sv *survey) hold(labels model.Metric, _ curve) {
	sv.held[label(labels, model.MetricNameLabel)] = true
}

// The interval is measured twice, since each way can only overstate it. Spacing does so just after a
// gap, and needs a counter that moves; density does so for a young or a dead series.

func (sv *survey) spacingTerm(metric string) term {
	return estimate(sv.spacing, metric, fmt.Sprintf("(%s > 0) / %s", over("idelta", metric, recent), over("irate", metric, recent)))
}

func (sv *survey) densityTerm(metric string) term {
	return estimate(sv.density, metric, fmt.Sprintf("%g / clamp_min(%s - 1, 1)", recent.Seconds(), over("count_over_time", metric, recent)))
}

func estimate(into map[string]map[string]float64, metric, expr string) term {
	return term{aggregate("min", []string{"job", "exported_job"}, expr), func(labels model.Metric, values curve) {
		if into[metric] == nil {
			into[metric] = map[string]float64{}
		}
		into[metric][label(labels, "job")+"/"+label(labels, "exported_job")] = values.total()
	}}
}

// historyTerms find a Prometheus so young that a step chosen for the whole span would leave a few
// points. They look for samples at ages that halve, and so bound the history to within twice its length.
func (sv *survey) historyTerms(metrics []string) []term {
	probe := func(offset string, bound time.Duration) term {
		return term{aggregate("group", nil, anyMetric(metrics)+offset), func(model.Metric, curve) { sv.history = max(sv.history, bound) }}
	}
	terms := []term{probe("", 2*time.Minute)}
	for age := sv.span; age > time.Minute; age /= 2 {
		terms = append(terms, probe(" offset "+duration(age.Round(time.Second)), 2*age))
	}
	return terms
}

// interval is the time between samples of metric in its slowest job, and zero when it has no recent ones.
func (sv *survey) interval(metric string) time.Duration {
	slowest, densest := 0.0, math.Inf(1)
	for job, density := range sv.density[metric] {
		slowest, densest = max(slowest, min(sv.spacing[metric][job], density)), min(densest, density)
	}
	if slowest == 0 && !math.IsInf(densest, 1) {
		slowest = min(densest, assumedInterval.Seconds())
	}
	if slowest == 0 {
		return 0
	}
	d := time.Duration(slowest * float64(time.Second))
	if d >= time.Second/2 { // Drop the jitter.
		return d.Round(time.Second)
	}
	return max(d.Round(minInterval), minInterval)
}
