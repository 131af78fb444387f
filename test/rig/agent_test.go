//go:build real || bench

package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/test/programs"
)

// A watch is Agent 99 on call for one shop.
type watch struct {
	*programs.Agent
	*shop
	t       testing.TB
	journal journal
}

// startAgent lets an agent touch payment for the sake of its callers. The settings are added to its config.
func (s *shop) startAgent(t testing.TB, databaseURL, settings string) *watch {
	config := fmt.Sprintf(`
prometheus: {url: %q}
targets:
  - service: payment
    for: [checkout, frontend]
    environment: {name: %s}
    docker: {host: %q, container: %s}
    test_target: true
%s
`, s.prometheus, s.environment, s.docker.Host, s.container("payment"), settings)
	agent := programs.StartAgent(t, programs.AgentOptions{Addr: s.agentAddr, DatabaseURL: databaseURL, Config: config})
	w := &watch{Agent: agent, shop: s, t: t, journal: s.watchDocker(t)}
	t.Cleanup(func() {
		if t.Failed() {
			shown, _ := w.Command("incident", "show", "1").CombinedOutput() // Whatever it says helps.
			t.Logf("%s", shown)
		}
	})
	return w
}

// pause goes through chaos, which tries again when a busy kernel fails to freeze the container.
func (w *watch) pause() { w.Run("chaos", "starve-db", "payment") }

// hog pens payment so tightly that the hog slows it however little CPU the machine can spare.
func (w *watch) hog() {
	w.docker.Run(w.t, "update", "--cpu-period", "600000", "--cpu-quota", "18000", "--cpu-shares", "16384", w.container("payment"))
	w.Run("chaos", "cpu-hog", "payment")
}

// await returns the first incident once it is as wanted. One that ends otherwise fails the test.
func (w *watch) await(what string, timeout time.Duration, wanted func(incident.Incident) bool) incident.Incident {
	w.t.Helper()
	var inc incident.Incident
	programs.Await(w.t, timeout, what, func() bool {
		time.Sleep(250 * time.Millisecond)
		if programs.Get[api.IncidentList](w.Agent, "/api/v1/incidents").Total == 0 {
			return false
		}
		inc = programs.Get[incident.Incident](w.Agent, "/api/v1/incidents/1")
		// An incident with nothing to propose yet may get a proposal from its next alert.
		require.False(w.t, !wanted(inc) && inc.State.Ended() && inc.Outcome != incident.NoRunbook, "it ended %s while waiting for %s", inc.Outcome, what)
		return wanted(inc)
	})
	return inc
}

// awaitProposal waits for an incident in which both callers alert, and requires that it blames payment.
func (w *watch) awaitProposal(cause brief.Cause, fix runbook.ID) incident.Incident {
	w.t.Helper()
	inc := w.await("a proposal, with both callers alerting", patience, func(inc incident.Incident) bool {
		return inc.State == incident.AwaitingApproval && slices.Contains(inc.Services, "checkout") && slices.Contains(inc.Services, "frontend")
	})
	top := inc.Brief.Hypotheses[0]
	require.Equal(w.t, "payment", top.Service)
	require.Equal(w.t, cause, top.Cause)
	require.Equal(w.t, runbook.Fix{Runbook: fix, Service: "payment"}, runbook.Fix{Runbook: inc.Proposal.Runbook, Service: inc.Proposal.Service})
	return inc
}

func (w *watch) approve(inc incident.Incident) {
	w.t.Helper()
	w.Run("incident", "approve", inc.ID.String(), "--hash", inc.Proposal.Hash)
}

// awaitEnd requires the outcome, and that there has been no other incident.
func (w *watch) awaitEnd(timeout time.Duration, outcome incident.Outcome) incident.Incident {
	w.t.Helper()
	inc := w.await("the end", timeout, func(inc incident.Incident) bool { return inc.State.Ended() && inc.Postmortem != "" })
	require.Equal(w.t, outcome, inc.Outcome)
	var list api.IncidentList
	require.NoError(w.t, json.Unmarshal([]byte(w.Run("incident", "list", "--json")), &list))
	require.Equal(w.t, 1, list.Total, "%+v", list.Incidents)
	return inc
}
