package live

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/api/client"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/chaos"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/internal/runbook/docker"
	"github.com/agent99/agent99/internal/runbook/targets"
)

// standIn is a lab and a server in one: each fault opens an incident, and approval verifies it.
type standIn struct {
	mu        sync.Mutex
	incidents []*incident.Incident
	// alter changes each incident from the right answer to a kill.
	alter                      func(*incident.Incident)
	injected, healed, approved int
}

var testTarget = targets.Target{Service: "pay", For: []string{"web"}, TestTarget: true, Docker: &docker.Config{Container: "pay"}}

func (s *standIn) Preflight(context.Context, ...string) error { return nil }

func (s *standIn) Inject(context.Context, chaos.Fault) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.injected++
	inc := &incident.Incident{
		Summary: incident.Summary{
			ID: incident.ID(len(s.incidents) + 1), State: incident.AwaitingApproval, Services: []string{"web"},
			OpenedAt: time.Now(), Lead: &incident.Lead{Service: "pay", Cause: brief.Crash},
		},
		Proposal: &runbook.Proposal{Hash: "h", Runbook: runbook.Restart, Service: "pay", Plan: runbook.Plan{Target: testTarget.Docker.Key()}},
	}
	if s.alter != nil {
		s.alter(inc)
	}
	s.incidents = append(s.incidents, inc)
	return []string{"kill"}, nil
}

func (s *standIn) Heal(ctx context.Context, _ ...string) ([]string, error) {
	if ctx.Err() == nil {
		s.healed++
	}
	return nil, ctx.Err()
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.URL.Path == "/api/v1/incidents" {
		var list api.IncidentList
		for _, inc := range s.incidents {
			list.Incidents = append(list.Incidents, inc.Summary)
		}
		_ = json.NewEncoder(w).Encode(list)
		return
	}
	inc := s.incidents[len(s.incidents)-1]
	if r.Method == http.MethodPost {
		s.approved++
		inc.State, inc.Outcome, inc.EndedAt, inc.ClosedAt = incident.Done, incident.Verified, inc.OpenedAt.Add(time.Minute), time.Now()
	}
	_ = json.NewEncoder(w).Encode(inc)
}

func (s *standIn) options(t *testing.T, faults ...chaos.Kind) Options {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return Options{
		Lab: s, Rehearsal: &standIn{}, Server: client.Client{URL: server.URL}, Targets: []targets.Target{testTarget},
		Service: "pay", Faults: faults, Wait: time.Minute, Progress: io.Discard,
	}
}

func TestScoresEachFaultAndHealsIt(t *testing.T) {
	s := &standIn{}
	report, err := Run(t.Context(), s.options(t, chaos.Kill, chaos.CPUHog, chaos.BadDeploy))
	require.NoError(t, err)
	require.Empty(t, report.Runs[0].Failure)
	require.InDelta(t, 60, report.Runs[0].MTTRSeconds, 0.01)
	require.Contains(t, report.Runs[1].Failure, "the top hypothesis was not")
	require.Contains(t, report.Runs[2].Failure, "the fix is rollback on pay")
	require.Equal(t, []int{2, 2, 3}, []int{report.Failed(), s.approved, s.healed})
}

func TestApprovesNothingButItsOwnCure(t *testing.T) {
	for name, alter := range map[string]func(*incident.Incident){
		"another environment": func(inc *incident.Incident) { inc.Environment.Name = "prod" },
		"another container":   func(inc *incident.Incident) { inc.Proposal.Target = "docker/real-pay" },
		"unrelated services":  func(inc *incident.Incident) { inc.Services = []string{"search"} },
	} {
		s := &standIn{alter: alter}
		o := s.options(t, chaos.Kill)
		o.Wait = 100 * time.Millisecond
		report, err := Run(t.Context(), o)
		require.NoError(t, err, name)
		require.Equal(t, []int{1, 0, 1}, []int{report.Failed(), s.approved, s.healed}, name)
	}
}

func TestBreaksNothingAfterAFailedPreflight(t *testing.T) {
	for want, spoil := range map[string]func(*standIn, *Options){
		"not a test target": func(_ *standIn, o *Options) { o.Targets[0].TestTarget = false },
		"no runbook cures":  func(_ *standIn, o *Options) { o.Faults = append(o.Faults, chaos.Latency) },
		"INC-0007 is open": func(s *standIn, _ *Options) {
			s.incidents = append(s.incidents, &incident.Incident{Summary: incident.Summary{ID: 7, Services: []string{"pay"}}})
		},
	} {
		s := &standIn{}
		o := s.options(t, chaos.Kill)
		spoil(s, &o)
		_, err := Run(t.Context(), o)
		require.ErrorContains(t, err, want)
		require.Zero(t, s.injected)
	}
}

func TestHealsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s := &standIn{alter: func(*incident.Incident) { interrupt() }}
	_, err := Run(ctx, s.options(t, chaos.Kill))
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, 1, s.healed)
}
