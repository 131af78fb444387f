package prometheus

import (
	"cmp"
	"context"
	"fmt"
	"strings"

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
		if r := t.settle(flow{service: service}); r != nil && r.curves[requests].has(0) {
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

// firstFailureTerms count what rate cannot see. A series of failures begins at its first count and
// not at zero, so a burst just after a restart would otherwise pass as healthy. Only instances that
// were reporting when the window opened are counted: any other may bring a lifetime's total.
func (t *traffic) firstFailureTerms() []term {
	var terms []term
	for _, f := range t.heldFamilies(false) {
		if f.counter == "" && t.native(f) {
			continue
		}
		s, window := selection{family: f, by: t.flowLabels(f)}, t.window(f.count())
		before := " offset " + duration(window)
		born := make([]string, len(f.failed))
		for i, failed := range f.failed {
			series := t.selectorOf(s, cmp.Or(f.failedCounter, f.count()), failed)
			born[i] = fmt.Sprintf("(%s unless %s)", over("min_over_time", series, window), series+before)
		}
		counted := fmt.Sprintf("(%s) and on (job, instance, exported_job, exported_instance) %s", strings.Join(born, " or "), t.selectorOf(s, f.count())+before)
		rate := fmt.Sprintf("%s / %g", aggregate("sum", s.by, t.scoped(counted)), window.Seconds())
		terms = append(terms, term{rate, t.receiver(s, failures)})
		if f.failedCounter == "" {
			terms = append(terms, term{rate, t.receiver(s, requests)})
		}
	}
	return terms
}
