package console

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/auth/oidctest"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/test/programs"
)

const first = "/incidents/INC-0001"

func TestEveryPageNeedsASession(t *testing.T) {
	s := start(t)
	s.fail("cart")
	stranger, viewer := s.visit(), s.signIn(viewerToken)
	for _, path := range []string{"/", first, first + "/alerts", first + "/postmortem", "/memory", "/audit", "/health"} {
		shown := viewer.get(path)
		require.Equal(t, http.StatusOK, shown.StatusCode, path)
		require.Contains(t, shown.Header.Get("Content-Security-Policy"), "default-src 'none'")
		require.NotRegexp(t, `<style|\sstyle=|<script>|data-post`, shown.Text, "nothing inline, and no form that a viewer may not send")
		require.Equal(t, http.StatusUnauthorized, stranger.get(path).StatusCode, path)
	}
	for _, path := range []string{first + "/stream", first + "/postmortem.md", "/changes/stream"} {
		require.Equal(t, http.StatusUnauthorized, stranger.get(path).StatusCode, path)
	}
	require.Equal(t, http.StatusUnauthorized, stranger.post(first+"/ask", url.Values{"text": {"evidence 1"}}).StatusCode)
	require.Equal(t, http.StatusUnauthorized, stranger.post("/sign-in", url.Values{"token": {programs.WebhookToken}}).StatusCode)
	require.Equal(t, http.StatusUnauthorized, stranger.get("/sign-in/link?code=").StatusCode, "only the demo has a link")
	require.Equal(t, http.StatusUnauthorized, viewer.get("/api/v1/incidents").StatusCode, "a cookie does not open the API")
	for _, path := range []string{"/scenarios", "/incidents/INC-0002", "/incidents/INC-0002/stream", "/incidents/x"} {
		response := viewer.open(http.MethodGet, path, nil)
		require.Equal(t, http.StatusNotFound, response.StatusCode, path)
		require.Contains(t, viewer.read(response).Text, "Back to the incidents", path)
	}
}

func TestSignInReturnsOnlyToThisServer(t *testing.T) {
	v := start(t).visit()
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{
		"/audit?people=1": "/audit?people=1", "": "/", "https://other.invalid/": "/", "//other.invalid": "/",
		`/\other.invalid`: "/", "/\t/other.invalid": "/", "///other.invalid": "/",
	} {
		require.Equal(t, want, v.post("/sign-in", url.Values{"token": {viewerToken}, "next": {next}}).Header.Get("Location"), next)
	}
}

func TestAddressesStartAtThePublicOne(t *testing.T) {
	s := start(t, func(o *app.Options) {
		o.Config.PublicURL = "http://console.invalid/"
		o.Config.Auth.OIDC = oidctest.Start(t).Config()
		o.Config.Auth.OIDC.Viewers.Groups = []string{"sre"}
	})
	require.Contains(t, s.visit().get("/audit").Text, `href="http://console.invalid/sign-in/sso?next=%2Faudit"`)
	require.Contains(t, s.signIn(viewerToken).get("/").Text, "curl http://console.invalid/alerts/alertmanager")
}

func TestChangesNeedAnApproverOnThisSite(t *testing.T) {
	s := start(t)
	form := url.Values{"hash": {s.fail("cart").Proposal.Hash}}
	viewer, approver := s.signIn(viewerToken), s.signIn(approverToken)
	for _, action := range []string{"/approve", "/reject", "/close", "/forget", "/retry", "/investigate"} {
		require.Equal(t, http.StatusForbidden, viewer.post(first+action, form).StatusCode, action)
		require.Equal(t, http.StatusForbidden, approver.post(first+action, form, "Origin", "http://other.invalid").StatusCode, action)
		require.Equal(t, http.StatusForbidden, approver.post(first+action, form, "Sec-Fetch-Site", "same-site").StatusCode, action)
	}
	require.Equal(t, http.StatusConflict, approver.post(first+"/approve", url.Values{"hash": {"another"}}).StatusCode)
	require.Equal(t, http.StatusConflict, approver.post(first+"/approve", nil).StatusCode)
	require.Equal(t, http.StatusUnprocessableEntity, approver.post(first+"/close", url.Values{"note": {strings.Repeat("x", 2001)}}).StatusCode)
	require.Contains(t, viewer.post(first+"/ask", url.Values{"text": {"rule out 1: idle"}}).Text, "Only someone who may decide")
	require.Equal(t, http.StatusConflict, approver.post(first+"/ask", url.Values{"kind": {"rule_out"}, "subject": {"gone"}}).StatusCode)
	require.Equal(t, incident.AwaitingApproval, s.incident(1).State)

	require.Contains(t, approver.post(first+"/approve", form, "Origin", s.URL).Text, "Approved by <b>on-call</b>")
	s.settle()
	require.Equal(t, 1, s.shop.Restarts("cart"))
	require.Contains(t, viewer.get("/audit?people=1").Text, "on-call (console)")
}

