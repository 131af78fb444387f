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
	// oldest is the age of the first request metric in the span.
	oldest time.Duration
	call   telemetry.Call
}

func (s *Source) survey(ctx context.Context, r telemetry.Range) (*survey, error) {
	sv := &survey{
		end: r.To, span: max(r.To.Sub(r.From).Round(time.Second), recent), held: map[string]bool{},
		spacing: map[string]map[string]float64{}, density: map[string]map[string]float64{},
	}
	// Ask for the cheapest series of each family: a histogram's count stands for its buckets.
	counters, others := []string{"up"}, []string{targetInfo}
	for _, f := range s.families {
		counters = append(counters, f.count(), f.histogram)
		others = append(others, f.histogram+"_count")
	}
	identity := slices.Concat([]string{model.MetricNameLabel, "client", "server", "rpc_service"}, s.serviceLabels(), s.environmentLabels())
	b := batch{purpose: "which metrics and services there are", terms: []term{{
		expr: aggregate("group", distinct(identity), over("last_over_time", selector("", matcher(model.MetricNameLabel, "=~", anyOf(slices.Concat(counters, others)...))), sv.span)),
		take: func(labels model.Metric, _ curve) {
			sv.groups = append(sv.groups, labels)
			sv.held[label(labels, model.MetricNameLabel)] = true
		},
	}}}
	for _, r := range resources {
		if r.counter {
			counters = append(counters, r.metric)
		}
	}
	for _, metric := range distinct(counters) {
		b.terms = append(b.terms, sv.intervalTerms(metric)...)
	}
	b.terms = append(b.terms, sv.historyTerms(s.families)...)

	g := instant(r.To)
	a := s.ask(ctx, b, g)
	if a.err != nil {
		return nil, fmt.Errorf("query Prometheus: %w", a.err)
	}
	a.deliver(g)
	sv.call = a.call()
	return sv, nil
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

// historyTerms find a Prometheus so young that a step chosen for the whole span would leave a few points.
func (sv *survey) historyTerms(families []*family) []term {
	names := []string{"up"}
	for _, f := range families {
		names = append(names, f.count(), f.histogram)
	}
	all := selector("", matcher(model.MetricNameLabel, "=~", anyOf(names...)))
	var terms []term
	for age := sv.span / 2; age > time.Minute; age /= 2 {
		age := age.Round(time.Second)
		terms = append(terms, term{
			expr: aggregate("group", nil, all+" offset "+duration(age)),
			take: func(model.Metric, curve) { sv.oldest = max(sv.oldest, 2*age) },
		})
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
