//go:build real

package model_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/test/programs"
)

const firstIncident = "/api/v1/incidents/INC-0001"

// deepened starts a server, and returns once the model has done with its first incident.
func deepened(t *testing.T, model *modeltest.Server, databaseURL string) (*programs.Agent, programs.AgentOptions) {
	options := programs.AgentOptions{
		Config: source(t) + fmt.Sprintf("model: {provider: anthropic, base_url: %q}\n", model.URL),
		Env:    []string{"ANTHROPIC_API_KEY=" + modeltest.Key}, DatabaseURL: databaseURL,
	}
	agent := programs.StartAgent(t, options)
	require.NoError(t, agent.Post("/alerts/alertmanager", firing()))
	programs.Await(t, time.Minute, "the model's conclusion", func() bool { return programs.Get[incident.Incident](agent, firstIncident).Briefs == 2 })
	return agent, options
}

// ask starts `incident ask`, and returns once that has printed the model's first words.
func ask(t *testing.T, agent *programs.Agent, question string) *exec.Cmd {
	cmd := agent.Command("incident", "ask", "INC-0001", question)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	words, err := bufio.NewReader(out).ReadString('.')
	require.NoError(t, err)
	require.Equal(t, looking.Text, words)
	return cmd
}

func answers(agent *programs.Agent) []incident.Exchange {
	return programs.Get[api.ExchangeList](agent, firstIncident+"/exchanges").Exchanges
}

func TestRealAKillDuringAnAnswerPaysForNoFinishedCallTwice(t *testing.T) {
	// The incident's own run makes request 1, the answer 2 and 3, and its second pass 4.
	for name, c := range map[string]struct {
		shared   bool
		inFlight int
	}{
		"SQLite, in the answer":      {inFlight: 3},
		"SQLite, in the second pass": {inFlight: 4},
		"PostgreSQL, taken over":     {shared: true, inFlight: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				requests    atomic.Int32
				databaseURL string
			)
			model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
				if int(requests.Add(1)) == c.inFlight {
					return modeltest.Reply{Hang: true}
				}
				return answering(modeltest.Turns(looking, modeltest.Reply{Text: "Nothing says why."}))(r)
			})
			if c.shared {
				databaseURL = programs.StartPostgres(t).NewDatabase(t)
			}
			killed, options := deepened(t, model, databaseURL)
			cmd := ask(t, killed, "why?")
			programs.Await(t, time.Minute, "the call that hangs", func() bool { return len(model.Requests()) == c.inFlight })
			agent := killed
			if c.shared {
				agent = programs.StartAgent(t, options)
			}
			killed.Kill()
			require.Error(t, cmd.Wait())
			if !c.shared {
				agent.Start()
			}

			programs.Await(t, time.Minute, "the answer", func() bool { return len(answers(agent)) > 0 })
			stored, made := answers(agent), model.Requests()
			require.Len(t, stored, 1)
			require.Equal(t, "Let me look.\n\nNothing says why.\n\nThis answer cites no evidence.", stored[0].Answer)
			require.Len(t, made, 5)
			require.Equal(t, made[c.inFlight-1].Body, made[c.inFlight].Body, "only the call in flight is made again")
			require.Equal(t, model.Billed(), programs.Get[incident.Incident](agent, firstIncident).Tokens)
		})
	}
}

func TestRealAnAskerReadsLiveWhatAnotherReplicaWrites(t *testing.T) {
	t.Parallel()
	script, reached, release := held(t, looking, modeltest.Reply{Text: "Payment is down [E1]."})
	database := secret.Value(programs.StartPostgres(t).NewDatabase(t))
	writer := setup(t, answering(script), func(c *config.Config) {
		c.DatabaseURL, c.APIToken, c.WebhookToken = database, programs.APIToken, programs.WebhookToken
	})
	writer.settled()
	// The first replica takes the question before the second starts, whose asker joins it by its key.
	question := incident.Question{Text: "Why?", By: ann, Key: "once"}
	require.NoError(t, writer.Engine.Submit(t.Context(), 1, question, notify.Address{}))
	reached()
	reader, err := app.Start(t.Context(), app.Options{Config: writer.Config(), Clock: writer.Engine.Clock})
	require.NoError(t, err)
	defer func() { require.NoError(t, reader.Close()) }()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var pieces []string
	_, err = reader.Engine.Ask(ctx, 1, question, func(text string) {
		pieces = append(pieces, text)
		release()
	})
	require.NoError(t, err)
	require.Equal(t, "Let me look.\n\nPayment is down [E1].", strings.Join(pieces, ""))
	require.Len(t, writer.model.Requests(), 4)
}