func TestMemoryIsCorrectedAndForgotten(t *testing.T) {
	s := start(t)
	v := s.signIn(approverToken)
	hash := s.fail("cart").Proposal.Hash
	require.Equal(t, http.StatusConflict, v.get(first+"/postmortem.md").StatusCode)
	require.Contains(t, v.post(first+"/reject", url.Values{"hash": {hash}, "reason": {"It is redis."}}).Text, "Over to you")
	require.Contains(t, v.get("/memory").Text, "Unconfirmed")

	s.clock.Set(s.clock.Now().Add(24 * time.Hour))
	closed := v.post(first+"/close", url.Values{"service": {" redis "}, "cause": {string(brief.Memory)}, "note": {"No eviction policy."}}).Text
	require.Regexp(t, `(?s)id="true-cause".*<b>redis</b>.*Likely cause.*Closed by.*No eviction policy.*id="rest"`, closed, "the correction comes before the guess")
	require.Regexp(t, `(?s)3 Jan 2027, UTC.*class="day">4 Jan 2027`, closed)
	require.Contains(t, v.get("/memory").Text, "Out of memory in redis as recorded by a person")
	require.Equal(t, s.incident(1).Postmortem, v.get(first+"/postmortem.md").Text)
	v.post(first+"/forget", nil)
	require.Contains(t, v.get("/memory").Text, "Nothing to remember yet")
}

func TestListPutsWhatNeedsAPersonFirst(t *testing.T) {
	s := start(t)
	s.fail("cart")
	for i := range 55 {
		id := s.ingest(alert.Alertmanager, fmt.Appendf(nil, `{"alerts":[{"labels":{"alertname":"DiskFull","service":"db","env":"zone-%d"}}]}`, i))[0]
		_, err := s.Engine.Close(t.Context(), id, incident.Closure{})
		require.NoError(t, err)
	}
	v := s.signIn(viewerToken)
	all := v.get("/").Text
	require.Less(t, strings.Index(all, "INC-0001"), strings.Index(all, "INC-0056"))
	require.Regexp(t, `1–50 of\s+56`, all)
	require.Regexp(t, `51–56 of\s+56`, v.get("/?page=2").Text)
	for query, rows := range map[string]int{
		"": 50, "page=2": 6, "page=3": 0, "page=x": 50, "page=99999999999999999999": 0, "tab=waiting": 1, "tab=open": 1, "state=awaiting_approval": 1,
		"severity=warning&page=2": 5, "q=ERRORrate": 1, "q=full+zone-5": 6, "q=inc-0007": 1, "q=db+zone-54": 1, "q=%25": 0, `q="cart`: 0, "q=c_rt": 0,
	} {
		shown := v.get("/?" + query)
		require.Equal(t, http.StatusOK, shown.StatusCode, query)
		require.Equal(t, rows, strings.Count(shown.Text, `class="incident-row"`), query)
	}
}

func TestSessionsOutliveARestartButNotTheirToken(t *testing.T) {
	s := start(t)
	admin, approver, viewer := s.signIn(programs.APIToken), s.signIn(approverToken), s.signIn(viewerToken)
	s.restart(func(o *app.Options) { o.Config.Auth.Tokens[0].Role = auth.Viewer })
	require.Equal(t, http.StatusOK, admin.get("/").StatusCode)
	require.Equal(t, http.StatusForbidden, approver.post(first+"/close", nil).StatusCode, "the new role applies")

	s.restart(func(o *app.Options) {
		o.Config.APIToken, o.Config.Auth.Tokens = "a-rotated-api-token", o.Config.Auth.Tokens[1:]
	})
	require.Equal(t, http.StatusUnauthorized, admin.get("/").StatusCode)
	require.Equal(t, http.StatusUnauthorized, approver.get("/").StatusCode)

	home := viewer.get("/")
	require.Equal(t, http.StatusOK, home.StatusCode)
	copied := s.visit()
	copied.Jar.SetCookies(home.Request.URL, viewer.Jar.Cookies(home.Request.URL))
	require.Equal(t, http.StatusOK, copied.get("/").StatusCode)
	viewer.post("/sign-out", nil)
	require.Equal(t, http.StatusUnauthorized, copied.get("/").StatusCode, "signing out ends the session itself")
}

// readUntil returns an event stream up to the first line that holds text.
func readUntil(t *testing.T, stream *bufio.Reader, text string) string {
	var read strings.Builder
	for !strings.Contains(read.String(), text) {
		line, err := stream.ReadString('\n')
		require.NoError(t, err)
		read.WriteString(line)
	}
	return read.String()
}

func TestStreamResumesAndEndsAtShutdown(t *testing.T) {
	s := start(t)
	s.fail("cart")
	response := s.signIn(viewerToken).open(http.MethodGet, first+"/stream?after=1", nil, "Last-Event-ID", "2")
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	require.Equal(t, "retry: 1000\n\nid: 3\n", readUntil(t, stream, "id: "))

	_, err := s.Engine.Ask(t.Context(), 1, incident.Question{Text: "why?\n\nid: 99\rdata: <b>end"}, nil)
	require.NoError(t, err)
	require.Contains(t, readUntil(t, stream, "end</p>"), "why?\ndata: \ndata: id: 99\ndata: data: &lt;b&gt;end", "line breaks cannot start an event")

	s.stop()
	_, err = io.ReadAll(stream)
	require.NoError(t, err, "the stream ended by itself, and was not cut when the drain ran out")
}
