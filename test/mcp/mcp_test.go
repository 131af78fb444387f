// Package mcp_test drives the MCP server of a whole app with the Go SDK's client.
package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/mcpserver"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/tools"
)

type fixture struct {
	*app.App
	world    *sim.World
	endpoint string
}

// setup runs an app in which one incident waits for approval.
func setup(t testing.TB) fixture { return setupShops(t, 1) }

// shops is a world beside renamed copies of itself.
type shops struct {
	*sim.World
	count int
}

func (s shops) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	data, err := s.World.Gather(ctx, q)
	if err != nil {
		return nil, err
	}
	one := *data
	for i := 1; i < s.count; i++ {
		for _, series := range one.Series {
			series.Service += strconv.Itoa(i)
			data.Series = append(data.Series, series)
		}
		for _, op := range one.Operations {
			op.Service += strconv.Itoa(i)
			data.Operations = append(data.Operations, op)
		}
		for _, pattern := range one.Logs {
			pattern.Service += strconv.Itoa(i)
			data.Logs = append(data.Logs, pattern)
		}
	}
	return data, nil
}

func setupShops(t testing.TB, count int) fixture {
	now := clock.NewManual(time.Date(2027, 1, 3, 3, 0, 0, 0, time.UTC))
	world, err := sim.New(sim.Spec{Scenario: "payment-down", Seed: 1, Start: now.Now()}, now)
	require.NoError(t, err)
	cfg := config.Default()
	cfg.DataDir = t.TempDir()
	a, err := app.Start(t.Context(), app.Options{Config: cfg, Source: shops{world, count}, Inventory: world, Clock: now, Scratch: true})
	require.NoError(t, err)
	server := httptest.NewServer(a.Handler())
	t.Cleanup(func() {
		server.Close()
		require.NoError(t, a.Close())
	})
	now.Set(now.Now().Add(6 * time.Minute))
	for _, hook := range world.Webhooks() {
		batch, err := cfg.Alerts.Parse(hook.Sender, bytes.NewReader(hook.Body))
		require.NoError(t, err)
		_, err = a.Engine.Ingest(t.Context(), batch.Alerts)
		require.NoError(t, err)
	}
	now.Set(now.Now().Add(time.Minute))
	_, err = a.Engine.Settle(t.Context())
	require.NoError(t, err)
	return fixture{a, world, server.URL + "/mcp"}
}

func (f fixture) overHTTP(t testing.TB) *mcp.ClientSession {
	session, err := tools.Dial(t.Context(), f.endpoint, f.Config().APIToken)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func (f fixture) relayed(t testing.TB) *mcp.ClientSession {
	ours, theirs := mcp.NewInMemoryTransports()
	go func() { _ = mcpserver.Relay(t.Context(), f.endpoint, f.Config().APIToken, ours) }() // It ends with the test.
	return connect(t, theirs)
}

func connect(t testing.TB, transport mcp.Transport) *mcp.ClientSession {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func call(t testing.TB, s *mcp.ClientSession, tool, arguments string) (text string, failed bool) {
	t.Helper()
	result, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	require.NoError(t, err, tool)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

// examples has a call of every tool, and a part of its answer.
var examples = map[string]struct{ arguments, want string }{
	"list_incidents":           {`{"state":"awaiting_approval"}`, `"total":1`},
	"get_incident":             {`{"incident":"inc-1"}`, `"runbook":"restart-service"`},
	"get_brief":                {`{}`, `"verdict":"likely"`},
	"diagnose":                 {`{"service":"checkout"}`, `"hypotheses":[{"service":"payment"`},
	"recall":                   {`{"text":"payment crash"}`, `{"matches":[]}`},
	"get_alerts":               {`{}`, "firing"},
	"get_recent_deploys":       {`{"incident":"INC-0001"}`, "INC-0001\n<data>"},
	"get_service_dependencies": {`{"service":"payment"}`, "checkout -> payment"},
	"get_runbook":              {`{}`, "Allowed: restart-service on payment"},
	"verify_hypothesis":        {`{"service":"payment","cause":"crash"}`, "fit crash or outage in payment"},
	"query_metrics":            {`{"service":"checkout","match":"error"}`, "error_ratio: median"},
	"query_logs":               {`{"service":"checkout","fresh":true}`, "Error log"},
	"query_traces":             {`{"service":"payment"}`, "Spans of"},
}

func exercise(t *testing.T, session *mcp.ClientSession) {
	listed, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, listed.Tools, len(examples))
	for _, tool := range listed.Tools {
		require.True(t, tool.Annotations.ReadOnlyHint)
		text, failed := call(t, session, tool.Name, examples[tool.Name].arguments)
		require.False(t, failed, text)
		require.Contains(t, text, examples[tool.Name].want, tool.Name)
	}
}

func TestEveryToolAnswersAndNoneChangesAnything(t *testing.T) {
	f := setup(t)
	before, err := f.Engine.Incident(t.Context(), 1)
	require.NoError(t, err)
	for _, session := range []*mcp.ClientSession{f.overHTTP(t), f.relayed(t)} {
		exercise(t, session)
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "approve"})
		require.ErrorContains(t, err, "unknown tool")
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_alerts"})
		require.NoError(t, err)
		require.False(t, result.IsError, "arguments may be left out")
	}
	after, err := f.Engine.Incident(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, before, after)
	require.Empty(t, f.world.Actions())
}

