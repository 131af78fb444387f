package prometheus

import (
	"encoding/pem"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
)

func newSource(t testing.TB, cfg Config) *Source {
	t.Helper()
	s, err := New(cfg)
	require.NoError(t, err)
	return s
}

var lastHour = telemetry.Query{Services: []string{"pay"}, Range: telemetry.Range{From: time.Unix(1800000000, 0), To: time.Unix(1800003600, 0)}}

// replyWith answers with one series for the first term, or none.
func replyWith(w http.ResponseWriter, labels, warnings string) {
	result := ""
	if labels != "" {
		result = fmt.Sprintf(`{"metric":{%q:"0",%s},"values":[[1800003600,"2"]]}`, termLabel, labels)
	}
	fmt.Fprintf(w, `{"status":"success","warnings":[%s],"data":{"resultType":"matrix","result":[%s]}}`, warnings, result)
}

// standIn holds HTTP metrics of pay, and lets reply answer every call after the survey.
func standIn(t *testing.T, surveyWarnings string, reply func(w http.ResponseWriter, query string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.FormValue("query"); strings.Contains(query, "idelta") {
			replyWith(w, `"__name__":"http_server_request_duration_seconds_count","job":"pay"`, surveyWarnings)
		} else {
			reply(w, query)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestConfigMistakesNameTheirKey(t *testing.T) {
	require.NoError(t, DefaultConfig().Validate())
	for want, cfg := range map[string]Config{
		"prometheus.url is not an http":    {URL: "prometheus:9090"},
		"prometheus.url holds credentials": {URL: "http://me:hunter2@prometheus"},
		"prometheus.external_url must end": {ExternalURL: "http://prometheus/graph?g0.expr=up"},
		"keep one":                         {BearerToken: "a", Username: "b"},
		"needs prometheus.username":        {Password: "a"},
		"prometheus.timeout":               {Timeout: -1},
		"prometheus.scrape_interval":       {ScrapeInterval: 15},
		"is not a label name":              {Labels: Labels{Service: "service.name"}},
		"needs prometheus.queries.error":   {Queries: Queries{RequestRate: "a"}},
		"need request_rate":                {Queries: Queries{LatencyP99: "a"}},
		"queries.metrics.lag is empty":     {Queries: Queries{Metrics: map[string]string{"lag": ""}}},
	} {
		err := cfg.Validate()
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCredentialsAndPrivateAuthority(t *testing.T) {
	var last atomic.Pointer[http.Request]
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r)
		replyWith(w, "", "")
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	_, err := newSource(t, Config{URL: server.URL}).Health(t.Context(), lastHour)
	require.ErrorContains(t, err, "set prometheus.ca_file")

	_, err = newSource(t, Config{URL: server.URL + "/prometheus/", CAFile: ca, BearerToken: "t", Headers: map[string]secret.Value{"X-Scope-OrgID": "shop"}}).Health(t.Context(), lastHour)
	require.NoError(t, err)
	require.Equal(t, "/prometheus/api/v1/query_range", last.Load().URL.Path)
	require.Equal(t, "Bearer t", last.Load().Header.Get("Authorization"))
	require.Equal(t, "shop", last.Load().Header.Get("X-Scope-OrgID"))

	_, err = newSource(t, Config{URL: server.URL, CAFile: ca, Username: "me", Password: "pw"}).Health(t.Context(), lastHour)
	require.NoError(t, err)
	user, password, _ := last.Load().BasicAuth()
	require.Equal(t, "me:pw", user+":"+password)
}

func TestFailuresSayHowToFixThem(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for _, c := range []struct {
		want  string
		reply http.HandlerFunc
	}{
		{"prometheus.bearer_token", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }},
		{"ends before /api/v1", http.NotFound},
		{"ends before /api/v1", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") }},
		{"ends before /api/v1", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) }},
	} {
		server := httptest.NewServer(c.reply)
		_, err := newSource(t, Config{URL: server.URL}).Gather(t.Context(), lastHour)
		require.ErrorContains(t, err, c.want)
		server.Close()
	}

	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		<-r.Context().Done()
	}))
	defer silent.Close()
	_, err := newSource(t, Config{URL: silent.URL, Timeout: 20 * time.Millisecond}).Gather(t.Context(), lastHour)
	require.ErrorContains(t, err, "prometheus.timeout is 20ms")
}

