package signozsetup

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/internal/telemetry/signoz"
	"github.com/agent99/agent99/internal/telemetry/signoz/signoztest"
)

func setup(server *signoztest.Server) (signoz.Config, Options) {
	o := DefaultOptions()
	o.IntakeURL, o.WebhookToken, o.Environment = "http://127.0.0.1:19100/alerts/signoz", "lab-webhook-token-0123456789", "prod"
	return signoz.Config{MCPURL: server.URL, AdminAPIKey: secret.Value(signoztest.Key("SIGNOZ_ADMIN_API_KEY")), Timeout: time.Minute}, o
}

// actions abbreviates outcomes to the first letters of their actions.
func actions(outcomes []Outcome) string {
	var b strings.Builder
	for _, o := range outcomes {
		b.WriteByte(o.Action[0])
	}
	return b.String()
}

// TestApply replays the community build of SigNoz v0.138.0, empty at first, with Agent 99 listening.
func TestApply(t *testing.T) {
	cfg, o := setup(signoztest.Replay(t))
	run := func() []Outcome {
		outcomes, err := Apply(t.Context(), cfg, o)
		require.NoError(t, err)
		return outcomes
	}
	o.Anomaly = true
	first := run()
	require.Equal(t, "ccccccccc", actions(first))
	require.Equal(t, "its test alert reached "+o.IntakeURL, first[0].Note)
	require.Contains(t, first[3].Note, "threshold rule")
	require.Equal(t, "kkkkkkkkk", actions(run()))

	o.UpdateChannel, o.Overwrite, o.WebhookToken = true, true, "not-the-token"
	third := run()
	require.Equal(t, "uuuuuuuuu", actions(third))
	require.Regexp(t, "did NOT reach .*status code 401", third[0].Note)

	o.UpdateChannel, o.Overwrite, o.Environment = false, false, "staging"
	require.Equal(t, "kccckckkk", actions(run()), "another environment gets its own service rules")

	client, err := signoz.NewClient(cfg, signoz.Access{Key: cfg.AdminAPIKey, Tools: []signoz.Tool{channelTools.list, ruleTools.list, dashboardTools.list}})
	require.NoError(t, err)
	count := func(objects []object, err error) int {
		require.NoError(t, err)
		return len(objects)
	}
	require.Equal(t, 1, count(listAll[flatPage](t.Context(), client, channelTools.list)))
	require.Equal(t, 5+4, count(listAll[flatPage](t.Context(), client, ruleTools.list)))
	require.Equal(t, 3, count(listAll[dashboardPage](t.Context(), client, dashboardTools.list)))
}

// TestQueriesFindData replays each query of each rule and panel, as a real SigNoz answered it after
// incidents that a real Agent 99 had handled and reported on.
func TestQueriesFindData(t *testing.T) {
	const tool = "signoz_execute_builder_query"
	cfg, o := setup(signoztest.Replay(t))
	client, err := signoz.NewClient(cfg, signoz.Access{Key: cfg.AdminAPIKey, Tools: []signoz.Tool{tool}})
	require.NoError(t, err)
	queries := map[string][]query{}
	for _, r := range o.rules() {
		queries[r.Alert] = r.Condition.CompositeQuery.Queries
	}
	for _, d := range o.dashboards() {
		for _, p := range d.Spec.Panels {
			queries[p.Spec.Display.Name] = p.Spec.Queries[0].Spec.Plugin.Spec.Queries
		}
	}
	delete(queries, "Model tokens") // That Agent 99 had no model.
	for name, q := range queries {
		t.Run(name, func(t *testing.T) {
			encoded, err := json.Marshal(q)
			require.NoError(t, err)
			args := fmt.Sprintf(`{"query":{"start":1799070300000,"end":1799071740000,"requestType":"time_series","compositeQuery":{"queries":%s},
				"variables":{"service":{"type":"dynamic","value":["checkout","payment"]}}}}`, encoded)
			var reply struct {
				Data struct {
					Data struct {
						Results []struct {
							Aggregations []struct{ Series []struct{ Values []struct{} } }
						}
					}
				}
			}
			require.NoError(t, client.Call(t.Context(), tool, json.RawMessage(args), &reply))
			results := reply.Data.Data.Results
			require.Len(t, results, 1)
			require.NotEmpty(t, results[0].Aggregations)
			require.NotEmpty(t, results[0].Aggregations[0].Series)
			require.NotEmpty(t, results[0].Aggregations[0].Series[0].Values)
		})
	}
}

func TestApplyLeavesOthersObjectsAlone(t *testing.T) {
	serve := func(lists map[signoz.Tool][]string) *signoztest.Server {
		return signoztest.Start(t, func(c signoztest.Call) signoztest.Result {
			pages := lists[signoz.Tool(c.Tool)]
			var args struct{ Offset int }
			if json.Unmarshal(c.Arguments, &args) != nil || len(pages) == 0 {
				return signoztest.Text("{}")
			}
			return signoztest.Text(fmt.Sprintf(`{"data":[%s],"pagination":{"total":%d}}`, pages[args.Offset], len(pages)))
		})
	}
	t.Run("a rule of the same name, with ours on a later page", func(t *testing.T) {
		cfg, o := setup(serve(map[signoz.Tool][]string{ruleTools.list: {
			`{"ruleId":"1","alert":"error-rate-spike","labels":{"deployment.environment":"prod"}}`,
			`{"ruleId":"2","alert":"p99-latency","labels":{"deployment.environment":"prod","managed_by":"agent99"}}`,
		}}))
		o.Overwrite = true
		outcomes, err := Apply(t.Context(), cfg, o)
		require.NoError(t, err)
		require.Equal(t, "ccucccccc", actions(outcomes))
	})
	t.Run("a channel of the same name and another type", func(t *testing.T) {
		server := serve(map[signoz.Tool][]string{channelTools.list: {`{"id":"1","name":"agent99","type":"slack"}`}})
		cfg, o := setup(server)
		o.UpdateChannel = true
		_, err := Apply(t.Context(), cfg, o)
		require.ErrorContains(t, err, "rename it")
		require.Len(t, server.Calls(), 1)
	})
}

func TestTheOutboxAlertIsAboutAgent99Alone(t *testing.T) {
	o := DefaultOptions()
	o.Environment = "prod"
	rules := o.rules()
	require.Equal(t, map[string]string{"service.name": "agent99", "severity": "warning", "managed_by": "agent99"}, rules[3].Labels)
	for _, r := range rules[:3] {
		require.Contains(t, r.Condition.CompositeQuery.Queries[0].Spec.Filter.Expression, "service.name != 'agent99'", r.Alert)
	}
}

func TestRulesOnRequestsLeaveOutProbes(t *testing.T) {
	for _, r := range DefaultOptions().rules()[:3] {
		for _, q := range r.Condition.CompositeQuery.Queries {
			if q.Spec.Signal != "" {
				require.Contains(t, q.Spec.Filter.Expression, "span.name NOT REGEXP '^("+telemetry.ProbeSpans, r.Alert)
			}
		}
	}
}

func TestPlanNamesTheFlagToFix(t *testing.T) {
	for flag, spoil := range map[string]func(*Options){
		"--intake-url":    func(o *Options) { o.IntakeURL = "agent99:9100" },
		"--error-percent": func(o *Options) { o.ErrorPercent = 100 },
		"--p99":           func(o *Options) { o.P99 = 0 },
	} {
		_, o := setup(&signoztest.Server{})
		spoil(&o)
		_, err := Plan(o)
		require.ErrorContains(t, err, flag)
	}
}
