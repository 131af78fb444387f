package signozsetup

import (
	"fmt"
	"maps"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz"
)

const (
	// ownerLabel marks our rules, so that someone else's rule of the same name is never touched.
	ownerLabel       = "managed_by"
	environmentLabel = "deployment.environment"
	burstRule        = "anomaly-error-burst"
	dependencyRule   = "dependency-error-burst"
)

// rule is an alert rule. An anomaly rule has SigNoz's older layout, which is the last fields here and in condition.
type rule struct {
	ID            string                `json:"id,omitempty"`
	Alert         string                `json:"alert"`
	AlertType     string                `json:"alertType"`
	RuleType      string                `json:"ruleType"`
	Version       string                `json:"version"`
	SchemaVersion string                `json:"schemaVersion,omitempty"`
	Condition     condition             `json:"condition"`
	Evaluation    kinded[evaluation]    `json:"evaluation,omitzero"`
	Notifications *notificationSettings `json:"notificationSettings,omitempty"`
	Labels        map[string]string     `json:"labels"`
	Annotations   map[string]string     `json:"annotations"`
	evaluation
	PreferredChannels []string `json:"preferredChannels,omitempty"`
}

// kinded is how SigNoz writes one of several shapes.
type kinded[T any] struct {
	Kind string `json:"kind"`
	Spec T      `json:"spec"`
}

type condition struct {
	CompositeQuery compositeQuery      `json:"compositeQuery"`
	Selected       string              `json:"selectedQueryName"`
	Thresholds     kinded[[]threshold] `json:"thresholds,omitzero"`
	comparison
	Algorithm   string `json:"algorithm,omitempty"`
	Seasonality string `json:"seasonality,omitempty"`
}

type compositeQuery struct {
	QueryType string  `json:"queryType"`
	PanelType string  `json:"panelType"`
	Unit      string  `json:"unit,omitempty"`
	Queries   []query `json:"queries"`
}

type comparison struct {
	Op        string  `json:"op,omitempty"`
	MatchType string  `json:"matchType,omitempty"`
	Target    float64 `json:"target,omitempty"`
}

type threshold struct {
	Name string `json:"name"`
	comparison
	Channels []string `json:"channels"`
}

type evaluation struct {
	Window    string `json:"evalWindow,omitempty"`
	Frequency string `json:"frequency,omitempty"`
}

type notificationSettings struct {
	GroupBy  []string `json:"groupBy,omitempty"`
	Renotify struct {
		Enabled     bool     `json:"enabled"`
		Interval    string   `json:"interval"`
		AlertStates []string `json:"alertStates"`
	} `json:"renotify"`
}

// above describes a rule that fires when its last query stays above target for the whole window.
type above struct {
	name, severity, summary string
	queries                 []query
	target                  float64
	unit, window            string
}

func (o Options) rule(a above) rule {
	first := a.queries[0].Spec
	r := rule{
		Alert: a.name, AlertType: "TRACES_BASED_ALERT", RuleType: "threshold_rule", Version: "v5", SchemaVersion: "v2alpha1",
		Condition: condition{
			CompositeQuery: compositeQuery{"builder", "graph", a.unit, a.queries},
			Selected:       a.queries[len(a.queries)-1].Spec.Name,
			Thresholds:     kinded[[]threshold]{"basic", []threshold{{a.severity, comparison{"above", "all_the_times", a.target}, []string{ChannelName}}}},
		},
		Evaluation:    kinded[evaluation]{"rolling", evaluation{a.window, "30s"}},
		Notifications: &notificationSettings{},
		Labels:        map[string]string{"severity": a.severity, ownerLabel: telemetry.OwnService},
		Annotations:   map[string]string{"summary": a.summary},
	}
	if first.Signal == "metrics" {
		r.AlertType = "METRIC_BASED_ALERT"
	}
	// In one group for the whole rule, a second service would wait five minutes for the next message.
	if len(first.GroupBy) > 0 {
		r.Notifications.GroupBy = []string{serviceName}
	}
	// SigNoz does not retry a refused webhook for long, so a repeat is the second chance.
	renotify := &r.Notifications.Renotify
	renotify.Enabled, renotify.Interval, renotify.AlertStates = true, "30m", []string{"firing"}
	if o.Environment != "" {
		r.Labels[environmentLabel] = o.Environment
	}
	return r
}

