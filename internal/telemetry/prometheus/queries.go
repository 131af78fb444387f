package prometheus

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// ownFamily stands for the operator's own request queries.
var ownFamily = &family{tier: ownQueries}

// expand fills in the placeholders of one of the operator's queries.
func (v *view) expand(query string) string {
	// A matcher that is always true keeps the commas around the placeholder valid.
	environment := cmp.Or(v.matchers(false), `job=~".*"`)
	return strings.NewReplacer("$window", duration(v.window("")), "$environment", environment).Replace(strings.TrimSpace(query))
}

// ownTerms read the wanted figures through the operator's queries.
func (t *traffic) ownTerms(wanted ...figure) []term {
	q := t.cfg.Queries
	queries := [figures]string{requests: q.RequestRate, errorRatio: q.ErrorRatio, p50: q.LatencyP50, p99: q.LatencyP99}
	query := func(fig figure) string { return t.expand(queries[fig]) }
	var terms []term
	for _, fig := range wanted {
		if queries[fig] == "" {
			continue
		}
		terms = append(terms, term{query(fig), func(labels model.Metric, values curve) {
			if service := t.nameByLabels(labels); service != "" {
				t.record(flow{service: service}, ownFamily, fig, values, query)
			}
		}})
	}
	return terms
}

func (t *traffic) ownEdgeTerms() []term {
	if t.cfg.Queries.Edges == "" {
		return nil
	}
	return []term{{t.expand(t.cfg.Queries.Edges), func(labels model.Metric, values curve) {
		edge := telemetry.Edge{Caller: label(labels, "caller"), Callee: label(labels, "callee")}
		if edge.Caller != "" && edge.Callee != "" && edge.Caller != edge.Callee && values.total() > 0 {
			t.declared = append(t.declared, edge)
		}
	}}}
}

func (g *gauges) ownTerms() []term {
	var terms []term
	for _, name := range slices.Sorted(maps.Keys(g.cfg.Queries.Metrics)) {
		query := g.expand(g.cfg.Queries.Metrics[name])
		terms = append(terms, term{query, func(labels model.Metric, values curve) {
			g.record(g.nameByLabels(labels), name, values, query)
		}})
	}
	return terms
}