func TestRecallFindsAnEndedIncident(t *testing.T) {
	f := setup(t)
	_, err := f.Engine.Close(t.Context(), 1, incident.Closure{By: incident.Actor{Name: "ann"}, Service: "payment", Cause: brief.Crash})
	require.NoError(t, err)
	_, err = f.Engine.Settle(t.Context())
	require.NoError(t, err)
	for _, words := range []string{"payment health check failing, checkout errors up", "payment crash"} {
		text, _ := call(t, f.overHTTP(t), "recall", `{"text":"`+words+`"}`)
		require.Contains(t, text, `"incident":"INC-0001"`, words)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	session := setup(t).overHTTP(t)
	for _, test := range []struct{ tool, arguments, want string }{
		{"get_brief", `{"incident":"INC-0099"}`, "no such incident"},
		{"get_alerts", `{"incident":"latest"}`, "an id like INC-0007"},
		{"list_incidents", `{"state":"sad"}`, "state must be one of"},
		{"list_incidents", `{"limit":-1}`, "negative"},
		{"diagnose", `{"service":"cart","at":"noon"}`, "RFC 3339"},
		{"query_logs", `{}`, "service"},
	} {
		text, failed := call(t, session, test.tool, test.arguments)
		require.True(t, failed, test)
		require.Contains(t, text, test.want)
	}
}

func TestOnlyAnAPICredentialOpensIt(t *testing.T) {
	f := setup(t)
	response, err := http.Post(f.endpoint, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusUnauthorized, response.StatusCode)
	for _, token := range []secret.Value{"wrong", f.Config().WebhookToken} {
		transport, _ := mcp.NewInMemoryTransports()
		require.ErrorContains(t, mcpserver.Relay(t.Context(), f.endpoint, token, transport), "the API token")
	}
}

func BenchmarkTools(b *testing.B) {
	for _, count := range []int{1, 10} {
		b.Run(strconv.Itoa(count)+"x", func(b *testing.B) { timeTools(b, setupShops(b, count).overHTTP(b)) })
	}
}

func timeTools(b *testing.B, session *mcp.ClientSession) {
	for tool, example := range examples {
		b.Run(tool, func(b *testing.B) {
			var text string
			for b.Loop() {
				var failed bool
				text, failed = call(b, session, tool, example.arguments)
				require.False(b, failed, text)
			}
			b.ReportMetric(float64(len(text)), "bytes")
		})
	}
}
