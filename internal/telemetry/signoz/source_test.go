package signoz

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz/signoztest"
)

// Each marker is text that only one of the queries holds.
const (
	censusMarker     = "k8s.namespace.name\",\"fieldContext"
	operationsMarker = "intervalLengthSum"
	callsMarker      = "quantiles("
	logsMarker       = "distributed_logs_v2"
)

// answering gives each query the result of the marker that it holds, or else otherwise.
func answering(t *testing.T, results map[string]signoztest.Result, otherwise signoztest.Result) (*Source, *signoztest.Server) {
	server := signoztest.Start(t, func(c signoztest.Call) signoztest.Result {
		for marker, result := range results {
			if bytes.Contains(c.Arguments, []byte(marker)) {
				return result
			}
		}
		return otherwise
	})
	return sourceAt(t, server), server
}

func TestCallsDoNotGrowWithServices(t *testing.T) {
	var rows []string
	for i := range 5000 {
		rows = append(rows, fmt.Sprintf(`["service-%d",null,"prod",null,null,1000000]`, i))
	}
	source, server := answering(t, map[string]signoztest.Result{censusMarker: signoztest.Rows("[" + strings.Join(rows, ",") + "]")}, signoztest.Rows("[]"))
	d, err := source.Gather(t.Context(), telemetry.Query{Range: shop})
	require.NoError(t, err)
	require.Len(t, server.Calls(), telemetry.GatherBudget)
	require.Contains(t, d.BlindSpots, "Operations were read from one trace in 417, so a rare one may be missing.")
	for _, call := range server.Calls() {
		require.Less(t, len(call.Arguments), 8000)
		require.Equal(t, string(source.client.access.Key), call.Key)
	}
}

func TestAFailedQueryIsABlindSpot(t *testing.T) {
	source, _ := answering(t, map[string]signoztest.Result{
		censusMarker:     signoztest.Rows(`[["checkout",null,null,null,null,9],["payment",null,null,null,null,9]]`),
		operationsMarker: signoztest.Failure("UPSTREAM_ERROR", "memory limit exceeded\nfor password=hunter2hunter2"),
		callsMarker: signoztest.Rows(`[[["checkout","payment.shop:80"],[[1798947600000,30,3,1e6,"NaN"]],2],
			[["checkout","payment:8080"],[[1798947600000,10,1,5e6,"NaN"]],2]]`),
		logsMarker: signoztest.Rows(`[[["payment","boom","error"],[[1798947600000,4]],731]]`),
	}, signoztest.Rows("[]"))
	d, err := source.Gather(t.Context(), telemetry.Query{Range: shop})
	require.NoError(t, err)
	require.Contains(t, d.BlindSpots, "The spans by operation and parent could not be read: memory limit exceeded for password=[masked].")
	require.Contains(t, d.BlindSpots, "Only 1 of 731 log patterns were read, those of the services in question first.")
	require.Equal(t, "spans by operation and parent", one(t, d.Calls, func(c telemetry.Call) bool { return c.Failed }).Purpose)

	require.Equal(t, []telemetry.Edge{{Caller: "checkout", Callee: "payment"}}, d.Edges)
	require.Equal(t, []float64{0.1}, seriesOf(t, d, "checkout", "payment", telemetry.ErrorRatio).Values)
	require.InDelta(t, 0.002, seriesOf(t, d, "checkout", "payment", telemetry.LatencyP50).Values[0], 1e-9)
	require.Len(t, d.Series, 3, "NaN is a gap")
}

func TestAnswersOfAnotherShapeAreErrors(t *testing.T) {
	for name, answer := range map[string]signoztest.Result{
		"prose":       signoztest.Text("try again"),
		"no result":   signoztest.Text(`{"data":{}}`),
		"short row":   signoztest.Rows(`[[["a"]]]`),
		"few labels":  signoztest.Rows(`[[["a"],[],1]]`),
		"short point": signoztest.Rows(`[[["a","b","c"],[[1]],1]]`),
		"wrong type":  signoztest.Rows(`[[7,7,7]]`),
	} {
		t.Run(name, func(t *testing.T) {
			source, _ := answering(t, map[string]signoztest.Result{censusMarker: signoztest.Rows("[]")}, answer)
			d, err := source.Check(t.Context(), prod, telemetry.Check{Signal: telemetry.Logs, Service: "a", Range: shop})
			require.Error(t, err)
			require.True(t, d.Calls[1].Failed)
		})
	}
}

