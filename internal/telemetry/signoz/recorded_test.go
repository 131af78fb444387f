package signoz

import (
	"encoding/json"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz/signoztest"
)

// These tests replay what SigNoz v0.138.0 answered to our own queries about a synthetic shop.
//
// In prod, frontend serves 2 requests a second and calls cart (which calls redis) and checkout (which
// calls payment). cart states no environment there, and checkout uses deployment.environment.name.
// Staging has an eighth of the traffic, and 30% of its payments always fail.
var (
	shopStart = time.Date(2027, 1, 3, 3, 40, 0, 0, time.UTC)
	// payment 1.1.0 failed 60% of its requests after 1.8 s, until it was rolled back.
	deployed, rolledBack = shopStart.Add(126 * time.Second), shopStart.Add(326 * time.Second)
	// From here to the end payment sent nothing, and calls to it failed.
	wentDown = shopStart.Add(8 * time.Minute)
	shop     = telemetry.Range{From: shopStart, To: shopStart.Add(10 * time.Minute)}
	prod     = telemetry.Environment{Name: "prod"}
)

func daysBefore(n int) telemetry.Range {
	return telemetry.Range{From: shop.From.AddDate(0, 0, -n), To: shop.To.AddDate(0, 0, -n)}
}

func sourceAt(t *testing.T, server *signoztest.Server) *Source {
	t.Helper()
	s, err := New(Config{
		MCPURL: server.URL, APIKey: secret.Value(signoztest.Key("SIGNOZ_API_KEY")), PublicURL: "https://signoz.example.com/", Timeout: time.Minute,
	})
	require.NoError(t, err)
	s.now = func() time.Time { return shop.To.Add(time.Hour) }
	return s
}

func one[T any](t *testing.T, items []T, match func(T) bool) T {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(items), func(v T) bool { return !match(v) })
	require.Len(t, found, 1)
	return found[0]
}

func seriesOf(t *testing.T, d *telemetry.Data, service, peer, metric string) telemetry.Series {
	t.Helper()
	return one(t, d.Series, func(s telemetry.Series) bool { return s.Service == service && s.Peer == peer && s.Metric == metric })
}

// valueAt returns the point of the whole minute after at.
func valueAt(t *testing.T, s telemetry.Series, at time.Time) float64 {
	t.Helper()
	i := slices.Index(s.Times, at.Truncate(time.Minute).Add(time.Minute).UnixMilli())
	require.GreaterOrEqual(t, i, 0, "%s of %s has no point after %s", s.Metric, s.Service, at)
	return s.Values[i]
}

func bucketAt(t *testing.T, d *telemetry.Data, service, peer string, at time.Time) telemetry.SpanBucket {
	t.Helper()
	op := one(t, d.Operations, func(o telemetry.Operation) bool { return o.Service == service && o.Peer == peer })
	start := at.Truncate(time.Minute).Add(time.Minute).UnixMilli()
	return one(t, op.Buckets, func(b telemetry.SpanBucket) bool { return b.Time == start })
}

var shopEdges = []telemetry.Edge{
	{Caller: "frontend", Callee: "cart"}, {Caller: "frontend", Callee: "checkout"},
	{Caller: "cart", Callee: "redis"}, {Caller: "checkout", Callee: "payment"},
}

