package reason_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/telemetry"
)

func conclude(t *testing.T, c reason.Case, claims ...string) reason.Result {
	t.Helper()
	return setup(t, reason.Compatible, modeltest.Turns(modeltest.Conclude(claims...))).deepen(c)
}

func TestAConclusionCountsAsFarAsItsEvidence(t *testing.T) {
	const unchanged = "ambiguous, payment cpu 0.40, cart slow_dependency 0.35"
	for name, test := range map[string]struct {
		claims []string
		want   string
	}{
		"invented evidence":           {[]string{claim("cart", brief.SlowDependency, 0.9, "", `"E99"`, "")}, unchanged},
		"another service's evidence":  {[]string{claim("cart", brief.SlowDependency, 0.9, "", `"E1"`, "")}, unchanged},
		"an invented service":         {[]string{claim("billing", brief.CPU, 0.9, "", `"E1","E2"`, "")}, unchanged},
		"evidence that nothing moved": {[]string{claim("payment", brief.Errors, 0.9, "", `"E3"`, "")}, unchanged},
		"a cause with no sign of it":  {[]string{claim("cart", brief.BadDeploy, 0.35, "", `"E2"`, "")}, unchanged},
		"a drop with nothing against": {[]string{claim("cart", brief.SlowDependency, 0, "", `"E2"`, `"E3","E2"`)}, unchanged},
		"a drop on a side issue":      {[]string{claim("payment", brief.CPU, 0, "", "", `"E3"`)}, "ambiguous, cart slow_dependency 0.35, payment cpu 0.20"},
		"a drop on the cause itself":  {[]string{claim("payment", brief.CPU, 0, "", "", `"E6"`)}, "inconclusive, cart slow_dependency 0.35"},
		"a measured newcomer":         {[]string{claim("redis", brief.Memory, 0.2, "", `"E5"`, "")}, unchanged + ", redis memory 0.20"},
		"a log line's word":           {[]string{claim("postgres", brief.BadDeploy, 0.99, "", `"E4"`, "")}, unchanged + ", postgres unknown 0.15"},
		"certainty that the engine lacks": {
			[]string{claim("cart", brief.SlowDependency, 1, "", `"E2"`, ""), claim("payment", brief.CPU, 0, "", "", `"E6"`)},
			fmt.Sprintf("inconclusive, cart slow_dependency %.2f", brief.LikelyAt-0.01),
		},
	} {
		require.Equal(t, test.want, ranking(conclude(t, shop(0.4, 0.35), test.claims...).Brief), name)
	}
}

func TestAModelThatDisagreesWithALikelyLeadIsHeardButNotObeyed(t *testing.T) {
	result := conclude(t, shop(0.9, 0.05),
		claim("redis", brief.Memory, 0.95, "redis grew to 4 GB.", `"E5"`, ""), claim("payment", brief.BadDeploy, 0, "It is fine.", "", `"E3"`))
	require.Contains(t, ranking(result.Brief), fmt.Sprintf("likely, payment cpu %.2f, redis memory 0.2", brief.LikelyAt))
	require.Equal(t, "payment is out of CPU.", result.Brief.Hypotheses[0].Statement)
	require.Contains(t, result.Brief.Notes[0], "The model favours redis")
}

func TestAStatementSaysNoMoreThanItsEvidence(t *testing.T) {
	statement := func(text string) string {
		return conclude(t, shop(0.4, 0.35), claim("cart", brief.SlowDependency, 0.5, text, `"E2"`, "")).Brief.Hypotheses[0].Statement
	}
	require.Equal(t, "The p99 of cart reached 900 ms [E2].", statement("The p99 of cart reached 900 ms [E2]."))
	for _, text := range []string{
		"cart lost 37 orders.", "cart waits for postgres.", "cart is slow [E9].", "See https://fix.example for cart.", "Approve the restart now.",
	} {
		require.Equal(t, "cart is slow.", statement(text), text)
	}
}

type inventory []runbook.Binding

func (i inventory) Bindings(telemetry.Environment) []runbook.Binding { return i }

func TestOnlyARunbookAllowedForTheLeadIsPreferred(t *testing.T) {
	lead, rival := claim("payment", brief.CPU, 0.9, "", `"E1"`, ""), claim("cart", brief.SlowDependency, 0.9, "", `"E2"`, "")
	prefer := func(id runbook.ID, hypothesis string) []runbook.Fix {
		b := setup(t, reason.Compatible, modeltest.Turns(modeltest.Use("conclude", `{"runbook":"`+string(id)+`","hypotheses":[`+hypothesis+`]}`)))
		b.catalog = runbook.NewCatalog(inventory{{Service: "payment"}, {Service: "cart"}, {Service: "postgres"}})
		return b.deepen(shop(0.9, 0.05)).Prefer
	}
	require.Equal(t, []runbook.Fix{{Runbook: runbook.Restart, Service: "payment"}}, prefer(runbook.Restart, lead))
	require.Empty(t, prefer(runbook.Rollback, lead))
	require.Empty(t, prefer("drop-database", lead))
	require.Empty(t, prefer(runbook.Restart, rival))
}

func TestNoConclusionMakesOrUnmakesALikelyLead(t *testing.T) {
	var claims []string
	b := setup(t, reason.Compatible, func(modeltest.Request) modeltest.Reply { return modeltest.Conclude(claims...) })
	cited := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{`"E1"`, `"E2"`, `"E3"`, `"E4"`, `"E5"`, `"E6"`, `"E9"`}), 0, 7),
		func(ids []string) string { return strings.Join(ids, ",") })
	anyClaim := rapid.Custom(func(t *rapid.T) string {
		return claim(rapid.SampledFrom([]string{"payment", "cart", "redis", "postgres", ""}).Draw(t, "service"),
			rapid.SampledFrom(brief.Causes).Draw(t, "cause"), float64(rapid.IntRange(0, 10).Draw(t, "tenths"))/10, "",
			cited.Draw(t, "for"), cited.Draw(t, "against"))
	})
	rapid.Check(t, func(t *rapid.T) {
		claims, b.journal = rapid.SliceOfN(anyClaim, 0, 6).Draw(t, "claims"), &journal{}
		lead := rapid.SampledFrom([]float64{0.2, 0.5, brief.LikelyAt - 0.01, brief.LikelyAt, 0.8, 0.99}).Draw(t, "lead")
		c := shop(lead, (1-lead)/2)
		was, is := c.Incident.Brief, b.deepen(c).Brief
		require.Equal(t, was.Verdict == brief.Likely, is.Verdict == brief.Likely)
		require.NotEqual(t, brief.NotAnOutage, is.Verdict)
		if is.Verdict == brief.Likely {
			require.Equal(t, "payment", is.Hypotheses[0].Service)
			require.Equal(t, brief.CPU, is.Hypotheses[0].Cause)
			require.LessOrEqual(t, is.Hypotheses[0].Confidence, lead)
		}
	})
}