func TestTheNewestStepIsLeftUntilItIsWhole(t *testing.T) {
	source, _ := answering(t, nil, signoztest.Rows("[]"))
	now := shop.To.Add(20 * time.Second)
	source.now = func() time.Time { return now }
	d, err := source.Gather(t.Context(), telemetry.Query{Range: telemetry.Range{From: shop.From.Add(time.Second), To: now}})
	require.NoError(t, err)
	require.Equal(t, shop, d.Range)
}

func TestClient(t *testing.T) {
	client := func(url string, timeout time.Duration) *Client {
		c, err := NewClient(Config{MCPURL: url, Timeout: timeout}, Access{Key: "k", Setting: "the key", Tools: []Tool{servicesTool}})
		require.NoError(t, err)
		return c
	}
	t.Run("calls only the listed tools", func(t *testing.T) {
		_, server := answering(t, nil, signoztest.Text("{}"))
		require.ErrorContains(t, client(server.URL, time.Minute).Call(t.Context(), "signoz_delete_alert", nil, nil), "not among the tools")
		require.Empty(t, server.Calls())
	})
	t.Run("does not take the key along a redirect", func(t *testing.T) {
		var reached atomic.Bool
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		defer other.Close()
		first := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
		defer first.Close()
		require.ErrorContains(t, client(first.URL, time.Minute).Call(t.Context(), servicesTool, nil, nil), "signoz.mcp_url")
		require.False(t, reached.Load())
	})
	t.Run("gives up on a server that hangs", func(t *testing.T) {
		server := signoztest.Start(t, func(signoztest.Call) signoztest.Result {
			<-t.Context().Done()
			return signoztest.Text("{}")
		})
		require.ErrorContains(t, client(server.URL, 100*time.Millisecond).Call(t.Context(), servicesTool, nil, nil), "raise signoz.timeout")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, client(server.URL, time.Minute).Call(ctx, servicesTool, nil, nil), context.Canceled)
	})
}

func TestNewNamesTheSettingToFix(t *testing.T) {
	const mcp = "http://localhost:8000/mcp"
	for want, cfg := range map[string]Config{
		"signoz.mcp_url is not set": {Timeout: 1},
		"signoz.mcp_url must be":    {MCPURL: "localhost:8000", Timeout: 1},
		"signoz.public_url must be": {MCPURL: mcp, PublicURL: "javascript:alert(1)", Timeout: 1},
		"signoz.timeout":            {MCPURL: mcp},
		"SIGNOZ_API_KEY":            {MCPURL: mcp, AdminAPIKey: "never used to read", Timeout: 1},
	} {
		_, err := New(cfg)
		require.ErrorContains(t, err, want)
	}
}

func TestScope(t *testing.T) {
	c := census{over: shop, placements: []placement{
		{service: "web", place: [3]string{"prod"}, spans: 900}, {service: "web", place: [3]string{"staging"}, spans: 90},
		{service: "beta", place: [3]string{"staging"}, spans: 9}, {service: "cart", spans: 9},
		{service: "job", place: [3]string{"prod", "", "batch"}, spans: 9}, {service: telemetry.OwnService, spans: 9},
	}}
	for name, tc := range map[string]struct {
		env      telemetry.Environment
		focus    string
		services []string
	}{
		"a stated environment":                    {prod, "web", []string{"cart", "job", "web"}},
		"none stated takes the busiest":           {telemetry.Environment{}, "web", []string{"cart", "job", "web"}},
		"another namespace is left out":           {telemetry.Environment{Name: "prod", Namespace: "shop"}, "web", []string{"cart", "web"}},
		"agent99 is read only when it is alerted": {prod, telemetry.OwnService, []string{telemetry.OwnService}},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, tc.services, c.scope(tc.env, []string{tc.focus}).services) })
	}
}

