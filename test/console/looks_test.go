//go:build real

package console

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/test/programs"
)

type look struct {
	width, height int64
	theme         string
}

// Two looks cover both widths and both themes. With $CONSOLE_SCREENSHOTS set, all four are saved there.
var looks = []look{{1440, 900, "light"}, {390, 844, "dark"}, {1440, 900, "dark"}, {390, 844, "light"}}

const runAxe = `axe.run({resultTypes: ["violations"]}).then(r => r.violations.map(v => v.impact + " " + v.id + ": " + v.nodes[0].html + v.nodes[0].failureSummary))`

// inspect requires that the open page has no axe-core violation of any weight, and never scrolls sideways.
func (b *browser) inspect(name string) {
	axe, err := os.ReadFile(os.Getenv("AXE_CORE"))
	require.NoError(b.t, err, "set AXE_CORE to the path of axe.min.js; .ci/install installs it")
	eval[bool](b, string(axe)+";true")
	dir := os.Getenv("CONSOLE_SCREENSHOTS")
	for i, l := range looks {
		if i < 2 {
			b.look(l.width, l.height, l.theme)
			assert.Empty(b.t, eval[[]string](b, runAxe), "%s %v", name, l)
			assert.LessOrEqual(b.t, eval[int64](b, "document.documentElement.scrollWidth"), l.width, "%s %v", name, l)
		}
		if dir != "" {
			b.look(l.width, l.height, l.theme)
			file := filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, l.width, l.theme))
			require.NoError(b.t, os.WriteFile(file, run(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
}

func TestRealPagesAreAccessible(t *testing.T) {
	s, b := simulate(t), browse(t)
	visit := func(name, path string) {
		b.open(s.URL + path)
		b.inspect(name)
	}
	visit("sign-in", "/")
	b.signIn(s.URL, approverToken)
	b.inspect("empty")

	by := incident.Actor{Name: "on-call", Via: "console"}
	approve := func(id incident.ID) {
		_, err := s.Engine.Decide(t.Context(), id, incident.Decision{ProposalHash: s.incident(id).Proposal.Hash, Approved: true, By: by})
		require.NoError(t, err)
	}
	fixed := s.play("bad-deploy", "staging")
	approve(fixed)
	for s.incident(fixed).Verification == nil || s.incident(fixed).Verification.Streak == 0 {
		s.step()
	}
	visit("verifying", "/incidents/"+fixed.String())
	escalated, ambiguous, waiting := s.play("third-party-outage", "prod-us"), s.play("two-suspects", "prod-ap"), s.play("bad-deploy", "prod-eu")
	require.Equal(t, incident.Verified, s.incident(fixed).Outcome)
	require.Equal(t, incident.Escalated, s.incident(escalated).State)
	require.Equal(t, brief.Ambiguous, s.incident(ambiguous).Brief.Verdict)
	require.Equal(t, incident.AwaitingApproval, s.incident(waiting).State)
	visit("waiting", "/incidents/"+waiting.String())
	require.Equal(t, 1, eval[int](b, `[...document.querySelectorAll(".hypothesis")].filter(e => e.checkVisibility()).length`), "those under 1% are folded away")
	b.click("#unlikely > summary")
	b.see("#unlikely", "<1%")
	b.inspect("unlikely")
	b.look(390, 844, "dark")
	b.open(s.URL + "/incidents/" + escalated.String())
	require.Less(t, eval[float64](b, element(".node.suspect")+".getBoundingClientRect().right"), 390.0, "on a phone the graph opens on its suspect")
	visit("escalated", "/incidents/"+escalated.String())
	visit("ambiguous", "/incidents/"+ambiguous.String())
	visit("list", "/")
	_, err := s.Engine.Ask(t.Context(), waiting, incident.Question{Text: "rule out 1: the new version served no traffic", By: by}, nil)
	require.NoError(t, err)
	visit("inconclusive", "/incidents/"+waiting.String())
	visit("not-found", "/incidents/INC-9999")

	s.visit().post("/alerts/"+string(alert.Grafana), nil, "Authorization", "Bearer "+programs.WebhookToken)
	visit("fixed", "/incidents/"+fixed.String())
	visit("postmortem", "/incidents/"+fixed.String()+"/postmortem")
	b.open(s.URL + "/memory")
	b.click(".episode summary")
	b.inspect("memory")
	visit("audit", "/audit?incident="+fixed.String())
	visit("health", "/health")
}

func TestRealStormIsReadable(t *testing.T) {
	s, b := start(t), browse(t)
	id := s.flood()
	b.signIn(s.URL+"/incidents/"+id.String(), approverToken)
	b.see("#diagnosis", "and 194 more")
	require.Less(t, eval[float64](b, element("#first")+".getBoundingClientRect().bottom"), 900.0, "the answer fits the first screen")
	require.Less(t, eval[float64](b, "document.documentElement.scrollHeight"), 5*900.0)
	b.inspect("storm")

	b.click(`.tabs a[href$="/alerts"]`)
	b.see("main", "1,000 alerts on 200 services")
	b.click("#groups summary")
	b.see("#groups", "pod=service-000-4")
	b.inspect("storm-alerts")
}