func TestGather(t *testing.T) {
	server := signoztest.Replay(t)
	source := sourceAt(t, server)
	d, err := source.Gather(t.Context(), telemetry.Query{Environment: prod, Range: shop, Services: []string{"frontend"}})
	require.NoError(t, err)

	t.Run("stays within the budget and says what it assumed", func(t *testing.T) {
		require.Len(t, server.Calls(), telemetry.GatherBudget)
		require.Len(t, d.Calls, telemetry.GatherBudget)
		require.Equal(t, []string{"Spans of cart state no environment, and were taken to be from prod."}, d.BlindSpots)
	})
	t.Run("requests are prod's alone", func(t *testing.T) {
		for _, service := range []string{"frontend", "cart", "checkout", "payment"} {
			require.InDelta(t, 2, valueAt(t, seriesOf(t, d, service, "", telemetry.RequestRate), shopStart), 0.1, service)
			require.Zero(t, valueAt(t, seriesOf(t, d, service, "", telemetry.ErrorRatio), shopStart), service)
		}
		require.InDelta(t, 0.6, valueAt(t, seriesOf(t, d, "payment", "", telemetry.ErrorRatio), deployed), 0.2)
		require.InDelta(t, 1.84, valueAt(t, seriesOf(t, d, "payment", "", telemetry.LatencyP99), deployed), 0.05)
	})
	t.Run("a dead service has no requests, and its caller sees it fail", func(t *testing.T) {
		require.Zero(t, valueAt(t, seriesOf(t, d, "payment", "", telemetry.RequestRate), wentDown))
		require.InDelta(t, 1, valueAt(t, seriesOf(t, d, "checkout", "payment", telemetry.ErrorRatio), wentDown), 0)
		require.InDelta(t, 0.0015, valueAt(t, seriesOf(t, d, "cart", "redis", telemetry.LatencyP50), wentDown), 0.0005)
		require.ElementsMatch(t, shopEdges, d.Edges)
	})
	t.Run("errors and time belong to the span where they began", func(t *testing.T) {
		payment, call := bucketAt(t, d, "payment", "", deployed), bucketAt(t, d, "checkout", "payment", deployed)
		require.Positive(t, payment.Errors)
		require.Equal(t, payment.Errors, payment.OwnErrors)
		require.InDelta(t, payment.Duration, payment.Self, 1e-6)
		require.Positive(t, call.Errors)
		require.Zero(t, call.OwnErrors)
		require.Equal(t, call.Count, call.Children)
		require.InDelta(t, 0.001, call.Self/float64(call.Count), 1e-4)

		call = bucketAt(t, d, "checkout", "payment", wentDown)
		require.Equal(t, call.Count, call.OwnErrors)
		require.Zero(t, call.Children)
		require.Equal(t, "checkout", one(t, d.Operations, func(o telemetry.Operation) bool { return o.Service == "payment" }).ParentService)
	})
	t.Run("counters are rates and a pool counts what is in use", func(t *testing.T) {
		require.InDelta(t, 0.25, valueAt(t, seriesOf(t, d, "frontend", "", "process.cpu.time"), shopStart), 0.03)
		pool := seriesOf(t, d, "payment", "", "db.client.connection.count")
		require.InDelta(t, 4, valueAt(t, pool, shopStart), 1)
		require.InDelta(t, 20, valueAt(t, pool, deployed), 0)
		require.InDelta(t, 2, valueAt(t, seriesOf(t, d, "cart", "", "k8s.container.restarts"), shopStart), 0)
	})
	t.Run("log lines become patterns", func(t *testing.T) {
		patterns := map[string]bool{}
		for _, p := range d.Logs {
			patterns[p.Service+": "+p.Template] = p.Error
		}
		require.Equal(t, map[string]bool{
			"frontend: POST /checkout status 200 order=<*> in <*> ms":   false,
			"frontend: POST /checkout status 500 order=<*> in <*> ms":   false,
			"payment: charge <*> failed: pool exhausted after <*> ms":   true,
			"checkout: charge failed: dial tcp <*>: connection refused": true,
		}, patterns)
	})
	t.Run("a new version and its rollback are deploys", func(t *testing.T) {
		require.Len(t, d.Changes, 2)
		require.Equal(t, "version 1.1.0 (was 1.0.0)", d.Changes[0].Description)
		require.WithinDuration(t, deployed, d.Changes[0].Time, time.Second)
		require.Equal(t, "version 1.0.0 (was 1.1.0)", d.Changes[1].Description)
		require.WithinDuration(t, rolledBack, d.Changes[1].Time, time.Second)
	})
	t.Run("a link opens the same filter", func(t *testing.T) {
		origin := seriesOf(t, d, "payment", "", telemetry.ErrorRatio).Origin
		link, err := url.Parse(origin.Link)
		require.NoError(t, err)
		require.Equal(t, "signoz.example.com/traces-explorer", link.Host+link.Path)
		require.Less(t, len(origin.Link), 2000, "a chat message drops a longer one")
		require.Equal(t, "1798947600000000000", link.Query().Get("startTime"))
		text, err := url.QueryUnescape(link.Query().Get("compositeQuery"))
		require.NoError(t, err)
		var state search
		require.NoError(t, json.Unmarshal([]byte(text), &state))
		require.Equal(t, origin.Query, "traces where "+state.Builder.QueryData[0].Filter.Expression)
	})
	t.Run("each check is one more call", func(t *testing.T) {
		check := func(signal telemetry.Signal, service, match string) *telemetry.Data {
			answer, err := source.Check(t.Context(), prod, telemetry.Check{Signal: signal, Service: service, Match: match, Range: d.Range})
			require.NoError(t, err)
			require.Len(t, answer.Calls, 1)
			return answer
		}
		require.Len(t, check(telemetry.Logs, "frontend", "STATUS 500").Logs, 1)
		require.InDelta(t, 2, valueAt(t, seriesOf(t, check(telemetry.Metrics, "payment", ""), "payment", "", "shop.charges"), shopStart), 0.01)
		require.Equal(t, d.Select(telemetry.Check{Signal: telemetry.Traces, Service: "payment"}).Operations[0].Buckets,
			check(telemetry.Traces, "payment", "").Operations[0].Buckets)
		require.Len(t, check(telemetry.Traces, "redis", "hget").Operations, 1)
		require.Len(t, server.Calls(), telemetry.CallBudget)
	})
}

