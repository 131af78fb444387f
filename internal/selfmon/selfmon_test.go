package selfmon_test

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	logspb "go.opentelemetry.io/proto/slim/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle/lifecycletest"
	"github.com/agent99/agent99/internal/selfmon"
)

// collector takes OTLP over HTTP. A request has the same encoding as its signal's data, and decoding
// with Merge adds to what came before.
type collector struct {
	mu      sync.Mutex
	traces  tracepb.TracesData
	metrics metricspb.MetricsData
	logs    logspb.LogsData
}

func (c *collector) start(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		into := map[string]proto.Message{"/v1/traces": &c.traces, "/v1/metrics": &c.metrics, "/v1/logs": &c.logs}[r.URL.Path]
		assert.NoError(t, proto.UnmarshalOptions{Merge: true}.Unmarshal(body, into))
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
}

// workAnIncident stops the app while the incident is parked, and finishes it in another.
func workAnIncident(t *testing.T, logger *slog.Logger) *app.App {
	ctx, now := t.Context(), clock.NewManual(time.Now())
	shop, cfg := &lifecycletest.Shop{Clock: now}, config.Default()
	cfg.DataDir = t.TempDir()
	options := app.Options{Config: cfg, Source: shop, Inventory: shop, Clock: now, Logger: logger, Scratch: true}
	shop.Break("payment", false)

	a, err := app.Start(ctx, options)
	require.NoError(t, err)
	_, err = a.Engine.Ingest(ctx, []alert.Alert{{Name: "HighErrorRate", Service: "payment", Status: alert.Firing}})
	require.NoError(t, err)
	_, err = a.Engine.Settle(ctx)
	require.NoError(t, errors.Join(err, a.Close()))

	a, err = app.Start(ctx, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	inc, err := a.Engine.Incident(ctx, 1)
	require.NoError(t, err)
	_, err = a.Engine.Decide(ctx, 1, incident.Decision{ProposalHash: inc.Proposal.Hash, Approved: true})
	for next := now.Now(); err == nil && !next.IsZero(); next, err = a.Engine.Settle(ctx) {
		now.Set(next)
	}
	require.NoError(t, err)
	return a
}

func TestAnIncidentIsOneTraceAndItsMetricsAreTheOnesThatRulesName(t *testing.T) {
	var c collector
	c.start(t)
	monitor, err := selfmon.Start(t.Context(), selfmon.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Deltas: true})
	require.NoError(t, err)
	require.NoError(t, selfmon.WatchOutbox(workAnIncident(t, monitor.Logger).Engine.OutboxDepth))
	selfmon.AlertsReceived(t.Context(), "grafana", 1)
	selfmon.WebhookRejected(t.Context(), "malformed", 1)
	scraped := httptest.NewRecorder()
	monitor.Metrics.ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.NoError(t, monitor.Stop(t.Context()))

	spans := map[string]*tracepb.Span{}
	for _, batch := range c.traces.ResourceSpans {
		for _, span := range batch.ScopeSpans[0].Spans {
			spans[span.Name] = span
		}
	}
	root := spans["incident"]
	for _, name := range []string{"investigate", "remediate", "verify"} {
		require.Equal(t, root.TraceId, spans[name].TraceId, name)
		require.Equal(t, root.SpanId, spans[name].ParentSpanId, name)
	}
	require.Equal(t, root.TraceId, c.logs.ResourceLogs[0].ScopeLogs[0].LogRecords[0].TraceId)

	require.Contains(t, c.metrics.String(), "AGGREGATION_TEMPORALITY_DELTA")

	// Tokens are counted only with a model, whose own tests check that name.
	sent := c.metrics.String() + " agent99.llm.tokens"
	for pattern, emitted := range map[string]string{"../../deploy/prometheus/rules.yaml": scraped.Body.String(), "../signozsetup/*.go": sent} {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		var named []string
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			named = append(named, regexp.MustCompile(`agent99[._][a-z._]+[a-z]`).FindAllString(string(text), -1)...)
		}
		require.NotEmpty(t, named, pattern)
		for _, name := range named {
			require.Contains(t, emitted, strings.NewReplacer(".bucket", "", ".count", "", ".sum", "", "agent99.yaml", "").Replace(name))
		}
	}
}

func TestMetricsGoToTheMonitorThatStartedLast(t *testing.T) {
	for range 2 {
		monitor, err := selfmon.Start(t.Context(), selfmon.Options{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		selfmon.AlertsReceived(t.Context(), "grafana", 3)
		scraped := httptest.NewRecorder()
		monitor.Metrics.ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		require.NoError(t, monitor.Stop(t.Context()))
		require.Contains(t, scraped.Body.String(), `agent99_alerts_received_total{sender="grafana"} 3`)
	}
}
