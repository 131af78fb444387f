//go:build real

package prometheus

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	client "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

var anywhere telemetry.Environment

func TestRealEveryConventionGivesTheSameFigures(t *testing.T) {
	t.Parallel()
	h := newHistory(900, 15)
	histogram := func(name, ok, failed string, units float64) func(string) {
		return func(service string) {
			h.requests(name, service+","+ok, 9, units)
			h.requests(name, service+","+failed, 1, units)
		}
	}
	spans := func(calls, duration string, units float64) func(string) {
		return func(service string) {
			for labels, rate := range map[string]float64{
				`span_kind="SPAN_KIND_SERVER",status_code="STATUS_CODE_UNSET"`:   9,
				`span_kind="SPAN_KIND_SERVER",status_code="STATUS_CODE_ERROR"`:   1,
				`span_kind="SPAN_KIND_INTERNAL",status_code="STATUS_CODE_ERROR"`: 50,
			} {
				h.counter(calls, service+`,span_name="pay",`+labels, rate)
				h.requests(duration, service+`,span_name="pay",`+labels, rate, units)
			}
		}
	}
	graph := func(server string) {
		edge := `job="collector",client="user",server="` + server + `"`
		h.counter("traces_service_graph_request_total", edge, 10)
		h.counter("traces_service_graph_request_failed_total", edge, 1)
		h.requests("traces_service_graph_request_server_seconds", edge, 10, 1)
	}
	http := histogram("http_server_request_duration_seconds", `http_response_status_code="404"`, `http_response_status_code="503",error_type="503"`, 1)
	oldHTTP := histogram("http_server_duration_milliseconds", `http_status_code="200"`, `http_status_code="500"`, 1000)
	collector := spans("traces_span_metrics_calls_total", "traces_span_metrics_duration_milliseconds", 1000)

	http(`job="shop/prefixed"`)
	h.served(`job="shop/prefixed",http_route="/healthz"`, 100, 0)
	http(`job="collector",exported_job="shop/exported",service="otel-collector"`)
	http(`job="pods",service_name="promoted"`)
	http(`job="honoured",service="otel-collector"`)
	h.gauge(targetInfo, `job="honoured",service="otel-collector"`, 1)
	http(`job="sdk",instance="a:1"`)
	h.gauge(targetInfo, `job="sdk",instance="a:1",service_name="joined"`, 1)
	h.served(`job="sdk",instance="b:1"`, 77, 0)
	h.gauge(targetInfo, `job="sdk",instance="b:1",service_name="neighbour"`, 1)
	oldHTTP(`job="old"`)
	histogram("http_server_duration", `http_status_code="200"`, `http_status_code="500"`, 1000)(`job="unsuffixed"`)
	histogram("rpc_server_duration_milliseconds", `rpc_grpc_status_code="5"`, `rpc_grpc_status_code="14"`, 1000)(`job="grpc"`)
	histogram("rpc_server_call_duration_seconds", `rpc_response_status_code="OK"`, `rpc_response_status_code="INTERNAL"`, 1)(`job="newgrpc"`)
	collector(`job="collector",service_name="spans"`)
	spans("calls_total", "duration_seconds", 1)(`job="collector",service_name="oldspans"`)
	spans("traces_spanmetrics_calls_total", "traces_spanmetrics_latency", 1)(`service="tempo"`)
	graph("graph")
	// One service reports the same requests four times, and another serves half of its own by each protocol.
	http(`job="all"`)
	oldHTTP(`job="all"`)
	collector(`job="collector",service_name="all"`)
	graph("all")
	h.served(`job="both"`, 4, 1)
	h.requests("rpc_server_duration_milliseconds", `job="both",rpc_grpc_status_code="0"`, 5, 1000)

	s := newSource(t, Config{URL: h.serve(t)})
	services := strings.Fields("prefixed exported promoted honoured joined old unsuffixed grpc newgrpc spans oldspans tempo graph all both")
	data := gather(t, s, h.whole(anywhere, services...))
	health, err := s.Health(t.Context(), telemetry.Query{Range: h.between(780, 900), Services: append(services, "unheard-of")})
	require.NoError(t, err)
	require.Len(t, health, len(services))
	for _, service := range services {
		requireLast(t, 10, data, service, telemetry.RequestRate)
		requireLast(t, 0.1, data, service, telemetry.ErrorRatio)
		requireLast(t, 0.15, data, service, telemetry.LatencyP50)
		requireLast(t, 0.199, data, service, telemetry.LatencyP99)
		require.InDelta(t, 1200, health[service].Requests, 1, service)
		require.InDelta(t, 120, health[service].Errors, 1, service)
		require.InDelta(t, 0.199, health[service].P99, 0.001, service)

		checked, err := s.Check(t.Context(), anywhere, telemetry.Check{Signal: telemetry.Metrics, Service: service, Range: data.Range})
		require.NoError(t, err)
		require.Len(t, checked.Calls, 1)
		requireLast(t, 10, checked, service, telemetry.RequestRate)
	}
	requireOriginsRepeat(t, s, data)

	listed, err := s.Services(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, append(services, "neighbour"), listed)

	operations, err := s.Check(t.Context(), anywhere, telemetry.Check{Signal: telemetry.Traces, Service: "spans", Match: "PAY", Range: data.Range})
	require.NoError(t, err)
	requireLast(t, 0.1, operations, "spans", "error_ratio of pay")
}