func TestHealth(t *testing.T) {
	source := sourceAt(t, signoztest.Replay(t))
	health := func(env telemetry.Environment, from time.Time) map[string]telemetry.Health {
		q := telemetry.Query{Environment: env, Services: []string{"payment", "cart"}, Range: telemetry.Range{From: from, To: from.Add(30 * time.Second)}}
		h, err := source.Health(t.Context(), q)
		require.NoError(t, err)
		return h
	}
	before := health(prod, shopStart.Add(7*time.Second))
	require.InDelta(t, 60, before["payment"].Requests, 1)
	require.InDelta(t, 60, before["cart"].Requests, 1)
	require.Zero(t, before["payment"].Errors)
	require.InDelta(t, 0.045, before["payment"].P99, 0.005)
	require.InDelta(t, 0.6, health(prod, deployed)["payment"].ErrorRate(), 0.2)

	require.NotContains(t, health(prod, wentDown), "payment", "staging's traffic must not make prod look alive")
	require.NotContains(t, health(telemetry.Environment{}, wentDown), "payment", "nor when the alert names no environment")
	staging := health(telemetry.Environment{Name: "staging"}, wentDown)
	require.InDelta(t, 8, staging["payment"].Requests, 1)
	require.InDelta(t, 8, staging["cart"].Requests, 1, "cart's unlabelled spans are not staging's")
	require.Contains(t, health(telemetry.Environment{Name: "prod", Cluster: "eu-1"}, shopStart), "payment", "no span states a cluster")
}

// Three days before, payment and cart each answered 160 probes under four usual names. Payment also
// served 10 requests named "GET /health/records", and failed half of them.
func TestProbesAreNotTraffic(t *testing.T) {
	source := sourceAt(t, signoztest.Replay(t))
	q := telemetry.Query{Environment: prod, Range: daysBefore(3), Services: []string{"payment", "cart"}}
	health, err := source.Health(t.Context(), q)
	require.NoError(t, err)
	require.Equal(t, map[string]telemetry.Health{"payment": {Requests: 10, Errors: 5, P99: 0.04}}, health)

	d, err := source.Gather(t.Context(), q)
	require.NoError(t, err)
	require.InDelta(t, 0.04, valueAt(t, seriesOf(t, d, "payment", "", telemetry.LatencyP50), q.Range.From), 1e-9)
	require.InDelta(t, 0.5, valueAt(t, seriesOf(t, d, "payment", "", telemetry.ErrorRatio), q.Range.From), 0)
	require.Contains(t, d.BlindSpots, "SigNoz holds no requests served by cart for this time.")
}

// Four days before, payment served 120 requests with no environment, logged "charged" and used 100
// bytes. In staging and dev it failed 25 requests, logged "declined" and used 900.
func TestTheBusiestEnvironmentMayStateNoName(t *testing.T) {
	source := sourceAt(t, signoztest.Replay(t))
	q := telemetry.Query{Range: daysBefore(4), Services: []string{"payment"}}
	d, err := source.Gather(t.Context(), q)
	require.NoError(t, err)
	require.Contains(t, d.BlindSpots[0], "only the unnamed one was read")
	require.InDelta(t, 2, valueAt(t, seriesOf(t, d, "payment", "", telemetry.RequestRate), q.Range.From), 0)
	require.Zero(t, valueAt(t, seriesOf(t, d, "payment", "", telemetry.ErrorRatio), q.Range.From))
	require.Zero(t, bucketAt(t, d, "payment", "", q.Range.From).Errors)
	require.InDelta(t, 100, valueAt(t, seriesOf(t, d, "payment", "", "process.memory.usage"), q.Range.From), 0)
	require.Len(t, d.Logs, 1)
	require.Equal(t, "charged", d.Logs[0].Template)

	health, err := source.Health(t.Context(), q)
	require.NoError(t, err)
	require.Equal(t, map[string]telemetry.Health{"payment": {Requests: 120, P99: 0.04}}, health)
}

