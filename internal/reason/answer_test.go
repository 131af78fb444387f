package reason_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/telemetry"
)

func (b *bench) ask(c reason.Case, q incident.Question, history ...incident.Exchange) (reason.Reply, []string) {
	b.t.Helper()
	var streamed []string
	q.By = incident.Actor{Name: "ann"}
	reply, err := b.agent().Answer(b.t.Context(), c, history, q, b.journal, func(text string) { streamed = append(streamed, text) })
	require.NoError(b.t, err)
	require.Equal(b.t, reply.Exchange.Answer, strings.TrimSpace(strings.Join(streamed, "")))
	return reply, streamed
}

func chatting(answer string) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		if r.Offers("conclude") {
			return modeltest.Conclude(claim("cart", brief.SlowDependency, 0.55, "cart slowed down.", `"E7"`, ""))
		}
		return modeltest.Turns(modeltest.Use("query_metrics", `{"service":"cart"}`), modeltest.Reply{Text: answer})(r)
	}
}

func TestAnAnswerIsStreamedAndThenReviewed(t *testing.T) {
	eachVendor(t, func(t *testing.T, vendor reason.Vendor) {
		b, c := setup(t, vendor, chatting("Yes: the latency of cart is over twenty times what it was [E7].")), shop(0.4, 0.35)
		c.Incident.Tokens = 60_000 // A question has a budget of its own.
		q := incident.Question{Text: "Is cart slow? I used password=hunter2"}
		reply, streamed := b.ask(c, q, incident.Exchange{Answer: "An earlier answer."})

		require.Equal(t, "Yes: the latency of cart", streamed[0])
		require.Contains(t, reply.Exchange.Answer, "New evidence:\n[E7] latency_p99_seconds")
		require.Equal(t, []brief.Shift{{Service: "cart", Cause: brief.SlowDependency, Old: 0.35, New: 0.55, Reason: "cart slowed down. [E7]"}}, reply.Exchange.Shifts)
		require.Equal(t, "cart", reply.Brief.Hypotheses[0].Service)
		require.Equal(t, b.model.Billed(), reply.Exchange.Tokens)
		require.NotContains(t, reply.Exchange.Question.Text, "hunter2")
		requests := b.model.Requests()
		require.Contains(t, requests[0].Opening, "An earlier answer.")
		require.NotContains(t, requests[0].Body, "hunter2")
		require.Equal(t, []string{"conclude"}, requests[2].Tools)

		b.journal.next = 0
		replayed, _ := b.ask(c, q)
		require.Equal(t, reply, replayed)
		require.Len(t, b.model.Requests(), 3)
	})
}

func TestAnAnswerSaysWhenItIsNotGrounded(t *testing.T) {
	for answer, warning := range map[string]string{"It is DNS [E42].": "There is no evidence E42", "It is DNS.": "cites no evidence"} {
		reply, _ := setup(t, reason.Anthropic, chatting(answer)).ask(shop(0.4, 0.35), incident.Question{Text: "Why?"})
		require.Contains(t, reply.Exchange.Answer, warning)
	}
}

func TestAQuestionStaysWithinItsBudgets(t *testing.T) {
	forever := modeltest.Use("query_logs", `{"service":"cart"}`)
	for _, forever.Wordy = range []bool{false, true} {
		b := setup(t, reason.Anthropic, modeltest.Turns(forever))
		reply, _ := b.ask(shop(0.4, 0.35), incident.Question{Text: "Why?"})
		require.Regexp(t, "budget|did not finish", reply.Exchange.Answer)
		require.LessOrEqual(t, b.model.Billed(), b.config.Budgets.QuestionTokens)
		require.LessOrEqual(t, b.source.checks, 4)
		require.Nil(t, reply.Brief)
	}
}

func TestAReaderChangesNothing(t *testing.T) {
	for _, text := range []string{"Is cart slow?", "rule out 1", "check 1"} {
		b := setup(t, reason.Anthropic, chatting("Yes [E7]."))
		reply, _ := b.ask(shop(0.4, 0.35), incident.Question{Text: text, ReadOnly: true})
		require.Nil(t, reply.Brief, text)
		require.Empty(t, reply.Exchange.Shifts)
		require.Empty(t, reply.Data.Calls)
	}
}