func TestRealCallersViewAndEdges(t *testing.T) {
	t.Parallel()
	h := newHistory(600, 15)
	const calls = "http_client_request_duration_seconds"
	h.served(`job="checkout"`, 10, 0)
	h.served(`job="payment"`, 10, 0)
	h.requests(calls, `job="checkout",server_address="payment.shop.svc.cluster.local",http_response_status_code="404",error_type="404"`, 6, 1)
	h.requests(calls, `job="checkout",server_address="payment",error_type="timeout"`, 2, 1)
	h.requests(calls, `job="checkout",server_address="10.0.0.7"`, 2, 1)
	h.requests("http_client_duration_milliseconds", `job="cart",net_peer_name="stock",http_status_code="200"`, 1, 1000)
	h.requests("http_client_duration_milliseconds", `job="cart",net_peer_name="stock"`, 3, 1000)
	h.served(`job="stock",namespace="warehouse"`, 1, 0)
	h.requests(calls, `job="checkout",server_address="retired"`, 0, 1)
	h.requests(calls, `job="payment",server_address="payment.example.com"`, 3, 1)
	h.requests("rpc_server_duration_milliseconds", `job="cart",rpc_service="shop.Basket"`, 4, 1000)
	h.requests("rpc_client_duration_milliseconds", `job="checkout",rpc_service="shop.Basket"`, 4, 1000)
	h.requests("db_client_operation_duration_seconds", `job="cart",db_system_name="redis",server_address="10.0.0.9"`, 5, 1)
	for _, edge := range []string{`client="checkout",server="payment"`, `client="web",server="checkout"`, `client="user",server="web"`} {
		h.counter("traces_service_graph_request_total", edge, 8)
		h.requests("traces_service_graph_request_client_seconds", edge, 8, 1)
	}

	s := newSource(t, Config{URL: h.serve(t)})
	data := gather(t, s, h.whole(anywhere))
	requireLast(t, 8, data, "checkout>payment", telemetry.RequestRate)
	requireLast(t, 0.25, data, "checkout>payment", telemetry.ErrorRatio)
	requireLast(t, 0.199, data, "web>checkout", telemetry.LatencyP99)
	requireLast(t, 0, data, "cart>redis", telemetry.ErrorRatio)
	requireLast(t, 0.75, data, "cart>stock", telemetry.ErrorRatio)
	require.Contains(t, fmt.Sprint(gather(t, s, h.whole(telemetry.Environment{Namespace: "shop"})).BlindSpots), "stock lie outside")
	want := []telemetry.Edge{
		{Caller: "cart", Callee: "redis"}, {Caller: "cart", Callee: "stock"}, {Caller: "checkout", Callee: "cart"}, {Caller: "checkout", Callee: "payment"},
		{Caller: "payment", Callee: "payment.example.com"}, {Caller: "web", Callee: "checkout"},
	}
	require.Equal(t, want, data.Edges)
	edges, err := s.Dependencies(t.Context(), h.whole(anywhere))
	require.NoError(t, err)
	require.Equal(t, want, edges)
	requireOriginsRepeat(t, s, data)
}