// The next day, Agent 99 could not deliver its webhooks while payment was down.
func TestAnAlertOnAgent99ReadsNoOtherService(t *testing.T) {
	source := sourceAt(t, signoztest.Replay(t))
	fired := time.Date(2027, 1, 4, 14, 5, 0, 0, time.UTC)
	source.now = func() time.Time { return fired }
	d, err := source.Gather(t.Context(), telemetry.Query{Range: telemetry.Range{From: fired.Add(-15 * time.Minute), To: fired}, Services: []string{telemetry.OwnService}})
	require.NoError(t, err)
	require.Contains(t, d.BlindSpots[0], "Only Agent 99's own telemetry")
	require.NotEmpty(t, d.Logs)
	for _, p := range d.Logs {
		require.Equal(t, telemetry.OwnService, p.Service)
	}
	for _, s := range d.Series {
		require.Equal(t, telemetry.OwnService, s.Service)
	}
	for _, o := range d.Operations {
		require.Equal(t, telemetry.OwnService, o.Service)
	}
	require.Empty(t, d.Edges)
}

func TestDependencies(t *testing.T) {
	edges, err := sourceAt(t, signoztest.Replay(t)).Dependencies(t.Context(), telemetry.Query{Environment: prod, Range: shop})
	require.NoError(t, err)
	require.ElementsMatch(t, shopEdges, edges)
}

// The day before, three services sent a span and a log line each, and used their name as their
// environment, operation and line too. The third was "plain".
func TestOutsideTextStaysText(t *testing.T) {
	const (
		quotes      = `x') OR ('1'='1 {{.start_timestamp}} [[x]] $start_timestamp ? @a é`
		backslashes = `x') OR ('1'='1 \' \\ {{.start_timestamp}} [[x]] $start_timestamp ? @a é`
	)
	source := sourceAt(t, signoztest.Replay(t))
	dayBefore := daysBefore(1)
	for name, wantHealth := range map[string]map[string]telemetry.Health{
		quotes: {quotes: {Requests: 1, P99: 0.001}},
		// SigNoz's builder finds no resource whose value holds a backslash, which leaves its health unknown.
		backslashes: {},
	} {
		q := telemetry.Query{Environment: telemetry.Environment{Name: name}, Range: dayBefore, Services: []string{name}}
		d, err := source.Gather(t.Context(), q)
		require.NoError(t, err)
		for _, call := range d.Calls {
			require.False(t, call.Failed, call.Result)
		}
		health, err := source.Health(t.Context(), q)
		require.NoError(t, err)
		require.Equal(t, wantHealth, health)
		for signal, want := range map[telemetry.Signal]int{telemetry.Logs: 1, telemetry.Traces: 1, telemetry.Metrics: 0} {
			answer, err := source.Check(t.Context(), q.Environment, telemetry.Check{Signal: signal, Service: name, Match: name, Range: dayBefore})
			require.NoError(t, err)
			require.Equal(t, want, len(answer.Logs)+len(answer.Series)+len(answer.Operations), signal)
		}
	}
}

func TestAnUnknownEnvironmentReadsNoOther(t *testing.T) {
	d, err := sourceAt(t, signoztest.Replay(t)).Gather(t.Context(), telemetry.Query{Environment: telemetry.Environment{Name: "live"}, Range: shop})
	require.NoError(t, err)
	require.Contains(t, d.BlindSpots, "No span in SigNoz states the environment live; those from prod, staging were not read.")
	require.False(t, slices.ContainsFunc(d.Series, func(s telemetry.Series) bool { return s.Service != "cart" }), "only cart states no environment")
}

func TestNothingIsNotHealthy(t *testing.T) {
	longAgo := daysBefore(2)
	d, err := sourceAt(t, signoztest.Replay(t)).Gather(t.Context(), telemetry.Query{Range: longAgo, Services: []string{"payment"}})
	require.NoError(t, err)
	require.Empty(t, d.Series)
	require.Equal(t, []string{
		"SigNoz holds no server or consumer spans for this time, so request rates, errors and latency are unknown.",
		"SigNoz holds no CPU, memory or pool metrics of any service for this time.",
		"SigNoz holds no logs of any service for this time.",
	}, d.BlindSpots)
}