func TestWithNoModel(t *testing.T) {
	ask := func(c reason.Case, text string) reason.Reply {
		b := setup(t, "", nil)
		b.source.data.Logs = []telemetry.LogPattern{logged("cart", "redis timed out")}
		reply, _ := b.ask(c, incident.Question{Text: text})
		return reply
	}
	t.Run("a free-form question says what is possible", func(t *testing.T) {
		require.Contains(t, ask(shop(0.4, 0.35), "Why?").Exchange.Answer, "need a language model")
	})
	t.Run("evidence comes with its query", func(t *testing.T) {
		reply := ask(shop(0.4, 0.35), "evidence 1")
		require.Contains(t, reply.Exchange.Answer, "[E1] CPU rose from 20% to 95%.\n    cpu{payment}")
		require.Nil(t, reply.Brief)
	})
	t.Run("a check reads the source and keeps what it found", func(t *testing.T) {
		c := shop(0.4, 0.35)
		c.Incident.Brief.OpenQuestions[1].Run.Signal = telemetry.Logs
		reply := ask(c, "check cart")
		require.Contains(t, reply.Exchange.Answer, "redis timed out")
		require.Contains(t, reply.Brief.Evidence[6].Text, "redis timed out")
		require.Len(t, reply.Data.Logs, 1)
	})
	t.Run("ruling out moves the rest, and outlasts the next investigation", func(t *testing.T) {
		reply := ask(shop(0.4, 0.3), "rule out payment: it was a load test")
		require.Equal(t, "inconclusive, cart slow_dependency 0.50", ranking(*reply.Brief))
		require.Equal(t, brief.Shift{
			Service: "payment", Cause: brief.CPU, Old: 0.4, Reason: "payment was ruled out by ann: it was a load test",
		}, reply.Exchange.Shifts[1])
		require.Equal(t, "inconclusive, cart slow_dependency 0.10", ranking(reason.KeepRulings(*reply.Brief, *shop(0.9, 0.05).Incident.Brief)))

		c := shop(0, 0)
		c.Incident.Brief = reply.Brief
		require.Len(t, conclude(t, c, claim("payment", brief.CPU, 0.6, "", `"E1"`, "")).Brief.Hypotheses, 1, "a model cannot bring it back")
	})
}

func TestUnderstand(t *testing.T) {
	b := shop(0.4, 0.35).Incident.Brief
	for text, want := range map[string]incident.Question{
		"evidence":                            {Kind: incident.ShowEvidence, Number: 1, Text: "evidence"},
		" Show the evidence for Cart? ":       {Kind: incident.ShowEvidence, Number: 2, Text: "Show the evidence for Cart?"},
		"run check #2":                        {Kind: incident.RunCheck, Number: 2, Text: "run check #2"},
		"rule out 2":                          {Kind: incident.RuleOut, Number: 2},
		"rule out 2 it was idle":              {Kind: incident.RuleOut, Number: 2, Text: "it was idle"},
		"rule out 2:idle":                     {Kind: incident.RuleOut, Number: 2, Text: "idle"},
		"Rule-out cart because it was idle.":  {Kind: incident.RuleOut, Number: 2, Text: "it was idle."},
		"rule out hypothesis 1 - a load test": {Kind: incident.RuleOut, Number: 1, Text: "a load test"},
		"rule out cart?":                      {Kind: incident.FreeForm, Text: "rule out cart?"},
		"check whether redis is slow":         {Kind: incident.FreeForm, Text: "check whether redis is slow"},
		"check cart for errors":               {Kind: incident.FreeForm, Text: "check cart for errors"},
		"checkout":                            {Kind: incident.FreeForm, Text: "checkout"},
	} {
		got, err := reason.Understand(incident.Question{Text: text}, b)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, q := range []incident.Question{{Text: " "}, {Text: "evidence 3"}, {Text: "rule out"}, {Kind: "approve"}, {Text: strings.Repeat("a", 20_000)}} {
		_, err := reason.Understand(q, b)
		require.ErrorIs(t, err, incident.ErrInvalid, q.Text)
	}
}

func FuzzUnderstand(f *testing.F) {
	f.Add("rule out cart: idle")
	f.Add("check 1")
	b := shop(0.4, 0.35).Incident.Brief
	f.Fuzz(func(t *testing.T, text string) {
		if q, err := reason.Understand(incident.Question{Text: text}, b); err == nil && q.Kind != incident.FreeForm {
			require.Contains(t, []int{1, 2}, q.Number)
		}
	})
}

func TestAnAnswerThatBreaksOffIsStillCheckedForInventedEvidence(t *testing.T) {
	b := setup(t, reason.Compatible, modeltest.Turns(modeltest.Reply{Text: "It is DNS [E99], and", Stop: reason.Truncated}))
	reply, err := b.agent().Answer(t.Context(), shop(0.4, 0.35), nil, incident.Question{Text: "Why?"}, b.journal, nil)
	require.NoError(t, err)
	require.Contains(t, reply.Exchange.Answer, "There is no evidence E99")
}
