package prometheus

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// maxCheckSeries keeps a check readable for the person or the model that asked.
const maxCheckSeries = 200

// Check reads every metric of one service, or its requests by operation when asked for traces. It
// makes a second call only when no Gather has surveyed the range.
func (s *Source) Check(ctx context.Context, env telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	if c.Signal != telemetry.Metrics && c.Signal != telemetry.Traces {
		return nil, fmt.Errorf("read %s from Prometheus: %w", c.Signal, telemetry.ErrUnsupported)
	}
	data := &telemetry.Data{Source: sourceName, Range: c.Range}
	sv := s.gathered.Load()
	if sv == nil || c.Range.To.Sub(sv.end).Abs() > sv.span {
		var err error
		if sv, err = s.survey(ctx, c.Range, everything); err != nil {
			return nil, err
		}
		note(data, sv.call, sv.partial)
	}
	v := s.newView(sv, env, c.Service).along(c.Range)
	if err := v.unclear(); err != nil {
		return nil, err
	}
	t, g := newTraffic(v), newGauges(v)
	b := batch{"requests of " + c.Service + " by operation", t.operationTerms(c.Service)}
	if c.Signal == telemetry.Metrics {
		b = batch{"metrics of " + c.Service, slices.Concat(t.serviceTerms(c.Service), g.anyMetricTerms(c), g.ownTerms())}
	}
	answers := v.run(ctx, b)
	if len(answers) == 0 {
		return nil, fmt.Errorf("read the operations of %s from Prometheus: %w", c.Service, telemetry.ErrUnsupported)
	}
	if answers[0].err != nil {
		return nil, answers[0].problem()
	}
	note(data, answers[0].call(), answers[0].problem())
	t.report(data)
	g.report(data)
	data.Series = slices.DeleteFunc(data.Series, func(series telemetry.Series) bool {
		return series.Service != c.Service || !strings.Contains(strings.ToLower(series.Metric), strings.ToLower(c.Match))
	})
	if n := len(data.Series); n > maxCheckSeries {
		data.Series = data.Series[:maxCheckSeries]
		data.BlindSpots = append(data.BlindSpots, fmt.Sprintf("Only %d of the %d series of %s are shown; a match narrows them.", maxCheckSeries, n, c.Service))
	}
	return data, nil
}

// selecting returns sets of matchers that together select the series of service, and none twice.
func (v *view) selecting(service string) []string {
	values := map[string][]string{}
	for _, g := range v.groups {
		name, value := v.naming(g)
		if job := label(g, "job"); slices.Contains(v.joinedJobs, job) {
			name, value = "job", job
		}
		if v.nameByLabels(g) == service && name != "" {
			values[name] = append(values[name], value)
		}
	}
	var sets []string
	notEarlier := ""
	for _, name := range v.byService {
		r := rule{label: name, values: values[name]}
		if len(values) == 0 { // The survey did not meet it, so any label may name it.
			r.values = []string{service}
		}
		if len(r.values) > 0 {
			sets = append(sets, r.matcher()+notEarlier)
			r.exclude = true
			notEarlier += ", " + r.matcher()
		}
	}
	return sets
}

func (v *view) selections(f *family, service string, by []string) []selection {
	if f.tier == serviceGraph {
		return []selection{{f, []string{matcher("server", "=", service)}, by}}
	}
	var all []selection
	for _, matchers := range v.selecting(service) {
		all = append(all, selection{f, []string{matchers}, by})
	}
	return all
}

func (t *traffic) serviceTerms(service string) []term {
	terms := t.ownTerms(requests, errorRatio, p50, p99)
	for _, f := range t.heldFamilies(false) {
		for _, s := range t.selections(f, service, t.flowLabels(f)) {
			terms = append(terms, t.termsOf(s, requests, failures, p50, p99)...)
		}
	}
	return terms
}

func (t *traffic) operationTerms(service string) []term {
	var terms []term
	for _, f := range t.heldFamilies(false) {
		if f.operation == "" {
			continue
		}
		for _, s := range t.selections(f, service, append(slices.Clone(t.byService), f.operation)) {
			s.matchers = append(s.matchers, f.operation+`!=""`)
			terms = append(terms, t.termsOf(s, requests, failures, p99)...)
		}
	}
	return terms
}

// anyMetricTerms read the service's metrics of any name. Those that end in _total are counters. The
// parts of histograms mean little alone and are left out. Known resources are read as Gather reads
// them, because a check's series replace those of the same name.
func (g *gauges) anyMetricTerms(c telemetry.Check) []term {
	const name = model.MetricNameLabel
	by := append(slices.Clone(g.byService), "metric")
	matching := matcher(name, "=~", "(?i).*"+regexp.QuoteMeta(c.Match)+".*")
	var terms []term
	for _, service := range g.selecting(c.Service) {
		terms = append(terms, g.resourceTerms(service)...)
		// Functions drop the name, so it is copied to a label first.
		named := func(kind string) string {
			return fmt.Sprintf(`label_replace(%s, "metric", "$1", %q, "(.*)")`, selector("", service, matching, kind, g.matchers(false)), name)
		}
		levels := named(matcher(name, "!~", ".*_(total|bucket|sum|created|info|(seconds|milliseconds|bytes|duration|latency)_count)|scrape_.*|up|ALERTS.*|agent99:.*"))
		rates := fmt.Sprintf("rate(%s[%s:%s])", named(matcher(name, "=~", ".*_total")), duration(g.window("")), duration(g.usualInterval()))
		for _, expr := range []string{levels, rates} {
			terms = append(terms, term{aggregate("max", by, g.perInstance(by, expr)), func(labels model.Metric, values curve) {
				metric := label(labels, "metric")
				if !model.LegacyValidation.IsValidMetricName(metric) || slices.ContainsFunc(resources, func(r resource) bool { return r.metric == metric }) {
					return
				}
				matchers, by := g.pinned(labels, g.byService...)
				one := resource{metric: metric, counter: expr == rates}
				g.record(g.nameByLabels(labels), metric, values, g.perInstance(by, g.read(one, matchers...)))
			}})
		}
	}
	return append(terms, g.upTerm())
}
