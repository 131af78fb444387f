//go:build bench

package rig

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agent99/agent99/internal/api"
	"github.com/agent99/agent99/internal/brief"
	"github.com/agent99/agent99/internal/incident"
	"github.com/agent99/agent99/internal/runbook"
	"github.com/agent99/agent99/test/programs"
)

// BenchmarkWebhookToBrief times from sending a webhook to the commit of its brief, while payment is
// paused. Each incident is closed before the next alert, so each is investigated afresh.
func BenchmarkWebhookToBrief(b *testing.B) {
	for _, store := range []string{"sqlite", "postgres"} {
		b.Run(store, func(b *testing.B) {
			s, databaseURL := startRig(b, store).shops[store], ""
			if store == "postgres" {
				databaseURL = programs.StartPostgres(b).NewDatabase(b)
			}
			s.agentAddr = programs.StableAddr(b) // Alertmanager's own alerts go unanswered.
			w := s.startAgent(b, databaseURL, "")
			s.awaitBaseline(b, time.Minute)
			w.pause()
			time.Sleep(10 * time.Second)

			var took []time.Duration
			for b.Loop() {
				took = append(took, w.timeBrief(len(took)+1))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			for _, percent := range []int{50, 95, 100} {
				b.ReportMetric(float64(took[(len(took)*percent+99)/100-1].Milliseconds()), fmt.Sprintf("p%d-ms", percent))
			}
		})
	}
}

func (w *watch) timeBrief(n int) time.Duration {
	sent := time.Now()
	require.NoError(w.t, w.Post("/alerts/alertmanager", fmt.Sprintf(`{"version": "4", "alerts": [{"status": "firing", "startsAt": %q,
		"labels": {"alertname": "error-rate-spike", "job": "shop/checkout", "deployment_environment_name": %q, "round": "%d"}}]}`,
		sent.Format(time.RFC3339Nano), w.environment, n)))
	path := fmt.Sprintf("/api/v1/incidents/%d", n)
	var inc incident.Incident
	programs.Await(w.t, patience, "the brief", func() bool {
		inc = programs.Get[incident.Incident](w.Agent, path)
		return inc.Brief != nil
	})
	// Seeing it from outside includes the commit, and up to 50 ms of polling.
	took := time.Since(sent)
	require.Equal(w.t, "payment", inc.Lead.Service)
	require.NoError(w.t, w.Post(path+"/close", "{}"))
	require.Equal(w.t, n, programs.Get[api.IncidentList](w.Agent, "/api/v1/incidents").Total)
	return took
}

// BenchmarkMTTR times three faults from the first webhook to a verified recovery, with the default
// windows and a prompt approval.
func BenchmarkMTTR(b *testing.B) {
	faults := []struct {
		name   string
		inject func(*watch)
		cause  brief.Cause
		fix    runbook.ID
	}{
		{"kill", func(w *watch) { w.Run("chaos", "kill", "payment") }, brief.Crash, runbook.Restart},
		{"bad-deploy", func(w *watch) { w.Run("chaos", "bad-deploy", "payment", "--image", badImage) }, brief.BadDeploy, runbook.Rollback},
		{"cpu-hog", (*watch).hog, brief.CPU, runbook.Restart},
	}
	for b.Loop() {
		r := startRig(b, faults[0].name, faults[1].name, faults[2].name)
		mttr := make([]time.Duration, len(faults))
		var wg sync.WaitGroup
		for i, f := range faults {
			wg.Go(func() {
				w := r.shops[f.name].startAgent(b, "", "")
				w.awaitBaseline(b, 90*time.Second)
				f.inject(w)
				w.approve(w.awaitProposal(f.cause, f.fix))
				mttr[i] = w.awaitEnd(11*time.Minute, incident.Verified).MTTR()
			})
		}
		wg.Wait()
		b.ReportMetric(0, "ns/op")
		for i, f := range faults {
			b.ReportMetric(mttr[i].Seconds(), f.name+"-s")
		}
	}
}
