//go:build real

package console

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/auth/oidctest"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/reason"
	"github.com/agent99/agent99/internal/reason/modeltest"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

func TestRealDemoFromScenarioToPostmortem(t *testing.T) {
	cmd := exec.Command(programs.AgentBinary(t), "demo")
	cmd.Env = []string{"AGENT99_LISTEN=" + programs.StableAddr(t), "TMPDIR=" + t.TempDir()}
	demo, b := programs.Start(t, cmd), browse(t)
	link := regexp.MustCompile(`http://\S+code=\S+`)
	programs.Await(t, patience, "the sign-in link", func() bool { return link.MatchString(demo.Output()) })
	b.open(link.FindString(demo.Output()))
	b.see("#waiting", "Needs approval")

	b.click(`nav a[href="/scenarios"]`)
	b.see(".scenarios", "an exception that the logs never held before")
	b.inspect("scenarios")
	b.look(1440, 900, "light")
	b.click(`button[value="bad-deploy"]`)
	b.see("#action", "back from")
	b.see("#run", "--scenario bad-deploy --seed")
	b.see("#feed", "Tool called")
	b.write("#question", "evidence 1\r")
	b.see("#exchanges .answer", "What would change it")

	// A late alert may replace the proposal at any moment, which locks the button until that is confirmed.
	b.await(fmt.Sprintf("(%s?.click(), %s?.click(), !%[2]s)", element("#replaced:not([hidden]) button"), element("#approve")))
	b.see("#decision", "healthy windows in a row")
	b.see("#decision", "Recovery verified")
	b.await(element(".chart .mark.accent") + "&&" + element(".chart .mark.warn") + "&&" + element(".chart .mark.good"))
	b.click("#read-postmortem")
	b.see("#postmortem", "Approved by admin (console)")
	require.Contains(t, eval[string](b, `fetch(`+element("a[download]")+`.href).then(r => r.text())`), "# INC-")
}

func TestRealPageSurvivesAKill(t *testing.T) {
	agent, b := programs.StartAgent(t, programs.AgentOptions{}), browse(t)
	b.signIn(agent.URL, programs.APIToken)
	b.see("#welcome", "Waiting for the first alert")
	require.NoError(t, agent.Post("/alerts/alertmanager", webhook("First", "cart")))
	b.see("#waiting", "Escalated")
	run(b, chromedp.KeyEvent("j\r"))
	b.see("#feed", "Opened by First")
	b.write("#question", "half a thou")

	agent.Kill()
	b.see("#offline", "Not connected")
	agent.Start()
	require.NoError(t, agent.Post("/alerts/alertmanager", webhook("Second", "cart")))
	b.see("#feed", "Second on cart joined")
	b.see("#alerts", "Second")
	b.await(element("#offline") + `.textContent == ""`)
	run(b, chromedp.KeyEvent("ght"))
	require.Equal(t, "half a thought", eval[string](b, element("#question")+".value"))

	total := len(programs.Get[api.EventList](agent, "/api/v1/incidents/1/events").Events)
	b.await(fmt.Sprintf("%s.dataset.seq >= %d", element("#feed li"), total))
	for i, seq := range eval[[]int](b, `[...document.querySelectorAll("#feed li")].map(e => +e.dataset.seq).reverse()`) {
		require.Equal(t, i+1, seq, "no event is lost or shown twice")
	}
}

// withLog adds a surge of one error line to what a source gathers.
type withLog struct {
	telemetry.Source
	line string
}

func (s withLog) Gather(ctx context.Context, q telemetry.Query) (*telemetry.Data, error) {
	data, err := s.Source.Gather(ctx, q)
	if err != nil {
		return nil, err
	}
	logs := telemetry.NewLogTotals(30 * time.Second)
	for at := q.Range.From; at.Before(q.Range.To); at = at.Add(30 * time.Second) {
		if logs.Add(at, q.Services[0], "served a request", false, 100); q.Range.To.Sub(at) <= 2*time.Minute {
			logs.Add(at, q.Services[0], s.line, true, 500)
		}
	}
	data.Logs = logs.Patterns()
	return data, nil
}

func TestRealMarkupStaysText(t *testing.T) {
	var loads atomic.Int32
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { loads.Add(1) }))
	defer outside.Close()
	markup := func(where string) string {
		return fmt.Sprintf(`<img class=planted src=%s alt=%s><script>planted=true</script> ![x](%[1]s)`, outside.URL, where)
	}
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Offers("conclude") {
			return modeltest.Conclude()
		}
		return modeltest.Reply{Text: markup("answer")}
	})
	s := start(t, func(o *app.Options) {
		o.Source, o.Config.Model = withLog{o.Source, markup("log")}, model.Config(reason.Anthropic)
	})
	s.shop.Break("cart", false)
	s.ingest(alert.Alertmanager, fmt.Appendf(nil, `{"alerts":[{"generatorURL":"javascript:planted=true","labels":{"alertname":%q,"service":"cart","team":%q}}]}`,
		"<i class=planted>", markup("label")))

	b := browse(t)
	unharmed := func() {
		t.Helper()
		require.False(t, eval[bool](b, `Boolean(window.planted || document.querySelector("main :is(.planted, img, script, [href^=javascript])"))`))
	}
	b.signIn(s.URL+"/incidents/1", approverToken)
	b.see("#hypotheses", "<img class=planted")
	b.write("#question", "<b class=planted>why?\r")
	b.see("#exchanges", markup("answer"))
	b.see("#feed", "<b class=planted>why?")
	unharmed()
	b.click("#reject summary")
	b.write("#reason", "<u class=planted>\r")
	b.see("#decision", "<u class=planted>")
	for path, text := range map[string]string{
		"/incidents/1/alerts": markup("label"), "/incidents/1/postmortem": "<img class=planted",
		"/": "<i class=planted>", "/memory": "<i class=planted>", "/audit": "<b class=planted>",
	} {
		b.open(s.URL + path)
		b.see("main", text)
		unharmed()
	}
	require.Zero(t, loads.Load())
}

