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
}

func (s *Source) survey(ctx context.Context, r telemetry.Range) (*survey, error) {
	sv := &survey{
		end: r.To, span: max(r.To.Sub(r.From).Round(time.Second), recent), held: map[string]bool{},
		spacing: map[string]map[string]float64{}, density: map[string]map[string]float64{},
	}
	// Ask for the cheapest series of each family: a histogram's count stands for its buckets.
	requestCounters, others := []string{"up"}, []string{targetInfo}
	for _, f := range s.families {
		requestCounters = append(requestCounters, f.count(), f.histogram)
		others = append(others, f.histogram+"_count")
	}
	identity := slices.Concat([]string{model.MetricNameLabel, "client", "server", "rpc_service"}, s.serviceLabels(), s.environmentLabels())
	b := batch{purpose: "which metrics and services there are", terms: []term{{
		expr: aggregate("group", distinct(identity), over("last_over_time", anyMetric(slices.Concat(requestCounters, others)), sv.span)),
		take: func(labels model.Metric, values curve) {
			sv.groups = append(sv.groups, labels)
			sv.hold(labels, values)
		},
	}}}
	ofResources, counters := []string{podImages.metric}, slices.Clone(requestCounters)
	for _, r := range resources {
		if ofResources = append(ofResources, r.metric); r.counter {
			counters = append(counters, r.metric)
		}
	}
	b.terms = append(b.terms, term{
		expr: aggregate("group", []string{model.MetricNameLabel}, over("last_over_time", anyMetric(ofResources), recent)),
		take: sv.hold,
	})
	for _, metric := range distinct(counters) {
		b.terms = append(b.terms, sv.intervalTerms(metric)...)
	}
	b.terms = append(b.terms, sv.historyTerms(requestCounters)...)

	g := instant(r.To)
	a := s.ask(ctx, b, g)
	if a.err != nil {
		return nil, fmt.Errorf("query Prometheus: %w", a.err)
	}
	a.deliver(g)
	sv.call = a.call()
	return sv, nil
}

func (sv *survey) hold(labels model.Metric, _ curve) {
	sv.held[label(labels, model.MetricNameLabel)] = true
}

// intervalTerms measure the interval twice, since each way can only overstate it. Spacing does so
// just after a gap, and needs a counter that moves; density does so for a young or a dead series.
func (sv *survey) intervalTerms(metric string) []term {
	byJob := []string{"job", "exported_job"}
	into := func(estimates map[string]map[string]float64) func(model.Metric, curve) {
		return func(labels model.Metric, values curve) {
			if estimates[metric] == nil {
				estimates[metric] = map[string]float64{}
			}
			estimates[metric][label(labels, "job")+"/"+label(labels, "exported_job")] = values.total()
		}
	}
	spacing := fmt.Sprintf("(%s > 0) / %s", over("idelta", metric, recent), over("irate", metric, recent))
	density := fmt.Sprintf("%g / clamp_min(%s - 1, 1)", recent.Seconds(), over("count_over_time", metric, recent))
	return []term{
		{aggregate("min", byJob, spacing), into(sv.spacing)},
		{aggregate("min", byJob, density), into(sv.density)},
	}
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
