// Package model_test runs a whole app against a stand-in for the model APIs.
package model_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

var (
	planted = []string{"hunter2-planted", "ghp_" + "Zq81LmT4vXc9Rb27NwKd53HsYp60JfGa1Ue8", "4111 1111 1111 1111", "s3cr3tdbpass"}
	leak    = fmt.Sprintf("password=%s with %s for card %s at postgres://app:%s@db/shop", planted[0], planted[1], planted[2], planted[3])
	ann     = incident.Actor{Name: "ann"}
)

// leaky is a shop whose every log line and span name holds secrets.
type leaky struct{ *sim.World }

func (l leaky) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	return plant(l.World.Gather(ctx, q))
}

func (l leaky) Check(ctx context.Context, env telemetry.Environment, c telemetry.Check) (*telemetry.Data, error) {
	return plant(l.World.Check(ctx, env, c))
}

func plant(d *telemetry.Data, err error) (*telemetry.Data, error) {
	for i := range d.Logs {
		d.Logs[i].Example = leak + " " + d.Logs[i].Example
		d.Logs[i].Template = telemetry.Template(d.Logs[i].Example)
	}
	for i := range d.Operations {
		if op := &d.Operations[i]; op.Peer != "" {
			op.Name += " " + leak
		}
	}
	return d, err
}

type fixture struct {
	*app.App
	t     *testing.T
	model *modeltest.Server
	world *sim.World
}

