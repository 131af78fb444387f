package prometheus

import (
	"cmp"

	"github.com/agent99/agent99/internal/telemetry"
)

// A tier is a way of measuring requests. A service is read from its first tier that has data, since
// the others count the same requests again.
type tier int

const (
	ownQueries tier = iota
	instrumentation
	spanMetrics
	serviceGraph
)

const graphPrefix = "traces_service_graph_request_"

// A family is the metrics that describe requests under one convention.
type family struct {
	tier tier
	// Families of one protocol are alternatives, the newest first. Different protocols add up.
	protocol string
	// client is set when the metrics describe calls made rather than requests served.
	client bool
	// histogram is the name without _bucket, and milliseconds its unit unless that is seconds.
	histogram    string
	milliseconds bool
	// counter counts requests. When empty, the histogram's count does.
	counter string
	// failedCounter counts the failures, when they are not among the series of counter.
	failedCounter string
	// only are the matchers that a series must meet, and failed the matchers of which any one marks failures.
	only   string
	failed []string
	// operation is the label that names what was called.
	operation string
}

// These leave out probes.
const (
	notHTTP = `http_route!~"` + telemetry.ProbeRoutes + `"`
	notRPC  = `rpc_service!~"` + telemetry.ProbeRPC + `"`
	notCall = `rpc_method!~"` + telemetry.ProbeRPC + `/.*"`
	notSpan = `span_name!~"` + telemetry.ProbeSpans + `"`
)

// A failure is the server's fault, as the semantic conventions have it: a 404 or NOT_FOUND is not one.
var (
	failedHTTP = []string{`http_response_status_code=~"5.."`, `error_type!="", http_response_status_code!~"[45].."`}
	// Under the older names, a call that got no answer has no status and nothing else to mark it.
	failedOldHTTP = map[string][]string{"server": {`http_status_code=~"5.."`}, "client": {`http_status_code=~"5..|"`}}
	failedCall    = []string{
		`rpc_response_status_code=~"UNKNOWN|DEADLINE_EXCEEDED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"`,
		`error_type!="", rpc_response_status_code=""`,
	}
	failedRPC  = []string{`rpc_grpc_status_code=~"2|4|12|13|14|15"`, `error_type!="", rpc_grpc_status_code=""`}
	failedSpan = []string{`status_code="STATUS_CODE_ERROR"`}
)

// knownFamilies lists every convention that is read with no settings.
func knownFamilies() []*family {
	var all []*family
	// A histogram's name ends in its unit, unless the exporter was told to add no suffixes.
	withUnits := func(f family) {
		seconds, milliseconds := f, f
		seconds.histogram, seconds.milliseconds = f.histogram+"_seconds", false
		milliseconds.histogram, milliseconds.milliseconds = f.histogram+"_milliseconds", true
		all = append(all, &seconds, &milliseconds, &f)
	}
	for _, side := range []string{"server", "client"} {
		for _, f := range []family{
			{protocol: "http", histogram: "http_" + side + "_request_duration", only: notHTTP, failed: failedHTTP, operation: "http_route"},
			{protocol: "http", histogram: "http_" + side + "_duration", milliseconds: true, only: notHTTP, failed: failedOldHTTP[side], operation: "http_route"},
			{protocol: "rpc", histogram: "rpc_" + side + "_call_duration", only: notCall, failed: failedCall, operation: "rpc_method"},
			{protocol: "rpc", histogram: "rpc_" + side + "_duration", milliseconds: true, only: notRPC, failed: failedRPC, operation: "rpc_method"},
		} {
			f.tier, f.client = instrumentation, side == "client"
			withUnits(f)
		}
	}
	withUnits(family{tier: instrumentation, protocol: "db", client: true, histogram: "db_client_operation_duration", failed: []string{`error_type!=""`}})

	for _, f := range []family{
		{counter: "traces_span_metrics_calls_total", histogram: "traces_span_metrics_duration_milliseconds", milliseconds: true},
		{counter: "traces_span_metrics_calls_total", histogram: "traces_span_metrics_duration_seconds"},
		{counter: "traces_span_metrics_calls", histogram: "traces_span_metrics_duration", milliseconds: true},
		{counter: "traces_spanmetrics_calls_total", histogram: "traces_spanmetrics_latency"}, // Tempo
		{counter: "calls_total", histogram: "duration_milliseconds", milliseconds: true},     // the collector, with no namespace
		{counter: "calls_total", histogram: "duration_seconds"},
	} {
		f.tier, f.failed, f.operation = spanMetrics, failedSpan, "span_name"
		calls := f
		f.only = `span_kind=~"SPAN_KIND_SERVER|SPAN_KIND_CONSUMER", ` + notSpan
		calls.client, calls.only = true, `span_kind="SPAN_KIND_CLIENT"`
		all = append(all, &f, &calls)
	}

	for _, side := range []string{"server", "client"} {
		all = append(all, &family{
			tier: serviceGraph, client: side == "client", histogram: graphPrefix + side + "_seconds",
			counter: graphPrefix + "total", failedCounter: graphPrefix + "failed_total", failed: []string{""},
		})
	}
	return all
}

// count is the name of the counter of requests, unless the histogram is a native one.
func (f *family) count() string { return cmp.Or(f.counter, f.histogram+"_count") }

// failures is the name of the counter among whose series the failures are.
func (f *family) failures() string { return cmp.Or(f.failedCounter, f.count()) }

func (f *family) buckets() string { return f.histogram + "_bucket" }
