package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle/lifecycletest"
	"github.com/agent99/agent99/internal/sim"
	"github.com/agent99/agent99/internal/telemetry"
	"github.com/agent99/agent99/test/programs"
)

const approverToken, viewerToken = "the-approver-token", "the-viewer-token-1"

// server is Agent 99 in this process, on a real port and a clock that the test moves.
type server struct {
	*app.App
	t       testing.TB
	URL     string
	options app.Options
	clock   *clock.Manual
	shop    *lifecycletest.Shop
	stop    func()
}

// start serves a shop that breaks when told to, unless a change gives it another source.
func start(t testing.TB, changes ...func(*app.Options)) *server {
	cfg := config.Default()
	cfg.DataDir, cfg.Listen, cfg.APIToken, cfg.WebhookToken = t.TempDir(), programs.StableAddr(t), programs.APIToken, programs.WebhookToken
	cfg.Auth.Tokens = []auth.Token{{Name: "on-call", Token: approverToken, Role: auth.Approver}, {Name: "support", Token: viewerToken, Role: auth.Viewer}}
	s := &server{t: t, URL: "http://" + cfg.Listen, clock: clock.NewManual(time.Date(2027, 1, 3, 3, 0, 0, 0, time.UTC))}
	s.shop = &lifecycletest.Shop{Clock: s.clock}
	s.options = app.Options{Config: cfg, Source: s.shop, Inventory: s.shop, Clock: s.clock, Scratch: true}
	s.serve(changes...)
	return s
}

func (s *server) serve(changes ...func(*app.Options)) {
	for _, change := range changes {
		change(&s.options)
	}
	require.NoError(s.t, s.options.Config.Validate())
	ctx, cancel := context.WithCancel(context.Background())
	a, listener, err := app.Listen(ctx, s.options)
	require.NoError(s.t, err)
	served := make(chan error, 1)
	go func() { served <- a.Serve(ctx, listener) }()
	s.App, s.stop = a, sync.OnceFunc(func() {
		cancel()
		require.NoError(s.t, <-served)
		require.NoError(s.t, a.Close())
	})
	s.t.Cleanup(s.stop)
}

func (s *server) restart(changes ...func(*app.Options)) {
	s.stop()
	s.serve(changes...)
}

func (s *server) settle() {
	_, err := s.Engine.Settle(s.t.Context())
	require.NoError(s.t, err)
}

func (s *server) incident(id incident.ID) *incident.Incident {
	inc, err := s.Engine.Incident(s.t.Context(), id)
	require.NoError(s.t, err)
	return inc
}

func (s *server) ingest(sender alert.Sender, body []byte) []incident.ID {
	batch, err := s.Config().Alerts.Parse(sender, bytes.NewReader(body))
	require.NoError(s.t, err)
	ids, err := s.Engine.Ingest(s.t.Context(), batch.Alerts)
	require.NoError(s.t, err)
	s.settle()
	return ids
}

func webhook(name, service string) string {
	return fmt.Sprintf(`{"alerts":[{"labels":{"alertname":%q,"service":%q,"severity":"critical"}}]}`, name, service)
}

// fail breaks a service of the shop, and returns its incident, which awaits approval.
func (s *server) fail(service string) *incident.Incident {
	s.shop.Break(service, false)
	inc := s.incident(s.ingest(alert.Alertmanager, []byte(webhook("HighErrorRate", service)))[0])
	require.Equal(s.t, incident.AwaitingApproval, inc.State)
	return inc
}

// simulation plays scenarios against a server.
type simulation struct {
	*server
	fleet  sim.Fleet
	worlds []*sim.World
}

func simulate(t testing.TB, changes ...func(*app.Options)) *simulation {
	s := &simulation{}
	s.server = start(t, append([]func(*app.Options){func(o *app.Options) { o.Source, o.Inventory = &s.fleet, &s.fleet }}, changes...)...)
	return s
}

// step lets a little time pass, and returns the incidents that the newest world alerted in.
func (s *simulation) step() (ids []incident.ID) {
	s.clock.Set(s.clock.Now().Add(15 * time.Second))
	for _, world := range s.worlds {
		ids = nil
		for _, hook := range world.Webhooks() {
			ids = append(ids, s.ingest(hook.Sender, hook.Body)...)
		}
	}
	s.settle()
	return ids
}

// play runs a scenario until a minute after its first alert.
func (s *simulation) play(scenario, environment string) incident.ID {
	world, err := sim.New(sim.Spec{Scenario: scenario, Seed: 1, Start: s.clock.Now(), Environment: telemetry.Environment{Name: environment}}, s.clock)
	require.NoError(s.t, err)
	s.fleet.Add(world)
	s.worlds = append(s.worlds, world)
	for range 400 {
		if ids := s.step(); len(ids) > 0 {
			for range 4 {
				s.step()
			}
			return ids[0]
		}
	}
	require.FailNow(s.t, scenario+" sent no alert")
	return 0
}

// visitor is a browser without a script.
type visitor struct {
	t    testing.TB
	base string
	http.Client
}

func (s *server) visit() *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(s.t, err)
	return &visitor{s.t, s.URL, http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

func (s *server) signIn(token string) *visitor {
	v := s.visit()
	require.Equal(s.t, http.StatusOK, v.post("/sign-in", url.Values{"token": {token}}).StatusCode)
	return v
}

type page struct {
	*http.Response
	Text string
}

// open sends a request, with headers as name and value in turn, and leaves its body to be read.
func (v *visitor) open(method, path string, form url.Values, headers ...string) *http.Response {
	r, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.Do(r)
	require.NoError(v.t, err)
	return response
}

func (v *visitor) read(response *http.Response) page {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return page{response, string(body)}
}

func (v *visitor) get(path string) page { return v.read(v.open(http.MethodGet, path, nil)) }

func (v *visitor) post(path string, form url.Values, headers ...string) page {
	return v.read(v.open(http.MethodPost, path, form, headers...))
}

// storm is a webhook of 1,000 alerts on 200 services, and the calls between them.
func storm() (body []byte, edges []telemetry.Edge) {
	var alerts []string
	for i := range 200 {
		service := fmt.Sprintf("service-%03d", i)
		if i > 0 {
			edges = append(edges, telemetry.Edge{Caller: service, Callee: fmt.Sprintf("service-%03d", (i-1)/6)})
		}
		for pod := range 5 {
			alerts = append(alerts, fmt.Sprintf(`{"labels":{"alertname":"HighErrorRate","service":%q,"pod":"%[1]s-%d","severity":"critical"},`+
				`"annotations":{"summary":"%[1]s fails 90%% of requests"}}`, service, pod))
		}
	}
	return []byte(`{"groupKey":"storm","alerts":[` + strings.Join(alerts, ",") + `]}`), edges
}

// flood opens the incident of a storm.
func (s *server) flood() incident.ID {
	body, edges := storm()
	s.shop.Edges = edges
	for i := range 200 {
		s.shop.Break(fmt.Sprintf("service-%03d", i), false)
	}
	id := s.ingest(alert.Alertmanager, body)[0]
	require.Equal(s.t, 1000, s.incident(id).AlertCount)
	return id
}