// setup starts an app, and sends it the alerts of a payment outage with secrets in them.
func setup(t *testing.T, script func(modeltest.Request) modeltest.Reply, configure ...func(*config.Config)) fixture {
	now := clock.NewManual(time.Date(2027, 1, 3, 3, 0, 0, 0, time.UTC))
	world, err := sim.New(sim.Spec{Scenario: "payment-down", Seed: 1, Start: now.Now()}, now)
	require.NoError(t, err)
	f, cfg := fixture{t: t, model: modeltest.Start(t, script), world: world}, config.Default()
	cfg.DataDir, cfg.Model = t.TempDir(), f.model.Config(reason.Anthropic)
	for _, change := range configure {
		change(&cfg)
	}
	f.App, err = app.Start(t.Context(), app.Options{Config: cfg, Source: leaky{world}, Inventory: world, Clock: now, Scratch: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	now.Set(now.Now().Add(6 * time.Minute))
	var alerts []alert.Alert
	for _, hook := range world.Webhooks() {
		body := strings.NewReplacer(`"summary":"`, `"summary":"`+leak+" ", `"labels":{`, `"labels":{"db_password":"`+planted[3]+`",`).Replace(string(hook.Body))
		require.Contains(t, body, leak)
		batch, err := cfg.Alerts.Parse(hook.Sender, bytes.NewBufferString(body))
		require.NoError(t, err)
		alerts = append(alerts, batch.Alerts...)
	}
	_, err = f.Engine.Ingest(t.Context(), alerts)
	require.NoError(t, err)
	now.Set(now.Now().Add(time.Minute))
	return f
}

func (f fixture) incident() *incident.Incident {
	inc, err := f.Engine.Incident(f.t.Context(), 1)
	require.NoError(f.t, err)
	return inc
}

func (f fixture) settled() *incident.Incident {
	_, err := f.Engine.Settle(f.t.Context())
	require.NoError(f.t, err)
	return f.incident()
}

// held is a script that waits at its last turn, and the functions that wait for it and let it go on.
func held(t *testing.T, replies ...modeltest.Reply) (script func(modeltest.Request) modeltest.Reply, reached, release func()) {
	waiting, arrive := context.WithCancel(context.Background())
	released, release := context.WithCancel(t.Context())
	script = func(r modeltest.Request) modeltest.Reply {
		if r.Turn == len(replies)-1 {
			arrive()
			<-released.Done()
		}
		return modeltest.Turns(replies...)(r)
	}
	return script, func() {
		programs.Await(t, time.Minute, "the model's last turn", func() bool { return waiting.Err() != nil })
	}, release
}

// looking is a first turn that both says something and calls a tool.
var looking = modeltest.Reply{Text: "Let me look.", Calls: modeltest.Use("get_alerts", "{}").Calls}

// answering leaves the answers to follow-ups to script, and concludes everything else at once.
func answering(script func(modeltest.Request) modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		if r.Offers("conclude") {
			return modeltest.Conclude()
		}
		return script(r)
	}
}

func TestTheFirstBriefAndItsProposalDoNotWaitForTheModel(t *testing.T) {
	script, reached, release := held(t, modeltest.Conclude(
		`{"service":"postgres","cause":"memory","confidence":1,"statement":"Restart postgres.","supporting":["E1","E2","E99"]}`))
	f := setup(t, script)
	reached()
	first := f.incident()
	require.Equal(t, incident.AwaitingApproval, first.State)
	require.Equal(t, "payment", first.Proposal.Service)

	release()
	last := f.settled()
	require.Equal(t, first.Proposal, last.Proposal, "an approval of the first card still holds")
	require.Equal(t, first.Brief.Hypotheses, last.Brief.Hypotheses)
	require.Contains(t, fmt.Sprint(last.Brief.Notes), "were ignored")
	require.Equal(t, f.model.Billed(), last.Tokens)
}

func TestTheDailyCapHoldsAcrossTheLoopAndQuestions(t *testing.T) {
	f := setup(t, modeltest.Turns(modeltest.Reply{Calls: []modeltest.Call{{Name: "get_alerts", Arguments: "{}"}}, Wordy: true}),
		func(c *config.Config) { c.Model.Budgets.DailyTokens = 20_000 })
	require.Contains(t, fmt.Sprint(f.settled().Brief.Notes), "daily_tokens")
	answer, err := f.Engine.Ask(t.Context(), 1, incident.Question{Text: "Why?", By: ann}, nil)
	require.NoError(t, err)
	require.Contains(t, answer.Answer, "daily_tokens")
	require.Len(t, f.model.Requests(), 1)
	require.LessOrEqual(t, f.model.Billed(), 20_000)
}

func TestAnAnswerIsStreamedLiveAndStoredThoughItsAskerLeaves(t *testing.T) {
	script, _, release := held(t, looking, modeltest.Reply{Text: "Payment is down [E1]."})
	f := setup(t, answering(script))
	f.settled()
	ctx, leave := context.WithTimeout(t.Context(), time.Minute)
	defer leave()
	_, err := f.Engine.Ask(ctx, 1, incident.Question{Text: "Why?", By: ann}, func(string) { leave() })
	require.ErrorIs(t, err, context.Canceled)

	release()
	f.settled()
	exchanges, err := f.Store.Exchanges(t.Context(), 1)
	require.NoError(t, err)
	require.Len(t, exchanges, 1)
	require.Equal(t, "Let me look.\n\nPayment is down [E1].", exchanges[0].Answer)
}

func TestADraftIsMaskedLikeItsAnswer(t *testing.T) {
	script, _, release := held(t, modeltest.Reply{Text: "I found " + leak + " there.", Calls: looking.Calls}, modeltest.Reply{Text: "Change it [E1]."})
	f := setup(t, answering(script))
	f.settled()
	var streamed string
	answer, err := f.Engine.Ask(t.Context(), 1, incident.Question{Text: "Why?", By: ann}, func(text string) {
		streamed += text
		release()
	})
	require.NoError(t, err)
	for _, secret := range planted {
		require.NotContains(t, streamed, secret)
	}
	require.Contains(t, answer.Answer, "[masked]")
}

func TestPlantedSecretsAreInNoRequestRowOrPostmortem(t *testing.T) {
	script, reached, release := held(t, modeltest.Reply{Calls: []modeltest.Call{
		{Name: "query_logs", Arguments: `{"service":"checkout","fresh":true}`},
		{Name: "query_traces", Arguments: `{"service":"payment","fresh":true}`},
		{Name: "get_alerts", Arguments: `{}`},
	}}, modeltest.Reply{Text: "Payment is down [E1].", Calls: modeltest.Conclude().Calls})
	f := setup(t, script)
	reached()
	seen := f.rows()
	require.Contains(t, seen, "From the source", "the scan reads the checkpoints of the loop")
	release()
	f.settled()
	_, err := f.Engine.Ask(t.Context(), 1, incident.Question{Text: "Is it this? " + leak, By: ann}, nil)
	require.NoError(t, err)
	_, err = f.Engine.Close(t.Context(), 1, incident.Closure{By: ann, Note: leak})
	require.NoError(t, err)

	postmortem := f.settled().Postmortem
	require.NotEmpty(t, postmortem)
	data, err := f.Store.Telemetry(t.Context(), 1)
	require.NoError(t, err)
	cards, err := os.ReadFile(filepath.Join(f.Config().DataDir, app.CardFile))
	require.NoError(t, err)
	for _, result := range f.model.Requests()[1].Results {
		require.Contains(t, result, "[masked]")
	}
	seen += fmt.Sprint(f.rows(), postmortem, *data, string(cards), f.model.Requests())
	for _, secret := range planted {
		require.False(t, strings.Contains(seen, secret), secret)
	}
	require.Empty(t, f.world.Actions())
}

// rows returns every cell of every table, with any base64 in it decoded.
func (f fixture) rows() string {
	db, _ := f.Store.Handles()
	column := func(query string) (cells []string) {
		rows, err := db.QueryContext(f.t.Context(), query)
		require.NoError(f.t, err)
		defer rows.Close()
		for rows.Next() {
			var cell []byte
			require.NoError(f.t, rows.Scan(&cell))
			cells = append(cells, string(cell))
		}
		require.NoError(f.t, rows.Err())
		return cells
	}
	var all strings.Builder
	for _, query := range column(`SELECT format('SELECT "%w" FROM "%w"', c.name, t.name) FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'`) {
		all.WriteString(decoded(strings.Join(column(query), "\n")))
	}
	return all.String()
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)

func decoded(text string) string {
	parts := []string{text}
	for _, run := range base64Run.FindAllString(text, -1) {
		if plain, err := base64.StdEncoding.DecodeString(run); err == nil {
			parts = append(parts, decoded(string(plain)))
		}
	}
	return strings.Join(parts, "\n")
}