func TestRealStepFollowsTheScrapeInterval(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ length, gap, step, points int }{{40, 1, 1, 39}, {3600, 1, 5, 715}, {3600, 60, 60, 59}, {300, 60, 60, 4}} {
		t.Run(fmt.Sprintf("%d s of history every %d s", c.length, c.gap), func(t *testing.T) {
			t.Parallel()
			h := newHistory(c.length, c.gap)
			h.served(`job="pay"`, 9, 1)
			s := newSource(t, Config{URL: h.serve(t)})
			rate := find(t, gather(t, s, h.whole(anywhere)), "pay", telemetry.RequestRate)
			require.EqualValues(t, c.step*1000, rate.Times[1]-rate.Times[0])
			require.GreaterOrEqual(t, len(rate.Times), c.points)
			require.Equal(t, h.at(c.length).UnixMilli(), rate.Times[len(rate.Times)-1])

			health, err := s.Health(t.Context(), telemetry.Query{Range: h.between(c.length-35, c.length-5), Services: []string{"pay"}})
			require.NoError(t, err)
			require.InDelta(t, 300, health["pay"].Requests, 3)
			require.InDelta(t, 0.1, health["pay"].ErrorRate(), 0.001)
		})
	}

	t.Run("scraped and pushed services side by side", func(t *testing.T) {
		t.Parallel()
		h := newHistory(900, 5)
		h.served(`job="fast"`, 10, 0)
		h.every(60).served(`job="slow"`, 3, 0)
		data := gather(t, newSource(t, Config{URL: h.serve(t)}), h.whole(anywhere))
		requireLast(t, 10, data, "fast", telemetry.RequestRate)
		requireLast(t, 3, data, "slow", telemetry.RequestRate)
	})
}

func TestRealHealthAroundARestart(t *testing.T) {
	t.Parallel()
	h := newHistory(600, 5)
	h.during(0, 300).served(`job="fixed"`, 5, 5)
	h.during(305, 600).served(`job="fixed"`, 10, 0)
	h.served(`job="burst"`, 10, 0)
	h.during(320, 600).gauge("http_server_request_duration_seconds_count", `job="burst",http_response_status_code="500"`, 40)
	h.during(320, 600).gauge("http_server_request_duration_seconds_count", `job="newly-scraped",http_response_status_code="500"`, 1e6)
	h.served(`job="idle"`, 0, 0)
	h.during(0, 290).served(`job="dead"`, 10, 0)
	s := newSource(t, Config{URL: h.serve(t)})
	read := func(from, to int) map[string]telemetry.Health {
		health, err := s.Health(t.Context(), telemetry.Query{Range: h.between(from, to), Services: []string{"fixed", "burst", "newly-scraped", "idle", "dead"}})
		require.NoError(t, err)
		return health
	}

	require.InDelta(t, 0.5, read(270, 300)["fixed"].ErrorRate(), 0.001)
	require.InDelta(t, 600, read(270, 330)["fixed"].Requests, 60, "a reset is not a drop")
	after := read(305, 335)
	require.Equal(t, telemetry.Health{Requests: 300, P99: 0.199}, after["fixed"], "nothing from before the range")
	require.InDelta(t, 40, after["burst"].Errors, 0.001)
	require.Zero(t, after["newly-scraped"])
	require.Contains(t, after, "idle")
	require.Zero(t, after["idle"])
	require.NotContains(t, after, "dead")
	require.Zero(t, read(335, 365)["burst"].Errors)
}