func TestAFailedQueryIsABlindSpotButNeverHealth(t *testing.T) {
	s := newSource(t, Config{ExternalURL: "https://metrics.example.com/", URL: standIn(t, "", func(w http.ResponseWriter, query string) {
		if strings.Contains(query, "histogram_quantile") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		replyWith(w, `"job":"pay"`, "")
	})})
	data, err := s.Gather(t.Context(), lastHour)
	require.NoError(t, err)
	require.Equal(t, []string{"Prometheus could not read latency by service: server_error: server error: 503."}, data.BlindSpots)

	rate := data.Series[0]
	require.Equal(t, `sum(rate(http_server_request_duration_seconds_count{job="pay", `+notHTTP+`}[3m]))`, rate.Origin.Query)
	link, err := url.Parse(rate.Origin.Link)
	require.NoError(t, err)
	require.Equal(t, "metrics.example.com/graph", link.Host+link.Path)
	require.Equal(t, url.Values{"g0.expr": {rate.Origin.Query}, "g0.tab": {"0"}, "g0.range_input": {"1h"}, "g0.end_input": {"2027-01-15 09:00:00"}}, link.Query())

	_, err = s.Health(t.Context(), lastHour)
	require.ErrorContains(t, err, "503")
}

func TestAPartialAnswerVerifiesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		survey, later, want string
	}{
		"a store is down":       {later: `"store eu-2 is down"`, want: "store eu-2 is down"},
		"only for the survey":   {survey: `"store eu-2 is down"`, want: "store eu-2 is down"},
		"PromQL dropped series": {later: `"PromQL warning: encountered a mix of histograms and floats"`, want: "a mix of histograms"},
		"a remark is harmless":  {later: `"PromQL info: metric might not be a counter"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSource(t, Config{URL: standIn(t, c.survey, func(w http.ResponseWriter, _ string) { replyWith(w, `"job":"pay"`, c.later) })})
			data, err := s.Gather(t.Context(), lastHour)
			require.NoError(t, err)
			_, err = s.Health(t.Context(), lastHour)
			if c.want == "" {
				require.NoError(t, err)
				require.Empty(t, data.BlindSpots)
				return
			}
			require.ErrorContains(t, err, c.want)
			require.Contains(t, data.BlindSpots[0], c.want)
		})
	}
}

func TestLogsAreUnsupported(t *testing.T) {
	s := newSource(t, Config{URL: standIn(t, "", nil)})
	_, err := s.Check(t.Context(), telemetry.Environment{}, telemetry.Check{Signal: telemetry.Logs, Service: "pay"})
	require.ErrorIs(t, err, telemetry.ErrUnsupported)
}

func TestPeersAreNamedByTheirHost(t *testing.T) {
	v := &view{services: map[string]bool{"api": true, "pay": true}}
	for host, want := range map[string]string{
		"pay": "pay", "pay:8080": "pay", "pay.shop": "pay", "redis.shop.svc.cluster.local.": "redis", "pay.service.consul": "pay",
		"api.stripe.com": "api.stripe.com", "stripe.com": "stripe.com", "10.1.2.3": "", "[::1]:80": "", "localhost": "",
	} {
		require.Equal(t, want, v.serviceAt(host), host)
	}
}

func TestOnlyANewVersionIsADeploy(t *testing.T) {
	for _, c := range []struct {
		name, old, new string
		want           []arrival
	}{
		{"replaced", "xxx.....", "....xxxx", []arrival{{4, "new", []string{"old"}}}},
		{"rolled out and back", "xx.....x", "..xxxxx.", []arrival{{2, "new", []string{"old"}}, {7, "old", []string{"new"}}}},
		{"back after an outage", "xx.....x", "........", nil},
		{"a canary that missed a scrape", "xxxxxxxx", "xxx.xxxx", nil},
	} {
		tr := track{present: map[string]curve{}}
		for version, marks := range map[string]string{"old": c.old, "new": c.new} {
			for _, mark := range marks {
				tr.present[version] = append(tr.present[version], map[rune]float64{'x': 1, '.': math.NaN()}[mark])
			}
		}
		require.Equal(t, c.want, tr.arrivals(8), c.name)
	}
}

func TestPointsOffTheGridNeverMoveEarlier(t *testing.T) {
	g := gridOver(time.UnixMilli(40_000), 30*time.Second, 10*time.Second)
	times, values := g.points(g.curve([]model.SamplePair{{Timestamp: 10_001, Value: 1}, {Timestamp: 13_000, Value: 2}, {Timestamp: 30_000, Value: model.SampleValue(math.Inf(1))}, {Timestamp: 50_000, Value: 4}}))
	require.Equal(t, []int64{10_000, 20_000}, times)
	require.Equal(t, []float64{1, 2}, values)
}
