package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle"
	"github.com/agent99/agent99/internal/selfmon"
	"github.com/agent99/agent99/internal/store"
)

const (
	// webhookTimeout is under the senders' own, so that they hear a 503 rather than nothing.
	webhookTimeout = 20 * time.Second
	// parseWait is how long a webhook waits for memory to be read into.
	parseWait = 5 * time.Second
)

// Receipt is the answer to a webhook.
type Receipt struct {
	Accepted  int           `json:"accepted" doc:"Alerts that were read"`
	Tests     int           `json:"tests" doc:"Test notifications and heartbeats, which open nothing"`
	Rejected  int           `json:"rejected" doc:"Alerts that could not be read"`
	Problems  []string      `json:"problems,omitempty"`
	Incidents []incident.ID `json:"incidents"`
}

func (s *server) webhookRoutes(mux *http.ServeMux) {
	receipt := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Receipt](), true, "")
	for _, sender := range []alert.Sender{alert.SigNoz, alert.Alertmanager, alert.Grafana} {
		path := "/alerts/" + string(sender)
		mux.Handle(path, s.forSenders(string(sender), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.receive(w, r, sender) })))
		op := operation("POST "+path, "receive-"+string(sender), "Take a webhook, with the webhook token")
		op.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: huma.TypeObject}}}}
		op.Responses = map[string]*huma.Response{
			"200": {Description: "Committed", Content: map[string]*huma.MediaType{"application/json": {Schema: receipt}}},
			"400": {Description: "Malformed"}, "413": {Description: "Too large"}, "503": {Description: "Nothing was stored; try again"},
		}
		s.api.OpenAPI().AddOperation(&op)
	}
	mux.HandleFunc("/alerts", s.wrongPath)
	mux.HandleFunc("/alerts/", s.wrongPath)
}

// wrongPath counts the alerts that a mistyped address loses. It does not repeat the path, where a token may have been put.
func (s *server) wrongPath(w http.ResponseWriter, r *http.Request) {
	err := errors.New("send alerts to /alerts/alertmanager, /alerts/signoz or /alerts/grafana")
	if !delivers(r) {
		problem(w, http.StatusNotFound, err.Error())
		return
	}
	s.refuse(w, r, "unknown", http.StatusNotFound, err)
}

// delivers is true of the methods that carry alerts. Grafana can send either.
func delivers(r *http.Request) bool { return r.Method == http.MethodPost || r.Method == http.MethodPut }

// forSenders admits the webhook token, and an approver's.
func (s *server) forSenders(sender string, next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.Auth.MaySend(r) {
			if who, err := s.Auth.Identify(r); err != nil || who.MayDecide() != nil {
				w.Header().Set("WWW-Authenticate", "Bearer")
				s.refuse(w, r, sender, http.StatusUnauthorized, errors.New("send the webhook token as a Bearer token or a Basic password"))
				return
			}
		}
		r.Header.Set("Content-Type", "application/json") // Pipelines use curl -d, which calls its body a form.
		next.ServeHTTP(w, r)
	}))
}

func (s *server) receive(w http.ResponseWriter, r *http.Request, sender alert.Sender) {
	if !delivers(r) {
		w.Header().Set("Allow", "POST, PUT")
		problem(w, http.StatusMethodNotAllowed, "send alerts with POST")
		return
	}
	receipt, status, err := s.ingest(w, r, sender)
	if err != nil {
		s.refuse(w, r, string(sender), status, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(receipt) // The sender will repeat it if it did not hear.
}

func (s *server) ingest(w http.ResponseWriter, r *http.Request, sender alert.Sender) (Receipt, int, error) {
	size := r.ContentLength
	if size > alert.MaxBodyBytes {
		return Receipt{}, http.StatusRequestEntityTooLarge, alert.ErrBodyTooLarge
	} else if size < 0 {
		size = alert.MaxBodyBytes / 4
	}
	wait, cancel := context.WithTimeout(r.Context(), parseWait)
	defer cancel()
	if s.parsing.Acquire(wait, size) != nil {
		return Receipt{}, http.StatusServiceUnavailable, lifecycle.ErrBusy
	}
	defer s.parsing.Release(size)

	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookTimeout)) // Only test recorders lack deadlines.
	batch, err := s.Alerts.Parse(sender, r.Body)
	switch {
	case errors.Is(err, alert.ErrTooLarge):
		return Receipt{}, http.StatusRequestEntityTooLarge, err
	case errors.Is(err, alert.ErrUnread):
		return Receipt{}, http.StatusServiceUnavailable, err
	case err != nil:
		return Receipt{}, http.StatusBadRequest, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), webhookTimeout)
	defer cancel()
	ids, err := s.Engine.Ingest(ctx, batch.Alerts)
	if err != nil {
		return Receipt{}, http.StatusServiceUnavailable, err
	}
	selfmon.AlertsReceived(ctx, string(sender), len(batch.Alerts))
	if batch.Tests > 0 {
		s.Logger.InfoContext(ctx, "a test notification or heartbeat arrived, and opens no incident", "sender", sender)
	}
	if batch.Bad > 0 {
		s.count(ctx, store.Rejections{Sender: string(sender), Reason: "bad_alert", Total: batch.Bad, Detail: strings.Join(batch.Problems, "; ")})
	}
	return Receipt{Accepted: len(batch.Alerts), Tests: batch.Tests, Rejected: batch.Bad, Problems: batch.Problems, Incidents: ids}, http.StatusOK, nil
}

var reasons = map[int]string{
	http.StatusBadRequest: "malformed", http.StatusUnauthorized: "unauthorized", http.StatusNotFound: "wrong_path",
	http.StatusRequestEntityTooLarge: "too_large", http.StatusServiceUnavailable: "unavailable",
}

func (s *server) refuse(w http.ResponseWriter, r *http.Request, sender string, status int, err error) {
	s.count(r.Context(), store.Rejections{Sender: sender, Reason: reasons[status], Total: 1, Detail: err.Error()})
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	problem(w, status, err.Error())
}

// rejections gathers counts between writes, so that a flood of refusals costs the database little.
type rejections struct {
	mu      sync.Mutex
	pending map[[2]string]store.Rejections
	writing bool
}

func (s *server) count(ctx context.Context, r store.Rejections) {
	selfmon.WebhookRejected(ctx, r.Reason, r.Total)
	s.rejections.mu.Lock()
	defer s.rejections.mu.Unlock()
	if s.rejections.pending == nil {
		s.rejections.pending = map[[2]string]store.Rejections{}
	}
	key := [2]string{r.Sender, r.Reason}
	r.Total, r.LastAt = r.Total+s.rejections.pending[key].Total, s.Engine.Clock.Now()
	s.rejections.pending[key] = r
	if !s.rejections.writing {
		s.rejections.writing = true
		go s.writeRejections(context.WithoutCancel(ctx))
	}
}

func (s *server) writeRejections(ctx context.Context) {
	for {
		s.rejections.mu.Lock()
		pending := s.rejections.pending
		s.rejections.pending, s.rejections.writing = nil, pending != nil
		s.rejections.mu.Unlock()
		if pending == nil {
			return
		}
		for _, r := range pending {
			s.Logger.WarnContext(ctx, "refused webhooks", "sender", r.Sender, "reason", r.Reason, "count", r.Total, "detail", r.Detail)
			_ = s.store.CountRejections(ctx, r) // The log line and the metric have the count if the database is down.
		}
		time.Sleep(250 * time.Millisecond)
	}
}
