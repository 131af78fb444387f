package lifecycle_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/alert"
	"github.com/agent99/agent99/internal/app"
	"github.com/agent99/agent99/internal/clock"
	"github.com/agent99/agent99/internal/config"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/lifecycle/lifecycletest"
	"github.com/agent99/agent99/internal/notify"
	"github.com/agent99/agent99/internal/secret"
	"github.com/agent99/agent99/internal/store/storetest"
	"github.com/agent99/agent99/internal/telemetry"
)

var alice, bob = incident.Actor{Name: "alice", Via: "test"}, incident.Actor{Name: "bob", Via: "test"}

// suite holds the behaviours that must be the same on both stores.
var suite = map[string]func(*testing.T, *harness){}

func runSuite(t *testing.T, backend storetest.Backend) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newHarness(t, backend))
		})
	}
}

func newHarness(t *testing.T, backend storetest.Backend) *harness {
	h := &harness{T: t, clock: clock.NewManual(time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)), config: config.Default(), board: &board{}}
	h.config.DataDir, h.config.DatabaseURL = t.TempDir(), secret.Value(backend(t).DatabaseURL)
	h.config.APIToken = "the same on every start"
	h.config.WebhookToken = h.config.APIToken + " too"
	h.shop = &lifecycletest.Shop{Clock: h.clock, Edges: []telemetry.Edge{
		{Caller: "frontend", Callee: "checkout"}, {Caller: "checkout", Callee: "payment"}, {Caller: "payment", Callee: "bank"},
		{Caller: "frontend", Callee: "search"}, {Caller: "search", Callee: "index"}, {Caller: "index", Callee: "bank"},
		{Caller: "frontend", Callee: "ads"},
	}}
	t.Cleanup(h.stop)
	return h
}

func TestOnSQLite(t *testing.T) { runSuite(t, storetest.SQLite) }

// harness starts the app at its first use, so that a test can change the config and the shop before.
type harness struct {
	*testing.T
	clock   *clock.Manual
	shop    *lifecycletest.Shop
	board   *board
	config  config.Config
	running *app.App
}

func (h *harness) app() *app.App {
	if h.running == nil {
		var err error
		h.running, err = app.Start(h.Context(), app.Options{
			Config: h.config, Source: h.shop, Inventory: h.shop, Clock: h.clock, Notifiers: []notify.Notifier{h.board}, Scratch: true,
		})
		require.NoError(h, err)
	}
	return h.running
}

func (h *harness) stop() {
	if h.running != nil {
		require.NoError(h, h.running.Close())
		h.running = nil
	}
}

func (h *harness) firing(service string) alert.Alert {
	return alert.Alert{
		Sender: alert.Alertmanager, Fingerprint: "errors-" + service, Name: "HighErrorRate", Status: alert.Firing,
		Severity: alert.Critical, Service: service, StartsAt: h.clock.Now(),
	}
}

func (h *harness) resolved(a alert.Alert) alert.Alert {
	a.Status, a.EndsAt = alert.Resolved, h.clock.Now()
	return a
}

func (h *harness) send(alerts ...alert.Alert) []incident.ID {
	h.Helper()
	ids, err := h.app().Engine.Ingest(h.Context(), alerts)
	require.NoError(h, err)
	h.pass(0)
	return ids
}

// pass moves the clock on by d, stopping wherever a task is due.
func (h *harness) pass(d time.Duration) {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.Context(), 2*time.Minute)
	defer cancel()
	for until := h.clock.Now().Add(d); ; {
		next, err := h.app().Engine.Settle(ctx)
		require.NoError(h, err)
		if next.IsZero() || next.After(until) {
			h.clock.Set(until)
			return
		}
		h.clock.Set(next)
	}
}

func (h *harness) get(id incident.ID) *incident.Incident {
	h.Helper()
	inc, err := h.app().Engine.Incident(h.Context(), id)
	require.NoError(h, err)
	return inc
}

// park breaks a service, and returns its incident as it awaits approval.
func (h *harness) park(service string) *incident.Incident {
	h.Helper()
	h.shop.Break(service, false)
	inc := h.get(h.send(h.firing(service))[0])
	require.Equal(h, incident.AwaitingApproval, inc.State, inc.Escalation)
	return inc
}

func (h *harness) decide(inc *incident.Incident, by incident.Actor, approve bool) error {
	_, err := h.app().Engine.Decide(h.Context(), inc.ID, incident.Decision{ProposalHash: inc.Proposal.Hash, Approved: approve, By: by})
	return err
}

// fix approves, and returns the incident when it has had time to end.
func (h *harness) fix(inc *incident.Incident) *incident.Incident {
	h.Helper()
	require.NoError(h, h.decide(inc, alice, true))
	h.pass(11 * time.Minute)
	return h.get(inc.ID)
}

func (h *harness) events(id incident.ID, kind incident.EventKind) (texts []string) {
	events, err := h.app().Store.Events(h.Context(), id, 0, 1000)
	require.NoError(h, err)
	for i, e := range events {
		require.EqualValues(h, i+1, e.Seq)
		if e.Kind == kind {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

// board is a notifier that keeps what it is told, unless it is failing.
type board struct {
	mu      sync.Mutex
	failing error
	told    []notify.Announcement
	replied []string
}

func (*board) Name() string { return "board" }

func (b *board) Announce(_ context.Context, a notify.Announcement) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failing != nil {
		return "", b.failing
	}
	b.told = append(b.told, a)
	return string(a.Incident.State), nil
}

func (b *board) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failing = err
}

func (b *board) last() notify.Announcement {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.told[len(b.told)-1]
}