func TestRealApprovalIsGuarded(t *testing.T) {
	provider := oidctest.Start(t)
	s := start(t, func(o *app.Options) {
		o.Config.Auth.OIDC = provider.Config()
		o.Config.Auth.OIDC.Approvers.Groups = []string{"sre"}
	})
	s.shop.Edges = []telemetry.Edge{{Caller: "cart", Callee: "redis"}}
	b, id := browse(t), s.fail("cart").ID
	address, first := s.URL+"/incidents/"+id.String(), s.incident(id).Proposal
	undecided := func() { require.Nil(t, s.incident(id).Decision) }

	t.Log("a viewer has no button, and is refused without one")
	b.signIn(address, viewerToken)
	b.see("#decision", "You are a viewer")
	require.Equal(t, http.StatusForbidden, eval[int](b, fmt.Sprintf(
		`fetch(location.pathname + "/approve", {method: "POST", body: new URLSearchParams({hash: %q})}).then(r => r.status)`, first.Hash)))
	undecided()
	b.click(`[aria-label="Sign out"]`)
	b.see("h1", "Sign in")

	t.Log("single sign-on returns to the page that was asked for")
	provider.Vouch(oidctest.Claims{"email": "on-call@example.com", "email_verified": true, "groups": []string{"sre"}}, nil)
	b.open(address)
	b.click("#sso")
	b.see("#action", first.Action)

	t.Log("a page on another port of the same host gets the cookie sent, and is refused")
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><form method="post" action="%s/approve"><button name="hash" value="%s">Go</button></form>`, address, first.Hash)
	}))
	listener, err := net.Listen("tcp", strings.Split(s.Config().Listen, ":")[0]+":0")
	require.NoError(t, err)
	require.NoError(t, other.Listener.Close())
	other.Listener = listener
	other.Start()
	defer other.Close()
	b.open(other.URL)
	b.click("button")
	b.see("main", "came from another site")
	undecided()

	t.Log("a proposal that is replaced while it is shown locks its buttons, and keeps what was typed")
	b.open(address)
	approveBox := `JSON.stringify(` + element("#approve") + `.getBoundingClientRect(), ["x", "width"])`
	before := eval[string](b, approveBox)
	b.click("#reject summary")
	b.write("#reason", "not sure")
	require.Equal(t, before, eval[string](b, approveBox), "Approve never moves to where Reject was")
	s.fail("redis")
	s.clock.Set(s.clock.Now().Add(5 * time.Second))
	s.settle()
	second := s.incident(id).Proposal
	require.NotEqual(t, first.Action, second.Action)
	b.see("#replaced", first.Action)
	b.see("#action", second.Action)
	require.True(t, eval[bool](b, element("#approve")+`.matches(":disabled")`))
	require.Equal(t, "not sure", eval[string](b, element("#reason")+".value"))
	b.inspect("replaced")
	b.click("#replaced button")

	t.Log("the hash of the first proposal is refused")
	eval[bool](b, fmt.Sprintf(`(e => { e.form.hash.value = %q; e.click(); return true })(%s)`, first.Hash, element("#approve")))
	b.see("#toast", "no longer open")
	undecided()

	b.await(fmt.Sprintf("%s.form.hash.value == %q", element("#approve"), second.Hash))
	b.click("#approve")
	b.see("#decision", "Approved by on-call@example.com")
	require.Equal(t, second.Hash, s.incident(id).Decision.ProposalHash)
}

func TestRealFollowUpsMoveConfidence(t *testing.T) {
	s, b := simulate(t), browse(t)
	id := s.play("two-suspects", "prod")
	s.play("payment-down", "staging")
	b.signIn(s.URL, approverToken)
	run(b, chromedp.KeyEvent("/"))
	b.await(`document.activeElement.id == "search"`)
	run(b, chromedp.KeyEvent("\bprod")) // chromedp types a key even if the page took it as a shortcut.
	b.await(`document.querySelectorAll("[data-row]").length == 1 && location.search == "?q=prod"`)
	b.click("[data-row]")

	b.see("#unknowns button", "Run the check")
	// The second question is sent while the first is being answered, and waits its turn.
	eval[bool](b, element("#unknowns button")+`.click(); question.value = "evidence 2"; ask.requestSubmit(); true`)
	b.see("#exchanges .exchange:first-child", "Run check 1")
	b.see("#exchanges .exchange:last-child", "hypothesis 2")
	eval[bool](b, `question.value = ""; true`)
	top := s.incident(id).Brief.Hypotheses[0]
	b.see("#cause", brief.Percent(top.Confidence))
	b.click(".hypothesis .fold summary")
	b.write(".hypothesis .fold input[name=text]", "it was idle\r")
	b.see("#exchanges .exchange:last-child", "ruled out by on-call: it was idle")
	require.Contains(t, eval[[]string](b, `[...document.querySelectorAll(".shift del")].map(e => e.textContent)`), brief.Percent(top.Confidence))
	b.see("#exchanges .exchange:last-child .pill.bad", "−")
	b.see("#hypotheses summary", s.incident(id).Brief.Hypotheses[0].Service)
	b.inspect("follow-up")

	b.look(1440, 900, "light")
	b.write("#question", "evidence 9\r")
	b.see("#toast", "name one by its number")
	require.Equal(t, "evidence 9", eval[string](b, element("#question")+".value"), "a refused question can be mended")
	b.write("#question", "\b1\r")
	b.see("#exchanges .exchange:last-child", "What would change it")
	b.await(element("#question") + `.value == ""`)
}