func TestRealResourcesAndDeploys(t *testing.T) {
	t.Parallel()
	h := newHistory(1200, 15)
	h.during(0, 600).requests("http_server_duration_milliseconds", `job="pay",instance="a"`, 10, 1000)
	h.during(0, 600).gauge(targetInfo, `job="pay",instance="a",service_version="1.4"`, 1)
	h.during(615, 1200).served(`job="pay",instance="b"`, 10, 0)
	h.during(615, 1200).gauge(targetInfo, `job="pay",instance="b",service_version="1.5"`, 1)
	h.served(`job="steady",service_version="7"`, 10, 0)
	h.gauge("up", `job="pay",instance="a"`, 0)
	h.gauge("up", `job="pay",instance="b"`, 1)
	h.counter("process_cpu_seconds_total", `job="pay",instance="a"`, 0.1)
	h.counter("process_cpu_seconds_total", `job="pay",instance="b"`, 0.9)
	h.gauge("db_client_connection_count", `job="pay",db_client_connection_state="used"`, 20)
	h.gauge("db_client_connection_count", `job="pay",db_client_connection_state="idle"`, 3)
	h.gauge("queue_depth", `job="pay",instance="a"`, 12)
	h.gauge("queue_depth", `job="pay",instance="b"`, 1)
	h.counter("queue_dropped_total", `job="pay"`, 2)
	h.counter("queue_taken_total", `job="pay"`, 5)
	const pod = `job="kubelet",namespace="shop",pod="pay-7d9c5b6f4-x2x9q"`
	h.every(60).counter("container_cpu_cfs_throttled_seconds_total", pod+`,container="app",name="0f3a9c"`, 0.5)
	h.every(60).counter("container_cpu_cfs_throttled_seconds_total", pod, 0.7)
	h.every(60).counter("container_cpu_cfs_throttled_seconds_total", strings.Replace(pod, "shop", "other", 1)+`,container="app"`, 0.9)
	h.gauge("container_memory_working_set_bytes", `job="cadvisor",name="shop-cart-1",`+composeLabel+`="cart"`, 1e9)
	h.gauge("container_memory_working_set_bytes", `job="cadvisor",name="batch"`, 2e9)
	h.counter("kube_pod_container_status_restarts_total", `job="state",namespace="shop",pod="redis-0",container="server"`, 0.01)
	h.during(0, 885).gauge("kube_pod_container_info", `job="state",pod="redis-0",container="server",image="redis:7"`, 1)
	h.during(900, 1200).gauge("kube_pod_container_info", `job="state",pod="redis-0",container="server",image="redis:8"`, 1)

	s := newSource(t, Config{URL: h.serve(t)})
	env := telemetry.Environment{Namespace: "shop"}
	data := gather(t, s, h.whole(env, "pay"))
	requireLast(t, 0.5, data, "pay", telemetry.Up)
	requireLast(t, 0.9, data, "pay", "process_cpu_seconds_total")
	requireLast(t, 20, data, "pay", "db_client_connection_count")
	requireLast(t, 0.5, data, "pay", "container_cpu_cfs_throttled_seconds_total")
	requireLast(t, 1e9, data, "cart", "container_memory_working_set_bytes")
	requireLast(t, 2e9, data, "batch", "container_memory_working_set_bytes")
	requireLast(t, 0.01, data, "redis", "kube_pod_container_status_restarts_total")
	require.Greater(t, len(find(t, data, "pay", telemetry.RequestRate).Times), 75, "one series through the change of convention")
	requireOriginsRepeat(t, s, data)

	require.Len(t, data.Changes, 2)
	for i, want := range []telemetry.Change{
		{Time: h.at(615), Service: "pay", Kind: telemetry.Deploy, Description: "version 1.5 (was 1.4)"},
		{Time: h.at(900), Service: "redis", Kind: telemetry.Deploy, Description: "image redis:8 (was redis:7)"},
	} {
		want.Origin = data.Changes[i].Origin
		require.Equal(t, want, data.Changes[i])
	}

	check := telemetry.Check{Signal: telemetry.Metrics, Service: "pay", Range: data.Range}
	checked, err := s.Check(t.Context(), env, check)
	require.NoError(t, err)
	for _, metric := range []string{"process_cpu_seconds_total", "db_client_connection_count"} {
		require.Equal(t, find(t, data, "pay", metric).Values, find(t, checked, "pay", metric).Values, "a check must not change %s", metric)
	}

	check.Match = "QUEUE_"
	checked, err = s.Check(t.Context(), env, check)
	require.NoError(t, err)
	require.Len(t, checked.Series, 3)
	requireLast(t, 12, checked, "pay", "queue_depth")
	requireLast(t, 2, checked, "pay", "queue_dropped_total")
	requireOriginsRepeat(t, s, checked)

	for _, text := range []string{`"} or up{job=~".*`, "(\n\\", "\xff`$window"} {
		check.Service, check.Match = text, text
		checked, err = s.Check(t.Context(), telemetry.Environment{Name: text}, check)
		require.NoError(t, err)
		require.Empty(t, checked.Series)
	}
}

