package prometheus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/agent99/agent99/internal/telemetry"
)

// A resource is a metric that tells what a service is short of.
type resource struct {
	metric  string
	counter bool
	// only selects among the metric's series.
	only string
	// container is set for metrics that a node or a cluster reports about containers.
	container bool
}

var resources = []resource{
	{metric: "process_cpu_seconds_total", counter: true},
	{metric: "process_cpu_time_seconds_total", counter: true},
	{metric: "process_cpu_utilization_ratio"},
	{metric: "process_resident_memory_bytes"},
	{metric: "process_memory_usage_bytes"},
	{metric: "process_open_fds"},
	{metric: "process_thread_count"},

	{metric: "go_goroutines"},
	{metric: "go_goroutine_count"},
	{metric: "go_memory_used_bytes"},
	{metric: "jvm_cpu_time_seconds_total", counter: true},
	{metric: "jvm_memory_used_bytes"},
	{metric: "jvm_gc_duration_seconds_sum", counter: true},
	{metric: "jvm_thread_count"},
	{metric: "dotnet_process_cpu_time_seconds_total", counter: true},
	{metric: "dotnet_process_memory_working_set_bytes"},
	{metric: "dotnet_thread_pool_queue_length_total"},
	{metric: "nodejs_eventloop_utilization_ratio"},
	{metric: "v8js_memory_heap_used_bytes"},

	{metric: "db_client_connection_count", only: `db_client_connection_state="used"`},
	{metric: "db_client_connection_pending_requests"},
	{metric: "db_client_connection_timeouts_total", counter: true},
	{metric: "db_client_connection_wait_time_seconds_sum", counter: true},
	{metric: "db_client_connections_usage", only: `state="used"`},
	{metric: "db_client_connections_pending_requests"},
	{metric: "hikaricp_connections_active"},
	{metric: "hikaricp_connections_pending"},
	{metric: "go_sql_in_use_connections"},
	{metric: "go_sql_wait_count_total", counter: true},

	{metric: "container_cpu_usage_seconds_total", counter: true, container: true},
	{metric: "container_cpu_cfs_throttled_seconds_total", counter: true, container: true},
	{metric: "container_memory_working_set_bytes", container: true},
	{metric: "container_oom_events_total", counter: true, container: true},
	{metric: "kube_pod_container_status_restarts_total", counter: true, container: true},
}

const composeLabel = "container_label_com_docker_compose_service"

// containerLabels tell one service's containers from another's. withWorkload adds the last.
var containerLabels = []string{composeLabel, "name", "container", "workload"}

// withWorkload labels the pod payment-7d9c5b6f4-x2x9q, or payment-0, with the workload payment.
// Kubernetes leaves vowels out of the parts that it generates. The name of a container is dropped
// in a pod, where it is an id.
func withWorkload(expr string) string {
	const generated = "[bcdfghjklmnpqrstvwxz2456789]"
	expr = fmt.Sprintf(`label_replace(%s, "name", "", "pod", ".+")`, expr)
	return fmt.Sprintf(`label_replace(%s, "workload", "$1", "pod", "(.+?)(-%s{6,10})?(-%[2]s{5}|-[0-9]+)?")`, expr, generated)
}

func (v *view) containerService(labels model.Metric) string {
	container, workload := label(labels, "container"), label(labels, "workload")
	if v.services[container] && !v.services[workload] {
		return container
	}
	if workload != "" && container == "" { // the pod's own total, which repeats its containers'
		return ""
	}
	return cmp.Or(label(labels, composeLabel), workload, label(labels, "name"))
}

// gauges gathers the series that are not about requests. A service's value is that of its busiest instance.
type gauges struct {
	*view
	found map[gaugeKey]gauge
}

type gaugeKey struct{ service, metric string }

type gauge struct {
	values curve
	query  string
}

func newGauges(v *view) *gauges { return &gauges{view: v, found: map[gaugeKey]gauge{}} }

func (g *gauges) record(service, metric string, values curve, query string) {
	if service != "" {
		key := gaugeKey{service, metric}
		g.found[key] = gauge{g.found[key].values.merge(values, higher), cmp.Or(g.found[key].query, query)}
	}
}

func (g *gauges) report(data *telemetry.Data) {
	for _, key := range slices.SortedFunc(maps.Keys(g.found), func(a, b gaugeKey) int {
		return cmp.Or(cmp.Compare(a.service, b.service), cmp.Compare(a.metric, b.metric))
	}) {
		g.appendSeries(data, telemetry.Series{Service: key.service, Metric: key.metric}, g.found[key].values, g.found[key].query)
	}
}

func (g *gauges) upTerm() term {
	query := func(matchers, by []string) string {
		return aggregate("avg", by, g.scoped(selector("up", append(matchers, g.matchers(true))...)))
	}
	return term{query(nil, g.byService), func(labels model.Metric, values curve) {
		g.record(g.nameByLabels(labels), telemetry.Up, values, query(g.pinned(labels, g.byService...)))
	}}
}

func (g *gauges) terms() []term { return append([]term{g.upTerm()}, g.resourceTerms("")...) }

// resourceTerms read the known resources among the series that meet the matchers in only.
func (g *gauges) resourceTerms(only string) []term {
	var terms []term
	for _, r := range resources {
		switch {
		case !g.surveyed.held[r.metric]:
		case r.container:
			terms = append(terms, g.containerTerm(r, only))
		default:
			terms = append(terms, g.processTerm(r, only))
		}
	}
	return terms
}

// read is the value of a gauge, or the rate of a counter.
func (v *view) read(r resource, matchers ...string) string {
	series := selector(r.metric, append(matchers, v.matchers(false), r.only)...)
	if r.counter {
		return over("rate", series, v.window(r.metric))
	}
	return series
}

func (v *view) perInstance(by []string, expr string) string {
	return aggregate("sum", slices.Concat(by, []string{"instance", "exported_instance"}), v.scoped(expr))
}

func (g *gauges) processTerm(r resource, only string) term {
	return term{aggregate("max", g.byService, g.perInstance(g.byService, g.read(r, only))), func(labels model.Metric, values curve) {
		matchers, by := g.pinned(labels, g.byService...)
		g.record(g.nameByLabels(labels), r.metric, values, g.perInstance(by, g.read(r, matchers...)))
	}}
}

func (g *gauges) containerTerm(r resource, only string) term {
	return term{aggregate("max", containerLabels, withWorkload(g.read(r, only, `container!="POD"`))), func(labels model.Metric, values curve) {
		g.record(g.containerService(labels), r.metric, values, g.read(r, g.pinnedContainer(labels)...))
	}}
}

func (v *view) pinnedContainer(labels model.Metric) []string {
	matchers, _ := v.pinned(labels, composeLabel, "name", "container")
	if workload := label(labels, "workload"); workload != "" {
		matchers = append(matchers, matcher("pod", "=~", anyOf(workload)+"(-.*)?"))
	}
	return matchers
}
