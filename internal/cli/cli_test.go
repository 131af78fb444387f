package cli

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle/lifecycletest"
	"github.com/agent99/agent99/internal/telemetry"
)

// desk is a person at a shell beside a running server.
type desk struct {
	*testing.T
	app    *app.App
	shop   *lifecycletest.Shop
	clock  *clock.Manual
	stderr *bytes.Buffer
}

func sitDown(t *testing.T) desk {
	t.Chdir(t.TempDir())
	t.Setenv("AGENT99_DATA_DIR", "data")
	cfg, err := config.Load("")
	require.NoError(t, err)
	d := desk{T: t, clock: clock.NewManual(time.Now()), stderr: &bytes.Buffer{}}
	d.shop = &lifecycletest.Shop{Clock: d.clock, Edges: []telemetry.Edge{{Caller: "checkout", Callee: "payment"}}}
	d.app, err = app.Start(t.Context(), app.Options{Config: cfg, Source: d.shop, Inventory: d.shop, Clock: d.clock, Scratch: true})
	require.NoError(t, err)
	server := httptest.NewServer(d.app.Handler())
	t.Setenv("AGENT99_URL", server.URL)
	t.Cleanup(func() {
		server.Close()
		require.NoError(t, d.app.Close())
	})
	return d
}

func (d desk) fire(service, name string) {
	d.shop.Break(service, false)
	_, err := d.app.Engine.Ingest(d.Context(), []alert.Alert{{Fingerprint: service, Name: name, Service: service, Status: alert.Firing}})
	require.NoError(d, err)
	d.wait(0)
	d.wait(5 * time.Second)
}

func (d desk) wait(span time.Duration) {
	d.clock.Set(d.clock.Now().Add(span))
	_, err := d.app.Engine.Settle(d.Context())
	require.NoError(d, err)
}

func (d desk) try(line string) (string, error) {
	var out bytes.Buffer
	root := newRoot()
	root.SetArgs(strings.Fields(line))
	root.SetOut(&out)
	root.SetErr(d.stderr)
	err := root.ExecuteContext(d.Context())
	return out.String(), err
}

func (d desk) says(line string, want ...string) string {
	d.Helper()
	out, err := d.try(line)
	require.NoError(d, err, line)
	for _, text := range want {
		require.Contains(d, out, text, line)
	}
	return out
}

func (d desk) fails(line, want string) {
	d.Helper()
	_, err := d.try(line)
	require.ErrorContains(d, err, want, line)
}

func TestAnIncidentFromTheShell(t *testing.T) {
	d := sitDown(t)
	d.fire("payment", "HighErrorRate\x1b[2J")
	require.NotContains(t, d.says("incident list", "INC-0001", "awaiting_approval", "payment: crash"), "\x1b")
	require.NotContains(t, d.says("incident show 1", "Restart payment", "incident approve INC-0001 --hash"), "\x1b")
	d.says("incident ask 1 evidence 1", "payment")
	d.fails("incident approve 1 --hash 0000", "another hash")
	d.says("incident approve 1", "admin (cli) approved it")
	d.wait(0)
	d.wait(2 * time.Minute)
	d.says("incident show INC-0001", "3 of 3 green", "Recovery verified")
	d.says("incident postmortem 1", "# INC-0001")
	d.says("audit 1 --people", "approved")
	d.says("status", "1 of 1")

	d.says("incident export 1", "INC-0001")
	var replayed brief.Brief
	require.NoError(t, json.Unmarshal([]byte(d.says("diagnose INC-0001 --json")), &replayed))
	var inc incident.Incident
	require.NoError(t, json.Unmarshal([]byte(d.says("incident show 1 --json")), &inc))
	require.Equal(t, inc.Lead, incident.LeadOf(&replayed))

	d.says("incident close 1 --service payment --cause memory", "Closed by admin")
	d.says("memory list", "out of memory")
	d.says("memory forget 1")
	require.NotContains(t, d.says("memory list"), "INC-0001")
	d.says("backup copy.db", "incidents: 1")
}

func TestAReplacedProposalIsNotApprovedUnseen(t *testing.T) {
	d := sitDown(t)
	d.fire("checkout", "HighErrorRate")
	d.fire("payment", "HighErrorRate")
	d.fails("incident approve 1", "is now: Restart payment")
}

func TestHelpAndDoctorShowTheWay(t *testing.T) {
	d := sitDown(t)
	d.says("--version", app.Version())
	require.NotContains(t, d.says("incident approve --help", "--hash string", "AGENT99_URL"), "true|false")
	d.says("doctor", "no agent99.yaml in this folder")
	require.NoError(t, os.WriteFile("mine.yml", nil, 0o600))
	d.says("doctor --config mine.yml", "mine.yml")
}

func TestAWrongWebhookPathIsToldTheRightOnes(t *testing.T) {
	d := sitDown(t)
	for _, path := range []string{"/alerts", "/alerts/prometheus", "/alerts/alertmanager/"} {
		answer := httptest.NewRecorder()
		d.app.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, nil))
		require.Equal(t, http.StatusNotFound, answer.Code, path)
		require.Contains(t, answer.Body.String(), "/alerts/grafana", path)
	}
}

func TestAListThatIsCutSaysSo(t *testing.T) {
	d := sitDown(t)
	d.fire("payment", "HighErrorRate")
	d.says("incident reject 1")
	d.says("incident close 1")
	d.says("incident show 1", "escalated, closed")
	for line, note := range map[string]string{
		"audit --limit 1 --json": "add --before", "audit --kind aproved": "No row matches", "memory list --offset 1": "0 of 1",
	} {
		d.stderr.Reset()
		d.says(line)
		require.Contains(t, d.stderr.String(), note, line)
	}
}

func TestMistakesFailAndSayWhy(t *testing.T) {
	d := sitDown(t)
	d.fails("incident show 9", "no such incident: INC-0009")
	d.fails("incident list --state parked", "awaiting_approval")
	d.fails("incident aprove 1", `unknown command "aprove"; incident has list, show, approve`)
	d.fails("incident show", "usage: agent99 incident show ID")
	d.fails("serve --listen :1", "see `agent99 serve --help`")
	d.fails("diagnose cart", "use --service NAME")
	d.fails("diagnose", "either a snapshot folder")
	d.fails("diagnose --service cart", "needs a source")
	d.fails("diagnose --service cart --at 14:02", "with its zone")
	t.Setenv("AGENT99_API_TOKEN", "wrong")
	d.fails("incident list", "refused the token")

	t.Setenv("AGENT99_URL", "localhost:1")
	d.fails("incident list", "must start with http://")

	down := httptest.NewServer(nil)
	down.Close()
	t.Setenv("AGENT99_URL", down.URL)
	d.fails("incident list", "start `agent99 serve`")
	t.Setenv("AGENT99_PROMETHEUS_URL", down.URL)
	d.fails("doctor", "some checks failed")
	d.fails("diagnose --service cart", "connection refused")
}
