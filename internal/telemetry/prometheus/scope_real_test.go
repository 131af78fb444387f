//go:build real

package prometheus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
)

func TestRealEnvironmentsNeverMix(t *testing.T) {
	t.Parallel()
	prod, staging := telemetry.Environment{Name: "prod"}, telemetry.Environment{Name: "staging"}
	for name, c := range map[string]struct {
		first, second string
		infos         []string
		one, other    telemetry.Environment
	}{
		"label on the series": {`job="pay",env="prod"`, `job="pay",env="staging"`, nil, prod, staging},
		"only on target_info": {`job="pay",instance="a"`, `job="pay",instance="b"`, []string{
			`job="pay",instance="a",deployment_environment_name="prod"`, `job="pay",instance="b",deployment_environment_name="staging"`,
		}, prod, staging},
		"external label for one, series label for the other": {`job="pay"`, `job="pay",environment="staging"`, nil, prod, staging},
		"labels that disagree":                               {`job="pay",env="prod",deployment_environment="production"`, `job="pay",env="staging",deployment_environment="stage"`, nil, prod, staging},
		"one label for the whole cluster":                    {`job="pay",env="prod",deployment_environment="prod"`, `job="pay",env="prod",deployment_environment="staging"`, nil, prod, staging},
		"job prefix":                                         {`job="a/pay"`, `job="b/pay"`, nil, telemetry.Environment{Namespace: "a"}, telemetry.Environment{Namespace: "b"}},
		"collector's namespace and an external cluster": {
			`job="pay",namespace="monitoring",k8s_namespace_name="a"`, `job="pay",namespace="monitoring",k8s_namespace_name="b"`, nil,
			telemetry.Environment{Cluster: "eu", Namespace: "a"}, telemetry.Environment{Cluster: "eu", Namespace: "b"},
		},
		"names that look like PromQL": {
			`job="pay",env="a.*\"} or up{\\"`, `job="pay",env="ab"`, nil, telemetry.Environment{Name: `a.*"} or up{\`}, telemetry.Environment{Name: "ab"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHistory(300, 15)
			h.served(c.first, 10, 0)
			h.served(c.second, 1, 1)
			h.gauge("go_goroutines", c.first, 10)
			h.gauge("go_goroutines", c.second, 2)
			for _, info := range c.infos {
				h.gauge(targetInfo, info, 1)
			}
			s := newSource(t, Config{URL: h.serve(t)})
			for env, rate := range map[telemetry.Environment]float64{c.one: 10, c.other: 2} {
				data := gather(t, s, h.whole(env, "pay"))
				requireLast(t, rate, data, "pay", telemetry.RequestRate)
				requireLast(t, rate, data, "pay", "go_goroutines")
				require.Empty(t, data.BlindSpots)
				health, err := s.Health(t.Context(), telemetry.Query{Environment: env, Range: h.between(200, 300), Services: []string{"pay"}})
				require.NoError(t, err)
				require.InDelta(t, 100*rate, health["pay"].Requests, 1)
			}
		})
	}
}

func TestRealAnAlertThatNamesNoEnvironment(t *testing.T) {
	t.Parallel()
	h := newHistory(300, 15)
	for _, labels := range []string{
		`job="pay",env="prod"`, `job="pay",env="staging"`, `job="beta",env="staging"`, `job="prod-only",env="prod"`, `job="bare"`,
		`job="half"`, `job="half",env="staging"`, `job="a/prefixed"`, `job="b/prefixed"`, `job="pushed",instance="a"`, `job="pushed",instance="b"`,
		`job="tenant",namespace="a"`, `job="tenant",namespace="b"`, `job="global",env="prod",cluster="eu"`, `job="global",env="prod",cluster="us"`,
		`job="upgraded",env="staging"`,
	} {
		h.served(labels, 10, 0)
	}
	h.requests("http_server_duration_milliseconds", `job="upgraded",env="prod"`, 10, 1000)
	h.gauge(targetInfo, `job="pushed",instance="a",deployment_environment="prod"`, 1)
	h.gauge(targetInfo, `job="pushed",instance="b",deployment_environment="staging"`, 1)
	h.counter("traces_service_graph_request_total", `client="web",server="bare",client_k8s_namespace_name="web",server_k8s_namespace_name="shop"`, 1)
	h.counter("traces_service_graph_request_total", `client="web",server="bare",client_k8s_namespace_name="web"`, 1)
	h.gauge("up", `job="redis",env="prod"`, 0)
	h.gauge("up", `job="redis",env="staging"`, 1)
	s := newSource(t, Config{URL: h.serve(t)})
	services := func(data *telemetry.Data) (names []string) {
		for _, series := range data.Series {
			if series.Metric == telemetry.RequestRate && series.Peer == "" {
				names = append(names, series.Service)
			}
		}
		return names
	}

	for service, want := range map[string]string{
		"pay": "environment (prod, staging)", "half": "environment (none, staging)", "pushed": "environment (prod, staging)",
		"upgraded": "environment (prod, staging)", "redis": "environment (prod, staging)", "prefixed": "namespace (a, b)", "tenant": "namespace (a, b)",
	} {
		q := h.whole(anywhere, "bare", service)
		want = service + " runs in more than one " + want
		_, err := s.Gather(t.Context(), q)
		require.ErrorContains(t, err, want)
		_, err = s.Health(t.Context(), q)
		require.ErrorContains(t, err, want)
		_, err = s.Check(t.Context(), anywhere, telemetry.Check{Signal: telemetry.Metrics, Service: service, Range: q.Range})
		require.ErrorContains(t, err, want)
	}

	implied := gather(t, s, h.whole(anywhere, "beta"))
	requireLast(t, 10, implied, "pay", telemetry.RequestRate)
	require.NotContains(t, services(implied), "prod-only")

	unplaced := gather(t, s, h.whole(anywhere, "bare"))
	require.Equal(t, []string{"bare", "beta", "global", "prod-only"}, services(unplaced))
	require.Contains(t, fmt.Sprint(unplaced.BlindSpots), "were not read (6 in all)")

	global := gather(t, s, h.whole(anywhere, "global"))
	requireLast(t, 20, global, "global", telemetry.RequestRate)
	require.Contains(t, fmt.Sprint(global.BlindSpots), "global add up several clusters")

	require.Contains(t, fmt.Sprint(gather(t, s, h.whole(telemetry.Environment{Name: "dev"}, "pay")).BlindSpots), "no request metrics for pay in dev")

	s.cfg.Queries = Queries{RequestRate: "up", ErrorRatio: "up{$environment}"}
	_, err := s.Health(t.Context(), h.whole(telemetry.Environment{Name: "prod"}, "pay"))
	require.ErrorContains(t, err, "put $environment in each selector")
}

func TestRealNothingStandsInForADeadService(t *testing.T) {
	t.Parallel()
	h := newHistory(1800, 30)
	for dead, alive := range map[string]string{`job="prod/pay"`: `job="staging/pay"`, `job="cart",env="prod"`: `job="cart"`} {
		h.during(0, 300).served(dead, 10, 0)
		h.served(alive, 10, 0)
	}
	h.served(`job="probed",env="prod",http_route="/healthz"`, 1, 0)
	h.counter("traces_service_graph_request_total", `job="collector",env="prod",client="user",server="probed"`, 1)
	s := newSource(t, Config{URL: h.serve(t)})
	for _, service := range []string{"pay", "cart", "probed"} {
		health, err := s.Health(t.Context(), telemetry.Query{Environment: telemetry.Environment{Name: "prod"}, Range: h.between(1700, 1800), Services: []string{service}})
		require.NoError(t, err)
		require.Empty(t, health)
	}
}
