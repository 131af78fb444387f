//go:build real

package model_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/test/programs"
)

func firing() string {
	return fmt.Sprintf(`{"version":"4","status":"firing","alerts":[{"status":"firing","fingerprint":"a1","startsAt":%q,
		"labels":{"alertname":"HighErrorRate","service":"payment"}}]}`, time.Now().UTC().Format(time.RFC3339))
}

// source is the config of a Prometheus that knows of payment, since a model is not asked about nothing.
func source(t *testing.T) string {
	history := []byte("# TYPE up gauge\n")
	for ago := 20 * time.Minute; ago > 0; ago -= 15 * time.Second {
		history = fmt.Appendf(history, "up{job=\"payment\"} 1 %d\n", time.Now().Add(-ago).Unix())
	}
	return fmt.Sprintf("prometheus: {url: %q}\n", programs.StartPrometheus(t, programs.PrometheusOptions{History: string(history)}))
}

func TestRealAKillInTheLoopPaysForNoFinishedCallTwice(t *testing.T) {
	var model *modeltest.Server
	model = modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case r.Turn < 2 && r.Offers("get_alerts"):
			return modeltest.Use("get_alerts", "{}")
		case len(model.Requests()) == 3:
			return modeltest.Reply{Hang: true}
		case r.Offers("conclude"):
			return modeltest.Conclude()
		}
		return modeltest.Reply{Text: "Nothing in the telemetry says why."}
	})
	agent := programs.StartAgent(t, programs.AgentOptions{
		Config: source(t) + fmt.Sprintf("model: {provider: anthropic, base_url: %q}\n", model.URL), Env: []string{"ANTHROPIC_API_KEY=" + modeltest.Key},
	})
	require.NoError(t, agent.Post("/alerts/alertmanager", firing()))
	programs.Await(t, time.Minute, "the third call", func() bool { return len(model.Requests()) == 3 })
	agent.Kill()
	agent.Start()

	var inc incident.Incident
	programs.Await(t, time.Minute, "the model's conclusion", func() bool {
		inc = programs.Get[incident.Incident](agent, "/api/v1/incidents/INC-0001")
		return len(inc.Brief.Notes) > 0
	})
	requests := model.Requests()
	require.Len(t, requests, 4)
	require.Equal(t, requests[2].Body, requests[3].Body, "only the call in flight is made again")
	require.Equal(t, model.Billed(), inc.Tokens)
	require.Contains(t, agent.Run("incident", "ask", "INC-0001", "why?"), "Nothing in the telemetry says why.")
}

func TestRealAKeyInTheEnvironmentIsNoChoiceOfProvider(t *testing.T) {
	model := modeltest.Start(t, modeltest.Turns(modeltest.Conclude()))
	agent := programs.StartAgent(t, programs.AgentOptions{Config: source(t), Env: []string{
		"ANTHROPIC_API_KEY=" + modeltest.Key, "ANTHROPIC_BASE_URL=" + model.URL, "OPENAI_API_KEY=" + modeltest.Key, "OPENAI_BASE_URL=" + model.URL + "/v1",
	}})
	require.NoError(t, agent.Post("/alerts/alertmanager", firing()))
	programs.Await(t, time.Minute, "the brief", func() bool { return programs.Get[incident.Incident](agent, "/api/v1/incidents/INC-0001").Brief != nil })
	require.Contains(t, agent.Run("incident", "ask", "INC-0001", "why?"), "need a language model")
	require.Empty(t, model.Requests())
}
