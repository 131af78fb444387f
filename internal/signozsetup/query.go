package signozsetup

// query is a builder query or a formula, as rules and panels both hold it.
type query struct {
	Type string    `json:"type"`
	Spec querySpec `json:"spec"`
}

type querySpec struct {
	Name         string        `json:"name"`
	Expression   string        `json:"expression,omitempty"`
	Signal       string        `json:"signal,omitempty"`
	StepInterval int           `json:"stepInterval,omitempty"`
	Aggregations []aggregation `json:"aggregations,omitempty"`
	Filter       expression    `json:"filter,omitzero"`
	GroupBy      []named       `json:"groupBy,omitempty"`
	Having       expression    `json:"having,omitzero"`
	Functions    []function    `json:"functions,omitempty"`
	Disabled     bool          `json:"disabled,omitempty"`
}

// aggregation has an Expression for spans and logs, and the other fields for a metric.
type aggregation struct {
	Expression string `json:"expression,omitempty"`
	Metric     string `json:"metricName,omitempty"`
	Time       string `json:"timeAggregation,omitempty"`
	Space      string `json:"spaceAggregation,omitempty"`
}

type expression struct {
	Expression string `json:"expression"`
}

type named struct {
	Name string `json:"name"`
}

type function struct {
	Name string     `json:"name"`
	Args []argument `json:"args"`
}

type argument struct {
	Name  string  `json:"name,omitempty"`
	Value float64 `json:"value"`
}

const (
	serviceName = "service.name"
	failed      = " AND has_error = true"
)

func builder(signal string, a aggregation, filter string, groupBy ...string) query {
	spec := querySpec{Name: "A", Signal: signal, StepInterval: 60, Aggregations: []aggregation{a}, Filter: expression{filter}}
	for _, name := range groupBy {
		spec.GroupBy = append(spec.GroupBy, named{name})
	}
	return query{"builder_query", spec}
}

// spans aggregates by service. SigNoz drops from a series the spans that lack an attribute it is
// grouped by, so only those that every span has are safe.
func spans(aggregate, filter string, alsoBy ...string) query {
	return builder("traces", aggregation{Expression: aggregate}, filter, append([]string{serviceName}, alsoBy...)...)
}

func metric(name, overTime, overSeries string, groupBy ...string) query {
	return builder("metrics", aggregation{Metric: name, Time: overTime, Space: overSeries}, "", groupBy...)
}

// formula shows only the result of text, in which the two queries are A and B.
func formula(text string, a, b query) []query {
	a.Spec.Disabled, b.Spec.Disabled, b.Spec.Name = true, true, "B"
	return []query{a, b, {"builder_formula", querySpec{Name: "F1", Expression: text}}}
}

// errorPercent is the share of the matching spans that failed.
func errorPercent(filter string) []query {
	return formula("A / B * 100", spans("count()", filter+failed), spans("count()", filter))
}