// served filters the requests that rules watch and dashboards show. It leaves out Agent 99's own.
func (o Options) served() string {
	return signoz.Served + " AND " + signoz.EnvironmentFilter(o.Environment)
}

// calls filters the calls that services make to their dependencies.
func (o Options) calls() string {
	return signoz.Calls + " AND " + signoz.EnvironmentFilter(o.Environment)
}

// rules are in their threshold form. The floors keep a few requests to an idle service from paging anyone.
func (o Options) rules() []rule {
	share := errorPercent(o.served())
	share[0].Spec.Having = expression{"count() >= 3"}

	slow := spans("p99(duration_nano)", o.served())
	slow.Spec.Aggregations = append(slow.Spec.Aggregations, aggregation{Expression: "count()"})
	slow.Spec.Having = expression{"count() >= 6"}

	// The alert's service is agent99, which no runbook may touch, and it has no environment, so it joins no other incident.
	outbox := o.rule(above{
		"agent99-outbox-depth", "warning", "{{$value}} notifications and remediations wait in Agent 99's outbox",
		[]query{metric(outboxDepth, "max", "max")}, 5, "", "5m",
	})
	outbox.Labels[serviceName] = telemetry.OwnService
	delete(outbox.Labels, environmentLabel)

	return []rule{
		o.rule(above{"error-rate-spike", "critical", "{{$value}} of requests to {{$service.name}} fail", share, o.ErrorPercent, "percent", "2m"}),
		o.rule(above{"p99-latency", "warning", "p99 latency of {{$service.name}} is {{$value}}", []query{slow}, float64(o.P99.Nanoseconds()), "ns", "3m"}),
		o.burst(burstRule, "{{$service.name}} fails far more requests than an hour ago", o.served()),
		outbox,
		// A dead dependency sends no spans, and a caller that swallows the errors looks healthy. A
		// share of all calls would hide one dependency among many, and count every expected 404.
		o.burst(dependencyRule, "far more calls by {{$service.name}} fail than an hour ago", o.calls()),
	}
}

// burst fires when far more of the matching spans fail than an hour ago.
func (o Options) burst(name, summary, filter string) rule {
	now := spans("count()", filter+failed)
	hourAgo := now
	hourAgo.Spec.Functions = []function{{"timeShift", []argument{{Value: 3600}}}}
	return o.rule(above{name, "warning", summary, formula("A - 3 * B", now, hourAgo), 20, "", "3m"})
}

// anomalyForm turns the burst rule into one that SigNoz's anomaly detection evaluates, on its span metrics.
func (o Options) anomalyForm(burst rule) rule {
	const deviations = 3
	q := metric("signoz_calls_total", "rate", "sum", serviceName)
	q.Spec.Filter.Expression = fmt.Sprintf("status.code = 'STATUS_CODE_ERROR' AND %s", signoz.EnvironmentFilter(o.Environment))
	q.Spec.Functions = []function{{"anomaly", []argument{{"z_score_threshold", deviations}}}}
	return rule{
		Alert: burst.Alert, AlertType: "METRIC_BASED_ALERT", RuleType: "anomaly_rule", Version: "v5",
		Condition: condition{
			CompositeQuery: compositeQuery{QueryType: "builder", PanelType: "graph", Queries: []query{q}}, Selected: q.Spec.Name,
			comparison: comparison{"above", "at_least_once", deviations}, Algorithm: "standard", Seasonality: "hourly",
		},
		Labels: maps.Clone(burst.Labels), Annotations: burst.Annotations,
		evaluation: evaluation{"5m", "1m"}, PreferredChannels: []string{ChannelName},
	}
}