func TestRealOwnQueries(t *testing.T) {
	t.Parallel()
	h := newHistory(600, 15)
	h.gauge("up", `job="apps"`, 1)
	h.counter("hits_total", `team_app="pay",stage="prod",code="200"`, 15)
	h.counter("hits_total", `team_app="pay",stage="prod",code="500"`, 5)
	h.counter("hits_total", `team_app="pay",stage="dev",code="500"`, 99)
	h.counter("hits_total", `team_app="web",stage="prod",code="200"`, 7)
	h.served(`job="pay"`, 1, 0)
	h.gauge("lag", `team_app="pay"`, 42)
	h.gauge("link", `caller="web",callee="pay"`, 1)
	const hits = `sum by (team_app) (rate(hits_total{$environment}[$window]))`
	cfg := Config{URL: h.serve(t), Labels: Labels{Service: "team_app", Environment: "stage"}, Queries: Queries{
		RequestRate: hits + " # all of them",
		ErrorRatio:  `sum by (team_app) (rate(hits_total{$environment, code=~"5.."}[$window])) / ` + hits,
		Edges:       "link",
		Metrics:     map[string]string{"queue_lag": "lag"},
	}}
	s, q := newSource(t, cfg), h.whole(telemetry.Environment{Name: "prod"}, "pay", "web")

	data := gather(t, s, q)
	requireLast(t, 20, data, "pay", telemetry.RequestRate)
	requireLast(t, 0.25, data, "pay", telemetry.ErrorRatio)
	requireLast(t, 0, data, "web", telemetry.ErrorRatio)
	requireLast(t, 42, data, "pay", "queue_lag")
	require.Equal(t, []telemetry.Edge{{Caller: "web", Callee: "pay"}}, data.Edges)
	q.Range = h.between(500, 600)
	health, err := s.Health(t.Context(), q)
	require.NoError(t, err)
	require.InDelta(t, 500, health["pay"].Errors, 1)
	services, err := s.Services(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"pay", "web"}, services)

	cfg.Labels.Service = ""
	_, err = newSource(t, cfg).Services(t.Context())
	require.ErrorContains(t, err, "group it by one of service_name")

	cfg.Queries.Metrics["queue_lag"] = "sum(lag"
	s = newSource(t, cfg)
	_, err = s.Services(t.Context())
	require.ErrorContains(t, err, "prometheus.queries.metrics: bad_data")
	data, err = s.Gather(t.Context(), q)
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(data.BlindSpots), "could not read metrics from prometheus.queries")
	requireLast(t, 1, data, "apps", telemetry.Up)
}

func TestRealNativeHistogramsBesideClassicOnes(t *testing.T) {
	t.Parallel()
	config, durations := "scrape_configs:\n", map[string]*client.HistogramVec{}
	for job, opts := range map[string]client.HistogramOpts{"native": {NativeHistogramBucketFactor: 1.01}, "classic": {Buckets: []float64{0.295, 0.305}}} {
		opts.Name = "http_server_request_duration_seconds"
		durations[job] = client.NewHistogramVec(opts, []string{"http_response_status_code"})
		registry := client.NewRegistry()
		registry.MustRegister(durations[job])
		target := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
		defer target.Close()
		config += fmt.Sprintf("- {job_name: %s, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}\n", job, target.Listener.Addr())
	}
	s := newSource(t, Config{URL: programs.StartPrometheus(t, programs.PrometheusOptions{Flags: []string{"--enable-feature=native-histograms"}, Config: config})})
	since := func(from time.Time) map[string]telemetry.Health {
		health, err := s.Health(t.Context(), telemetry.Query{Range: telemetry.Range{From: from, To: time.Now()}, Services: []string{"native", "classic"}})
		require.NoError(t, err)
		return health
	}

	var got map[string]telemetry.Health
	programs.Await(t, time.Minute, "requests", func() bool {
		for _, d := range durations {
			d.WithLabelValues("200").Observe(0.3)
		}
		got = since(time.Now().Add(-time.Minute))
		return got["native"].Requests > 20 && got["classic"].Requests > 20
	})
	for job, health := range got {
		require.Zero(t, health.Errors, job)
		require.InDelta(t, 0.3, health.P99, 0.01, job)
	}

	// A burst that ends before its first scrape has no rate.
	s.cfg.ScrapeInterval = 500 * time.Millisecond // So young a series cannot show its own.
	before := time.Now()
	time.Sleep(2 * time.Second) // A scrape under way would date the burst before the range.
	for range 40 {
		durations["native"].WithLabelValues("500").Observe(0.3)
	}
	programs.Await(t, time.Minute, "the burst", func() bool {
		return since(before)["native"].Errors > 39
	})
	require.InDelta(t, 40, since(before)["native"].Errors, 1)
}

func TestRealEmptyServerSaysWhatToSet(t *testing.T) {
	t.Parallel()
	url := programs.StartPrometheus(t, programs.PrometheusOptions{})
	_, err := newSource(t, Config{URL: url}).Services(t.Context())
	require.ErrorContains(t, err, "set prometheus.queries.request_rate")
	_, err = newSource(t, Config{URL: url + "/api/v1"}).Services(t.Context())
	require.ErrorContains(t, err, "ends before /api/v1")
}
