package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/auth"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/health"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle/lifecycletest"
)

const admin, sender, viewer = "the-admin-token-1", "the-webhook-token", "the-viewer-token-1"

const paymentDown = `{"alerts":[{"labels":{"alertname":"HighErrorRate","service":"payment"}}]}`

type server struct {
	*testing.T
	*app.App
	shop *lifecycletest.Shop
}

func start(t *testing.T) server {
	cfg := config.Default()
	cfg.DataDir, cfg.APIToken, cfg.WebhookToken = t.TempDir(), admin, sender
	cfg.Auth.Tokens = []auth.Token{{Name: "vera", Token: viewer, Role: auth.Viewer}}
	now := clock.NewManual(time.Date(2027, 1, 2, 18, 15, 0, 0, time.UTC))
	shop := &lifecycletest.Shop{Clock: now}
	a, err := app.Start(t.Context(), app.Options{Config: cfg, Source: shop, Inventory: shop, Clock: now, Scratch: true, Metrics: http.NotFoundHandler()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return server{t, a, shop}
}

func (s server) serve(r *http.Request) (status int, body string) {
	w := httptest.NewRecorder()
	s.Handler().ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

// call makes a request such as "GET /healthz", and lets the work that it starts finish.
func (s server) call(token, request, body string) (int, string) {
	method, path, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	status, answer := s.serve(r)
	_, err := s.Engine.Settle(s.Context())
	require.NoError(s, err)
	return status, answer
}

func ok[T any](s server, token, request, body string) (out T) {
	s.Helper()
	status, answer := s.call(token, request, body)
	require.Equal(s, http.StatusOK, status, answer)
	require.NoError(s, json.Unmarshal([]byte(answer), &out))
	return out
}

func (s server) refuses(want int, token, request, body string) string {
	s.Helper()
	status, answer := s.call(token, request, body)
	require.Equal(s, want, status, "%s: %s", request, answer)
	return answer
}

func TestEveryDocumentedRouteNeedsTheRightCredential(t *testing.T) {
	s := start(t)
	spec := ok[struct {
		Paths map[string]map[string]json.RawMessage
	}](s, viewer, "GET /api/v1/openapi.json", "")
	require.Greater(t, len(spec.Paths), 15)
	for path, methods := range spec.Paths {
		for method := range methods {
			request := strings.ToUpper(method) + " " + strings.ReplaceAll(path, "{id}", "1")
			s.refuses(http.StatusUnauthorized, "", request, "{}")
			if strings.HasPrefix(path, "/api/") {
				s.refuses(http.StatusUnauthorized, sender, request, "{}")
			} else {
				s.refuses(http.StatusUnauthorized, viewer, request, "{}")
			}
		}
	}
	for _, request := range []string{"GET /metrics", "POST /mcp"} {
		require.Contains(t, s.refuses(http.StatusUnauthorized, sender, request, ""), "the webhook token opens only")
	}
	require.Contains(t, s.refuses(http.StatusNotFound, viewer, "GET /api/v1/incident", ""), `"detail":"there is no route GET /api/v1/incident;`)
	s.refuses(http.StatusOK, "", "GET /healthz", "")
	s.refuses(http.StatusOK, "", "GET /readyz", "")
}

func TestAViewerChangesNothing(t *testing.T) {
	s := start(t)
	for request, body := range map[string]string{
		"POST /api/v1/incidents/1/approve": `{"proposal_hash":"a"}`, "POST /api/v1/incidents/1/reject": `{"proposal_hash":"a"}`,
		"POST /api/v1/incidents/1/close": "{}", "POST /api/v1/incidents/1/retry": "", "DELETE /api/v1/episodes/1": "",
	} {
		require.Contains(t, s.refuses(http.StatusForbidden, viewer, request, body), "vera is a viewer")
	}
}

func TestTheWebhookTokenWorksAsABasicPassword(t *testing.T) {
	r := httptest.NewRequest(http.MethodPut, "/alerts/grafana", strings.NewReader(paymentDown))
	r.SetBasicAuth("", sender)
	status, body := start(t).serve(r)
	require.Equal(t, http.StatusOK, status, body)
}

func TestFromWebhookToApproval(t *testing.T) {
	s := start(t)
	s.shop.Break("payment", false)
	ok[struct{}](s, sender, "POST /changes", `{"service":"payment","kind":"config","description":"pool size","time":"2027-01-02T17:00:00Z"}`)
	require.Equal(t, []incident.ID{1}, ok[api.Receipt](s, sender, "POST /alerts/alertmanager", paymentDown).Incidents)
	require.Equal(t, 1, ok[api.IncidentList](s, viewer, "GET /api/v1/incidents?state=awaiting_approval", "").Total)
	require.Len(t, ok[api.Export](s, viewer, "GET /api/v1/incidents/1/telemetry", "").Telemetry.Changes, 1)

	const path = " /api/v1/incidents/INC-0001"
	decision := `{"proposal_hash":"` + ok[incident.Incident](s, viewer, "GET"+path, "").Proposal.Hash + `"}`
	require.Empty(t, ok[incident.Exchange](s, viewer, "POST"+path+"/ask", `{"question":"evidence 1"}`).Shifts)
	s.call(viewer, "POST"+path+"/ask", `{"question":"rule out 1: a viewer cannot"}`)
	s.refuses(http.StatusUnprocessableEntity, admin, "POST"+path+"/approve", "{}")
	s.refuses(http.StatusConflict, admin, "POST"+path+"/approve", `{"proposal_hash":"another"}`)
	s.refuses(http.StatusConflict, admin, "GET"+path+"/postmortem", "")
	s.refuses(http.StatusNotFound, admin, "POST /api/v1/incidents/2/approve", decision)
	s.refuses(http.StatusNotFound, admin, "GET /api/v1/incidents/nonsense", "")
	require.Zero(t, s.shop.Restarts("payment"))

	ok[incident.Incident](s, admin, "POST"+path+"/approve", decision)
	s.refuses(http.StatusConflict, admin, "POST"+path+"/reject", decision)
	require.Equal(t, 1, s.shop.Restarts("payment"))
	require.Equal(t, "admin (api)", ok[api.AuditList](s, viewer, "GET /api/v1/audit?kind=approved", "").Rows[0].Actor)
}

func TestRefusedWebhooksNameTheCauseAndAreCounted(t *testing.T) {
	s := start(t)
	require.Contains(t, s.refuses(http.StatusBadRequest, sender, "POST /alerts/signoz", "{"), "not valid JSON")
	tooLarge := strings.Repeat(" ", alert.MaxBodyBytes+1)
	require.Contains(t, s.refuses(http.StatusRequestEntityTooLarge, sender, "POST /alerts/signoz", tooLarge), "16 MiB")
	chunked := httptest.NewRequest(http.MethodPost, "/alerts/signoz", io.MultiReader(strings.NewReader(tooLarge)))
	chunked.SetBasicAuth("", sender)
	status, _ := s.serve(chunked)
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	require.Equal(t, 1, ok[api.Receipt](s, sender, "POST /alerts/signoz", `{"alerts":[1,{"labels":{"a":"b"}}]}`).Accepted)
	for _, path := range []string{"/alerts", "/alerts/prometheus", "/alerts/alertmanager/", "/alerts/api/v2/alerts"} {
		require.Contains(t, s.refuses(http.StatusNotFound, "", "POST "+path, paymentDown), "/alerts/alertmanager, /alerts/signoz or /alerts/grafana")
		s.refuses(http.StatusNotFound, "", "GET "+path, "")
	}

	require.Eventually(t, func() bool {
		counts := map[string]int{}
		for _, r := range ok[health.Report](s, viewer, "GET /api/v1/status", "").Rejections {
			counts[r.Reason] = r.Total
		}
		return counts["malformed"] == 1 && counts["too_large"] == 2 && counts["bad_alert"] == 1 && counts["wrong_path"] == 4
	}, time.Minute, 50*time.Millisecond)
}

func TestABodySentAsAFormIsToldWhichHeaderToSend(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/api/v1/incidents/1/approve", strings.NewReader(`{"proposal_hash":"a"}`))
	r.Header.Set("Authorization", "Bearer "+admin)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	status, body := start(t).serve(r)
	require.Equal(t, http.StatusUnsupportedMediaType, status)
	require.Contains(t, body, "Content-Type: application/json")
}

func TestAWebhookThatCannotBeStoredGetsA503(t *testing.T) {
	s := start(t)
	db, _ := s.Store.Handles()
	_, err := db.ExecContext(t.Context(), `CREATE TRIGGER full BEFORE INSERT ON alerts BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	require.NoError(t, err)
	s.refuses(http.StatusServiceUnavailable, sender, "POST /alerts/signoz", paymentDown)
	require.Zero(t, ok[api.IncidentList](s, viewer, "GET /api/v1/incidents", "").Total)
}
