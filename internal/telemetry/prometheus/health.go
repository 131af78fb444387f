package prometheus

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// Health totals requests over q.Range. A range shorter than two and a half scrape intervals may
// hold one sample or none, so it gets the rate of that longer time, scaled to the range.
func (s *Source) Health(ctx context.Context, q telemetry.Query) (map[string]telemetry.Health, error) {
	t, err := s.totals(ctx, q)
	if err != nil {
		return nil, err
	}
	terms := append(t.terms(false, requests, failures, p99), t.ownTerms(requests, errorRatio, p99)...)
	if err := t.runWhole(ctx, batch{"requests by service", append(terms, t.firstFailureTerms()...)}); err != nil {
		return nil, err
	}
	health := map[string]telemetry.Health{}
	for _, service := range q.Services {
		fl := flow{service: service}
		// The service graph cannot leave out probes, which would pass for traffic when there is none.
		if t.measuresItself(service) {
			t.readings[fl] = slices.DeleteFunc(t.readings[fl], func(r *reading) bool { return r.family.tier == serviceGraph })
		}
		if r := t.settle(fl); r != nil && r.curves[requests].has(0) {
			total := r.curves[requests].total()
			health[service] = telemetry.Health{
				Requests: total * t.exact.Seconds(),
				Errors:   min(r.curves[failures].total(), total) * t.exact.Seconds(),
				P99:      r.curves[p99].total(),
			}
		}
	}
	return health, nil
}

// measuresItself is true of a service that has request metrics besides the service graph's.
func (v *view) measuresItself(service string) bool {
	return slices.ContainsFunc(v.groups, func(g model.Metric) bool {
		metric := label(g, model.MetricNameLabel)
		return v.owner(g) == service && slices.ContainsFunc(v.families, func(f *family) bool {
			return !f.client && f.tier != serviceGraph && (metric == f.count() || metric == f.histogram)
		})
	})
}

// firstFailureTerms count what rate cannot see. A series of failures begins at its first count and
// not at zero, so a burst just after a restart would otherwise pass as healthy. Only instances that
// were reporting when the window opened are counted: any other may bring a lifetime's total.
func (t *traffic) firstFailureTerms() []term {
	var terms []term
	for _, f := range t.heldFamilies(false) {
		s := selection{family: f, by: t.flowLabels(f)}
		born := make([]string, len(f.failed))
		for i, failed := range f.failed {
			born[i] = t.inEachForm(f, f.failures(), func(in form) string {
				series, window := t.selectorOf(s, in.metric, failed), duration(in.window)
				first, all := over("min_over_time", series, in.window), t.selectorOf(s, f.count())
				if in.native {
					first, all = fmt.Sprintf("min_over_time(histogram_count(%s)[%s:1s])", series, window), t.selectorOf(s, in.metric)
				}
				return fmt.Sprintf("(%[1]s unless %[2]s offset %[4]s and on (job, instance, exported_job, exported_instance) %[3]s offset %[4]s) / %[5]g",
					first, series, all, window, in.window.Seconds())
			})
		}
		rate := aggregate("sum", s.by, t.scoped(strings.Join(born, " or ")))
		terms = append(terms, term{rate, t.receiver(s, failures)})
		if f.failedCounter == "" {
			terms = append(terms, term{rate, t.receiver(s, requests)})
		}
	}
	return terms
}
