package signozsetup

import (
	"fmt"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz"
)

const outboxDepth = "agent99.outbox.depth"

// dashboard is in SigNoz's schema v6.
type dashboard struct {
	ID            string `json:"id,omitempty"`
	SchemaVersion string `json:"schemaVersion"`
	Name          string `json:"name"`
	Tags          []tag  `json:"tags"`
	Spec          struct {
		Display   named                    `json:"display"`
		Links     [0]struct{}              `json:"links"`
		Variables []kinded[variable]       `json:"variables"`
		Panels    map[string]kinded[panel] `json:"panels"`
		Layouts   [1]kinded[grid]          `json:"layouts"`
	} `json:"spec"`
}

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type variable struct {
	Name          string         `json:"name"`
	Display       named          `json:"display"`
	AllowMultiple bool           `json:"allowMultiple"`
	AllowAll      bool           `json:"allowAllValue"`
	Plugin        kinded[source] `json:"plugin"`
}

type source struct {
	Name   string `json:"name"`
	Signal string `json:"signal"`
}

type panel struct {
	Display named                 `json:"display"`
	Links   [0]struct{}           `json:"links"`
	Plugin  kinded[look]          `json:"plugin"`
	Queries [1]kinded[panelQuery] `json:"queries"`
}

type look struct {
	Formatting struct {
		Unit string `json:"unit"`
	} `json:"formatting,omitzero"`
}

type panelQuery struct {
	Name   string `json:"name"`
	Plugin kinded[struct {
		Queries []query `json:"queries"`
	}] `json:"plugin"`
}

type grid struct {
	Items []cell `json:"items"`
}

type cell struct {
	X       int `json:"x"`
	Y       int `json:"y"`
	Width   int `json:"width"`
	Height  int `json:"height"`
	Content struct {
		Ref string `json:"$ref"`
	} `json:"content"`
}

// chart is a panel of series over time.
func chart(title, unit string, queries ...query) panel {
	p := panel{Display: named{title}}
	p.Plugin.Kind, p.Plugin.Spec.Formatting.Unit = "signoz/TimeSeriesPanel", unit
	q := &p.Queries[0]
	q.Kind, q.Spec.Name = "time_series", "A"
	q.Spec.Plugin.Kind, q.Spec.Plugin.Spec.Queries = "signoz/CompositeQuery", queries
	return p
}

// newDashboard lays panels out two to a row.
func newDashboard(name, title string, variables []kinded[variable], panels ...panel) dashboard {
	const size = 6 // The grid is 12 wide.
	d := dashboard{SchemaVersion: "v6", Name: name, Tags: []tag{{ownerLabel, telemetry.OwnService}}}
	d.Spec.Display, d.Spec.Variables, d.Spec.Panels = named{title}, variables, map[string]kinded[panel]{}
	layout := &d.Spec.Layouts[0]
	layout.Kind = "Grid"
	for i, p := range panels {
		id := fmt.Sprintf("panel-%d", i+1)
		d.Spec.Panels[id] = kinded[panel]{"Panel", p}
		c := cell{X: i % 2 * size, Y: i / 2 * size, Width: size, Height: size}
		c.Content.Ref = "#/spec/panels/" + id
		layout.Spec.Items = append(layout.Spec.Items, c)
	}
	return d
}

func (o Options) dashboards() []dashboard {
	const picked = " AND service.name IN $service"
	picker := []kinded[variable]{{"ListVariable", variable{
		Name: "service", Display: named{"Service"}, AllowMultiple: true, AllowAll: true,
		Plugin: kinded[source]{"signoz/DynamicVariable", source{serviceName, "traces"}},
	}}}
	served, calls, all := o.served()+picked, o.calls()+picked, signoz.EnvironmentFilter(o.Environment)+picked
	errorLogs := "(severity_number >= 17 OR severity_text IN ['ERROR', 'FATAL', 'error', 'fatal']) AND " + all
	errorRate, p99 := chart("Error rate", "percent", errorPercent(served)...), chart("p99 latency", "ns", spans("p99(duration_nano)", served))
	return []dashboard{
		newDashboard("agent99-red-overview", "RED overview", picker,
			chart("Requests", "reqps", spans("rate()", served)), errorRate,
			chart("Median latency", "ns", spans("p50(duration_nano)", served)), p99,
		),
		newDashboard("agent99-incident-war-room", "Incident war room", picker,
			errorRate, p99,
			chart("Failed requests by operation", "", spans("count()", served+failed, "name")),
			chart("Error logs", "", builder("logs", aggregation{Expression: "count()"}, errorLogs, serviceName)),
			chart("Failed calls to dependencies", "", spans("count()", calls+failed, "name")),
			chart("p99 of calls to dependencies", "ns", spans("p99(duration_nano)", calls, "name")),
			chart("Requests by version", "reqps", spans("rate()", served, "service.version")),
			chart("Requests", "reqps", spans("rate()", served)),
		),
		newDashboard("agent99-health", "Agent 99 Health", []kinded[variable]{},
			chart("Investigation time, p95", "s", metric("agent99.investigation.duration.bucket", "", "p95")),
			chart("Time to recovery, median", "s", metric("agent99.mttr.bucket", "", "p50")),
			chart("Incidents by outcome", "", metric("agent99.incidents", "increase", "sum", "outcome")),
			chart("Outbox depth", "", metric(outboxDepth, "max", "max")),
			chart("Alerts received", "", metric("agent99.alerts.received", "increase", "sum", "sender")),
			chart("Webhooks rejected", "", metric("agent99.webhooks.rejected", "increase", "sum", "reason")),
			chart("Model tokens", "", metric("agent99.llm.tokens", "increase", "sum", "gen_ai.token.type")),
		),
	}
}