func TestAnAlertThatNamesNoEnvironment(t *testing.T) {
	// Rows are service, environment under its two names, cluster, namespace and spans.
	for name, c := range map[string]struct{ census, refusal, filter string }{
		"one outweighs the rest": {census: `["pay","prod",null,null,null,90],["pay","dev",null,null,null,9]`, filter: "environment.name = 'prod'"},
		"the busiest states none": {
			census: `["pay",null,null,null,null,900],["pay","staging",null,null,null,90],["pay","dev",null,null,null,9]`,
			filter: "['pay'] AND ((resource.deployment.environment.name NOT EXISTS AND resource.deployment.environment NOT EXISTS))",
		},
		"clusters of one environment": {census: `["pay","prod",null,"eu",null,9],["pay","prod",null,"us",null,9]`, filter: "['pay']"},
		"two are alike":               {census: `["pay","eu",null,null,null,90],["pay","us",null,null,null,80]`, refusal: "several (eu, us); label the rule"},
		"long dead in the busiest":    {census: `["web","prod",null,null,null,90],["pay","dev",null,null,null,9]`, refusal: "pay does not run in the busiest"},
		"namespaces may be environments": {
			census: `["pay",null,null,null,"live",90],["pay",null,null,null,"test",9]`, refusal: "pay runs in more than one namespace (live, test)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			source, server := answering(t, map[string]signoztest.Result{censusMarker: signoztest.Rows("[" + c.census + "]")}, signoztest.Rows("[]"))
			q := telemetry.Query{Range: shop, Services: []string{"pay"}}
			d, gatherErr := source.Gather(t.Context(), q)
			_, checkErr := source.Check(t.Context(), q.Environment, telemetry.Check{Signal: telemetry.Logs, Service: "pay", Range: shop})
			_, err := source.Dependencies(t.Context(), telemetry.Query{Range: shop})
			require.NoError(t, err)
			_, healthErr := source.Health(t.Context(), q)
			for _, err := range []error{gatherErr, checkErr, healthErr} {
				if c.refusal == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, c.refusal)
				}
			}
			if calls := server.Calls(); c.refusal == "" {
				require.Contains(t, d.BlindSpots[0], "The alert names no")
				require.Contains(t, string(calls[len(calls)-1].Arguments), c.filter)
			}
		})
	}
}

func TestACutCensusIsABlindSpot(t *testing.T) {
	c := census{over: shop, placements: make([]placement, maxGroups)}
	require.Contains(t, fmt.Sprint(c.scope(telemetry.Environment{}, nil).blindSpots), "Only the 10000 busiest places")
}

func TestPeerNames(t *testing.T) {
	answered := func(peer, callee string) row { return row{labels: []string{4: peer, 5: callee}} }
	d := newDirectory([]string{"api", "payment"}, []row{
		answered("10.0.0.7:80", "payment"), answered("gateway:80", "api"), answered("gateway:80", "payment"), answered("kafka", "api"),
	})
	for peer, want := range map[string]string{
		"10.0.0.7:80": "payment", "10.0.0.8:80": "10.0.0.8", "gateway:80": "gateway", "kafka": "kafka", "": "",
		"payment.shop:0": "payment", "db.shop.svc.cluster.local:5432": "db", "db.shop.svc:5432": "db", "api.stripe.com:443": "api.stripe.com",
	} {
		require.Equal(t, want, d.name(peer), peer)
	}
}

func TestDeploys(t *testing.T) {
	// Each word is a step, and each letter in it a version that sent ten spans.
	for steps, want := range map[string]string{
		"a a a b b":             "a>b",
		"a a ab ab b b":         "a>b",
		"ab ab a a a a a a ab":  "",
		"a a b b b b b a a":     "a>b b>a",
		"a a ab ab ab ab ab a":  "a>b",
		"a ab a a a a a a a ab": "a>b",
	} {
		var sightings []sighting
		for i, versions := range strings.Fields(steps) {
			for j, v := range versions {
				sightings = append(sightings, sighting{int64(i*15000 + j), string(v), 10})
			}
		}
		var got []string
		for _, d := range deploysIn(sightings, 15000) {
			got = append(got, d.previous+">"+d.version)
		}
		require.Equal(t, want, strings.Join(got, " "), steps)
	}
}
